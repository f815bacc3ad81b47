"""The names that an expression can read."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlglot import exp

from dq_assets.engines.spark.sql import casts
from dq_assets.engines.spark.sql.values import UNKNOWN, Value, call
from dq_assets.sql import trees, types
from dq_assets.sql.types import Schema

Columns = list[tuple[str, str]]  # A query's names and types. A name may occur twice.


@dataclass(frozen=True)
class Scope:
    sources: list[tuple[str, Schema | None]] = field(default_factory=list)  # Each with its alias. None is not known.
    aliases: dict[str, Value] = field(default_factory=dict)  # Of the SELECT's own columns.
    parameters: Mapping[str, Value] = field(default_factory=dict)  # A lambda's.
    ctes: Mapping[str, Schema | None] = field(default_factory=dict)
    outer: Scope | None = None

    def has_column(self, name: str) -> bool:
        return any(schema is not None and name in schema for _, schema in self.sources)

    def find(self, parts: list[str]) -> Value | None:
        """In `a.b`, `a` is a table before it is a struct."""
        first, *rest = parts
        if first.lower() in self.parameters:
            return _inside(self.parameters[first.lower()], rest)
        for alias, schema in self.sources:
            if rest and alias.lower() == first.lower() and schema is not None and rest[0] in schema:
                return _inside(Value(trees.column(schema.name(rest[0]), alias), schema[rest[0]]), rest[1:])
        for _, schema in self.sources:
            if schema is not None and first in schema:
                return _inside(Value(trees.column(schema.name(first)), schema[first]), rest)
        if first.lower() in self.aliases:
            return _inside(self.aliases[first.lower()], rest)
        if any(schema is None for _, schema in self.sources):
            return Value(exp.Dot.build(list(map(trees.identifier, parts))) if rest else trees.column(first), UNKNOWN)
        return self.outer.find(parts) if self.outer else None


def table_alias(name: str, columns: list[str]) -> exp.TableAlias:
    return exp.TableAlias(this=trees.identifier(name), columns=list(map(trees.identifier, columns)))


def _inside(value: Value, names: list[str]) -> Value | None:
    for name in names:
        if value.type == UNKNOWN:
            value = Value(exp.Dot(this=value.tree, expression=trees.identifier(name)), UNKNOWN)
        elif types.shape(value.type) == "struct" and name in types.parts(value.type):
            value = casts.field(value, name)
        elif types.shape(value.type) == "map" and types.parts(value.type)["key"] == types.TEXT:
            value = Value(call("TRY_ELEMENT_AT", value, name), types.parts(value.type)["value"])
        else:
            return None
    return value
