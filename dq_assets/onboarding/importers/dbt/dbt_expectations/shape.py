"""Tests of which columns a table has."""

from functools import partial
from typing import Literal

from sqlglot import exp

from dq_assets.onboarding.importers import conditions
from dq_assets.onboarding.importers.arguments import Column, Sql, Table, Untranslatable
from dq_assets.onboarding.importers.conditions import THIS, column_names, names
from dq_assets.onboarding.importers.dbt.failures import Failures, Translation
from dq_assets.onboarding.importers.ranges import Range
from dq_assets.sql.trees import template

Transform = Literal["upper", "lower"]  # Either makes the comparison blind to letter case, as ours is.


def _holds(condition: exp.Expr) -> Failures:
    return Failures(conditions.unless(conditions.column_list(), conditions.is_true(condition)), even_if_empty=True)


def _exists(column_name: Column, column_index: int = 0, transform: Transform = "upper") -> Failures:
    name = (conditions.path_of(column_name) or column_name.sql()).lower()
    test = "LIST_POSITION(value, :name) = :index" if column_index else "LIST_CONTAINS(value, :name)"
    return _holds(template(test, index=max(column_index, 1), name=name))


def _differences(test: str, column_list: list[str], transform: Transform = "upper") -> Failures:
    """A test that finds a row for each column at fault."""
    sql = "SELECT UNNEST(:names) AS name, GENERATE_SUBSCRIPTS(:names, 1) AS ordinal"
    actual, listed = column_names(THIS).subquery(), exp.Subquery(this=template(sql, names=names(column_list)))
    return Failures(template(f"{_BOTH} {test}", actual=actual, listed=listed), even_if_empty=True)


def _count_between(min_value: Sql | None = None, max_value: Sql | None = None) -> Failures:
    # The package takes 0 for no bound.
    least, most = (None if end and end.is_number and end.to_py() == 0 else end for end in (min_value, max_value))
    return _holds(Range(least, most).holds(template("LENGTH(value)")))


def _count_equals(value: Sql) -> Failures:
    return _holds(template("LENGTH(value) = :count", count=value))


def _count_equals_other(compare_model: Table) -> Failures:
    other = exp.Subquery(this=column_names(compare_model))
    return _count_equals(template("(SELECT COUNT(*) FROM :other)", other=other))


def _of_type(**arguments: object) -> Failures:
    raise Untranslatable("It compares the warehouse's own names of types. Declare the type in `columns:`.")


_BOTH = "SELECT a.name AS actual, b.name AS listed FROM :actual AS a FULL JOIN :listed AS b ON a.name = b.name"
_UNMATCHED = "WHERE a.name IS NULL OR b.name IS NULL"

TESTS: dict[str, Translation] = {
    "expect_column_to_exist": _exists,
    "expect_table_columns_to_contain_set": partial(_differences, "WHERE a.name IS NULL"),
    "expect_table_columns_to_not_contain_set": partial(_differences, "WHERE a.name = b.name"),
    "expect_table_columns_to_match_set": partial(_differences, _UNMATCHED),
    "expect_table_columns_to_match_ordered_list": partial(_differences, f"AND a.ordinal = b.ordinal {_UNMATCHED}"),
    "expect_table_column_count_to_be_between": _count_between,
    "expect_table_column_count_to_equal": _count_equals,
    "expect_table_column_count_to_equal_other_table": _count_equals_other,
    "expect_column_values_to_be_of_type": _of_type,
    "expect_column_values_to_be_in_type_list": _of_type,
}
