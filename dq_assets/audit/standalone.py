"""Checks a file, folder, table or frame that is in no project. Nothing here imports Dagster."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from typing import Any

from dq_assets import privacy
from dq_assets.audit import quarantine
from dq_assets.audit.check_file import LoadedChecks, is_database, load_checks, stem_of
from dq_assets.audit.report import Report
from dq_assets.audit.run import Audit, Checked, run_audits
from dq_assets.checks.built_in import ErrorCells
from dq_assets.checks.check import Check
from dq_assets.checks.contract import Contract
from dq_assets.checks.data import CheckData
from dq_assets.checks.parsing import sql_of
from dq_assets.checks.types.schema import SchemaCheck
from dq_assets.config.model import ENGINE_NAMES
from dq_assets.config.source import ReadOptions
from dq_assets.engines.engine import Engine
from dq_assets.engines.registry import engine_name_for, open_engine
from dq_assets.errors import DqError
from dq_assets.results import Result
from dq_assets.sources.standalone import open_data
from dq_assets.sql import paths, trees, user_sql
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import Schema

# The read options that also apply to other files that the checks name.
_SHARED_OPTIONS = ("encoding", "null_values", "date_format", "first_year", "truncate_nanoseconds")


def check(
    data: Any,
    checks: Any,
    *,
    failed_rows: str | Path | None = None,
    now: datetime | None = None,
    engine: str | None = None,
    **options: Any,
) -> Report:
    """Runs checks on a path or a Polars, pandas, Arrow or Spark frame.

    `checks` is a list of dicts, or a YAML file's path. `options` are the other keys of such a file, such as
    `null_values` or `sensitive`. `failed_rows` names a .csv or .parquet file to save the bad rows in.
    """
    loaded = load_checks(checks, data, options)
    file = loaded.file
    of_checks = [check.columns for check in loaded.checks if isinstance(check, SchemaCheck)]
    declared = Schema({name: type_ for columns in (*of_checks, file.columns) for name, type_ in columns.items()})
    if is_database(data) and not file.table and all(check.query for check in loaded.checks) and loaded.tables:
        file = file.model_copy(update={"table": loaded.tables[0]})
    if engine and engine not in ENGINE_NAMES:
        raise DqError(f"`{engine}` is not an engine. Choose {' or '.join(ENGINE_NAMES)}.")
    with open_engine(file.timezone) as local:
        runner = local.named(engine_name_for(data, engine or "duckdb"))
        with privacy.errors_without_values(privacy.Sensitive.marked(file.sensitive)):
            typed = open_data(runner, data, file, declared, partial(_as_text, loaded), marked=file.sensitive)
        rows = typed.relation
        privacy.check_spelling(file.sensitive, rows.schema)
        table = cache(partial(_table, runner, loaded, data, rows))
        check_data = CheckData(
            rows,
            table=table,
            whole=table,
            frame=runner.frame,
            contract=Contract(Schema(file.columns), misfits=typed.notes.misfits) if file.columns else None,
            sensitive=privacy.Sensitive.marked(file.sensitive, rows.schema),
            now=(now or datetime.now()).astimezone(UTC),
            timezone=file.timezone,
            dialect=file.dialect,
            decimal_mark=file.decimal,
        )
        errors = [ErrorCells(errors=dict(typed.notes.error_cells))] if typed.notes.error_cells else []
        findings = _audit(runner, check_data, replace(loaded, checks=[*loaded.checks, *errors]))
        if failed_rows:
            from dq_assets.audit.failed_rows import save_failed_rows

            save_failed_rows(runner, findings, Path(failed_rows), data)
        return Report(tuple(_with_data_as_table(finding.result, rows) for finding in findings), typed.notes.left_out)


def _audit(engine: Engine, check_data: CheckData, loaded: LoadedChecks) -> list[Checked]:
    """As in a project: the checks that quarantine go first, and the others test the rows that remain."""

    def run(data: CheckData, checks: Sequence[Check]) -> list[Checked]:
        return run_audits(engine, [Audit(data, checks, loaded.file.allow_empty)])[0] if checks else []

    rows, extra = check_data.relation, []
    if loaded.file.columns and not any(isinstance(check, SchemaCheck) for check in loaded.checks):
        # Here `columns:` may name only the few columns whose types matter, so others are no finding.
        declared = {paths.column_of(rows.schema, name) for name in loaded.file.columns}
        named = Schema((name, type_) for name, type_ in rows.schema.items() if name in declared)
        [finding] = run(replace(check_data, relation=replace(rows, schema=named)), [SchemaCheck(name="schema")])
        extra = [finding] if finding.result.failed else []
    first = run(check_data, [check for check in loaded.checks if check.severity == "quarantine"])
    if split := quarantine.split_rows(rows, first):
        total, bad = engine.count(rows), engine.count(split.bad)
        if (share := quarantine.share_result(bad, total, loaded.file.max_quarantined)).failed:
            extra.append(Checked(share))
        resolve = check_data.table

        def remaining(name: str) -> Relation:
            return split.good if resolve(name) is rows else resolve(name)

        check_data = replace(check_data, relation=split.good, table=remaining, whole=remaining)
    rest = run(check_data, [check for check in loaded.checks if check.severity != "quarantine"])
    by_name = {finding.result.name: finding for finding in (*first, *rest)}
    return [*(by_name[check.name] for check in loaded.checks), *extra]


def _as_text(loaded: LoadedChecks, schema: Schema) -> Collection[str]:
    """The columns that no check needs a type for. They stay as they were written, and cannot be ambiguous."""
    typed: set[str] = set()
    tested_as_text = {name.lower() for check in loaded.checks for name in check.text_columns()}
    for check in loaded.checks:
        needed = check.needed_columns()
        if check.needs_all_columns or check.query:
            needed = [name for name in schema if name.lower() not in tested_as_text]
        named = [name for tree in sql_of(check, None, loaded.file.dialect) for name in user_sql.column_names(tree)]
        named += [column for name in named for column in paths.parents(name)]
        typed |= {name.lower() for name in (*needed, *named)}
    return [name for name in schema if name.lower() not in typed]


def _with_data_as_table(result: Result, rows: Relation) -> Result:
    """Names the checked rows `data` in the result's query, as a check's own SQL does."""
    return replace(result, query=result.query and result.query.replace(trees.to_sql(rows.source), "data"))


def _table(engine: Engine, loaded: LoadedChecks, data: Any, rows: Relation, name: str) -> Relation:
    """What a table's name means without a project: another file, a table of the same database, or the data."""
    if name.lower() == "data":
        return rows
    if base := _folder_of(name, loaded):
        alike = ReadOptions(**{key: getattr(loaded.file, key) for key in _SHARED_OPTIONS})
        return open_data(engine, name, alike, Schema(), base=base).relation
    if is_database(data):
        return open_data(engine, data, ReadOptions(table=name), Schema()).relation
    named = {table.rpartition(".")[2] for table in loaded.tables if not _folder_of(table, loaded)} - {"data"}
    if name in loaded.tables and (len(named) == 1 or name.rpartition(".")[2] == stem_of(data)):
        return rows
    raise DqError(
        f"There is no file `{name}`. The rows under test are the table `data`; name other tables by their paths."
    )


def _folder_of(name: str, loaded: LoadedChecks) -> Path | None:
    for base in (loaded.base, Path()):
        if (base / name).exists() or ("*" in name and not Path(name).is_absolute() and any(base.glob(name))):
            return base
    return None
