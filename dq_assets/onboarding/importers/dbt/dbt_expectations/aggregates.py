"""Tests of a column as a whole, and comparisons with other tables."""

from decimal import Decimal
from functools import partial, reduce
from typing import Annotated

from pydantic import Field
from sqlglot import exp

from dq_assets.onboarding.importers import conditions
from dq_assets.onboarding.importers.arguments import Column, Columns, Fragment, Pasted, Sql, Table, Untranslatable
from dq_assets.onboarding.importers.conditions import THIS, VALUE, is_in, measured, plain, unless
from dq_assets.onboarding.importers.dbt import failures
from dq_assets.onboarding.importers.dbt.failures import Failures, Translation, each_group, each_row
from dq_assets.onboarding.importers.ranges import STATISTICS, Range
from dq_assets.sql import trees
from dq_assets.sql.trees import template

_ROWS = template("COUNT(*)")


def _statistic(
    function: str,
    check: str | None,
    column_name: Column,
    min_value: Sql | None = None,
    max_value: Sql | None = None,
    group_by: Columns = (),
    strictly: bool = False,
) -> Failures:
    allowed = Range(min_value, max_value, strictly, strictly)
    checks = plain(check, [column_name], allowed.limits(), group_by) if check else []
    return each_group(template(function, x=column_name), allowed.holds(VALUE), group_by, checks)


def _quantile(
    column_name: Column,
    quantile: Decimal,
    min_value: Sql | None = None,
    max_value: Sql | None = None,
    group_by: Columns = (),
    strictly: bool = False,
) -> Failures:
    allowed = Range(min_value, max_value, strictly, strictly)
    ends = allowed.limits()
    checks = plain("quantile", [column_name], ends and {"q": quantile, **ends}, group_by)
    value = template("QUANTILE_CONT(:x, :q)", x=column_name, q=quantile)
    return each_group(value, allowed.holds(VALUE), group_by, checks)


def _distinct_count(comparison: str, column_name: Column, value: Sql, group_by: Columns = ()) -> Failures:
    return each_group(template("COUNT(DISTINCT :x)", x=column_name), template(comparison, x=value), group_by)


def _rows_between(
    min_value: Sql | None = None, max_value: Sql | None = None, group_by: Columns = (), strictly: bool = False
) -> Failures:
    allowed = Range(min_value, max_value, strictly, strictly)
    checks = [] if group_by else plain("size", [], allowed.limits(whole=True))
    return each_group(_ROWS, allowed.holds(VALUE), group_by, checks)


def _rows_equal(value: Sql, group_by: Columns = ()) -> Failures:
    return _rows_between(value, value, group_by)


def _sums_equal(
    column_list: Annotated[Columns, Field(min_length=1)], sum_total: Sql, group_by: Columns = ()
) -> Failures:
    sums: list[exp.Expr] = [template("SUM(:x)", x=column) for column in column_list]
    total = sum_total if sum_total.is_number else template("SUM(:x)", x=sum_total)
    added = reduce(lambda left, right: exp.Add(this=left, expression=right), sums)
    return each_group(template(":a = :b", a=added, b=total), VALUE, group_by)


def _is_true(expression: Sql, test_condition: Pasted | None = None, group_by_columns: Columns = ()) -> Failures:
    def holds(value: exp.Expr) -> exp.Expr:
        return test_condition.after(template(":x", x=value)) if test_condition else value

    if group_by_columns or expression.find(exp.AggFunc, exp.Window, exp.Anonymous):
        rows = unless(measured(expression, group_by_columns), holds(VALUE))
        return Failures(rows, even_if_empty=not group_by_columns)
    return each_row(holds(expression))


def _expression_between(
    expression: Sql,
    min_value: Sql | None = None,
    max_value: Sql | None = None,
    group_by_columns: Columns = (),
    strictly: bool = False,
) -> Failures:
    return _is_true(Range(min_value, max_value, strictly, strictly).holds(expression), None, group_by_columns)


def _within_stdevs(column_name: Column, group_by: Columns = (), sigma_threshold: Decimal = Decimal(3)) -> Failures:
    """It compares the sums of the groups, so without groups it cannot fail."""
    if not group_by:
        raise Untranslatable("Without `group_by` it compares one sum with itself, and can never fail.")
    score = template("(value - AVG(value) OVER ()) / NULLIF(STDDEV_SAMP(value) OVER (), 0) AS score")
    scores = trees.select([exp.Star(), score], measured(template("SUM(:x)", x=column_name), group_by).subquery("sums"))
    return Failures(unless(scores, template("ABS(score) <= :most", most=sigma_threshold)))


def _consistent_casing(column_name: Column, display_inconsistent_columns: bool = False) -> Failures:
    text = conditions.as_text(column_name)
    if display_inconsistent_columns:
        lowered = template("LOWER(:x)", x=text)
        return each_group(template("COUNT(DISTINCT :x)", x=text), template("value <= 1"), [lowered])
    # The package counts NULL on one side only, so a NULL fails.
    alike = template("COUNT(DISTINCT :x) = COUNT(DISTINCT LOWER(:x)) AND COUNT(:x) = COUNT(*)", x=text)
    return each_group(alike, VALUE, ())


def _most_common(
    column_name: Column, value_set: list[Pasted], top_n: int, quote_values: bool = True, data_type: str = "decimal"
) -> Failures:
    """It tests the value of rank `top_n` alone."""
    values = [column_name, *(value.value(quote_values) for value in value_set)]
    if not quote_values and value_set:
        cast = Fragment(f"CAST(x AS {data_type})", value_set[0].dialect).sql()
        values = [exp.Cast(this=value, to=cast.args["to"]) for value in values]
    ranked = measured(values[0]).group_by("1").order_by(template("COUNT(*)").desc(), "1").limit(1).offset(top_n - 1)
    return Failures(unless(ranked, is_in(VALUE, values[1:])))


def _lacking(column: exp.Expr, members: list[exp.Expr]) -> exp.Expr:
    """The members that the column does not hold."""
    are_text = all(member.is_string for member in members)
    return template(
        "SELECT DISTINCT member FROM UNNEST(:members) AS wanted(member) "
        "WHERE NOT EXISTS (SELECT 1 FROM :seen WHERE :same)",
        members=exp.Array(expressions=members),
        seen=measured(column).subquery(),
        same=template("value = CAST_TO_TYPE(member, value)" if are_text else "value = member"),
    )


def _contain_set(column_name: Column, value_set: list[Pasted], quote_values: bool = True) -> Failures:
    return Failures(_lacking(column_name, [value.value(quote_values) for value in value_set]), even_if_empty=True)


def _equal_set(column_name: Column, value_set: list[Pasted], quote_values: bool = True) -> Failures:
    members = [value.value(quote_values) for value in value_set]
    others = failures.each_value([column_name], trees.negated(conditions.is_true(is_in(column_name, members))))
    return Failures(trees.stacked([others, _lacking(column_name, members)]), even_if_empty=True)


def _equal_expression(
    expression: Sql,
    compare_model: Table | None = None,
    compare_expression: Sql | None = None,
    group_by: Columns = (),
    compare_group_by: Columns = (),
    row_condition: Sql | None = None,
    compare_row_condition: Sql | None = None,
    tolerance: Decimal = Decimal(0),
    tolerance_percent: Decimal = Decimal(0),
) -> Failures:
    """What is not given for the other side is as on this one. `tolerance_percent` is a share of this side."""
    if compare_group_by and len(compare_group_by) != len(group_by):
        raise Untranslatable("Its `group_by` and `compare_group_by` differ in length.")
    ours = measured(expression, group_by).where(row_condition)
    theirs = measured(compare_expression or expression, compare_group_by or group_by, compare_model or THIS)
    pairs = failures.side_by_side(ours, theirs.where(compare_row_condition or row_condition), "full")
    gap = template("ABS(COALESCE(ours, 0) - COALESCE(theirs, 0))")
    gap = template(":gap / NULLIF(ours, 0)", gap=gap) if tolerance_percent else gap
    differs = template(":gap > :most", gap=gap, most=tolerance_percent or tolerance)
    return Failures(pairs.where(differs), even_if_empty=True)


def _rows_equal_other(
    compare_model: Table,
    group_by: Columns = (),
    compare_group_by: Columns = (),
    factor: Decimal = Decimal(1),
    row_condition: Sql | None = None,
    compare_row_condition: Sql | None = None,
) -> Failures:
    theirs = _ROWS if factor == 1 else template("COUNT(*) * :factor", factor=factor)
    return _equal_expression(
        _ROWS, compare_model, theirs, group_by, compare_group_by, row_condition, compare_row_condition
    )


def _distinct_count_equals_other(
    column_name: Column,
    compare_model: Table | None = None,
    compare_column_name: Column | None = None,
    row_condition: Sql | None = None,
    compare_row_condition: Sql | None = None,
) -> Failures:
    ours, theirs = (template("COUNT(DISTINCT :x)", x=x) for x in (column_name, compare_column_name or column_name))
    return _equal_expression(ours, compare_model, theirs, (), (), row_condition, compare_row_condition)


TESTS: dict[str, Translation] = {
    **{f"expect_column_{name}_to_be_between": partial(_statistic, *how) for name, how in STATISTICS.items()},
    "expect_column_sum_to_be_between": partial(_statistic, "SUM(:x)", "sum"),
    "expect_column_proportion_of_unique_values_to_be_between": partial(
        _statistic, "IF(COUNT(:x) = 0, 1, COUNT(DISTINCT :x) / COUNT(:x))", None
    ),
    "expect_column_quantile_values_to_be_between": _quantile,
    "expect_column_distinct_count_to_equal": partial(_distinct_count, "value = :x"),
    "expect_column_distinct_count_to_be_greater_than": partial(_distinct_count, "value > :x"),
    "expect_column_distinct_count_to_be_less_than": partial(_distinct_count, "value < :x"),
    "expect_column_distinct_values_to_contain_set": _contain_set,
    "expect_column_distinct_values_to_equal_set": _equal_set,
    "expect_column_most_common_value_to_be_in_set": _most_common,
    "expect_column_values_to_have_consistent_casing": _consistent_casing,
    "expect_column_values_to_be_within_n_stdevs": _within_stdevs,
    "expect_multicolumn_sum_to_equal": _sums_equal,
    "expect_table_row_count_to_be_between": _rows_between,
    "expect_table_row_count_to_equal": _rows_equal,
    "expression_is_true": _is_true,
    "expression_between": _expression_between,
    "equal_expression": _equal_expression,
    "expect_table_aggregation_to_equal_other_table": _equal_expression,
    "expect_table_row_count_to_equal_other_table": _rows_equal_other,
    "expect_table_row_count_to_equal_other_table_times_factor": _rows_equal_other,
    "expect_column_distinct_count_to_equal_other_table": _distinct_count_equals_other,
}
