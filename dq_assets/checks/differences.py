"""The keys on which two tables differ, for `reconcile`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from sqlglot import exp

from dq_assets.checks import exact
from dq_assets.checks.data import CheckData
from dq_assets.checks.exact import Comparable
from dq_assets.errors import DqError
from dq_assets.sql import paths, trees, types
from dq_assets.sql.types import BLANK, ITEMS, NUMBERS

_SIDES = ("here", "there")
_ROW_NOISE = 4e-16  # Of a float, as a share of it.
_SUM_NOISE = 1e-14


@dataclass(frozen=True)
class Tolerance:
    amount: Decimal
    relative: bool  # It is a share of the other side.


@dataclass(frozen=True)
class _Pair:
    """One value as each side has it, in a type that both share."""

    sides: tuple[Comparable, ...]
    type: str

    @classmethod
    def of(cls, name: str, values: Sequence[exp.Expr], side_types: Sequence[str]) -> _Pair:
        common = exact.common_type(name, *side_types)
        sides = [exact.comparable(*side, common) for side in zip(values, side_types, strict=True)]
        if types.shape(common) == "map":  # Its order means nothing, and Spark compares no maps.
            sides = [Comparable(trees.template("LIST_SORT(MAP_ENTRIES(:x))", x=side.value)) for side in sides]
        return cls(tuple(sides), common)

    @classmethod
    def at(cls, name: str, sides: Sequence[CheckData]) -> _Pair:
        shown = sides[0].sensitive.hidden_parent(name) or name
        return cls.of(shown, [side.value(name) for side in sides], [side.type(name) for side in sides])

    def columns(self, side: int, name: str) -> dict[str, exp.Expr]:
        """Its value and, if either side's can be, whether it is rounded."""
        columns = {name: self.sides[side].value}
        if any(comparable.rounded for comparable in self.sides):
            columns[f"{name}_rounded"] = self.sides[side].rounded or exp.false()
        return columns


def of_rows(sides: Sequence[CheckData], keys: Sequence[str], tolerance: Tolerance) -> exp.Select:
    """For each key whose rows differ, the first pair that does, as `net_here`, `net_there` and so on.

    The rows of a repeated key are paired in sorted order.
    """
    skipped = {sides[0].path(key).name for key in keys}
    schema = sides[0].relation.schema
    # A list whose items have become rows is compared by those.
    lists = (paths.find(schema, name.removesuffix(ITEMS)) for name in schema if name.endswith(ITEMS))
    skipped |= {path.name for path in lists if path and types.shape(path.type) == "list"}
    pairs = sorted(_shared(sides, skipped), key=lambda pair: types.kind(pair.type) in NUMBERS)
    values = {f"dq_value_{index}": pair for index, pair in enumerate(pairs)}
    shown = [name for name in schema if name in sides[1].relation.schema and name not in skipped]
    key_columns, queries = _key_columns(sides, keys), []
    for index, side in enumerate(sides):
        key = list(key_columns[index].values())
        columns = {
            **key_columns[index],
            "dq_number": _numbered(key, [pair.sides[index].value for pair in pairs]),
            "dq_rows": exp.Window(this=exp.Count(this=exp.Star()), partition_by=key),
            **{f"dq_shown_{position}": side.column(name) for position, name in enumerate(shown)},
            **{name: part for alias, pair in values.items() for name, part in pair.columns(index, alias).items()},
        }
        queries.append(side.relation.select(*_of_side(columns, index)))
    differences = [_distinct("dq_rows"), *(_differs(name, pair, tolerance) for name, pair in values.items())]
    labels = {"dq_rows": "rows"} | {f"dq_shown_{position}": name for position, name in enumerate(shown)}
    query = _joined(queries, keys, [*key_columns[0], "dq_number"], labels, trees.any_of(differences))
    first = _numbered([_either(name) for name in key_columns[0]], [_either("dq_number")])
    names = [trees.column(column.alias) for column in query.expressions]
    query.append("expressions", trees.named(first, "dq_first"))
    return trees.select(names, exp.Subquery(this=query), trees.template("dq_first = 1"))


def of_metrics(
    sides: Sequence[CheckData], keys: Sequence[str], metrics: Sequence[exp.Expr], tolerance: Tolerance
) -> exp.Select:
    """The keys whose metric differs, with its `value_here` and `value_there`."""
    key_columns, grouped = _key_columns(sides, keys), []
    for side, key, metric in zip(sides, key_columns, metrics, strict=True):
        query = side.relation.select(*(trees.named(part, name) for name, part in (key | {"dq_shown": metric}).items()))
        grouped.append(query.group_by(*(str(position + 1) for position in range(len(key))), copy=False))
    side_types = [side.describe(query)["dq_shown"] for side, query in zip(sides, grouped, strict=True)]
    pair, queries = _Pair.of("the metric", [trees.column("dq_shown")] * 2, side_types), []
    if tolerance.amount and types.kind(pair.type) not in NUMBERS and BLANK not in side_types:
        raise DqError("The metric is not a number, so `tolerance` has no effect. Remove it.")
    for index, query in enumerate(grouped):
        columns = {name: trees.column(name) for name in (*key_columns[0], "dq_shown")}
        selected = _of_side({**columns, **pair.columns(index, "dq_value")}, index)
        queries.append(trees.select(selected, exp.Subquery(this=query)))
    differs = _differs("dq_value", pair, tolerance, summed=True)
    return _joined(queries, keys, list(key_columns[0]), {"dq_shown": "value"}, differs)


def _shared(sides: Sequence[CheckData], skipped: set[str]) -> Iterator[_Pair]:
    """The columns that both have. Structs are compared by the fields that both have, and lists as a whole."""
    ours, theirs = (side.relation.schema for side in sides)
    for path in paths.walk(ours, lambda path: types.shape(path.type) == "struct" and path.name not in skipped):
        if path.name in skipped or (other := paths.find(theirs, path.name)) is None:
            continue
        if types.shape(path.type) == "struct" and (other.type == BLANK or types.shape(other.type) == "struct"):
            yield _Pair.of(path.name, [side.missing(path.name) for side in sides], ["BOOLEAN"] * 2)
        else:
            yield _Pair.at(path.name, sides)


def _key_columns(sides: Sequence[CheckData], keys: Sequence[str]) -> list[dict[str, exp.Expr]]:
    pairs = {f"dq_key_{index}": _Pair.at(key, sides) for index, key in enumerate(keys)}
    return [
        {name: part for alias, pair in pairs.items() for name, part in pair.columns(side, alias).items()}
        for side in (0, 1)
    ]


def _joined(
    queries: Sequence[exp.Select], keys: Sequence[str], on: Sequence[str], labels: Mapping[str, str], bad: exp.Expr
) -> exp.Select:
    columns = [trees.named(_either(f"dq_key_{index}"), key) for index, key in enumerate(keys)]
    columns += [
        trees.named(trees.column(f"{name}_{side}"), f"{label}_{side}")
        for name, label in labels.items()
        for side in _SIDES
    ]
    joined = trees.select(columns, exp.Subquery(this=queries[0]), bad)
    same = trees.both(*(trees.template(":a IS NOT DISTINCT FROM :b", **_both(name)) for name in on))
    joined.set("joins", [exp.Join(this=exp.Subquery(this=queries[1]), side="FULL", on=same)])
    return joined


def _differs(name: str, pair: _Pair, tolerance: Tolerance, summed: bool = False) -> exp.Expr:
    differs, kind, values = _distinct(name), types.kind(pair.type), _both(name)
    if kind not in NUMBERS:
        return differs
    if kind == "integer":  # So that the gap cannot overflow.
        values = {side: trees.cast(value, "DECIMAL(38, 0)") for side, value in values.items()}
    allowed = trees.template(
        "ABS(:b) * :amount" if tolerance.relative else ":amount", amount=tolerance.amount, **values
    )
    within = "ABS(:a - :b) <= :allowed"
    if kind == "float":
        # 2.01 - 2.0 is not quite 0.01. One value's noise may widen a tolerance a little, but never replace one.
        noise = f"ABS(:b) * {_SUM_NOISE}" if summed else f"LEAST(ABS(:b) * {_ROW_NOISE}, :allowed * 0.001)"
        within += f" + {noise} AND ISFINITE(:b)"
    if summed or tolerance.amount:
        differs = trees.template(
            f":differs AND NOT COALESCE({within}, FALSE)", differs=differs, allowed=allowed, **values
        )
    if not any(side.rounded for side in pair.sides):
        return differs
    rounded = trees.template(":a OR :b", **_both(f"{name}_rounded"))
    hidden_gap = f":differs OR (:rounded AND ABS(:b) * {_ROW_NOISE} > :allowed)"
    return trees.template(hidden_gap, differs=differs, rounded=rounded, allowed=allowed, **values)


def _numbered(partition: list[exp.Expr], order: list[exp.Expr]) -> exp.Expr:
    ordered = exp.Order(expressions=[exp.Ordered(this=value, nulls_first=False) for value in order or partition])
    return exp.Window(this=exp.RowNumber(), partition_by=partition, order=ordered)


def _of_side(columns: Mapping[str, exp.Expr], side: int) -> list[exp.Expr]:
    return [trees.named(value, f"{name}_{_SIDES[side]}") for name, value in columns.items()]


def _both(name: str) -> dict[str, exp.Expr]:
    return {"a": trees.column(f"{name}_here"), "b": trees.column(f"{name}_there")}


def _either(name: str) -> exp.Expr:
    return trees.template("COALESCE(:a, :b)", **_both(name))


def _distinct(name: str) -> exp.Expr:
    return trees.template(":a IS DISTINCT FROM :b", **_both(name))
