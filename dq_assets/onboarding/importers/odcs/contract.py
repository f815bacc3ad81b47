"""A contract's objects as tables: their columns, keys and relationships."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal

from sqlglot import exp

from dq_assets.config.model import Names
from dq_assets.onboarding.importers import conditions
from dq_assets.onboarding.importers.arguments import Untranslatable, translate
from dq_assets.onboarding.importers.conditions import Entry
from dq_assets.onboarding.importers.draft import Draft, is_set, table_name, without
from dq_assets.onboarding.importers.odcs import logical_types, quality
from dq_assets.onboarding.importers.odcs.elements import Element
from dq_assets.sql import trees
from dq_assets.sql.types import ITEMS

# The keys that change no result.
_OF_ANY = ("id", "name", "description", "tags", "authoritativeDefinitions", "customProperties")
_OF_CONTRACT = (
    *_OF_ANY,
    *("apiVersion", "kind", "version", "status", "tenant", "domain", "dataProduct", "contractCreatedTs"),
    *("servers", "support", "price", "team", "roles", "slaDefaultElement"),
)
_OF_ELEMENT = (
    *_OF_ANY,
    *("businessName", "dataGranularityDescription", "examples", "criticalDataElement", "encryptedName"),
    *("primaryKeyPosition", "partitioned", "partitionKeyPosition"),
    *("transformSourceObjects", "transformLogic", "transformDescription"),
)
_READ_OF_OBJECT = ("physicalName", "physicalType", "logicalType", "properties", "quality", "relationships")
_READ_OF_PROPERTY = (
    *_READ_OF_OBJECT,
    *("items", "logicalTypeOptions", "required", "unique", "primaryKey", "enum", "classification"),
)
# The types of server whose SQL can be read, each with its dialect.
_DIALECTS = {
    **{name: name for name in ("athena", "bigquery", "clickhouse", "databricks", "hive", "mysql", "oracle")},
    **{name: name for name in ("postgres", "presto", "redshift", "snowflake", "trino")},
    "postgresql": "postgres",
    "sqlserver": "tsql",
    "synapse": "tsql",
}


def drafts_of(raw: Mapping[str, Any], schema: str, dialect: str | None) -> list[Draft]:
    served = {_DIALECTS.get(str(server.get("type")).lower(), "duckdb") for server in raw.get("servers") or ()}
    dialect = dialect or (served.pop() if len(served) == 1 else "duckdb")
    objects = [Element(table_name(schema, given["name"]), given) for given in raw["schema"]]
    drafts = [_draft(table, objects, schema, dialect) for table in objects]
    for draft in drafts:
        for level in raw.get("slaProperties") or ():
            label = f"the service level {level.get('property')}"
            draft.skip(label, "Set `freshness.due`, if it is about when data comes.")
        draft.skip_rest(raw, ("schema", "slaProperties", *_OF_CONTRACT), "the contract")
    return drafts


def _draft(table: Element, objects: Sequence[Element], schema: str, dialect: str) -> Draft:
    properties = list(table.descendants())
    private = [
        element.path
        for element in properties
        if str(element.given.get("classification") or "public").lower() not in ("public", "internal")
    ]
    draft = Draft(table.table, {"description": table.given.get("description"), "columns": {}, "sensitive": private})
    if key := [element for element in properties if is_set(element.given.get("primaryKey"))]:
        with draft.attempt("primaryKey"):
            draft.add("primaryKey", [_of_key("primary_key", key)])
    for column in table.children():
        logical_types.add_type(draft, column, dialect)
    for element in (table, *properties):
        _add_required(draft, element)
        if element.steps:
            _add_values(draft, element)
            logical_types.add_options(draft, element, dialect)
        for relationship in element.given.get("relationships") or ():
            with draft.attempt(label := f"the relationship of {element.label} to {relationship.get('to')}"):
                draft.add(label, [_reference(element, relationship, objects, schema)])
        for rule in element.given.get("quality") or ():
            quality.add_rule(draft, rule, element, objects, dialect)
        read = _READ_OF_PROPERTY if element.steps else _READ_OF_OBJECT
        draft.skip_rest(element.given, (*read, *_OF_ELEMENT), element.label)
    return draft


def _of_key(type_: str, key: Sequence[Element]) -> Entry:
    return {"type": type_, "columns": [element.key_path() for element in key], "allow_empty": True}


def _add_required(draft: Draft, parent: Element) -> None:
    """A property is required only where the object that holds it is there."""
    options = parent.given.get("logicalTypeOptions") or {}
    for child in parent.children():
        if not (is_set(child.given.get("required")) or child.given.get("name") in (options.get("required") or ())):
            continue
        check: Entry
        if child.steps[-1] == ITEMS:
            check = conditions.rule(child.every(lambda item: conditions.present([item])))
        elif ITEMS in parent.steps:
            check = conditions.rule(parent.every(partial(_has, child.steps[-1])))
        else:
            where = conditions.present([parent.value()]) if parent.steps else None
            check = {"type": "complete", "column": child.path, "where": where}
        draft.add(f"required of {child.label}", [{**check, "allow_empty": True}])


def _has(name: str, holder: exp.Expr) -> exp.Expr:
    field = exp.Dot(this=holder, expression=exp.to_identifier(name))
    return trees.template(":holder IS NULL OR :field IS NOT NULL", holder=holder, field=field)


def _add_values(draft: Draft, element: Element) -> None:
    if is_set(element.given.get("unique")):
        with draft.attempt(label := f"unique of {element.label}"):
            draft.add(label, [_of_key("unique", [element])])
    if members := element.given.get("enum"):
        values = [member["value"] if isinstance(member, Mapping) else member for member in members]
        check = {"type": "containment", "column": element.path, "values": values, "allow_empty": True}
        draft.add(f"enum of {element.label}", [check])


def _ends(to: Names, from_: Names = (), type: Literal["foreignKey"] = "foreignKey") -> tuple[Names, Names]:
    return to, from_


def _reference(element: Element, given: Mapping[str, Any], objects: Sequence[Element], schema: str) -> Entry:
    arguments = {"from_" if key == "from" else key: value for key, value in without(given, _OF_ANY).items()}
    targets, sources = ([_referred(text, objects, schema) for text in end] for end in translate(_ends, arguments))
    sources = sources or [element]
    if {source.table for source in sources} != {element.table} or not sources[0].steps:
        raise Untranslatable(f"Its `from` does not name properties of {element.label}.")
    if len({target.table for target in targets}) != 1:
        raise Untranslatable("Its `to` does not name properties of one object.")
    keys = {"to": conditions.table(targets[0].table), "to_columns": [target.path for target in targets]}
    return {"type": "reference", "columns": [source.path for source in sources], **keys, "allow_empty": True}


def _referred(text: str, objects: Sequence[Element], schema: str) -> Element:
    """The property that `orders.id` names, or that `schema/orders_tbl/properties/id_field` does by ids."""
    if "#" in text.lstrip("#"):
        raise Untranslatable("It refers to another contract. Write it as a `reference` check.")
    key, parts = ("id", text.lstrip("#/").split("/")[1::2]) if "/" in text else ("name", text.split("."))
    element = next((table for table in objects if parts[:1] == [table.given.get(key)]), None)
    if len(parts) < 2 or (element is None and key == "id"):
        raise Untranslatable(f"The contract has no property `{text}`.")
    if element is None:
        return Element(table_name(schema, parts[0]), {}, tuple(parts[1:]))
    for part in parts[1:]:
        element = element.child(part, key)
    return element
