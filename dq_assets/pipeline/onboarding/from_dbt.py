"""The tests in a dbt `schema.yml`."""

import re
from collections.abc import Mapping
from typing import Any

from dq_assets.pipeline.onboarding import from_gx
from dq_assets.pipeline.onboarding.draft import Draft, Entry, in_range, is_true, quoted, table_name


def drafts_of(raw: Mapping[str, Any], schema: str) -> list[Draft]:
    nodes = [(schema, each) for kind in ("models", "seeds", "snapshots") for each in raw.get(kind) or ()]
    nodes += [
        (source["name"], {"freshness": source.get("freshness"), **each})
        for source in raw.get("sources") or ()
        for each in source.get("tables") or ()
    ]
    drafts = []
    for own, node in nodes:
        drafts.append(draft := Draft(table_name(own, node["name"]), {"description": node.get("description")}))
        for holder in (node, *(node.get("columns") or ())):
            column = None if holder is node else holder["name"]
            for test in (*(holder.get("tests") or ()), *(holder.get("data_tests") or ())):
                _add(draft, test, column, schema)
            for each in holder.get("constraints") or ():
                draft.skip(f"the constraint {each.get('type')}", "The warehouse holds it, not a test.")
        if node.get("freshness") or (node.get("config") or {}).get("freshness"):
            draft.skip("freshness", "Set `freshness.due`, or add a `freshness` check.")
    return drafts


def _add(draft: Draft, test: Any, column: str | None, schema: str) -> None:
    name, given = (
        (test, {})
        if isinstance(test, str)
        else (test["test_name"], test)
        if "test_name" in test
        else next(iter(test.items()))
    )
    given = {**(given or {}), **((given or {}).get("arguments") or {}), **((given or {}).get("config") or {})}
    column = column or given.get("column_name")
    label, severity = (
        f"{name} of {column}" if column else name,
        "warn" if str(given.get("severity")).lower() == "warn" else None,
    )
    if not is_true(given, "enabled", True):
        return draft.skip(label, "It is disabled.")
    if limits := [key for key in ("error_if", "warn_if", "fail_calc") if key in given]:
        draft.skip(
            f"{limits[0]} of {label}", "The test is carried over, and fails on any bad row. Set `max_failed_rows`."
        )
    # A dbt test passes on no rows.
    return draft.add(
        label,
        _entries(name, given, column or "", schema),
        severity=severity,
        where=given.get("where") or given.get("row_condition"),
        allow_empty=True,
    )


def _entries(name: str, given: Mapping[str, Any], column: str, schema: str) -> list[Entry] | None:
    package, _, test = name.rpartition(".")
    match test:
        case "not_null":
            return [{"type": "complete", "column": column}]
        case "not_null_proportion" if "at_most" not in given:
            return [{"type": "complete", "column": column, "threshold": given["at_least"]}]
        case "unique":
            return [{"type": "unique", "column": column}]
        case "unique_combination_of_columns":
            return [{"type": "unique", "columns": given["combination_of_columns"]}]
        case "accepted_values" | "not_accepted_values":
            return [
                {
                    "type": "containment" if test == "accepted_values" else "exclusion",
                    "column": column,
                    "values": given["values"],
                }
            ]
        case "accepted_range":
            strict = not is_true(given, "inclusive", True)
            return in_range(column, given.get("min_value"), given.get("max_value"), (strict, strict))
        case "expression_is_true":
            return [
                {
                    "type": "rule",
                    "condition": f"{quoted(column)} {given['expression']}" if column else given["expression"],
                }
            ]
        case "not_empty_string":
            return [{"type": "rule", "condition": f"trim({quoted(column)}) <> ''"}]
        case "relationships" if names := re.findall(r"['\"]([^'\"]+)['\"]", given["to"]):
            to = table_name(names[0] if "source" in given["to"].partition("(")[0] else schema, names[-1])
            return [{"type": "reference", "column": column, "to": to, "to_columns": [given["field"]]}]
    if package == "dbt_expectations" and not given.keys() & {"strictly", "group_by"}:
        return from_gx.entries_of(test, {**given, "column": column})
    return None
