"""Finds the errors in a project that loading it does not raise, without running it."""

import os
from collections.abc import Iterator
from typing import Any

from sqlglot import exp

from dq_assets.alerts.routes import all_routes
from dq_assets.alerts.transport import plugins_of
from dq_assets.checks.parsing import sql_of
from dq_assets.drift.detect.detectors import detector_of
from dq_assets.engines.engine import Engine
from dq_assets.engines.registry import ENGINES
from dq_assets.errors import DqError, QueryError, located_at
from dq_assets.project.column_usage import unchecked
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.redaction import redact_in
from dq_assets.sql import paths, trees, user_sql
from dq_assets.sql.relation import parquet_as
from dq_assets.sql.types import Schema


def validate(project: Project) -> tuple[list[str], list[dict[str, Any]]]:
    """Raises for what will fail; returns warnings of what may be a mistake, and the columns that nothing checks."""
    if project.mistakes:
        raise DqError("\n".join(project.mistakes))
    warnings: list[str] = []
    schemas: dict[str, Schema] = {}
    with project.engine() as engine:
        for table in project.tables.values():
            # A contract may leave columns out, and then only published data shows them.
            published = table.store.snapshot().schema
            built = _bind_sql(engine, table, schemas)
            if known := built or (published and paths.declaring(published, table.file.columns)):
                schemas[table.name] = known
            _check_translatable(engine.named(table.engine), table, schemas)
            if table.file.drift:
                with located_at(table.path):
                    detector_of(table.file.drift, table.path.parent)
            warnings += _table_warnings(table, schemas.get(table.name) or Schema(table.file.columns))
    gaps = [
        {"table": table, "input": name, "column": column, "join_key": column in keys}
        for table, name, keys, others in unchecked(project, schemas)
        for column in (*keys, *others)
    ]
    used = {(table.path.parent / table.file.sql).resolve() for table in project.tables.values() if table.file.sql}
    for path in sorted(project.folder.root.glob("tables/[!_.]*/[!_.]*.sql")):
        if path.resolve() not in used:
            warnings.append(f"{path}: No table is built by this. Add {path.stem}.yaml with `sql: {path.name}`.")
    return redact_in([*warnings, *_route_warnings(project)]), sorted(gaps, key=lambda gap: not gap["join_key"])


def _sql_of_checks(table: Table) -> Iterator[tuple[str, exp.Expr]]:
    for check in (*table.checks, *table.input_checks):
        for tree in sql_of(check, user_sql.ANY_DAY, table.file.dialect):
            yield f"check {check.name}", tree


def _check_translatable(engine: Engine, table: Table, schemas: dict[str, Schema]) -> None:
    source, checks = exp.to_table(table.name), _sql_of_checks(table)
    queries = (tree if isinstance(tree, exp.Query) else trees.select([tree], source) for _, tree in checks)
    with located_at(table.path):
        engine.check_translatable(queries, {})
        if table.sql:
            engine.check_translatable([user_sql.query(table.sql, user_sql.ANY_DAY, table.file.dialect)], schemas)


def _route_warnings(project: Project) -> Iterator[str]:
    alerts = project.folder.settings.alerts
    for route in all_routes(project):
        if not plugins_of(route):
            raise DqError(f"The route `{route.name}` is not an Apprise URL, such as mailto://… or slack://….")
    for name, email in {suite for table in project.tables.values() for suite in table.suites.values() if suite[1]}:
        if not alerts.smtp:
            yield f"The suite {name} asks for e-mail, but dq.yaml has no `alerts.smtp` to send it through."
        elif email and "@" not in email and not os.environ.get(email):
            yield f"The suite {name} sends e-mail to the address in {email}, but that variable is not set."
    for owner in alerts.owners.keys() - {table.file.owner for table in project.tables.values()}:
        yield f"`alerts.owners` names {owner}, who owns no table."


def _bind_sql(engine: Engine, table: Table, schemas: dict[str, Schema]) -> Schema | None:
    """The columns that the table's SQL returns, if those of all its inputs are known."""
    feeding = table.feeding_inputs
    if not table.sql or table.file.dialect == ENGINES[table.engine].private_dialect or set(feeding) - schemas.keys():
        return None
    try:
        for name in feeding:
            engine.bind(name, parquet_as(schemas[name], []))
        key = user_sql.ANY_DAY if table.partition else None
        schema = engine.from_user_sql(table.sql, key, table.file.dialect).schema
    except QueryError as error:
        raise DqError(str(error), table.path.parent / str(table.file.sql)) from None
    if table.partition and not paths.column_of(schema, table.partition.column):
        schema = Schema({**schema, table.partition.column: "DATE"})
    return paths.declaring(schema, table.file.columns)


def _table_warnings(table: Table, schema: Schema) -> Iterator[str]:
    pieces = list(_sql_of_checks(table))
    if table.sql:
        pieces.insert(0, (str(table.file.sql), user_sql.query(table.sql, user_sql.ANY_DAY, table.file.dialect)))
    for name, tree in pieces:
        if user_sql.has_not_in_subquery(tree):
            pitfall = "NOT IN (SELECT …), which finds no rows once the subquery holds a NULL"
            yield f"{table.path}: {name} has {pitfall}. Use NOT EXISTS."
    if table.python and table.sensitive.others == "hidden":
        yield f"{table.path}: It reads sensitive columns, so it shows no values until it has `sensitive:`, even `[]`."
    implied = table.partition.column.lower() if table.partition else None
    named = [("`drift`", column) for column in table.file.drift.named_columns()] if table.file.drift else []
    for check in (check for check in table.checks if not check.query):
        named += [(f"check {check.name}", column) for column in (*check.tested_columns(), *check.by)]
    # Where only `columns:` is known, one declared field does not say what others its column has.
    incomplete = {parent.lower() for name in schema for parent in paths.parents(name) if parent not in schema}
    for owner, column in named if schema else ():
        may_exist = column.lower() == implied or incomplete & {column.lower(), *paths.parents(column.lower())}
        if not paths.find(schema, column) and not may_exist:
            hint = paths.suggestion(schema, column, lambda path: not table.sensitive.hides_fields(path.name))
            yield f"{table.path}: {owner} names an unknown column, `{column}`. {hint}"
