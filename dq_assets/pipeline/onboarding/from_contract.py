"""An Open Data Contract Standard file, of version 3."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from dq_assets.pipeline.onboarding.draft import NO_EQUIVALENT, Draft, Entry, in_range, is_true, quoted, table_name
from dq_assets.project.model import number
from dq_assets.sql import types

_LOGICAL = {
    "string": "text",
    "integer": "bigint",
    "number": "double",
    "boolean": "boolean",
    "date": "date",
    "timestamp": "timestamp",
}
_FORMATS = {"email": "email", "uuid": "uuid", "uri": "url"}
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "pattern")


def drafts_of(raw: Mapping[str, Any], schema: str) -> list[Draft]:
    drafts = []
    for table in raw["schema"]:
        properties = table.get("properties") or ()
        typed = {each["name"]: _type(each) for each in properties}
        private = [
            each["name"]
            for each in properties
            if str(each.get("classification", "public")).lower() not in ("public", "internal")
        ]
        keys = {
            "description": table.get("description"),
            "columns": {name: type_ for name, type_ in typed.items() if type_},
            "sensitive": private,
        }
        drafts.append(draft := Draft(table_name(schema, table["name"]), keys))
        if key := [each["name"] for each in properties if is_true(each, "primaryKey")]:
            draft.add("primaryKey", [{"type": "primary_key", "columns": key}])
        for each in properties:
            _add_property(draft, each, schema)
            if not typed[each["name"]]:
                draft.skip(f"the type of {each['name']}", "Declare it in `columns:`.")
        for rule in table.get("quality") or ():
            _add_rule(draft, rule, None)
        for each in table.get("relationships") or ():
            draft.skip(f"the relationship to {each.get('to')}", "Write it as a `reference` check.")
        for each in raw.get("slaProperties") or ():
            draft.skip(
                f"the service level {each.get('property')}", "Set `freshness.due`, if it is about when data comes."
            )
    return drafts


def _type(given: Mapping[str, Any]) -> str | None:
    with suppress(ValueError, KeyError):
        if types.kind(physical := types.canonical(given["physicalType"])) != "other":
            return "text" if types.kind(physical) == "text" else physical.lower()
    return _LOGICAL.get(given.get("logicalType", ""))


def _add_property(draft: Draft, given: Mapping[str, Any], schema: str) -> None:
    name, options = given["name"], given.get("logicalTypeOptions") or {}
    one, entries = {"column": name}, []
    entries += [{"type": "complete", **one}] * is_true(given, "required") + [{"type": "unique", **one}] * is_true(
        given, "unique"
    )
    # Before 3.1, the exclusive keys were switches for the other two.
    flags = [str(options.get(f"exclusive{end}", "false")).lower() for end in ("Minimum", "Maximum")]
    ends = [
        options.get(end) if flag in ("true", "false") else flag
        for end, flag in zip(("minimum", "maximum"), flags, strict=True)
    ]
    entries += (
        in_range(name, ends[0], ends[1], (flags[0] != "false", flags[1] != "false")) if ends != [None, None] else []
    )
    entries += [{"type": "length", **one, "min": options.get("minLength"), "max": options.get("maxLength")}] * bool(
        options.keys() & {"minLength", "maxLength"}
    )
    entries += [{"type": "pattern", **one, "regex": options["pattern"]}] if "pattern" in options else []
    entries += (
        [{"type": "format", **one, "format": _FORMATS[options["format"]]}] if options.get("format") in _FORMATS else []
    )
    draft.add(name, entries)
    for key in (
        each for each in options if each not in _BOUNDS and not (each == "format" and options[each] in _FORMATS)
    ):
        draft.skip(f"{key} of {name}", NO_EQUIVALENT)
    for each in given.get("relationships") or ():
        table, _, key = str(each["to"]).rpartition(".")
        draft.add(
            f"the relationship of {name}",
            [{"type": "reference", **one, "to": table_name(schema, table), "to_columns": [key]}],
        )
    for rule in given.get("quality") or ():
        _add_rule(draft, rule, name)


def _add_rule(draft: Draft, rule: Mapping[str, Any], column: str | None) -> None:
    metric = rule.get("metric") or rule.get("rule")
    label = f"{rule.get('name') or metric or rule.get('type', 'a rule')}{f' of {column}' if column else ''}"
    draft.add(
        label,
        _entries(draft.name, metric, {**rule, **(rule.get("arguments") or {})}, column),
        severity="warn" if rule.get("severity") in ("warning", "info") else None,
    )


def _entries(table: str, metric: str | None, rule: Mapping[str, Any], column: str | None) -> list[Entry] | None:
    least, most = rule.get("mustBeBetween") or (
        rule.get("mustBeGreaterOrEqualTo", rule.get("mustBe")),
        rule.get("mustBeLessOrEqualTo", rule.get("mustBe")),
    )
    percent = rule.get("unit") == "percent"
    if rule.keys() & {"mustNotBe", "mustNotBeBetween"}:
        return None
    if rule.get("type") == "sql" and "query" in rule:
        query = rule["query"].strip().rstrip(";")
        for mark, name in (
            ("object", table),
            ("table", table),
            ("property", quoted(column or "")),
            ("column", quoted(column or "")),
        ):
            query = query.replace(f"${{{mark}}}", name).replace(f"{{{mark}}}", name)
        tests = [
            f"value {sign} {number(end)}"
            for sign, end in (
                (">=", least),
                ("<=", most),
                (">", rule.get("mustBeGreaterThan")),
                ("<", rule.get("mustBeLessThan")),
            )
            if end is not None
        ]
        return (
            [{"type": "sql", "query": f"SELECT * FROM ({query}) t(value) WHERE ({' AND '.join(tests)}) IS NOT TRUE"}]
            if tests
            else None
        )
    least = number(rule["mustBeGreaterThan"]) + 1 if "mustBeGreaterThan" in rule else least
    most = number(rule["mustBeLessThan"]) - (not percent) if "mustBeLessThan" in rule else most
    if metric == "rowCount":
        return [{"type": "size", "threshold": least or 0, "max": most}]
    limit = (
        {"threshold": 1 - number(most) / 100}
        if percent and most is not None
        else {"max_failed_rows": most if most is not None and number(most) else None}
    )
    valid = (
        {"type": "containment", "values": rule["validValues"]}
        if "validValues" in rule
        else {"type": "pattern", "regex": rule.get("pattern")}
    )
    shares: dict[str | None, Entry] = {
        "nullValues": {"type": "complete", "column": column},
        "duplicateValues": {"type": "unique", "columns": rule.get("properties") or [column]},
        "invalidValues": {**valid, "column": column},
    }
    metric = {"duplicateCount": "duplicateValues", "validValues": "invalidValues"}.get(
        metric or "", metric
    )  # 3.0's names.
    return [{**entry, **limit}] if (entry := shares.get(metric)) and not (least and number(least)) else None
