"""Column lineage of SQL tables, for the Dagster UI. It names only top-level columns: nested keys can be sensitive."""

from functools import lru_cache
from typing import Any

import dagster as dg
from sqlglot import exp

from dq_assets.ledger.records import Attempt
from dq_assets.project.project import Project
from dq_assets.sql import user_sql


def column_lineage(project: Project, attempt: Attempt) -> dg.TableColumnLineage | None:
    table = project.tables[attempt.table]
    if not table.sql or attempt.restores or attempt.fingerprint.rows != table.fingerprint.rows:
        return None  # Today's SQL may not be what made these rows.
    one_version_per_input = {ref.table: version for ref, version in attempt.inputs.items() if ref.table in table.inputs}
    inputs = frozenset(
        (read.table, tuple(read.schema)) for read in project.attempts.get(one_version_per_input.values())
    )
    try:
        sources = _trace(table.sql, table.file.dialect, inputs)
    except Exception:  # sqlglot fails in many ways on SQL that runs, and that must not fail the run.
        return None
    dependencies = {
        column: [dg.TableColumnDep(dg.AssetKey(project.tables[name].asset_key), source) for name, source in traced]
        for column in attempt.schema
        if (traced := sources.get(column.lower()))
    }
    return dg.TableColumnLineage(dependencies) if dependencies else None


@lru_cache(maxsize=1024)
def _trace(sql: str, dialect: str, inputs: frozenset[tuple[str, tuple[str, ...]]]) -> dict[str, set[tuple[str, str]]]:
    """For each of the query's columns, by lower-case name: the tables and columns that it is computed from."""
    from sqlglot.lineage import lineage  # It imports the optimizer, which loading the definitions can do without.

    schema: dict[str, Any] = {}
    for name, columns in inputs:
        database, table = name.split(".")
        schema.setdefault(database, {})[table] = dict.fromkeys(columns, "unknown")
    known = {(name, column.lower()): (name, column) for name, columns in inputs for column in columns}
    query, sources = user_sql.query(sql, user_sql.ANY_DAY, dialect), {}
    if any(union.args.get("by_name") for union in query.find_all(exp.SetOperation)):
        return {}  # sqlglot would pair its columns by position.
    for column, root in lineage(None, query, schema, dialect=dialect, trim_selects=False).items():
        leaves = {
            (user_sql.table_name(node.expression), exp.to_column(node.name).name.lower())
            for node in root.walk()
            if isinstance(node.expression, exp.Table)
        }
        sources[column.lower()] = {known[leaf] for leaf in leaves if leaf in known}
    return sources
