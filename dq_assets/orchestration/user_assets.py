"""Checks, drift, volumes and alerts for a table with `asset:`, which the user's own Dagster asset writes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import dagster as dg

from dq_assets import privacy, storage
from dq_assets.alerts.outbox import deliver
from dq_assets.config.dated_paths import dated
from dq_assets.config.source import ReadOptions
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.ledger.records import Attempt, Run
from dq_assets.orchestration import metadata
from dq_assets.orchestration.check_events import WITHIN_LIMITS, AssetCheck, checks_of, outcome
from dq_assets.orchestration.drift_assets import drift_result
from dq_assets.orchestration.keys import keys_of_run, keys_of_step, partitions_of, step_name
from dq_assets.orchestration.resources import engine_of, resources_of, run_of
from dq_assets.partitions import PartitionKey
from dq_assets.project.project import Project
from dq_assets.project.table import DRIFT_CHECK, ON_TIME_CHECK, Table
from dq_assets.results import Result
from dq_assets.runs.execute import record_without_running, run_table
from dq_assets.sources.partition_rows import key_of_row
from dq_assets.sources.registry import open_source
from dq_assets.sources.standalone import open_data
from dq_assets.sql import trees
from dq_assets.sql.types import Schema
from dq_assets.status.drift import drift_due


def user_asset_checks(project: Project, table: Table) -> dg.AssetsDefinition:
    """One step that loads the asset's rows through its I/O manager, copies them to the lake and audits the copy."""
    asset, partitions = dg.AssetKey(table.asset_key), partitions_of(table.scheme)
    checks = [check for check in checks_of(table) if check.name != ON_TIME_CHECK]
    if table.file.drift:
        checks.append(WITHIN_LIMITS)

    @dg.multi_asset_check(
        name=f"dq_{step_name(table.name)}",
        specs=[check.spec(asset, partitions) for check in checks],
        ins={"rows": dg.AssetIn(asset)},
        required_resource_keys=set(resources_of(project)),
    )
    def step(context: dg.AssetCheckExecutionContext, rows: Any) -> Iterator[dg.AssetCheckResult]:
        try:
            attempts, results = _audit(context.op_execution_context, project, table, rows)
        except DqError as error:
            raise dg.Failure(str(error)) from None
        finally:
            deliver(project)
        volumes = {name: sum(getattr(attempt, name) or 0 for attempt in attempts) for name in ("rows", "bytes")}
        for check in checks:
            worst = _worst_result(check, attempts, results)
            description, details = metadata.as_text(worst.message), {**metadata.of_result(worst), **volumes}
            yield dg.AssetCheckResult(asset_key=asset, description=description, metadata=details, **outcome(worst))

    @dg.failure_hook(name=f"dq_{step_name(table.name)}_unloaded")
    def on_failure(context: dg.HookContext) -> None:
        """The I/O manager can fail to load the rows, before the step's own code begins."""
        loads = context.instance.all_logs(context.run_id, of_type=dg.DagsterEventType.LOADED_INPUT)
        run = context.instance.get_run_by_id(context.run_id)
        if run and all(load.step_key != context.step_key for load in loads):
            error = context.op_exception or DqError("Its rows could not be loaded.")
            with project.engine() as engine:
                keys = keys_of_run(run, table.scheme)
                _record_unreadable(project, engine, table, keys, error, Run(run.run_id, run.job_name, context.step_key))
            deliver(project)

    return step.with_hooks({on_failure})


def _audit(
    context: dg.OpExecutionContext, project: Project, table: Table, frame: Any
) -> tuple[list[Attempt], list[Result]]:
    keys, run = keys_of_step(context, table), run_of(context)
    with project.database.lease() as lease, engine_of(context, project) as engine:
        try:
            _copy_to_lake(project, engine, table, frame, keys)
        except Exception as error:
            raise DqError(_record_unreadable(project, engine, table, keys, error, run)) from None
        attempts = run_table(project, engine, table, keys, run, lease)
        project.attempts.mark_reported(attempts)
        drift = _detect_drift(project, engine, table, keys) if table.file.drift else []
    return attempts, [result for attempt in attempts for result in attempt.results] + drift


def _worst_result(check: AssetCheck, attempts: Sequence[Attempt], results: Sequence[Result]) -> Result:
    """Dagster takes one result of a check for a whole range, even where it was not evaluated."""
    if evaluated := [result for result in results if result.name == check.name]:
        return max(evaluated, key=lambda result: (result.blocks, result.failed))
    unaudited = (attempt for attempt in attempts if attempt.outcome not in ("published", "closed", "withheld"))
    reason = next((attempt.message for attempt in unaudited), "")
    failed, message = bool(reason) or check.name == DRIFT_CHECK, reason or "It had nothing to evaluate."
    return Result(check.name, "", "block" if check.blocking else "warn", "no_data", failed, message)


def _copy_to_lake(project: Project, engine: Engine, table: Table, frame: Any, keys: Sequence[PartitionKey]) -> None:
    assert table.source
    all_rows = open_data(engine, frame, ReadOptions(), Schema()).relation
    for key in keys:
        rows = all_rows
        if table.partition and len(keys) > 1:
            # Rows outside the range go with every partition, so that `in_partition` reports them.
            belongs = ":x = :key OR :x IS NULL OR :x NOT BETWEEN :first AND :last"
            row_key = key_of_row(engine, rows, table.file, table.scheme)
            rows = rows.where(trees.template(belongs, x=row_key, key=key, first=keys[0], last=keys[-1]))
        target = project.lake.file(dated(table.source.config.path, key))
        storage.make_folder(target.parent)
        [written] = engine.write(rows, target.parent, f"_{key}").files
        project.lake.file(written).replace(target)


def _record_unreadable(
    project: Project, engine: Engine, table: Table, keys: Sequence[PartitionKey], error: BaseException, run: Run
) -> str:
    """Makes the partitions red, since what cannot be read has replaced the rows that were checked. Returns why."""
    assert table.source
    message = privacy.message_of(error, table.sensitive)
    for key in keys:
        project.lake.file(dated(table.source.config.path, key)).unlink(missing_ok=True)
    source = open_source(engine, table.source)
    attempts = [
        replace(table.new_attempt(key, run), outcome="error", light="red", message=message, **source.identity(key))
        for key in keys
    ]
    record_without_running(project, table, attempts)
    return message


def _detect_drift(project: Project, engine: Engine, table: Table, keys: Sequence[PartitionKey]) -> list[Result]:
    from dq_assets.runs.drift import update_drift

    update_drift(project, engine, table, drift_due(project, table))
    records, incidents = project.drift.days(table.name), project.drift.incidents(table.name)
    days = [key or table.today() for key in keys]
    return [drift_result(records[day], incidents) for day in days if day in records]
