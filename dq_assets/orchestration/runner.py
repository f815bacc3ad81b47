"""`dq run`: one Dagster run for each table and range of partitions, in this process, in dependency order."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import date

import dagster as dg

from dq_assets.alerts.outbox import deliver
from dq_assets.alerts.triggers.operational import alert_on_late, alert_on_unreadable
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.ledger.records import Run, new_id
from dq_assets.operations.config_changes import apply_config_changes
from dq_assets.orchestration.drift_assets import drift_asset
from dq_assets.orchestration.events import QUIET, catch_up, report_late
from dq_assets.orchestration.instance import open_instance
from dq_assets.orchestration.keys import range_of
from dq_assets.orchestration.resources import INVOCATION_TAG, PROJECT_TAG, project_tag, resources_of
from dq_assets.orchestration.table_assets import table_asset
from dq_assets.partitions import PartitionKey
from dq_assets.privacy import message_of
from dq_assets.project.drift import DRIFT
from dq_assets.project.project import Project
from dq_assets.project.selection import Selection
from dq_assets.project.table import Table, downstream
from dq_assets.runs.execute import audit_if_changed, record_blocked
from dq_assets.runs.summaries import store_summaries
from dq_assets.scheduler.commands import keys_to_run
from dq_assets.scheduler.readiness import is_slow_to_poll
from dq_assets.status.drift import drift_due
from dq_assets.status.view import StatusView

_PARTITIONS_PER_RUN = 200
Progress = Callable[[str, int, int], None]  # An asset's name, the partitions just done, and the partitions in all.


@dataclass
class RunSummary:
    keys: dict[str, list[PartitionKey]] = field(default_factory=dict)
    drift: dict[str, list[date]] = field(default_factory=dict)
    crashes: list[str] = field(default_factory=list)
    undelivered: list[str] = field(default_factory=list)
    invocation: str = field(default_factory=new_id)


def run(
    project: Project, selection: Selection, progress: Progress, instance: dg.DagsterInstance | None = None
) -> RunSummary:
    summary, names = RunSummary(crashes=list(apply_config_changes(project))), [table.name for table in selection.tables]
    with (
        project.claims.held(names),
        nullcontext(instance) if instance else open_instance(project) as opened,
        project.engine() as engine,
    ):
        runner = _Runner(project, opened, engine, selection, progress, summary)
        for table in _databases_last(project, selection):
            summary.keys[table.name] = []
            try:
                if not table.file.asset:  # Its own team's job runs it.
                    runner.run(table)
            except (DqError, OSError) as error:  # Whatever is wrong with one table, the others must go on.
                message = message_of(error, table.sensitive)
                summary.crashes.append(f"{table.name} could not run: {message}")
                alert_on_unreadable(project, table, message)
            if table.file.freshness.due:
                report_late(opened, table.name, alert_on_late(project, StatusView(project), table))
        catch_up(project, opened)
    if selection.resumes:
        project.claims.remove(selection.resumes)
    store_summaries(project, downstream(project.tables, names))
    summary.undelivered = deliver(project, retry_now=True)
    return summary


def _databases_last(project: Project, selection: Selection) -> list[Table]:
    """Orders the tables so that a slow or locked database delays none that can do without it."""
    readers = [name for name, table in project.tables.items() if is_slow_to_poll(table)]
    waiting = set(downstream(project.tables, readers))
    return sorted(selection.tables, key=lambda table: table.name in waiting)


@dataclass(frozen=True)
class _Runner:
    project: Project
    instance: dg.DagsterInstance
    engine: Engine
    selection: Selection
    progress: Progress
    summary: RunSummary

    def run(self, table: Table) -> None:
        project, outside_step = self.project, Run(job="dq_run", invocation=self.summary.invocation)
        for name in table.inputs:
            audit_if_changed(project, self.engine, project.tables[name], outside_step)
        keys = self.summary.keys[table.name] = keys_to_run(project, self.engine, self.selection, table)
        # As Dagster itself does with a step whose input failed, leave out the partitions that are known to be blocked.
        blocked = record_blocked(project, table, keys, outside_step) if keys and not table.reads_itself else []
        if runnable := [key for key in keys if key not in blocked]:
            self._run_table(table, runnable)
        if table.file.drift:
            self._run_drift(table, keys)
        if not self.selection.first:
            alert_on_unreadable(project, table, None)

    def _run_table(self, table: Table, keys: Sequence[PartitionKey]) -> None:
        def advance(count: int) -> None:
            self.progress(table.name, count, len(keys))

        advance(0)
        asset = table_asset(self.project, table, with_current=True, on_progress=advance)
        for key_range in table.scheme.consecutive(keys, _PARTITIONS_PER_RUN):
            self._materialize(asset, key_range)

    def _run_drift(self, table: Table, table_keys: Sequence[PartitionKey]) -> None:
        days = drift_due(self.project, table)
        if self.selection.first and table.partition:
            days = [day for day in days if day in table_keys or day == self.selection.first]
        self.summary.drift[table.name] = days
        keys = [day if table.partition else None for day in days]
        for key_range in table.scheme.consecutive(keys, _PARTITIONS_PER_RUN):
            self.progress(table.name + DRIFT, 0, len(days))
            self._materialize(drift_asset(self.project, table, with_current=True), key_range)
            self.progress(table.name + DRIFT, len(key_range), len(days))

    def _materialize(self, asset: dg.AssetsDefinition, keys: Sequence[PartitionKey]) -> None:
        partition_key, tags = range_of(keys)
        jobs = [dg.define_asset_job("dq_run", [asset])]
        job = dg.Definitions([asset], resources=resources_of(self.project), jobs=jobs).resolve_job_def("dq_run")
        tags |= {INVOCATION_TAG: self.summary.invocation, PROJECT_TAG: project_tag(self.project)}
        result = job.execute_in_process(
            QUIET, instance=self.instance, partition_key=partition_key, raise_on_error=False, tags=tags
        )
        for event in result.get_step_failure_events():
            failure, raised = event.step_failure_data, event.step_failure_data.user_failure_data
            error = failure.error and (failure.error.cause or failure.error)
            if error and error.cls_name in ("DagsterExecutionInterruptedError", "KeyboardInterrupt"):
                raise KeyboardInterrupt
            was_withheld = raised and "verdict" in raised.metadata
            if error and not was_withheld:
                message = raised.description if raised else error.message.strip()
                self.summary.crashes.append(f"{asset.key.to_user_string()} could not run: {message}")
