"""What dbt holds a table to besides its tests: constraints, the types of a contract, and a source's freshness."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import partial
from typing import Any, Literal

from dq_assets.onboarding.importers import conditions
from dq_assets.onboarding.importers.arguments import Column, Columns, Sql, Table, Untranslatable, translate
from dq_assets.onboarding.importers.column_types import column_type
from dq_assets.onboarding.importers.conditions import Entry, plain
from dq_assets.onboarding.importers.dbt.project import DbtProject
from dq_assets.onboarding.importers.draft import Draft, without


def _of_columns(type_: str, columns: Columns) -> list[Entry]:
    return plain(type_, columns, {})


def _unique(columns: Columns) -> list[Entry]:
    """A key with a NULL in it repeats nothing."""
    return plain("unique", columns, {"where": conditions.present(columns) if len(columns) > 1 else None})


def _foreign_key(columns: Columns, to: Table, to_columns: list[str]) -> list[Entry]:
    return plain("reference", columns, {"to": to, "to_columns": to_columns})


def _check(expression: Sql, columns: Columns = ()) -> list[Entry]:
    """Its expression names its columns itself."""
    return [conditions.rule(expression)]


_CONSTRAINTS: dict[str, Callable[..., list[Entry]]] = {
    "not_null": partial(_of_columns, "complete"),
    "primary_key": partial(_of_columns, "primary_key"),
    "unique": _unique,
    "foreign_key": _foreign_key,
    "check": _check,
}


def add_constraint(draft: Draft, constraint: Mapping[str, Any], column: str | None, project: DbtProject) -> None:
    kind = constraint["type"]
    label = f"the constraint {kind}" + (f" of {column}" if column else "")
    given = without(constraint, ("type", "name", "warn_unenforced", "warn_unsupported"))
    with draft.attempt(label):
        arguments = project.rendered(given) | ({"columns": [column]} if column else {})
        if kind not in _CONSTRAINTS or not (checks := translate(_CONSTRAINTS[kind], arguments, project.dialect)):
            raise Untranslatable
        draft.add(label, [{**check, "allow_empty": True} for check in checks], constraint.get("name"))


def add_type(draft: Draft, column: str, data_type: str, project: DbtProject) -> None:
    with draft.attempt(label := f"the type of {column}"):
        if not (type_ := column_type(project.rendered(data_type), project.dialect)):
            raise Untranslatable(f"`{data_type}` is not a type here. Declare one in `columns:`.")
        draft.keys.setdefault("columns", {})[column] = type_.name
        if type_.max_length:
            draft.add(label, [{"type": "length", "column": column, "max": type_.max_length, "allow_empty": True}])


def _freshness(
    loaded_at_field: Column, count: Decimal, period: Literal["minute", "hour", "day"], filter: Sql | None = None
) -> list[Entry]:
    keys = {"max_age": f"{count}{period[0]}", "timezone": "UTC"}
    if checks := plain("freshness", [loaded_at_field], {**keys, "where": filter}):
        return checks
    times = conditions.measured(loaded_at_field).where(filter)
    return [{"type": "freshness", "column": "value", **keys, "query": times}]


def add_freshness(draft: Draft, node: dict[str, Any], project: DbtProject) -> None:
    """Takes its keys out of the node. A model's `build_after` only schedules builds."""
    freshness = without(node.pop("freshness", None) or {}, ["build_after"])
    shared = {key: node.pop(key, None) for key in ("loaded_at_field", "loaded_at_query")}
    shared["filter"] = freshness.pop("filter", None)
    for key, severity in (("error_after", None), ("warn_after", "warn")):
        if any((limit := freshness.pop(key, None) or {}).values()):
            with draft.attempt(label := f"{key} of freshness"):
                checks = translate(_freshness, project.rendered({**shared, **limit}), project.dialect)
                draft.add(label, [{**check, "severity": severity} for check in checks], f"freshness_{key}")
    draft.skip_rest(freshness, (), "freshness")
