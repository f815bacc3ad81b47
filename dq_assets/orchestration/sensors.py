"""The sensor that starts runs, and the schedules of tables whose sources give no sign of new data."""

import json
import time

import dagster as dg

from dq_assets.alerts.triggers.operational import alert_on_broken_settings, alert_on_outdated_definitions
from dq_assets.operations.config_changes import apply_config_changes
from dq_assets.orchestration.check_events import checks_of
from dq_assets.orchestration.events import catch_up, report_late
from dq_assets.orchestration.keys import asset_key, dagster_key, range_of, step_name
from dq_assets.orchestration.other_runs import active_runs
from dq_assets.orchestration.resources import ALL_DUE_TAG, ASSET_TAG, PROJECT_TAG, project_tag
from dq_assets.partitions import PartitionKey
from dq_assets.project.drift import DRIFT
from dq_assets.project.live import LiveProject
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.runs.summaries import store_summaries
from dq_assets.scheduler.plan import may_run_on_schedule
from dq_assets.scheduler.readiness import is_arriving
from dq_assets.scheduler.tick import KEYS_A_RUN, TableCursor, run_tick
from dq_assets.status.view import StatusView

_RELOAD_SECONDS = 300  # Under `dq up` it takes a minute. Other deployments may never do it by themselves.


def status_of(project: Project) -> dg.DefaultSensorStatus:
    return dg.DefaultSensorStatus.RUNNING if project.folder.settings.sensors.enabled else dg.DefaultSensorStatus.STOPPED


def interval_of(project: Project) -> int:
    return max(1, round(project.folder.settings.sensors.interval.total_seconds()))


def sources_sensor(live: LiveProject, assets: list[dg.AssetsDefinition]) -> dg.SensorDefinition:
    loaded = live.project

    @dg.sensor(
        name="dq_sources",
        description="Starts each day when its inputs are ready or have changed, detects drift, and notices late days.",
        asset_selection=dg.AssetSelection.assets(*assets),
        minimum_interval_seconds=interval_of(loaded),
        default_status=status_of(loaded),
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        live.refresh()
        project, instance = live.project, context.instance
        if live.error:
            alert_on_broken_settings(project, live.error)
            return dg.SensorResult(skip_reason=live.error, cursor=context.cursor)
        cursor = json.loads(context.cursor or "{}")
        memory = {name: TableCursor(**seen) for name, seen in cursor.items() if name in project.tables}
        # Dagster would launch an edited table with the checks and partitions that it had, until it reads it again.
        tables = project.tables.items() if project is not loaded else ()
        edited = [name for name, table in tables if _definition(table) != _definition(loaded.tables.get(name))]
        alert_on_outdated_definitions(project, edited if time.monotonic() - live.changed_at > _RELOAD_SECONDS else [])
        runs = active_runs(project, instance)
        tick = run_tick(project, memory, runs.automated, runs.manual, edited)
        for error in (*apply_config_changes(project), *project.mistakes, *tick.errors):
            context.log.error(error)
        for name, late in tick.late.items():
            report_late(instance, name, late)
        catch_up(project, instance)
        store_summaries(project, project.tables, seconds=0.5)
        requests = [_request(project, asset, keys) for asset, keys in tick.starts.items()]
        cursor = json.dumps({name: vars(seen) for name, seen in memory.items()})
        return dg.SensorResult(requests, None if requests else "Nothing is new, changed or stale.", cursor)

    return sensor


def schedule_of(project: Project, table: Table) -> dg.ScheduleDefinition:
    @dg.schedule(
        cron_schedule=table.file.schedule or "",
        name=f"dq_{step_name(table.name)}",
        target=dg.AssetSelection.assets(asset_key(table.name)),
        execution_timezone=table.timezone,
        default_status=dg.DefaultScheduleStatus[status_of(project).name],
    )
    def schedule(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        key = table.scheme.last_over(context.scheduled_execution_time)
        if not table.scheme.covers(key) or table.is_closed(key):
            return dg.SkipReason(f"No data is expected on {key}.")
        runs = active_runs(project, context.instance)
        busy = table.name in (*runs.automated, *project.claims.claimed_tables()) or key in runs.manual[table.name]
        with project.engine() as engine:
            if busy or is_arriving(project, engine, table, key):
                return dg.SkipReason("It is being run, or its files are still changing. The sensor will start it.")
        if not may_run_on_schedule(table, StatusView(project).partitions(table.name).get(key)):
            return dg.SkipReason("It was rolled back, or changed in the lake from outside.")
        return dg.RunRequest(partition_key=dagster_key(key), tags=_tags(project, table.name))

    return schedule


def _definition(table: Table | None) -> object:
    """What Dagster holds of a table that a run's plan depends on."""
    if table is None:
        return None
    return (
        [check.name for check in checks_of(table)],
        table.partition and table.scheme,
        list(table.inputs),
        bool(table.file.drift),
    )


def _request(project: Project, asset: str, keys: list[PartitionKey]) -> dg.RunRequest:
    """A run of the first range of consecutive keys. Later ticks start the others."""
    table = project.tables[asset.removesuffix(DRIFT)]
    partition_key, tags = range_of(table.scheme.consecutive(keys, KEYS_A_RUN)[0])
    if asset != table.name:
        tags[ALL_DUE_TAG] = "true"
    return dg.RunRequest(
        asset_selection=[asset_key(asset)], partition_key=partition_key, tags=tags | _tags(project, asset)
    )


def _tags(project: Project, asset: str) -> dict[str, str]:
    return {ASSET_TAG: asset, PROJECT_TAG: project_tag(project)}
