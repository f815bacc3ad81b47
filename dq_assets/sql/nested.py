"""Nested values in SQL that both engines run: a list's items as rows, and a value reshaped to another type."""

from collections.abc import Callable, Iterable

from sqlglot import exp

from dq_assets.errors import DqError
from dq_assets.sql import paths, trees, types
from dq_assets.sql.types import BLANK, ITEMS, Schema

# Takes a value, its type and the target type.
Cast = Callable[[exp.Expr, str, str], exp.Expr]


def lists_of(schema: Schema, names: Iterable[str]) -> tuple[str, ...]:
    """The lists that these paths go through, outermost first. Each must be inside the one before."""
    chains = {name: paths.resolve(schema, name).lists for name in names if ITEMS in name}
    deepest = max(chains, key=lambda name: len(chains[name]), default="")
    for name, chain in chains.items():
        if chain != chains[deepest][: len(chain)]:
            raise DqError(
                f"`{name}` and `{deepest}` are in different lists, so their items do not pair up. "
                "Check each list by itself."
            )
    return chains.get(deepest, ())


def any_item(schema: Schema, lists: tuple[str, ...], condition: exp.Expr) -> exp.Expr:
    """True of a row if the condition is true of one of its items.

    The condition reads each list's item as a column named like `lines[]`, as in `Relation.unnested`.
    """
    if not lists:
        return condition
    values, type_ = paths.unnested(schema, lists[0])
    column, item = trees.column(lists[0]), trees.column(f"dq_item_{len(lists)}")
    inner = any_item(Schema({**schema, lists[0]: type_}), lists[1:], condition)
    inner = inner.transform(lambda node: item.copy() if isinstance(node, exp.Column) and node == column else node)
    return trees.template("COALESCE(ARRAY_LENGTH(:items), 0) > 0", items=trees.filtered(values, item, inner))


def _plain_cast(value: exp.Expr, actual: str, target: str) -> exp.Expr:
    return trees.cast(value, target)


def conformed(value: exp.Expr, actual: str, target: str, cast: Cast = _plain_cast, depth: int = 0) -> exp.Expr:
    """The value as the target type. Fields are matched by name: one that it lacks is NULL, and others are left out.

    A plain cast would not do, since Spark's goes by position, and DuckDB's needs a field in common.
    """
    if target == BLANK:
        return exp.null()
    if actual == BLANK:
        return trees.cast(exp.null(), target)
    if actual == target:
        return value
    shape, present, parts = types.shape(target), types.parts(actual), types.parts(target)
    if shape is None or shape != types.shape(actual):
        return cast(value, actual, target)
    if shape == "struct":
        fields = {
            name: conformed(trees.field(value, present.name(name)), present[name], type_, cast, depth)
            if name in present
            else conformed(exp.null(), BLANK, type_)
            for name, type_ in parts.items()
        }
        return trees.template("CASE WHEN :x IS NOT NULL THEN :fields END", x=value, fields=trees.struct_of(fields))
    item = trees.column(f"dq_part_{depth}")

    def conformed_items(values: exp.Expr, part: str) -> exp.Expr:
        if present[part] == parts[part]:
            return values
        return trees.transformed(values, item, conformed(item, present[part], parts[part], cast, depth + 1))

    if shape == "list":
        return conformed_items(value, ITEMS)
    keys, values = trees.template("MAP_KEYS(:x)", x=value), trees.template("MAP_VALUES(:x)", x=value)
    return exp.Map(keys=conformed_items(keys, "key"), values=conformed_items(values, "value"))
