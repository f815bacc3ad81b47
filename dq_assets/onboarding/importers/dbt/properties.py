"""The models, seeds, snapshots and sources in a dbt properties file, such as `schema.yml`."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlglot import exp

from dq_assets.config.model import listed
from dq_assets.onboarding.importers.arguments import Untranslatable
from dq_assets.onboarding.importers.dbt import guarantees
from dq_assets.onboarding.importers.dbt.data_tests import add_test
from dq_assets.onboarding.importers.dbt.project import DbtProject
from dq_assets.onboarding.importers.dbt.scalars import as_text, read_typed
from dq_assets.onboarding.importers.draft import Draft, is_set, table_name, without

Node = dict[str, Any]

# The keys that change no result: they describe a table, or say where it is stored and who may use it.
_OF_FILE = (
    *("version", "anchors", "macros", "analyses", "functions", "exposures", "groups"),
    *("metrics", "semantic_models", "saved_queries"),
)
_OF_ANY = ("name", "description", "meta", "tags", "docs")
_OF_TABLE = (
    *_OF_ANY,
    *("access", "group", "deprecation_date", "time_spine", "latest_version", "v", "defined_in", "relation"),
    *("database", "schema", "identifier", "loader", "external", "overrides", "semantic_model", "metrics"),
)
_OF_COLUMN = (*_OF_ANY, "policy_tags", "granularity", "entity", "dimension")
# A `config` says how dbt builds a table. Only these keys bear on its tests, and they can appear outside it too.
_OF_CONFIG = ("enabled", "meta", "contract", "column_types", "freshness", "loaded_at_field", "loaded_at_query")
_OF_BUILD = ("enabled", "column_types")


def drafts_of(file: Path, schema: str, adapter: str | None) -> list[Draft]:
    project, unread = DbtProject.around(file, schema, adapter), as_text(read_typed(file))
    nodes = [
        named
        for kind in ("models", "seeds", "snapshots")
        for node in unread.pop(kind, None) or ()
        for named in _versions(_merged(_defaults(project, kind, node["name"]), _flattened(node)), project)
    ]
    for source in unread.pop("sources", None) or ():
        nodes += _source_tables(_flattened(source), project)
    drafts = [_draft(name, node, project) for name, node in nodes]
    for draft in drafts[:1]:
        for test in unread.pop("unit_tests", None) or ():
            draft.skip(f"the unit test {test['name']}", "It tests a model's SQL, not its data.")
        for test in (*(unread.pop("data_tests", None) or ()), *(unread.pop("tests", None) or ())):
            draft.skip(f"the singular test {test['name']}", "Its SQL is in a file of its own. Add it as a `sql` check.")
        for name in project.tests_configured_by_name(file.parent):
            draft.skip(f"the config of {name}", "dbt_project.yml sets it by the test's name. Set it on the check.")
        draft.skip_rest(unread, _OF_FILE, file.name)
    return drafts


def _defaults(project: DbtProject, kind: str, *names: str) -> Node:
    """A model's SQL can be in another folder, so only the keys that add to its rules are taken."""
    config = project.config(kind, names=names)
    return {key: as_text(value) for key, value in config.items() if key in _OF_CONFIG and key not in _OF_BUILD}


def _flattened(node: Mapping[str, Any]) -> Node:
    config, flat = node.get("config") or {}, without(node, ["config", "tests"])
    if "tests" in node:
        flat["data_tests"] = [*(node["tests"] or ()), *(node.get("data_tests") or ())]
    return _merged(flat, {key: config[key] for key in _OF_CONFIG if key in config})


def _merged(outer: Node, inner: Node) -> Node:
    """The inner node's keys win. Its `meta` and `freshness` add to the outer one's, unless they are null."""
    added = {
        key: {**outer[key], **inner[key]}
        for key in ("meta", "freshness", "quoting")
        if all(isinstance(node.get(key), Mapping) for node in (outer, inner))
    }
    return {**outer, **inner, **added}


def _versions(model: Node, project: DbtProject) -> Iterator[tuple[str, Node]]:
    """A table for each version. The latest has the model's own name, as it does in `ref`."""
    versions = [_flattened(version) for version in model.pop("versions", None) or ()]
    if not versions:
        yield project.table_of(model["name"]), model
        return
    numbers = [version["v"] for version in versions]
    are_numbers = all(number.replace(".", "", 1).isdigit() for number in numbers)
    project.latest[model["name"]] = model.get("latest_version") or max(numbers, key=float if are_numbers else str)
    for version in versions:
        added = [column for column in version.get("columns") or () if "name" in column]
        choice: Node = next((column for column in version.get("columns") or () if "name" not in column), {})
        include, exclude = listed(choice.get("include", "all")), listed(choice.get("exclude") or [])
        inherited = [
            column
            for column in model.get("columns") or ()
            if {"all", "*", column["name"]} & set(include) and column["name"] not in exclude
        ]
        yield project.table_of(model["name"], version["v"]), _merged(model, version) | {"columns": inherited + added}


def _source_tables(source: Node, project: DbtProject) -> Iterator[tuple[str, Node]]:
    for table in source.get("tables") or ():
        defaults = _defaults(project, "sources", source["name"], table["name"])
        shared = _merged(defaults, without(source, ["tables", "description"]))
        yield table_name(source["name"], table["name"]), _merged(shared, _flattened(table))


def _draft(name: str, node: Node, project: DbtProject) -> Draft:
    draft, node = Draft(name), dict(node)
    with suppress(Untranslatable):  # A `doc()` block is elsewhere, and changes no result.
        draft.keys["description"] = project.rendered(node.get("description"))
    with draft.attempt("the owner"):
        _add_owner(draft, project.rendered((node.get("meta") or {}).get("owner")))
    with draft.attempt(f"all tests of {node['name']}"):
        if not is_set(project.rendered(node.pop("enabled", True))):
            raise Untranslatable("It is disabled.")
        _add_rules(draft, node, project)
        draft.skip_rest(node, _OF_TABLE, node["name"])
    return draft


def _add_owner(draft: Draft, given: Any) -> None:
    owners = listed((given.get("email") or given.get("name") or []) if isinstance(given, Mapping) else given or [])
    draft.keys["owner"] = str(owners[0]) if owners else None
    for other in owners[1:]:
        draft.skip(f"the owner {other}", "A table has one owner. Add others to `subscribers`.")


def _add_rules(draft: Draft, node: Node, project: DbtProject) -> None:
    """Takes the keys that it translates out of the node."""
    quotes_all = (node.pop("quoting", None) or {}).get("column")
    is_enforced = is_set(project.rendered((node.pop("contract", None) or {}).get("enforced")))
    _add_tests(draft, node, None, project)
    for given in node.pop("columns", None) or ():
        column = _flattened(given)
        name, quote = column["name"], column.pop("quote", quotes_all)
        sql = exp.column(name).sql(project.dialect, identify=True) if is_set(quote) else name
        _add_tests(draft, column, sql, project)
        if (data_type := column.pop("data_type", None)) and is_enforced:
            guarantees.add_type(draft, name, data_type, project)
        draft.skip_rest(column, _OF_COLUMN, name)
    guarantees.add_freshness(draft, node, project)


def _add_tests(draft: Draft, holder: Node, column: str | None, project: DbtProject) -> None:
    for test in holder.pop("data_tests", None) or ():
        add_test(draft, project, test, column)
    for constraint in holder.pop("constraints", None) or ():
        guarantees.add_constraint(draft, constraint, column, project)
