"""What a dbt test means: the rows that it finds and, where there are some, plainer checks with the same result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from sqlglot import exp

from dq_assets.config.model import Lowered
from dq_assets.onboarding.importers import conditions
from dq_assets.onboarding.importers.conditions import THIS, Entry
from dq_assets.sql import trees

DatePart = Annotated[Literal["second", "minute", "hour", "day", "week", "month", "quarter", "year"], Lowered]


@dataclass(frozen=True)
class Failures:
    rows: exp.Expr  # A query that finds as many rows as dbt's does.
    checks: Sequence[Entry] = ()
    counts_rows: bool = False  # Its one check fails on just those rows, so `max_failed_rows` can limit them.
    even_if_empty: bool = False  # An empty table can fail.
    fail_calc: exp.Expr | None = None  # What it counts, if not the rows.


Translation = Callable[..., Failures]


def each_row(condition: exp.Expr, checks: Sequence[Entry] = ()) -> Failures:
    """A row fails if the condition is false of it, but not if it is NULL."""
    rows = conditions.rows_where(trees.negated(condition))
    return Failures(rows, checks or [conditions.rule(condition)], counts_rows=len(checks) <= 1)


def each_group(
    aggregate: exp.Expr, condition: exp.Expr, groups: Sequence[exp.Expr], checks: Sequence[Entry] = ()
) -> Failures:
    """A group fails if the condition is false of its aggregate, `value`. Without groups, even an empty table is one."""
    rows = conditions.unless(conditions.measured(aggregate, groups), condition)
    return Failures(rows, checks, even_if_empty=not groups and bool(aggregate.find(exp.Count)))


def each_value(values: Sequence[exp.Expr], condition: exp.Expr, repeated: bool = False) -> exp.Select:
    """The different values in the rows that meet a condition, or only those that occur twice."""
    query = trees.select([*values, trees.template("COUNT(*) AS n_records")], THIS, condition).group_by(*values)
    return query.having(trees.template("COUNT(*) > 1")) if repeated else query


def listed_values(members: Sequence[exp.Expr]) -> Entry | None:
    """The `values` of a check, if all are constants."""
    if not members or not all(member.is_number or isinstance(member, exp.Literal | exp.Boolean) for member in members):
        return None
    return {"values": [member.name if member.is_string else member.sql().lower() for member in members]}


def with_previous(value: exp.Expr, order: exp.Expr, groups: Sequence[exp.Expr]) -> exp.Select:
    """Each row's `value`, and the `previous` one in its group."""
    window = trees.template("LAG(:x) OVER (ORDER BY :order)", x=value, order=order)
    window.set("partition_by", list(groups))
    return trees.select([*groups, exp.alias_(value, "value"), exp.alias_(window, "previous")], THIS)


def side_by_side(ours: exp.Select, theirs: exp.Select, join: str) -> exp.Select:
    """The `value` of each group in two queries, as `ours` and `theirs`. As in dbt, a NULL group matches none."""
    keys = [f"key_{index}" for index in range(1, len(ours.selects))]
    left, right = (
        exp.Subquery(this=query, alias=exp.TableAlias(this=alias, columns=[*map(exp.to_identifier, [*keys, name])]))
        for query, alias, name in ((ours, exp.to_identifier("a"), "ours"), (theirs, exp.to_identifier("b"), "theirs"))
    )
    pairs = trees.select([exp.Star()], left)
    return pairs.join(right, using=list(keys), join_type=join) if keys else pairs.join(right, join_type="cross")


def span(count: int | exp.Expr, part: str) -> exp.Expr:
    unit = exp.Interval(this=exp.Literal.string("1"), unit=exp.var(part.upper()))
    return trees.template(":n * :unit", n=count, unit=unit)
