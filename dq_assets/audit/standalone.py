"""Checks a file, folder, table or frame that is in no project. Nothing here imports Dagster."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from typing import Any

from dq_assets import privacy
from dq_assets.audit import quarantine
from dq_assets.audit.check_file import Rules, is_database, read_rules
from dq_assets.audit.failed_rows import save_failed_rows
from dq_assets.audit.report import Report
from dq_assets.audit.run import Audit, Checked, run_audits
from dq_assets.checks.built_in import ErrorCells
from dq_assets.checks.check import Check
from dq_assets.checks.contract import Contract
from dq_assets.checks.parsing import sql_of
from dq_assets.checks.subject import CheckData
from dq_assets.checks.types.schema import SchemaCheck
from dq_assets.config.source import ReadOptions
from dq_assets.engines.engine import Engine
from dq_assets.engines.registry import open_engine
from dq_assets.errors import DqError
from dq_assets.sources.standalone import is_spark_frame, open_data
from dq_assets.sql import paths, trees, user_sql
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import Schema

# How the data is read holds for the files that its checks name too, but for what is particular to one file.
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
    rules = read_rules(checks, data, options)
    file = rules.file
    own = [each.columns for each in rules.checks if isinstance(each, SchemaCheck)]
    declared = Schema({name: type_ for columns in (*own, file.columns) for name, type_ in columns.items()})
    if is_database(data) and not file.table and all(each.query for each in rules.checks) and rules.tables:
        file = file.model_copy(update={"table": rules.tables[0]})
    name = engine or ("spark" if is_spark_frame(data) else "duckdb")
    if name not in ("duckdb", "spark"):
        raise DqError(f"`{name}` is not an engine. Choose duckdb or spark.")
    with open_engine(file.timezone) as local:
        runner = local.named("spark" if is_spark_frame(data) else name)
        with privacy.errors_without_values(privacy.Sensitive.marked(file.sensitive)):
            typed = open_data(runner, data, file, declared, partial(_as_text, rules), marked=file.sensitive)
        rows = typed.relation
        privacy.check_spelling(file.sensitive, rows.schema)
        others = _Others(runner, rules, data, rows)
        subject = CheckData(
            rows,
            table=others.table,
            whole=others.table,
            frame=runner.frame,
            contract=Contract(Schema(file.columns), misfits=typed.remarks.misfits) if file.columns else None,
            sensitive=privacy.Sensitive.marked(file.sensitive, rows.schema),
            now=(now or datetime.now()).astimezone(UTC),
            timezone=file.timezone,
            dialect=file.dialect,
            decimal_mark=file.decimal,
        )
        errors = [ErrorCells(errors=dict(typed.remarks.error_cells))] if typed.remarks.error_cells else []
        findings = _audit(runner, subject, replace(rules, checks=[*rules.checks, *errors]))
        if failed_rows:
            save_failed_rows(runner, findings, Path(failed_rows), data)
        return Report(tuple(_as_data(each, rows) for each in findings), typed.remarks.left_out)


def _audit(engine: Engine, subject: CheckData, rules: Rules) -> list[Checked]:
    """As in a project: the checks that quarantine go first, and the others judge the rows that remain."""

    def run(data: CheckData, checks: Sequence[Check]) -> list[Checked]:
        return run_audits(engine, [Audit(data, checks, rules.file.allow_empty)])[0] if checks else []

    rows, extra = subject.relation, []
    if rules.file.columns and not any(isinstance(each, SchemaCheck) for each in rules.checks):
        # Here `columns:` may name only the few columns whose types matter, so others are no finding.
        declared = {paths.column_of(rows.schema, name) for name in rules.file.columns}
        named = Schema((name, type_) for name, type_ in rows.schema.items() if name in declared)
        extra = [
            each
            for each in run(replace(subject, relation=replace(rows, schema=named)), [SchemaCheck(name="schema")])
            if each.result.failed
        ]
    first = run(subject, [each for each in rules.checks if each.severity == "quarantine"])
    if parted := quarantine.part(rows, first):
        total, bad = engine.count(rows), engine.count(parted.bad)
        if (share := quarantine.judge_share(bad, total, rules.file.max_quarantined)).failed:
            extra.append(Checked(share))
        everything = subject.table
        remaining = lambda name: parted.good if everything(name) is rows else everything(name)  # noqa: E731
        subject = replace(subject, relation=parted.good, table=remaining, whole=remaining)
    rest = run(subject, [each for each in rules.checks if each.severity != "quarantine"])
    by_name = {each.result.name: each for each in (*first, *rest)}
    return [*(by_name[each.name] for each in rules.checks), *extra]


def _as_text(rules: Rules, schema: Schema) -> Collection[str]:
    """The columns that no check needs a type for. They stay as they were written, and cannot be ambiguous."""
    typed: set[str] = set()
    for each in rules.checks:
        needed = each.needed_columns()
        if needed is None or each.query:
            needed = [name for name in schema if name not in Schema(dict.fromkeys(_written_as_text(rules), ""))]
        named = [name for tree in sql_of(each, None, rules.file.dialect) for name in user_sql.column_names(tree)]
        named += [column for name in named for column in paths.parents(name)]
        typed |= {name.lower() for name in (*needed, *named)}
    return [name for name in schema if name.lower() not in typed]


def _written_as_text(rules: Rules) -> list[str]:
    return [name for each in rules.checks for name in each.text_columns()]


def _as_data(finding: Checked, rows: Relation) -> Any:
    """The query of a finding names the checked rows `data`, as a check's own SQL does."""
    query = finding.result.query
    return replace(finding.result, query=query and query.replace(trees.to_sql(rows.source), "data"))


class _Others:
    """What a table's name means without a project: another file, a table of the same database, or the data."""

    def __init__(self, engine: Engine, rules: Rules, data: Any, rows: Relation) -> None:
        self._engine, self._rules, self._data, self._rows = engine, rules, data, rows
        self.table = cache(self._table)

    def _table(self, name: str) -> Relation:
        file = self._rules.file
        if name.lower() == "data":
            return self._rows
        if base := self._folder_of(name):
            alike = ReadOptions(**{key: getattr(file, key) for key in _SHARED_OPTIONS})
            return open_data(self._engine, name, alike, Schema(), base=base).relation
        if is_database(self._data):
            return open_data(self._engine, self._data, ReadOptions(table=name), Schema()).relation
        named = {each.rpartition(".")[2] for each in self._rules.tables if not self._folder_of(each)} - {"data"}
        stem = Path(self._data).name.partition(".")[0].lower() if isinstance(self._data, str | os.PathLike) else None
        if name in self._rules.tables and (len(named) == 1 or name.rpartition(".")[2] == stem):
            return self._rows
        raise DqError(
            f"There is no file `{name}`. The rows under test are the table `data`; name other tables by their paths."
        )

    def _folder_of(self, name: str) -> Path | None:
        bases = (self._rules.base, Path())
        return next(
            (
                base
                for base in bases
                if (base / name).exists() or ("*" in name and not Path(name).is_absolute() and any(base.glob(name)))
            ),
            None,
        )
