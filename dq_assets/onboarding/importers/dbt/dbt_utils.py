"""The tests of the package dbt_utils. Each function has the name and the arguments of the test that it translates."""

from decimal import Decimal
from typing import Literal

from sqlglot import exp

from dq_assets.onboarding.importers import conditions
from dq_assets.onboarding.importers.arguments import Column, Columns, Pasted, Sql, Table, Untranslatable
from dq_assets.onboarding.importers.conditions import THIS, VALUE, is_in, measured, plain, unless
from dq_assets.onboarding.importers.dbt import failures
from dq_assets.onboarding.importers.dbt.failures import DatePart, Failures, Translation, each_group, each_row
from dq_assets.onboarding.importers.dbt.generic import is_found
from dq_assets.onboarding.importers.ranges import Range
from dq_assets.sql import trees
from dq_assets.sql.trees import template


def accepted_range(
    column_name: Column, min_value: Sql | None = None, max_value: Sql | None = None, inclusive: bool = True
) -> Failures:
    return each_row(*Range(min_value, max_value, not inclusive, not inclusive).of_values(column_name))


def expression_is_true(expression: Pasted, column_name: Column | None = None) -> Failures:
    return each_row(expression.sql() if column_name is None else expression.after(column_name))


def not_empty_string(column_name: Column, trim_whitespace: bool = True) -> Failures:
    return each_row(template("TRIM(:x) <> ''" if trim_whitespace else ":x <> ''", x=conditions.as_text(column_name)))


def not_accepted_values(column_name: Column, values: list[Pasted], quote: bool = True) -> Failures:
    members = [value.value(quote) for value in values]
    banned = is_in(column_name, members)
    checks = plain("exclusion", [column_name], failures.listed_values(members))
    return Failures(failures.each_value([column_name], banned), checks or [conditions.rule(trees.negated(banned))])


def relationships_where(
    column_name: Column, to: Table, field: Column, from_condition: Sql | None = None, to_condition: Sql | None = None
) -> Failures:
    passes = is_found(column_name, to, field, to_condition)
    if from_condition is not None:
        passes = template(":passes OR NOT :tested", passes=passes, tested=conditions.is_true(from_condition))
    return each_row(passes)


def unique_combination_of_columns(combination_of_columns: list[Pasted], quote_columns: bool = False) -> Failures:
    key = [column.column(quote_columns) for column in combination_of_columns]
    # dbt takes rows whose key is wholly NULL for repeats too, and `unique` skips them.
    keyless = {"type": "size", "max": 1, "where": trees.negated(conditions.present(key, every=False))}
    checks = plain("unique", key, {})
    return Failures(failures.each_value(key, exp.true(), repeated=True), checks and [*checks, keyless])


def at_least_one(column_name: Column, group_by_columns: Columns = ()) -> Failures:
    return each_group(template("COUNT(:x)", x=column_name), template("value > 0"), group_by_columns)


def not_constant(column_name: Column, group_by_columns: Columns = ()) -> Failures:
    return each_group(template("COUNT(DISTINCT :x)", x=column_name), template("value <> 1"), group_by_columns)


def not_null_proportion(
    column_name: Column, at_least: Decimal, at_most: Decimal = Decimal(1), group_by_columns: Columns = ()
) -> Failures:
    share = template("AVG(IF(:x IS NULL, 0, 1))", x=column_name)
    checks = plain("complete", [column_name], {"threshold": at_least} if at_most >= 1 else None, group_by_columns)
    holds = Range(trees.literal(at_least), trees.literal(at_most)).holds(VALUE)
    return each_group(share, holds, group_by_columns, checks)


def recency(
    field: Column,
    datepart: DatePart,
    interval: int,
    ignore_time_component: bool = False,
    group_by_columns: Columns = (),
) -> Failures:
    limit = template("CURRENT_TIMESTAMP - :span", span=failures.span(interval, datepart))
    test = "CAST(value AS DATE) >= CAST(:limit AS DATE)" if ignore_time_component else "value >= :limit"
    recent = template(test, limit=limit)
    keys = {"max_age": f"{interval}{datepart[0]}", "allow_empty": False}
    is_duration = datepart not in ("month", "quarter", "year") and not ignore_time_component
    return Failures(
        unless(measured(template("MAX(:x)", x=field), group_by_columns), conditions.is_true(recent)),
        plain("freshness", [field], keys if is_duration and not group_by_columns else None),
        even_if_empty=not group_by_columns,
    )


def sequential_values(
    column_name: Column,
    interval: Decimal = Decimal(1),
    datepart: DatePart | None = None,
    group_by_columns: Columns = (),
) -> Failures:
    step = failures.span(trees.literal(interval), datepart) if datepart else trees.literal(interval)
    values = failures.with_previous(column_name, column_name, group_by_columns)
    return Failures(unless(values, template("value = previous + :step", step=step)))


def mutually_exclusive_ranges(
    lower_bound_column: Column,
    upper_bound_column: Column,
    partition_by: Pasted | None = None,
    gaps: Literal["allowed", "not_allowed", "required"] = "allowed",
    zero_length_range_allowed: bool = False,
) -> Failures:
    following = template("LEAD(:low) OVER (ORDER BY :low, :high)", low=lower_bound_column, high=upper_bound_column)
    following.set("partition_by", partition_by.columns() if partition_by else [])
    named = {"low": lower_bound_column, "high": upper_bound_column, "next_low": following}
    ranges = trees.select([exp.alias_(value, name) for name, value in named.items()], THIS)
    ordered = template("low <= high" if zero_length_range_allowed else "low < high")
    sign = {"allowed": "<=", "not_allowed": "=", "required": "<"}[gaps]
    apart = template(f"high {sign} next_low")
    return Failures(unless(ranges, template("COALESCE(:a, FALSE) AND COALESCE(:b, TRUE)", a=ordered, b=apart)))


def _row_counts(other: exp.Table, groups: Columns) -> exp.Select:
    """The package compares only the groups that both tables have, and an empty table has none."""
    ours, theirs = (measured(template("COUNT(*)"), groups, source) for source in (THIS, other))
    return failures.side_by_side(ours, theirs, "inner").where(template("ours > 0 AND theirs > 0"))


def equal_rowcount(compare_model: Table, group_by_columns: Columns = ()) -> Failures:
    rows = _row_counts(compare_model, group_by_columns).where(template("ours <> theirs"))
    return Failures(rows, fail_calc=template("COALESCE(SUM(ABS(ours - theirs)), 0)"))


def fewer_rows_than(compare_model: Table, group_by_columns: Columns = ()) -> Failures:
    rows = _row_counts(compare_model, group_by_columns).where(template("ours >= theirs"))
    return Failures(rows, fail_calc=template("COALESCE(SUM(GREATEST(ours - theirs, 1)), 0)"))


def _on_one_side(ours: exp.Select, theirs: exp.Select) -> exp.Expr:
    """The different rows that only one of two queries has, and its `dq_side`."""
    sides = trees.stacked(
        trees.select([exp.Star(), template(":side AS dq_side", side=side)], query.subquery(side))
        for side, query in (("ours", ours), ("theirs", theirs))
    )
    return template(
        "SELECT * EXCLUDE (dq_side), MIN(dq_side) AS dq_side FROM :sides GROUP BY ALL "
        "HAVING COUNT(DISTINCT sides.dq_side) = 1",
        sides=exp.Subquery(this=sides, alias=exp.TableAlias(this=exp.to_identifier("sides"))),
    )


def cardinality_equality(column_name: Column, to: Table, field: Column) -> Failures:
    ours, theirs = (
        trees.select([exp.alias_(value, "value"), template("COUNT(*) AS times")], source).group_by(value)
        for value, source in ((column_name, THIS), (field, to))
    )
    return Failures(_on_one_side(ours, theirs), even_if_empty=True)


def equality(compare_model: Table, compare_columns: Columns = (), exclude_columns: tuple[str, ...] = ()) -> Failures:
    if compare_columns and exclude_columns:
        raise Untranslatable("It has both `compare_columns` and `exclude_columns`, which dbt refuses.")
    others = template("COLUMNS(c -> NOT LIST_CONTAINS(:names, LOWER(c)))", names=conditions.names(exclude_columns))
    columns = compare_columns or [others if exclude_columns else exp.Star()]
    twice_the_larger = template("2 * COALESCE(GREATEST(COUNT_IF(dq_side = 'ours'), COUNT_IF(dq_side = 'theirs')), 0)")
    rows = _on_one_side(trees.select(columns, THIS), trees.select(columns, compare_model))
    return Failures(rows, even_if_empty=True, fail_calc=twice_the_larger)


_TRANSLATIONS: tuple[Translation, ...] = (
    *(accepted_range, expression_is_true, not_empty_string, not_accepted_values),
    *(relationships_where, unique_combination_of_columns, at_least_one, not_constant),
    *(not_null_proportion, recency, sequential_values, mutually_exclusive_ranges),
    *(equal_rowcount, fewer_rows_than, cardinality_equality, equality),
)
TESTS = {test.__name__: test for test in _TRANSLATIONS}
