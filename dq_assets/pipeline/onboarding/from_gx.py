"""A Great Expectations suite, of version 0.x or 1.x."""

from collections.abc import Mapping
from typing import Any

from dq_assets.pipeline.onboarding.draft import Draft, Entry, in_range, is_true, quoted, table_name

_AGGREGATES = {
    "min": "min",
    "max": "max",
    "mean": "mean",
    "median": "median",
    "sum": "sum",
    "stdev": "stddev",
    "unique_value_count": "distinct",
}


def draft_of(raw: Mapping[str, Any], schema: str, fallback: str) -> Draft:
    draft = Draft(table_name(schema, raw.get("name") or raw.get("expectation_suite_name") or fallback))
    for each in raw["expectations"]:
        name, given = each.get("type") or each["expectation_type"], each.get("kwargs") or {}
        label = f"{name} of {given['column']}" if "column" in given else name
        if given.get("row_condition"):
            draft.skip(label, "It has a row_condition. Write that as `where`.")
        elif "$PARAMETER" in str(given):
            draft.skip(label, "It takes a parameter at run time.")
        else:
            draft.add(
                label, entries_of(name, given), severity="warn" if each.get("severity") in ("warning", "info") else None
            )
    return draft


def entries_of(name: str, given: Mapping[str, Any]) -> list[Entry] | None:
    found = _plain(name.removeprefix("expect_").removeprefix("column_"), given)
    if found and given.get("mostly") is not None:
        # Its share is of the rows that have a value, and ours of all rows.
        tested = [given[key] for key in ("column", "column_A", "column_B") if key in given and "null" not in name]
        found = [
            {
                **each,
                "threshold": given["mostly"],
                "where": " AND ".join(f"{quoted(column)} IS NOT NULL" for column in tested) or None,
            }
            for each in found
        ]
    return found


def _plain(name: str, given: Mapping[str, Any]) -> list[Entry] | None:
    column, least, most = (
        given.get("column", ""),
        given.get("min_value", given.get("value")),
        given.get("max_value", given.get("value")),
    )
    strict, one = (is_true(given, "strict_min"), is_true(given, "strict_max")), {"column": column}
    match name:
        case "values_to_not_be_null":
            return [{"type": "complete", **one}]
        case "values_to_be_null":
            return [{"type": "rule", "condition": f"{quoted(column)} IS NULL"}]
        case "values_to_be_unique":
            return [{"type": "unique", **one}]
        case "compound_columns_to_be_unique":
            return [{"type": "unique", "columns": given["column_list"]}]
        case "values_to_be_between":
            return in_range(column, least, most, strict)
        case "values_to_be_in_set" | "distinct_values_to_be_in_set" | "values_to_not_be_in_set":
            return [{"type": "exclusion" if "not" in name else "containment", **one, "values": given["value_set"]}]
        case "values_to_match_regex":
            return [{"type": "pattern", **one, "regex": given["regex"]}]
        case "values_to_be_json_parseable":
            return [{"type": "format", **one, "format": "json"}]
        case "pair_values_a_to_be_greater_than_b" | "pair_values_to_be_equal":
            sign = "=" if name.endswith("equal") else ">=" if is_true(given, "or_equal") else ">"
            first, second = quoted(given["column_A"]), quoted(given["column_B"])
            if given.get("ignore_row_if") == "either_value_is_missing":
                return [{"type": "rule", "condition": f"{first} {sign} {second}"}]
            if (
                given.get("ignore_row_if", "both_values_are_missing") == "both_values_are_missing"
                and given.get("mostly") is None
            ):
                return [
                    {
                        "type": "rule",
                        "condition": f"coalesce({first} {sign} {second}, {first} IS NULL AND {second} IS NULL)",
                    }
                ]
        case _ if any(strict):
            return None
        case "value_lengths_to_be_between" | "value_lengths_to_equal":
            return [{"type": "length", **one, "min": least, "max": most}]
        case "table_row_count_to_be_between" | "table_row_count_to_equal":
            return [{"type": "size", "threshold": least or 0, "max": most}]
        case _ if name.removesuffix("_to_be_between") in _AGGREGATES:
            return [{"type": _AGGREGATES[name.removesuffix("_to_be_between")], **one, "min": least, "max": most}]
    return None
