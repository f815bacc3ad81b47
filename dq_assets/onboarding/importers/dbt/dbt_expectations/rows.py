"""Tests that each row, or each key, passes or fails."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import combinations
from typing import Literal

from sqlglot import exp

from dq_assets.onboarding.importers import conditions, patterns
from dq_assets.onboarding.importers.arguments import Column, Columns, Fragment, Pasted, Sql, Untranslatable
from dq_assets.onboarding.importers.conditions import as_text, is_in, is_true, plain, present
from dq_assets.onboarding.importers.dbt import failures, generic
from dq_assets.onboarding.importers.dbt.failures import Failures, Translation, each_row, each_value, listed_values
from dq_assets.onboarding.importers.ranges import Range
from dq_assets.sql import trees
from dq_assets.sql.trees import template

Ignored = Literal["all_values_are_missing", "any_value_is_missing"]
MatchOn = Literal["any", "all"]


def _null(column_name: Column) -> Failures:
    return each_row(template(":x IS NULL", x=column_name))


def _between(
    column_name: Column, min_value: Sql | None = None, max_value: Sql | None = None, strictly: bool = False
) -> Failures:
    return each_row(*Range(min_value, max_value, strictly, strictly).of_values(column_name))


def _lengths_between(
    column_name: Column, min_value: Sql | None = None, max_value: Sql | None = None, strictly: bool = False
) -> Failures:
    return each_row(*Range(min_value, max_value, strictly, strictly).of_lengths(column_name))


def _lengths_equal(column_name: Column, value: Sql) -> Failures:
    return _lengths_between(column_name, value, value)


def _in_set(column_name: Column, value_set: list[Pasted], quote_values: bool = True) -> Failures:
    """Unlike in `accepted_values`, NULL fails."""
    members = [value.value(quote_values) for value in value_set]
    checks = plain("containment", [column_name], listed_values(members))
    return each_row(is_true(is_in(column_name, members)), checks and [*checks, *plain("complete", [column_name], {})])


def _distinct_in_set(column_name: Column, value_set: list[Pasted], quote_values: bool = True) -> Failures:
    allowed = is_true(is_in(column_name, [value.value(quote_values) for value in value_set]))
    by_row = _in_set(column_name, value_set, quote_values)
    return replace(by_row, rows=each_value([column_name], trees.negated(allowed)), counts_rows=False)


def _not_in_set(column_name: Column, value_set: list[Pasted], quote_values: bool = True) -> Failures:
    members = [value.value(quote_values) for value in value_set]
    checks = plain("exclusion", [column_name], listed_values(members))
    return each_row(trees.negated(is_in(column_name, members)), checks)


def _joined(tests: Sequence[exp.Expr], match_on: MatchOn, must_match: bool) -> exp.Expr:
    """For patterns that must not match, the package's `any` means that some pattern does not match."""
    signed = [test if must_match else trees.negated(test) for test in tests]
    return trees.both(*signed) if match_on == "all" and signed else trees.any_of(signed)


def _regex(text: Fragment, is_raw: bool, flags: str) -> str:
    if unknown := set(flags) - set("cis"):
        raise Untranslatable(f"Warehouses differ on the meaning of the flag `{min(unknown)}`.")
    modes = ("i" if flags.rfind("i") > flags.rfind("c") else "") + ("s" if "s" in flags else "")
    written = text.text if is_raw and text.dialect in ("bigquery", "snowflake") else text.string()
    return patterns.pattern(f"(?{modes}){written}" if modes else written)


def _pattern_tests(verb: str, must_match: bool) -> dict[str, Translation]:
    def regexes(
        column_name: Column, regex_list: list[Pasted], match_on: MatchOn = "any", is_raw: bool = False, flags: str = ""
    ) -> Failures:
        texts = [_regex(text, is_raw, flags) for text in regex_list]
        checks = plain("pattern", [column_name], {"regex": texts[0]} if must_match and len(texts) == 1 else None)
        return each_row(_joined([patterns.matches(column_name, text) for text in texts], match_on, must_match), checks)

    def one_regex(column_name: Column, regex: Pasted, is_raw: bool = False, flags: str = "") -> Failures:
        return regexes(column_name, [regex], "any", is_raw, flags)

    def likes(column_name: Column, like_pattern_list: list[Pasted], match_on: MatchOn = "any") -> Failures:
        tests = [_like(as_text(column_name), text) for text in like_pattern_list]
        return each_row(_joined(tests, match_on, must_match))

    def one_like(column_name: Column, like_pattern: Pasted) -> Failures:
        return likes(column_name, [like_pattern])

    kinds: dict[str, Translation] = {
        "regex": one_regex,
        "regex_list": regexes,
        "like_pattern": one_like,
        "like_pattern_list": likes,
    }
    return {f"expect_column_values_to_{verb}_{kind}": translation for kind, translation in kinds.items()}


def _like(value: exp.Expr, text: Fragment) -> exp.Expr:
    if "\\" in text.text and text.dialect != "duckdb":
        raise Untranslatable("Warehouses differ on the meaning of a backslash in a LIKE pattern.")
    return template(":x LIKE :pattern", x=value, pattern=text.string())


def _greater(column_A: Column, column_B: Column, or_equal: bool = False) -> Failures:
    return each_row(template(":a >= :b" if or_equal else ":a > :b", a=column_A, b=column_B))


def _equal(column_A: Column, column_B: Column) -> Failures:
    return each_row(template(":a = :b", a=column_A, b=column_B))


def _pairs_in_set(column_A: Column, column_B: Column, value_pairs_set: list[tuple[Sql, Sql]]) -> Failures:
    pairs = (template(":a = :x AND :b = :y", a=column_A, b=column_B, x=x, y=y) for x, y in value_pairs_set)
    return each_row(trees.any_of(pairs))


def _compound_unique(
    column_list: list[Pasted], quote_columns: bool = False, ignore_row_if: Ignored = "all_values_are_missing"
) -> Failures:
    key, whole = [column.column(quote_columns) for column in column_list], ignore_row_if == "any_value_is_missing"
    tested = present(key, every=whole)
    return Failures(each_value(key, tested, repeated=True), plain("unique", key, {"where": tested if whole else None}))


def _unique_within_record(
    column_list: list[Pasted], quote_columns: bool = False, ignore_row_if: Ignored = "all_values_are_missing"
) -> Failures:
    """A row that is tested fails by a NULL too."""
    columns = [column.column(quote_columns) for column in column_list]
    differ = [template(":a <> :b", a=as_text(a), b=as_text(b)) for a, b in combinations(columns, 2)]
    tested = present(columns, every=ignore_row_if == "any_value_is_missing")
    return each_row(template("NOT :tested OR :ok", tested=tested, ok=is_true(trees.both(*differ or [exp.true()]))))


def _ordered(
    increasing: bool,
    column_name: Column,
    sort_column: Column | None = None,
    strictly: bool = True,
    group_by: Columns = (),
    step: Decimal = Decimal(0),
) -> Failures:
    low, high = map(exp.column, ("previous", "value") if increasing else ("value", "previous"))
    tests = [Range(low, None, strictly).holds(high)]
    if step:
        tests.append(template(":high - :low = :step", high=high, low=low, step=step))
    values = failures.with_previous(column_name, sort_column or column_name, group_by)
    return Failures(conditions.unless(values, trees.both(*tests)))


TESTS: dict[str, Translation] = {
    "expect_column_values_to_not_be_null": generic.not_null,
    "expect_column_values_to_be_unique": generic.unique,
    "expect_column_values_to_be_null": _null,
    "expect_column_values_to_be_between": _between,
    "expect_column_value_lengths_to_be_between": _lengths_between,
    "expect_column_value_lengths_to_equal": _lengths_equal,
    "expect_column_values_to_be_in_set": _in_set,
    "expect_column_distinct_values_to_be_in_set": _distinct_in_set,
    "expect_column_values_to_not_be_in_set": _not_in_set,
    "expect_column_values_to_be_increasing": partial(_ordered, True),
    "expect_column_values_to_be_decreasing": partial(_ordered, False),
    "expect_column_pair_values_A_to_be_greater_than_B": _greater,
    "expect_column_pair_values_to_be_equal": _equal,
    "expect_column_pair_values_to_be_in_set": _pairs_in_set,
    "expect_compound_columns_to_be_unique": _compound_unique,
    "expect_select_column_values_to_be_unique_within_record": _unique_within_record,
    **_pattern_tests("match", must_match=True),
    **_pattern_tests("not_match", must_match=False),
}
