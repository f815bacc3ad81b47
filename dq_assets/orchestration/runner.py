"""`dq run`: one Dagster run for each table and stretch of days, in this process, in dependency order."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import groupby

import dagster as dg

from dq_assets.engines.duck import open_engine
from dq_assets.ledger.records import Run
from dq_assets.orchestration.drift_assets import drift_asset
from dq_assets.orchestration.instance import open_instance
from dq_assets.orchestration.reporting import catch_up
from dq_assets.orchestration.resources import RESOURCES
from dq_assets.orchestration.table_assets import table_asset
from dq_assets.pipeline.catalog import Table
from dq_assets.pipeline.due import due_days
from dq_assets.pipeline.following.due import DRIFT, drift_due
from dq_assets.pipeline.path import audit_if_changed, refuse_blocked
from dq_assets.pipeline.project import Project
from dq_assets.pipeline.selection import Selection

_DAYS_A_RUN = 200
Progress = Callable[[str, int, int], None]  # An asset's name, days just done, and days in all.


@dataclass
class Ran:
    days: dict[str, list[date | None]] = field(default_factory=dict)
    drift: dict[str, list[date]] = field(default_factory=dict)
    crashes: list[str] = field(default_factory=list)


def run(project: Project, selection: Selection, progress: Progress) -> Ran:
    ran = Ran()
    with open_instance(project) as instance, open_engine(project.timezone) as engine:
        for table in selection.tables:
            days = ran.days[table.name] = (
                selection.named_days(table) if selection.first else due_days(project, engine, table)
            )
            # As Dagster itself does with a step whose input failed, leave out the days that are known to be blocked.
            for name in table.inputs:
                audit_if_changed(project, engine, project.tables[name], Run(job="dq_run"))
            blocked = (
                refuse_blocked(project, table, days, Run(job="dq_run"))
                if days and table.name not in table.inputs
                else []
            )
            if open_days := [day for day in days if day not in blocked]:
                _run_table(project, instance, table, open_days, ran, progress)
            if table.file.drift:
                due = [
                    day for day in drift_due(project, table) if day in days or not (selection.first and table.partition)
                ]
                _run_drift(project, instance, table, due, ran, progress)
        catch_up(project, instance)
    return ran


def _run_table(
    project: Project,
    instance: dg.DagsterInstance,
    table: Table,
    days: Sequence[date | None],
    ran: Ran,
    progress: Progress,
) -> None:
    progress(table.name, 0, len(days))
    asset = table_asset(project, table, with_today=True, on_progress=lambda done: progress(table.name, done, len(days)))
    for stretch in _stretches(days):
        _materialize(instance, asset, stretch, ran)


def _run_drift(
    project: Project, instance: dg.DagsterInstance, table: Table, days: Sequence[date], ran: Ran, progress: Progress
) -> None:
    ran.drift[table.name] = list(days)
    for stretch in _stretches(days if table.partition else [None] * bool(days)):
        progress(table.name + DRIFT, 0, len(days))
        _materialize(instance, drift_asset(project, table, with_today=True), stretch, ran)
        progress(table.name + DRIFT, len(stretch), len(days))


def _stretches(days: Sequence[date | None]) -> Iterator[list[date | None]]:
    """A Dagster run takes only days in a row."""
    for _, numbered in groupby(enumerate(days), lambda each: (each[1].toordinal() if each[1] else 0) - each[0]):
        stretch = [day for _, day in numbered]
        yield from (stretch[start : start + _DAYS_A_RUN] for start in range(0, len(stretch), _DAYS_A_RUN))


def _materialize(
    instance: dg.DagsterInstance, asset: dg.AssetsDefinition, days: Sequence[date | None], ran: Ran
) -> None:
    first, last = days[0], days[-1]
    span = {"dagster/asset_partition_range_start": str(first), "dagster/asset_partition_range_end": str(last)}
    job = dg.Definitions(
        assets=[asset],
        resources=RESOURCES,
        jobs=[dg.define_asset_job("dq_run", [asset])],
    ).resolve_job_def("dq_run")
    result = job.execute_in_process(
        instance=instance,
        partition_key=str(first) if first and first == last else None,
        tags=span if first != last else None,
        raise_on_error=False,
        run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},  # The events are in the instance.
    )
    for event in result.get_step_failure_events():
        failure = event.step_failure_data
        error = failure.error and (failure.error.cause or failure.error)
        if error and error.cls_name in ("DagsterExecutionInterruptedError", "KeyboardInterrupt"):
            raise KeyboardInterrupt
        if error and not (failure.user_failure_data and "verdict" in failure.user_failure_data.metadata):
            what = failure.user_failure_data.description if failure.user_failure_data else error.message.strip()
            ran.crashes.append(f"{asset.key.to_user_string()} could not run: {what}")
