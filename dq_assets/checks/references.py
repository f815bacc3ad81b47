"""Finds the columns and paths that a user's SQL expression reads, such as `usr.geo.country` or `lines[].qty`."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot import exp

from dq_assets.sql import paths, trees, types
from dq_assets.sql.paths import Path
from dq_assets.sql.types import BLANK, ITEMS, Schema


@dataclass(frozen=True)
class Reference:
    node: exp.Expr  # All of the SQL that makes up the path.
    path: Path
    value: exp.Expr  # That node, with any indexes and fields that follow it, as in `lines[1].price`.
    type: str  # Of the value.
    is_sql: bool  # The engine reads it as written.

    @property
    def subquery(self) -> exp.Query | None:
        """The outermost subquery that holds it."""
        query = self.node.find_ancestor(exp.Query)
        while query and (outer := query.find_ancestor(exp.Query)):
            query = outer
        return query


def references(tree: exp.Expr, schema: Schema) -> list[Reference]:
    """The tree's columns and paths. A subquery's are left to the engine, unless they hold `[]`, which is not SQL."""
    known = (reference for column in tree.find_all(exp.Column) if (reference := _starting_at(column, schema)))
    return [reference for reference in known if reference.path.lists or not reference.subquery]


def without_items(condition: exp.Expr, schema: Schema, depth: int) -> exp.Expr | None:
    """What the condition says whatever the items of lists below this depth are. None if it says nothing."""
    if isinstance(condition, exp.And | exp.Or | exp.Not | exp.Paren):
        parts = {key: without_items(part, schema, depth) for key, part in condition.args.items() if part}
        unknown = trees.cast(exp.null(), "BOOLEAN")
        known = {key: part or unknown.copy() for key, part in parts.items()}
        return type(condition)(**known) if any(parts.values()) else None
    reads_items = any(len(reference.path.lists) > depth for reference in references(condition, schema))
    return None if reads_items else condition.copy()


def _starting_at(column: exp.Column, schema: Schema) -> Reference | None:
    first, *fields = (part.name for part in column.parts)
    path = paths.find(schema, first)  # In quotes, a whole path can be one name.
    for name in fields:
        path = path and paths.below(path, f".{name}")
    if path is None:
        return None
    node: exp.Expr = column
    value, reached, indexed = node, path, False
    for outer, step in _steps_after(column):
        if (deeper := paths.below(reached, step or ITEMS)) is None:
            break
        value, reached, indexed = outer, deeper, indexed or not step
        if not indexed:
            node, path = outer, deeper
    is_sql = first in schema and not path.lists and not (path.steps and path.type == BLANK)
    return Reference(node, path, value, reached.type, is_sql)


def _steps_after(node: exp.Expr) -> Iterator[tuple[exp.Expr, str | None]]:
    """Each enclosing node that goes further into the value, with its step. An index into a list has None."""
    while (outer := node.parent) is not None and outer.this is node:
        inside = outer.expressions if isinstance(outer, exp.Bracket) else [outer.expression]
        if isinstance(outer, exp.Dot) and isinstance(outer.expression, exp.Identifier):
            yield outer, f".{outer.name}"
        elif isinstance(outer, exp.Bracket | exp.StructExtract) and inside[0].is_string:
            yield outer, f".{inside[0].name}"
        elif isinstance(outer, exp.Bracket) and not isinstance(inside[0], exp.Slice):
            yield outer, None
        elif not isinstance(outer, exp.Paren):
            return
        node = outer


def reads_a_float(reference: Reference) -> bool:
    """Whether it reads a float, other than to ask if that is NaN or infinite."""
    call = reference.value.parent
    asks = isinstance(call, exp.IsNan | exp.IsInf) or (call is not None and call.name.lower() == "isfinite")
    return types.kind(reference.type) == "float" and not asks
