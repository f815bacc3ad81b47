"""Answers from the statistics in Parquet footers, where those settle the matter exactly.

Footers may be absent, may truncate text, and mostly say nothing of NaN. So only counts of NULL are taken as they
are; the least and greatest values of numbers and dates serve to rule out parts of a condition.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import Any

from sqlglot import exp

from dq_assets.metrics.metric import Aggregate, Count, Metric
from dq_assets.sql import trees, types
from dq_assets.sql.relation import Relation, Session, read_parquet

_READERS: dict[str, Any] = {"integer": int, "decimal": Decimal, "float": float, "date": date.fromisoformat}
_BY_COLUMN = """
    SELECT path_in_schema, SUM(row_group_num_rows), SUM(stats_null_count), COUNT(stats_null_count) = COUNT(*),
        COUNT(*) FILTER (WHERE stats_nan_count = 0) = COUNT(*),
        LIST([stats_min_value, stats_max_value]) FILTER (WHERE stats_null_count IS DISTINCT FROM row_group_num_rows),
        MAX(row_group_num_rows)
    GROUP BY 1
"""


@dataclass(frozen=True)
class _Statistics:
    nulls: int | None
    may_hold_nan: bool
    least: Any = None
    greatest: Any = None


@dataclass(frozen=True)
class Footers:
    rows: int
    columns: Mapping[str, _Statistics]
    group_rows: int  # In the largest row group.

    @classmethod
    def of(cls, session: Session, relation: Relation) -> Footers:
        query = trees.template(_BY_COLUMN)
        query.set("from_", exp.From(this=read_parquet(relation.files, "parquet_metadata")))
        rows, columns, group_rows = 0, {}, 0
        for name, count, nulls, nulls_known, no_nan, ranges, largest in session.rows(query):
            group_rows = largest
            type_ = relation.schema.get(name, types.BLANK)
            # A nested field's path is its names with commas between, so such a name could be either.
            if types.kind(type_) not in ("other", "blank") and "," not in name:
                is_float = types.kind(type_) == "float"
                columns[name] = _Statistics(
                    nulls if nulls_known else None, is_float and not no_nan, *_range(type_, ranges)
                )
            rows = count if "," not in name or not rows else rows
        return cls(rows, columns, group_rows)

    def answers(self, metrics: Iterable[Metric]) -> dict[Metric, Any]:
        """The values of those metrics for which no row need be read."""
        return {metric: value for metric in metrics if (value := self._answer(metric)) is not None}

    def simplified(self, metric: Metric) -> Metric:
        return metric if metric.where is None else replace(metric, where=self._narrowed(metric.where))

    def _answer(self, metric: Metric) -> Any:
        where = metric.where
        if isinstance(metric, Count):
            if where is None or isinstance(where, exp.Boolean):
                return self.rows if where is None or where.this else 0
            return self.column(where.this).nulls if _is_null_test(where) else None
        if isinstance(metric, Aggregate) and where is None and isinstance(metric.function, exp.Min | exp.Max):
            column = self.column(metric.function.this)
            value = column.least if isinstance(metric.function, exp.Min) else column.greatest
            return None if isinstance(value, float) or metric.function.expressions else value
        return None

    def _narrowed(self, condition: exp.Expr, numbers: frozenset[str] = frozenset()) -> exp.Expr:
        """A condition that is true of the same rows, without the parts that no row meets.

        `numbers` are the columns that an enclosing AND has already found not to be NaN.
        """
        condition = condition.unnest() if isinstance(condition, exp.Paren) else condition
        if not isinstance(condition, exp.Or | exp.And):
            return exp.false() if self._never(condition, numbers) else condition
        last = condition.expression.unnest()
        excludes_nan = isinstance(condition, exp.And) and isinstance(last, exp.Not) and isinstance(last.this, exp.IsNan)
        if excludes_nan and _plain_name(last.this.this):
            numbers |= {last.this.this.name}
        sides = [self._narrowed(side, numbers) for side in (condition.this, condition.expression)]
        if isinstance(condition, exp.Or):
            return trees.any_of(side for side in sides if side != exp.false())
        return exp.false() if exp.false() in sides else trees.both(*sides)

    def _never(self, test: exp.Expr, numbers: frozenset[str]) -> bool:
        if not isinstance(test, exp.Is | exp.IsNan | exp.LT | exp.GT):
            return False
        column = self.column(test.this)
        if isinstance(test, exp.Is | exp.IsNan):
            return not column.may_hold_nan if isinstance(test, exp.IsNan) else _is_null_test(test) and column.nulls == 0
        if (bound := _constant(test.expression, column.least)) is None:
            return False
        if isinstance(test, exp.LT):
            return bool(column.least >= bound)
        return bool(column.greatest <= bound) and (not column.may_hold_nan or test.this.name in numbers)

    def column(self, node: exp.Expr) -> _Statistics:
        return self.columns.get(_plain_name(node), _Statistics(None, may_hold_nan=True))


def _plain_name(node: exp.Expr) -> str:
    return node.name if isinstance(node, exp.Column) and not node.table else ""


def _is_null_test(test: exp.Expr) -> bool:
    return isinstance(test, exp.Is) and isinstance(test.expression, exp.Null) and not test.args.get("negate")


def _range(type_: str, ranges: list[list[str | None]] | None) -> tuple[Any, Any]:
    read = _READERS.get(types.kind(type_))
    if not read or not ranges or type_ == "REAL":  # A 32-bit float's digits read back as another 64-bit one.
        return None, None
    try:
        ends = [read(end) for pair in ranges for end in pair]
    except TypeError, ValueError, ArithmeticError:
        return None, None
    has_nan = any(isinstance(end, float) and math.isnan(end) for end in ends)
    return (None, None) if has_nan else (min(ends), max(ends))


def _constant(node: exp.Expr, like: Any) -> Any:
    """A bound as the check types write it, if it compares with `like` in Python just as it does in the engine."""
    if isinstance(node, exp.Cast) and node.this.is_string:
        read = {float: ("DOUBLE", float), date: ("DATE", date.fromisoformat)}.get(type(like))
        try:
            return read[1](node.this.name) if read and node.to.sql("duckdb") == read[0] else None
        except ValueError:
            return None
    exact = node.is_number and "e" not in (text := node.sql().lower()) and len(text) < 30
    return Decimal(text) if exact and isinstance(like, int | Decimal) else None
