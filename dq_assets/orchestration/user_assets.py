"""Checks, drift, volumes and alerts for an asset whose own code writes it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import dagster as dg

from dq_assets import privacy, storage
from dq_assets.alerts.outbox import deliver
from dq_assets.config.dated_paths import dated
from dq_assets.config.source import ReadOptions
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.ledger.records import Run
from dq_assets.orchestration import check_events, metadata
from dq_assets.orchestration.keys import check_name, days_in_tags, partitions_of
from dq_assets.orchestration.resources import engine_of, resources_of, run_of
from dq_assets.orchestration.table_assets import checks_of
from dq_assets.project.project import Project
from dq_assets.project.table import DRIFT_CHECK, ON_TIME_CHECK, Table
from dq_assets.results import Result
from dq_assets.runs.execute import record_without_running, run_table
from dq_assets.sources.conversion.partition_column import day_of
from dq_assets.sources.database_source import origin_of
from dq_assets.sources.standalone import open_data
from dq_assets.sql import trees
from dq_assets.sql.types import Schema
from dq_assets.status.drift import drift_due


def guard_of(project: Project, table: Table) -> dg.AssetsDefinition:
    key, partitions = dg.AssetKey(table.asset_key), partitions_of(table)
    checks = [each for each in checks_of(table) if each[0] != ON_TIME_CHECK]
    checks += [(DRIFT_CHECK, "Every series is within its limits.", False)] if table.file.drift else []

    @dg.multi_asset_check(
        name=f"dq_{table.name.replace('.', '__')}",
        specs=[check_events.spec(key, *each, partitions) for each in checks],
        ins={"rows": dg.AssetIn(key)},
        required_resource_keys=set(resources_of(project)),
    )
    def step(context: dg.AssetCheckExecutionContext, rows: Any) -> Iterator[dg.AssetCheckResult]:
        own = context.op_execution_context
        days = [date.fromisoformat(each) for each in own.partition_keys] if partitions else [None]
        try:
            with project.database.lease() as lease, engine_of(own, project) as engine:
                try:
                    _keep(project, engine, table, rows, days)
                except Exception as error:
                    raise DqError(_forget(project, engine, table, days, error, run_of(own))) from None
                attempts = run_table(project, engine, table, days, run_of(own), lease)
                project.attempts.mark_reported(attempts)
                drift = _drift(project, engine, table, days) if table.file.drift else []
        except DqError as error:
            raise dg.Failure(str(error)) from None
        finally:
            deliver(project)
        results = [*(each for attempt in attempts for each in attempt.results), *drift]
        stopped = next(
            (each.message for each in attempts if each.outcome not in ("published", "closed", "withheld")), None
        )
        volumes = {"rows": sum(each.rows or 0 for each in attempts), "bytes": sum(each.bytes or 0 for each in attempts)}
        for name, _, blocks in checks:
            unjudged = Result(
                name,
                "",
                "block" if blocks else "warn",
                "no_data",
                bool(stopped) or name == DRIFT_CHECK,
                stopped or "It had nothing to judge.",
            )
            worst = max(
                (each for each in results if each.name == name),
                key=lambda each: (each.blocks, each.failed),
                default=unjudged,
            )
            yield dg.AssetCheckResult(
                asset_key=key,
                check_name=check_name(name),
                passed=not worst.failed or bool(worst.waived),
                severity=dg.AssetCheckSeverity.ERROR if worst.severity == "block" else dg.AssetCheckSeverity.WARN,
                description=metadata.as_text(worst.message),
                metadata={**metadata.of_result(worst), **volumes},
            )

    @dg.failure_hook(name=f"dq_{table.name.replace('.', '__')}_unloaded")
    def on_failure(context: dg.HookContext) -> None:
        """Its I/O manager can fail to load the rows, before the step's own code begins."""
        events = context.instance.get_records_for_run(context.run_id, of_type=dg.DagsterEventType.LOADED_INPUT).records
        run = context.instance.get_run_by_id(context.run_id)
        if run and all(each.event_log_entry.step_key != context.step_key for each in events):
            error = context.op_exception or DqError("Its rows could not be loaded.")
            with project.engine() as engine:
                days = days_in_tags(run.tags) if partitions else [None]
                _forget(project, engine, table, days, error, Run(run.run_id, run.job_name, context.step_key))
            deliver(project)

    return step.with_hooks({on_failure})


def _keep(project: Project, engine: Engine, table: Table, frame: Any, days: Sequence[date | None]) -> None:
    assert table.file.source
    rows = open_data(engine, frame, ReadOptions(), Schema()).relation
    for day in days:
        own = rows
        if table.partition and len(days) > 1:
            its_day = day_of(engine, rows, table.partition.column, table.row_timezone, ReadOptions())
            # Rows of no day in the range go with each, so that `in_partition` tells of them.
            mine = ":x = :day OR :x IS NULL OR :x NOT BETWEEN :first AND :last"
            own = rows.where(trees.template(mine, x=its_day, day=day, first=days[0], last=days[-1]))
        target = project.lake.file(dated(table.file.source.path, day))
        storage.make_folder(target.parent)
        [written] = engine.write(own, target.parent, f"_{day}").files
        project.lake.file(written).replace(target)


def _forget(
    project: Project, engine: Engine, table: Table, days: Sequence[date | None], error: BaseException, run: Run
) -> str:
    """Makes the days red: what cannot be read has replaced the rows that were checked. Returns why."""
    assert table.file.source
    why = privacy.message_of(error, table.sensitive)
    for day in days:
        project.lake.file(dated(table.file.source.path, day)).unlink(missing_ok=True)
    origin = origin_of(engine, table, project.folder.root)
    ended = [
        replace(table.new_attempt(day, run), outcome="error", light="red", message=why, **origin.identity(day))
        for day in days
    ]
    record_without_running(project, table, ended)
    return why


def _drift(project: Project, engine: Engine, table: Table, days: Sequence[date | None]) -> list[Result]:
    from dq_assets.orchestration.drift_assets import result_of
    from dq_assets.runs.drift import follow

    follow(project, engine, table, drift_due(project, table))
    records, incidents = project.drift.days(table.name), project.drift.incidents(table.name)
    own = [records[day] for each in days if (day := each or table.today()) in records]
    return [result_of(each, [one for one in incidents if one.covers(each.day)]) for each in own]
