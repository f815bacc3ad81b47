"""Tests of how recent and how regular a table's rows are."""

from datetime import date, datetime

from sqlglot import exp

from dq_assets.onboarding.importers.arguments import Column, Columns, Sql, Untranslatable
from dq_assets.onboarding.importers.conditions import THIS, is_true, measured, unless
from dq_assets.onboarding.importers.dbt.failures import DatePart, Failures, Translation, span
from dq_assets.sql import trees
from dq_assets.sql.trees import template


def _newest(column: exp.Expr, groups: Columns) -> exp.Select:
    """Times to come are left out."""
    moment = template("CAST(:x AS TIMESTAMP)", x=column)
    return measured(template("MAX(:x)", x=moment), groups).where(template(":x <= CURRENT_TIMESTAMP", x=moment))


def _is_recent(interval: int, datepart: str) -> exp.Expr:
    return template("value >= CURRENT_TIMESTAMP - :span", span=span(interval, datepart))


def _recent(column_name: Column, datepart: DatePart, interval: int) -> Failures:
    return Failures(unless(_newest(column_name, ()), is_true(_is_recent(interval, datepart))), even_if_empty=True)


def _groups_recent(timestamp_column: Column, datepart: DatePart, interval: int, group_by: Columns = ()) -> Failures:
    return Failures(unless(_newest(timestamp_column, group_by), _is_recent(interval, datepart)))


def _every_period(
    date_col: Column,
    date_part: DatePart = "day",
    interval: int = 1,
    exclusion_condition: Sql | None = None,
    test_start_date: date | datetime | None = None,
    test_end_date: date | datetime | None = None,
) -> Failures:
    """The periods run from the first day up to the last, which is not tested. A table with no dates fails."""
    first, last = (
        trees.literal(given) if given else template(extreme, x=date_col)
        for given, extreme in ((test_start_date, "MIN(CAST(:x AS DATE))"), (test_end_date, "MAX(CAST(:x AS DATE))"))
    )
    period = exp.column(f"date_{date_part}")
    # The count makes it one row, even if both ends are given.
    ends = trees.select([exp.alias_(first, "first_day"), exp.alias_(last, "last_day"), template("COUNT(*)")], THIS)
    steps = template(
        "SELECT first_day, UNNEST(RANGE(0, COALESCE(DATE_DIFF(:part, first_day, last_day), 1), :step)) AS n FROM :ends",
        part=date_part,
        step=interval,
        ends=exp.Subquery(this=ends),
    )
    start = template("first_day + :offset", offset=span(exp.column("n"), date_part))
    starts = trees.select([exp.alias_(start, period.name)], exp.Subquery(this=steps))
    filled = template(
        "EXISTS (SELECT 1 FROM (SELECT DISTINCT DATE_TRUNC(:part, :x) AS seen FROM dq_this) "
        "WHERE seen >= :period AND seen < :period + :length AND DATE_TRUNC(:part, :period) = :period)",
        part=date_part,
        x=date_col,
        period=period,
        length=span(interval, date_part),
    )
    tested = exclusion_condition and template(":period IS NULL OR :kept", period=period, kept=exclusion_condition)
    return Failures(unless(starts, filled).where(tested), even_if_empty=True)


def _moving_stdevs(**arguments: object) -> Failures:
    raise Untranslatable("It compares periods with earlier ones. `drift:` on a daily table does that here.")


TESTS: dict[str, Translation] = {
    "expect_row_values_to_have_recent_data": _recent,
    "expect_grouped_row_values_to_have_recent_data": _groups_recent,
    "expect_row_values_to_have_data_for_every_n_datepart": _every_period,
    "expect_column_values_to_be_within_n_moving_stdevs": _moving_stdevs,
}
