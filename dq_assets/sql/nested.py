"""Nested values in SQL that both engines run: a list's items as rows, and a value reshaped to another type."""

from collections.abc import Callable, Iterable

from sqlglot import exp

from dq_assets.errors import DqError
from dq_assets.sql import paths, trees, types
from dq_assets.sql.types import BLANK, ITEMS, Schema

# Takes a value, its type and the wanted type.
Cast = Callable[[exp.Expr, str, str], exp.Expr]


def lists_of(schema: Schema, names: Iterable[str]) -> tuple[str, ...]:
    """The lists that these paths go through, outermost first. Each must lie in the one before."""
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


def conformed(
    value: exp.Expr,
    found: str,
    wanted: str,
    cast: Cast = lambda value, _, wanted: trees.cast(value, wanted),
    depth: int = 0,
) -> exp.Expr:
    """The value as the wanted type. Fields are matched by name: one that it lacks is NULL, and others are left out.

    A plain cast would not do, since Spark's goes by position, and DuckDB's needs a field in common.
    """
    if wanted == BLANK:
        return exp.null()
    if found == BLANK:
        return trees.cast(exp.null(), wanted)
    if found == wanted:
        return value
    shape, own, parts = types.shape(wanted), types.parts(found), types.parts(wanted)
    if shape is None or shape != types.shape(found):
        return cast(value, found, wanted)
    if shape == "struct":
        fields = {
            name: conformed(trees.field(value, own.name(name)), own[name], type_, cast, depth)
            if name in own
            else conformed(exp.null(), BLANK, type_)
            for name, type_ in parts.items()
        }
        return trees.template("CASE WHEN :x IS NOT NULL THEN :fields END", x=value, fields=trees.struct_of(fields))
    item = trees.column(f"dq_part_{depth}")

    def each_of(values: exp.Expr, part: str) -> exp.Expr:
        if own[part] == parts[part]:
            return values
        return trees.transformed(values, item, conformed(item, own[part], parts[part], cast, depth + 1))

    if shape == "list":
        return each_of(value, ITEMS)
    keys, values = (each_of(trees.template(f"MAP_{part.upper()}S(:x)", x=value), part) for part in ("key", "value"))
    return exp.Map(keys=keys, values=values)
