"""What can be told of a project without running it, beyond the errors that loading it raises."""

import os
from collections.abc import Iterator
from typing import Any

from sqlglot import exp

from dq_assets.alerts.routes import all_routes
from dq_assets.alerts.transport import plugins_of
from dq_assets.checks.parsing import sql_of
from dq_assets.drift.detect.detectors import detector_of
from dq_assets.engines.duckdb import DuckDBEngine
from dq_assets.engines.spark.session import quiet_import
from dq_assets.engines.spark.sql import Translator
from dq_assets.errors import DqError, QueryError, located_at, needs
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
            published = project.lake.snapshot(table.name).schema
            built = _bind_sql(engine, table, schemas)
            if known := built or (published and paths.declaring(published, table.file.columns)):
                schemas[table.name] = known
            if table.engine == "spark":
                _translate(engine, table, schemas)
            if table.file.drift:
                with located_at(table.path):
                    detector_of(table.file.drift, table.path.parent)
            warnings += _doubts(table, schemas.get(table.name) or Schema(table.file.columns))
    gaps = [
        {"table": table, "input": name, "column": column, "join_key": column in keys}
        for table, name, keys, others in unchecked(project, schemas)
        for column in (*keys, *others)
    ]
    used = {(each.path.parent / each.file.sql).resolve() for each in project.tables.values() if each.file.sql}
    for path in sorted(project.folder.root.glob("tables/[!_.]*/[!_.]*.sql")):
        if path.resolve() not in used:
            warnings.append(f"{path}: No table is built by this. Add {path.stem}.yaml with `sql: {path.name}`.")
    return redact_in([*warnings, *_of_routes(project)]), sorted(gaps, key=lambda each: not each["join_key"])


def _translate(engine: DuckDBEngine, table: Table, schemas: dict[str, Schema]) -> None:
    """Raises for SQL that Spark would not take. What depends on a type is found only where the columns are known."""
    with quiet_import():
        needs("pyspark", "spark")
    day, dialect = user_sql.ANY_DAY, table.file.dialect
    with located_at(table.path):
        untyped = Translator(engine, lambda source: (source.copy(), None))
        for tree in (tree for check in (*table.checks, *table.input_checks) for tree in sql_of(check, day, dialect)):
            untyped.query(tree if isinstance(tree, exp.Query) else trees.select([tree], exp.to_table(table.name)))
        if table.sql:
            typed = Translator(engine, lambda source: (source.copy(), schemas.get(user_sql.table_name(source))))
            typed.query(user_sql.query(table.sql, day, dialect))


def _of_routes(project: Project) -> Iterator[str]:
    alerts = project.folder.settings.alerts
    for route in (each for each in all_routes(project) if not plugins_of(each)):
        raise DqError(f"The route `{route.name}` is not an Apprise URL, such as mailto://… or slack://….")
    for name, email in {each for table in project.tables.values() for each in table.suites.values() if each[1]}:
        if not alerts.smtp:
            yield f"The suite {name} asks for e-mail, but dq.yaml has no `alerts.smtp` to send it through."
        elif email and "@" not in email and not os.environ.get(email):
            yield f"The suite {name} sends e-mail to the address in {email}, but that variable is not set."
    for owner in alerts.owners.keys() - {table.file.owner for table in project.tables.values()}:
        yield f"`alerts.owners` names {owner}, who owns no table."


def _bind_sql(engine: DuckDBEngine, table: Table, schemas: dict[str, Schema]) -> Schema | None:
    """The columns that the table's SQL returns, if those of all its inputs are known."""
    feeding = [name for name, use in table.inputs.items() if use.feeds]
    if (
        not table.sql
        or (table.engine, table.file.dialect) == ("spark", "spark")
        or not all(name in schemas for name in feeding)
    ):
        return None
    try:
        for name in feeding:
            engine.bind(name, parquet_as(schemas[name], []))
        day = user_sql.ANY_DAY if table.partition else None
        found = engine.from_sql(user_sql.as_duckdb(table.sql, day, table.file.dialect)).schema
    except QueryError as error:
        raise DqError(str(error), table.path.parent / str(table.file.sql)) from None
    filled = (
        {table.partition.column: "DATE"}
        if table.partition and not paths.column_of(found, table.partition.column)
        else {}
    )
    return paths.declaring(Schema({**found, **filled}), table.file.columns)


def _doubts(table: Table, schema: Schema) -> Iterator[str]:
    day, dialect = user_sql.ANY_DAY, table.file.dialect
    pieces: list[tuple[str, exp.Expr]] = (
        [(str(table.file.sql), user_sql.query(table.sql, day, dialect))] if table.sql else []
    )
    pieces += [
        (f"check {each.name}", tree)
        for each in (*table.checks, *table.input_checks)
        for tree in sql_of(each, day, dialect)
    ]
    for name, tree in pieces:
        if user_sql.has_not_in_subquery(tree):
            yield (
                f"{table.path}: {name} has NOT IN (SELECT …), which finds no rows once the subquery "
                "holds a NULL. Use NOT EXISTS."
            )
    if table.python and table.sensitive.others == "hidden":
        yield f"{table.path}: It reads sensitive columns, so it shows no values until it has `sensitive:`, even `[]`."
    implied = table.partition.column.lower() if table.partition else None
    named = [("`drift`", column) for column in table.file.drift.named_columns()] if table.file.drift else []
    for check in (check for check in table.checks if not check.query):
        named += [(f"check {check.name}", column) for column in (*check.tested_columns(), *check.by)]
    # Where only `columns:` is known, one declared field does not say what others its column has.
    open_ = {parent.lower() for name in schema for parent in paths.parents(name) if parent not in schema}
    for owner, column in named if schema else ():
        may_come = column.lower() == implied or not open_.isdisjoint([column.lower(), *paths.parents(column.lower())])
        if not paths.find(schema, column) and not may_come:
            hint = paths.suggestion(schema, column, lambda path: not table.sensitive.hides_fields(path.name))
            yield f"{table.path}: {owner} names an unknown column, `{column}`. {hint}"
