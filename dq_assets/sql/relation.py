"""Rows that a query can read, and the little that lower layers need from an engine."""

import glob
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from sqlglot import exp

from dq_assets.sql import nested, paths, trees, types
from dq_assets.sql.types import BLANK, Schema


@dataclass(frozen=True, eq=False)
class Relation:
    source: exp.Expr  # What follows FROM.
    schema: Schema
    files: tuple[str, ...] = ()  # Parquet files that hold exactly these rows, where that is so.
    size: int | None = None  # The number of rows, where it is known.

    @classmethod
    def of(cls, query: exp.Expr, schema: Schema) -> Relation:
        return cls(exp.Subquery(this=query), schema)

    def select(self, *columns: exp.Expr, where: exp.Expr | None = None) -> exp.Select:
        return trees.select(columns or [exp.Star()], self.source, where)

    def with_columns(self, columns: Mapping[str, tuple[exp.Expr, str]]) -> Relation:
        """More columns, each given as its value and its type."""
        if not columns:
            return self
        query = self.select(exp.Star(), *(trees.named(value, name) for name, (value, _) in columns.items()))
        return Relation.of(query, Schema({**self.schema, **{name: type_ for name, (_, type_) in columns.items()}}))

    def unnested(self, names: Iterable[str]) -> Relation:
        """A row for each item of the lists that these paths go through.

        The item is one more column, named like `lines[]`, so that the paths now lead to single values.
        """
        rows = self
        for items in nested.lists_of(self.schema, names):
            values, type_ = paths.unnested(rows.schema, items)
            rows = rows.with_columns({items: (exp.Explode(this=values), type_)})
        return rows

    def conformed(self, schema: Schema) -> Relation:
        """Just these columns and nested fields, in these types."""
        if list(schema.items()) == list(self.schema.items()):
            return self
        values = {name: nested.conformed(trees.column(name), self.schema[name], schema[name]) for name in schema}
        return Relation.of(self.select(*(trees.named(value, name) for name, value in values.items())), schema)

    def where(self, condition: exp.Expr | None) -> Relation:
        return self if condition is None else Relation.of(self.select(where=condition), self.schema)


class Session(Protocol):
    @property
    def scratch(self) -> Path: ...

    def stream(self, query: exp.Expr) -> Iterator[tuple[Any, ...]]: ...

    def rows(self, query: exp.Expr) -> list[tuple[Any, ...]]: ...

    def describe(self, query: exp.Expr) -> Schema: ...

    def persist(self, relation: Relation) -> Relation: ...

    def attach(self, file: Path) -> str: ...


def has_rows(session: Session, rows: Relation) -> bool:
    return bool(session.rows(rows.select(trees.literal(1)).limit(1)))


def read_parquet(files: Iterable[str], function: str = "read_parquet", **options: Any) -> exp.Table:
    # Unless told otherwise DuckDB reads a path as a glob and any `key=value` folder as a column, and it skips rows
    # by statistics that leave NaN out, so that a filter misses it.
    plain = {"hive_partitioning": False, "can_have_nan": True} if function == "read_parquet" else {}
    return trees.reader(function, [glob.escape(file) for file in files], **plain | options)


def parquet_as(schema: Schema, files: Sequence[str], **options: Any) -> Relation:
    """The files' rows under a table's schema: a column or a nested field that a file lacks is NULL there."""
    stored = {name: types.storable(type_) if types.has_blank(type_) else type_ for name, type_ in schema.items()}
    typed = [trees.named(trees.cast(exp.null(), stored[name]), name) for name in schema if schema[name] != BLANK]
    parts = [trees.select(typed or [trees.named(exp.null(), "none")], None, exp.false())]
    if files:
        parts.append(trees.select([exp.Star()], read_parquet(files, union_by_name=True, **options)))
    columns = [
        trees.column(name)
        if stored[name] == type_
        else trees.named(nested.conformed(trees.column(name), stored[name], type_), name)
        for name, type_ in schema.items()
    ]
    return Relation.of(trees.select(columns, exp.Subquery(this=trees.stacked(parts))), schema)
