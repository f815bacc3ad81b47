"""`dq run`: one Dagster run for each table and stretch of days, in this process, in dependency order."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import date
from itertools import groupby

import dagster as dg

from dq_assets.alerts.outbox import deliver
from dq_assets.alerts.triggers.operational import announce_unreadable, tell_of_late
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.ledger.records import Run, new_id
from dq_assets.operations.config_changes import follow_files
from dq_assets.orchestration.drift_assets import drift_asset
from dq_assets.orchestration.events import QUIET, catch_up, report_late
from dq_assets.orchestration.instance import open_instance
from dq_assets.orchestration.keys import range_of
from dq_assets.orchestration.resources import BATCH, PROJECT, project_tag, resources_of
from dq_assets.orchestration.table_assets import table_asset
from dq_assets.privacy import message_of
from dq_assets.project.project import Project
from dq_assets.project.selection import Selection
from dq_assets.project.table import Table, downstream
from dq_assets.runs.execute import audit_if_changed, refuse_blocked
from dq_assets.scheduler.commands import days_to_run
from dq_assets.status.drift import DRIFT, drift_due
from dq_assets.status.outlines import store_outlines
from dq_assets.status.view import StatusView

_DAYS_A_RUN = 200
Progress = Callable[[str, int, int], None]  # An asset's name, days just done, and days in all.


@dataclass
class Ran:
    days: dict[str, list[date | None]] = field(default_factory=dict)
    drift: dict[str, list[date]] = field(default_factory=dict)
    crashes: list[str] = field(default_factory=list)
    undelivered: list[str] = field(default_factory=list)
    batch: str = field(default_factory=new_id)


def run(project: Project, selection: Selection, progress: Progress, instance: dg.DagsterInstance | None = None) -> Ran:
    ran, names = Ran(), [table.name for table in selection.tables]
    ran.crashes += follow_files(project)
    with (
        project.claims.held(names),
        nullcontext(instance) if instance else open_instance(project) as instance,
        project.engine() as engine,
    ):
        assert instance
        for table in _databases_last(project, selection):
            ran.days[table.name] = []
            try:
                if not table.file.asset:  # Its own team's job runs it.
                    _take(project, instance, engine, selection, table, ran, progress)
            except (DqError, OSError) as error:  # Whatever is wrong with one table, the others must go on.
                ran.crashes.append(f"{table.name} could not run: {(message := message_of(error, table.sensitive))}")
                announce_unreadable(project, table, message)
            if table.file.freshness.due:
                report_late(instance, table.name, tell_of_late(project, StatusView(project), table))
        catch_up(project, instance)
    if selection.resumes:
        project.claims.remove(selection.resumes)
    store_outlines(project, downstream(project.tables, names))
    ran.undelivered = deliver(project, retry_now=True)
    return ran


def _databases_last(project: Project, selection: Selection) -> list[Table]:
    """So that one that is slow or locked delays no table that can do without it."""
    read = [name for name, table in project.tables.items() if table.file.source and table.file.source.url]
    waiting = set(downstream(project.tables, read))
    return sorted(selection.tables, key=lambda table: table.name in waiting)


def _take(
    project: Project,
    instance: dg.DagsterInstance,
    engine: Engine,
    selection: Selection,
    table: Table,
    ran: Ran,
    progress: Progress,
) -> None:
    aside = Run(job="dq_run", batch=ran.batch)
    for name in table.inputs:
        audit_if_changed(project, engine, project.tables[name], aside)
    days = ran.days[table.name] = days_to_run(project, engine, selection, table)
    # As Dagster itself does with a step whose input failed, leave out the days that are known to be blocked.
    blocked = refuse_blocked(project, table, days, aside) if days and table.name not in table.inputs else []
    if open_days := [day for day in days if day not in blocked]:
        _run_table(project, instance, table, open_days, ran, progress)
    if table.file.drift:
        named = [*days, selection.first] if selection.first and table.partition else None
        drifting = [day for day in drift_due(project, table) if not named or day in named]
        _run_drift(project, instance, table, drifting, ran, progress)
    if not selection.first:
        announce_unreadable(project, table, None)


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
        _materialize(project, instance, asset, stretch, ran)


def _run_drift(
    project: Project, instance: dg.DagsterInstance, table: Table, days: Sequence[date], ran: Ran, progress: Progress
) -> None:
    ran.drift[table.name] = list(days)
    for stretch in _stretches(days if table.partition else [None] * bool(days)):
        progress(table.name + DRIFT, 0, len(days))
        _materialize(project, instance, drift_asset(project, table, with_today=True), stretch, ran)
        progress(table.name + DRIFT, len(stretch), len(days))


def _stretches(days: Sequence[date | None]) -> Iterator[list[date | None]]:
    """A Dagster run takes only days in a row."""
    for _, numbered in groupby(enumerate(days), lambda each: (each[1].toordinal() if each[1] else 0) - each[0]):
        stretch = [day for _, day in numbered]
        yield from (stretch[start : start + _DAYS_A_RUN] for start in range(0, len(stretch), _DAYS_A_RUN))


def _materialize(
    project: Project, instance: dg.DagsterInstance, asset: dg.AssetsDefinition, days: Sequence[date | None], ran: Ran
) -> None:
    key, tags = range_of(days)
    job = dg.Definitions(
        assets=[asset],
        resources=resources_of(project),
        jobs=[dg.define_asset_job("dq_run", [asset])],
    ).resolve_job_def("dq_run")
    result = job.execute_in_process(
        instance=instance,
        partition_key=key,
        tags={**tags, BATCH: ran.batch, PROJECT: project_tag(project)},
        raise_on_error=False,
        run_config=QUIET,
    )
    for event in result.get_step_failure_events():
        failure = event.step_failure_data
        error = failure.error and (failure.error.cause or failure.error)
        if error and error.cls_name in ("DagsterExecutionInterruptedError", "KeyboardInterrupt"):
            raise KeyboardInterrupt
        if error and not (failure.user_failure_data and "verdict" in failure.user_failure_data.metadata):
            what = failure.user_failure_data.description if failure.user_failure_data else error.message.strip()
            ran.crashes.append(f"{asset.key.to_user_string()} could not run: {what}")
