"""Writes a table's file for each draft, with those of its checks that can run in the project."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
from sqlglot import exp
from sqlglot.errors import SqlglotError

from dq_assets.checks.parsing import claim_name, parse_checks, sql_of
from dq_assets.config.audit import known_dialect
from dq_assets.config.project import as_name
from dq_assets.config.yaml_reader import read_yaml
from dq_assets.config.yaml_writer import table_text
from dq_assets.errors import DqError
from dq_assets.onboarding.importers import great_expectations
from dq_assets.onboarding.importers.arguments import Untranslatable
from dq_assets.onboarding.importers.column_types import with_integer_division
from dq_assets.onboarding.importers.conditions import THIS, Entry, table
from dq_assets.onboarding.importers.dbt import properties
from dq_assets.onboarding.importers.draft import Draft, ImportedRule, without
from dq_assets.onboarding.importers.odcs import contract
from dq_assets.onboarding.table_files import write_tables
from dq_assets.project.project import Project
from dq_assets.project.table import BUILT_IN_CHECKS, DRIFT_CHECK, ON_TIME_CHECK
from dq_assets.sql import trees, user_sql

Graph = dict[str, set[str]]  # The tables that each table reads.


def import_rules(
    project: Project,
    file: Path,
    schema: str,
    name: str | None = None,
    data: str | None = None,
    dialect: str | None = None,
) -> dict[str, Any]:
    try:
        dialect = dialect and known_dialect(dialect)
    except ValueError as error:
        raise DqError(str(error), "--dialect") from None
    drafts = _drafts(file, schema, dialect)
    if (name or data) and len(drafts) > 1:
        raise DqError(f"It describes {len(drafts)} tables, so --name and --data cannot apply. Use --schema.", file)
    graph: Graph = {key: set(table.inputs) for key, table in project.tables.items()}
    graph |= {key: set() for key in (*project.broken, *((name or draft.name).lower() for draft in drafts))}
    files, report = {}, []
    for draft in drafts:
        target = (name or draft.name).lower()
        if (path := project.folder.new_table_file(target)) in files:
            raise DqError(f"Two of its tables would both be named {target}. Import them from separate files.", file)
        checks = _checks(draft, target, graph)
        keys = _keys(draft)
        lost = f" Not carried over: {', '.join(label for label, _ in draft.left)}." if draft.left else ""
        notes = {
            "": f"Imported from {file.name}.{lost}",
            "external": "" if data else "Point this at the data: a path, or `url` and `table`.",
        }
        files[path] = table_text({**keys, "external": {"path": data or f"data/{target}"}}, checks, notes)
        left = [{"name": label, "why": why} for label, why in draft.left]
        report.append({"table": target, "file": str(path), "checks": len(checks), "not_carried_over": left})
    write_tables(project, files)
    return {"tables": report}


_VARIABLE = "It holds `${`, which names an environment variable here."


def _keys(draft: Draft) -> dict[str, Any]:
    """Those that can be written. One column's name does not cost the others their types or their marks."""
    keys = {}
    for key, value in draft.keys.items():
        parts = list(value) if isinstance(value, Mapping | list) else []
        refused, kept = [part for part in parts if "${" in part], [part for part in parts if "${" not in part]
        for part in refused:
            draft.skip(f"{part} in {key}", _VARIABLE)
        if refused:
            value = without(value, refused) if isinstance(value, Mapping) else kept
        if "${" in str(value):
            draft.skip(key, _VARIABLE)
        elif value:
            keys[key] = value
    return keys


def _drafts(file: Path, schema: str, dialect: str | None) -> list[Draft]:
    raw = read_yaml(file, expand=False)
    try:
        if isinstance(raw, Mapping) and "expectations" in raw:
            return [great_expectations.draft_of(raw, schema, file.stem)]
        if isinstance(raw, Mapping) and raw.get("kind") == "DataContract" and raw.get("schema"):
            return contract.drafts_of(raw, schema, dialect)
        if isinstance(raw, Mapping) and (drafts := properties.drafts_of(file, schema, dialect)):
            return drafts
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise DqError(f"It is not laid out as its tool writes it, near {error}.", file) from None
    raise DqError(
        "This is neither a dbt schema.yml, a Great Expectations suite nor an Open Data Contract Standard 3 file "
        "that describes a table.",
        file,
    )


def _checks(draft: Draft, target: str, graph: Graph) -> list[tuple[Entry, str]]:
    """Each check with its comment. A rule that is left out joins the draft's list."""
    checks, seen, taken = [], [], {*BUILT_IN_CHECKS, DRIFT_CHECK, ON_TIME_CHECK}
    for rule in draft.rules:
        with draft.attempt(rule.label):
            entries = [_written(entry, draft.name, target) for entry in rule.checks]
            inputs = {name for entry in entries for name in _tables_read(entry)} - {target}
            _check_inputs(target, inputs, graph)
            graph[target] |= inputs
            for entry in (entry for entry in entries if rule.name or entry not in seen):
                seen.append(entry)
                checks.append(({**_name(entry, rule, taken), **entry}, rule.label))
    return checks


def _written(entry: Entry, original: str, target: str) -> Entry:
    """The entry with its trees as text."""

    def renamed(node: exp.Expr) -> exp.Expr:
        if isinstance(node, exp.Table) and user_sql.table_name(node) in (THIS.name, original):
            return exp.Table(**{**node.args, **table(target).args, "alias": node.args.get("alias")})
        return node

    def text(value: Any) -> Any:
        if not isinstance(value, exp.Expr):
            return value
        tree = with_integer_division(value.transform(renamed))
        return user_sql.table_name(tree) if isinstance(tree, exp.Table) else trees.to_sql(tree)

    try:
        written = {key: text(value) for key, value in entry.items() if value is not None}
    except SqlglotError as error:
        raise Untranslatable(f"Its SQL cannot be translated for DuckDB: {error}.") from None
    if "${" in str(written):
        raise Untranslatable(_VARIABLE)
    return written


def _tables_read(entry: Entry) -> Iterator[str]:
    """Raises unless the check is valid, and calls only functions that DuckDB has."""
    try:
        for parsed in parse_checks([entry], Path(), ""):
            yield from parsed.check.compared_tables()
            for tree in sql_of(parsed.check, None, "duckdb"):
                yield from user_sql.tables(tree)
                if unknown := [call for call in tree.find_all(exp.Anonymous) if call.name.lower() not in _functions()]:
                    raise Untranslatable(
                        f"DuckDB has no function `{unknown[0].name}`. `--dialect` names the SQL's own."
                    )
    except DqError as error:
        raise Untranslatable(str(error).removeprefix(", check 1: ")) from None


@cache
def _functions() -> set[str]:
    with duckdb.connect() as connection:
        return {name for (name,) in connection.sql("SELECT LOWER(function_name) FROM duckdb_functions()").fetchall()}


def _check_inputs(target: str, inputs: set[str], graph: Graph) -> None:
    if unknown := inputs - graph.keys():
        raise Untranslatable(f"It reads {', '.join(sorted(unknown))}, which is not in the project.")
    for name in sorted(inputs):
        upstream, reached = {name}, set[str]()
        while new := upstream - reached:
            reached |= new
            upstream |= {parent for child in new for parent in graph.get(child, ())}
        if target in upstream:
            raise Untranslatable(
                f"It reads {name}, which waits for {target} already. Two tables cannot gate each other."
            )


def _name(entry: Entry, rule: ImportedRule, taken: set[str]) -> Entry:
    """A check of SQL would be named `rule` or `sql`, which tells nothing in an alert."""
    if not (rule.name or entry.keys() & {"condition", "query"}):
        return {}
    stem = as_name(rule.name or re.sub(r"^\w+\.|\bof ", "", rule.label).removeprefix("expect_"))
    return {"name": claim_name(stem, taken)}
