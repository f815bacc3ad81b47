"""A Great Expectations suite, of version 0.x or 1.x. Where its engines differ, pandas' result is kept."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import partial
from typing import Any, Literal, NamedTuple

from sqlglot import exp

from dq_assets.onboarding.importers import conditions, patterns
from dq_assets.onboarding.importers.arguments import Constant, Untranslatable, translate
from dq_assets.onboarding.importers.conditions import VALUE, Entry, is_true, present, rule, value_check
from dq_assets.onboarding.importers.draft import Draft, table_name, without
from dq_assets.onboarding.importers.ranges import STATISTICS, Range
from dq_assets.sql import trees
from dq_assets.sql.trees import template

# They describe a rule, or say what its result shows.
_HARMLESS = (
    *("id", "meta", "notes", "description", "rendered_content", "library_metadata", "expectation_context"),
    *("success_on_last_run", "ge_cloud_id", "batch_id"),
    *("result_format", "catch_exceptions", "include_config", "condition_parser"),
)
_OF_SUITE = ("id", "ge_cloud_id", "meta", "notes", "data_asset_type", "suite_parameters", "evaluation_parameters")
_End = Constant | None
_Pair = Literal["both_values_are_missing", "either_value_is_missing", "neither"]


class _Rows(NamedTuple):
    """A check that each row passes or fails. `mostly` is a share of the rows that are `tested`."""

    check: Entry
    tested: exp.Expr | None
    skips_others: bool = True  # The check passes the other rows by itself.


def draft_of(raw: Mapping[str, Any], schema: str, fallback: str) -> Draft:
    names = ("name", "expectation_suite_name")
    draft = Draft(table_name(schema, next(filter(None, map(raw.get, names)), fallback)))
    for expectation in raw["expectations"]:
        name, kwargs = expectation.get("type") or expectation["expectation_type"], expectation.get("kwargs") or {}
        arguments = without({**expectation, **kwargs}, ("type", "expectation_type", "kwargs", *_HARMLESS))
        with draft.attempt(label := f"{name} of {kwargs['column']}" if "column" in kwargs else name):
            severity = "warn" if str(arguments.pop("severity", None)).lower() in ("warning", "info") else None
            draft.add(label, [{**_check(name, arguments), "severity": severity}])
    draft.skip_rest(raw, (*names, "expectations", *_OF_SUITE), "the suite")
    return draft


def _check(name: str, arguments: dict[str, Any]) -> Entry:
    if "$PARAMETER" in str(arguments):
        raise Untranslatable("It takes a parameter at run time.")
    if arguments.pop("row_condition", None):
        raise Untranslatable("It has a `row_condition`, whose meaning depends on the engine. Write it as `where`.")
    if not (translation := _EXPECTATIONS.get(name.removeprefix("expect_"))):
        raise Untranslatable
    if inspect.signature(translation).return_annotation is not _Rows:
        return dict(translate(translation, arguments))
    mostly = translate(_share, {"mostly": arguments.pop("mostly", None)})
    check, tested, skips_others = translate(translation, arguments)
    where = tested if mostly or not skips_others else None
    return {**check, "threshold": mostly, "where": where, "allow_empty": True}


def _share(mostly: Decimal = Decimal(1)) -> str | None:
    return None if mostly == 1 else str(mostly)


def _values(column: str, check: Entry) -> _Rows:
    """Only the column's values that are not NULL are tested."""
    named = check if "condition" in check else {"type": check["type"], "column": column, **check}
    return _Rows(named, present([exp.column(column)]))


def _of_all_rows(type_: str, column: str) -> _Rows:
    return _Rows({"type": type_, "column": column}, None)


def _null(column: str) -> _Rows:
    return _Rows(rule(template(":x IS NULL", x=exp.column(column))), None)


def _compound_unique(
    column_list: list[str],
    ignore_row_if: Literal["all_values_are_missing", "any_value_is_missing"] = "all_values_are_missing",
) -> _Rows:
    whole = present(map(exp.column, column_list)) if ignore_row_if == "any_value_is_missing" else None
    return _Rows({"type": "unique", "columns": column_list}, whole, skips_others=False)


def _between(
    column: str, min_value: _End = None, max_value: _End = None, strict_min: bool = False, strict_max: bool = False
) -> _Rows:
    _, [check] = Range(min_value, max_value, strict_min, strict_max).of_values(exp.column(column))
    return _values(column, check)


def _lengths_between(
    column: str, min_value: _End = None, max_value: _End = None, strict_min: bool = False, strict_max: bool = False
) -> _Rows:
    _, [check] = Range(min_value, max_value, strict_min, strict_max).of_lengths(exp.column(column))
    return _values(column, check)


def _lengths_equal(column: str, value: Constant) -> _Rows:
    return _lengths_between(column, value, value)


def _listed(type_: str, column: str, value_set: list[str | None]) -> _Rows:
    return _values(column, {"type": type_, "values": value_set})


def _distinct_in_set(column: str, value_set: list[str | None]) -> Entry:
    return {**_listed("containment", column, value_set).check, "allow_empty": True}


def _matches(column: str, regexes: Sequence[str]) -> list[exp.Expr]:
    return [patterns.matches(exp.column(column), patterns.pattern(regex, patterns.PYTHON)) for regex in regexes]


def _regex(column: str, regex: str) -> _Rows:
    return _values(column, {"type": "pattern", "regex": patterns.pattern(regex, patterns.PYTHON)})


def _regexes(column: str, regex_list: list[str], match_on: Literal["any", "all"] = "any") -> _Rows:
    tests = _matches(column, regex_list)
    return _values(column, rule(trees.both(*tests) if match_on == "all" else trees.any_of(tests)))


def _not_regexes(column: str, regex_list: list[str]) -> _Rows:
    return _values(column, rule(trees.negated(trees.any_of(_matches(column, regex_list)))))


def _not_regex(column: str, regex: str) -> _Rows:
    return _not_regexes(column, [regex])


def _json(column: str) -> _Rows:
    return _values(column, {"type": "format", "format": "json"})


def _pair(comparison: str, first: str, second: str, ignore_row_if: str) -> _Rows:
    """A missing value fails, unless its row is ignored."""
    holds = template(comparison, a=exp.column(first), b=exp.column(second))
    either = ignore_row_if == "either_value_is_missing"
    tested = None if ignore_row_if == "neither" else present([exp.column(first), exp.column(second)], every=either)
    return _Rows(rule(holds if either else is_true(holds)), tested, skips_others=either)


def _greater(
    column_A: str, column_B: str, or_equal: bool = False, ignore_row_if: _Pair = "both_values_are_missing"
) -> _Rows:
    return _pair(":a >= :b" if or_equal else ":a > :b", column_A, column_B, ignore_row_if)


def _equal(column_A: str, column_B: str, ignore_row_if: _Pair = "both_values_are_missing") -> _Rows:
    return _pair(":a = :b", column_A, column_B, ignore_row_if)


def _statistic(function: str, check: str | None) -> Callable[..., Entry]:
    def translation(
        column: str, min_value: _End = None, max_value: _End = None, strict_min: bool = False, strict_max: bool = False
    ) -> Entry:
        allowed = Range(min_value, max_value, strict_min, strict_max)
        if check and (limits := allowed.limits()):
            return {"type": check, "column": column, **limits}
        return value_check(conditions.measured(template(function, x=exp.column(column))), allowed.holds(VALUE))

    return translation


def _rows_between(
    min_value: _End = None, max_value: _End = None, strict_min: bool = False, strict_max: bool = False
) -> Entry:
    allowed = Range(min_value, max_value, strict_min, strict_max)
    if limits := allowed.limits(whole=True):
        return {"type": "size", **limits}
    return value_check(conditions.measured(template("COUNT(*)")), allowed.holds(VALUE))


def _rows_equal(value: Constant) -> Entry:
    return _rows_between(value, value)


def _of_columns(holds: exp.Expr) -> Entry:
    return value_check(conditions.column_list(keep_case=True), holds)


def _exists(column: str, column_index: int | None = None) -> Entry:
    test = "LIST_CONTAINS(value, :name)" if column_index is None else "LIST_POSITION(value, :name) = :ordinal"
    return _of_columns(template(test, name=column, ordinal=(column_index or 0) + 1))


def _ordered_columns(column_list: list[str]) -> Entry:
    return _of_columns(template("value = :names", names=column_list))


def _column_set(column_set: list[str], exact_match: bool = True) -> Entry:
    test = "LIST_HAS_ALL(value, :names)" + (" AND LIST_HAS_ALL(:names, value)" if exact_match else "")
    return _of_columns(template(test, names=column_set))


def _columns_between(min_value: _End = None, max_value: _End = None) -> Entry:
    return _of_columns(Range(min_value, max_value).holds(template("LENGTH(value)")))


def _columns_equal(value: Constant) -> Entry:
    return _columns_between(value, value)


_EXPECTATIONS: dict[str, Callable[..., Any]] = {
    "column_values_to_not_be_null": partial(_of_all_rows, "complete"),
    "column_values_to_be_null": _null,
    "column_values_to_be_unique": partial(_of_all_rows, "unique"),
    "compound_columns_to_be_unique": _compound_unique,
    "column_values_to_be_between": _between,
    "column_value_lengths_to_be_between": _lengths_between,
    "column_value_lengths_to_equal": _lengths_equal,
    "column_values_to_be_in_set": partial(_listed, "containment"),
    "column_values_to_not_be_in_set": partial(_listed, "exclusion"),
    "column_distinct_values_to_be_in_set": _distinct_in_set,
    "column_values_to_match_regex": _regex,
    "column_values_to_match_regex_list": _regexes,
    "column_values_to_not_match_regex": _not_regex,
    "column_values_to_not_match_regex_list": _not_regexes,
    "column_values_to_be_json_parseable": _json,
    "column_pair_values_a_to_be_greater_than_b": _greater,
    "column_pair_values_to_be_equal": _equal,
    **{f"column_{name}_to_be_between": _statistic(*how) for name, how in STATISTICS.items()},
    "column_sum_to_be_between": _statistic("COALESCE(SUM(:x), 0)", None),
    "table_row_count_to_be_between": _rows_between,
    "table_row_count_to_equal": _rows_equal,
    "column_to_exist": _exists,
    "table_columns_to_match_ordered_list": _ordered_columns,
    "table_columns_to_match_set": _column_set,
    "table_column_count_to_be_between": _columns_between,
    "table_column_count_to_equal": _columns_equal,
}
