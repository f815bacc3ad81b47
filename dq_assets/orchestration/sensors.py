"""The sensor that starts runs, and the schedules of tables whose sources give no sign of new data."""

import json
import time
from datetime import date, timedelta
from zoneinfo import ZoneInfo

import dagster as dg

from dq_assets.alerts.triggers.operational import announce_settings, announce_unloaded
from dq_assets.operations.config_changes import follow_files
from dq_assets.orchestration.drift_assets import ALL_DUE
from dq_assets.orchestration.events import catch_up, report_late
from dq_assets.orchestration.keys import asset_key, partitions_of, range_of
from dq_assets.orchestration.other_runs import under_way
from dq_assets.orchestration.resources import ASSET, PROJECT, project_tag
from dq_assets.orchestration.table_assets import checks_of
from dq_assets.project.live import LiveProject
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.scheduler.plan import may_run_on_schedule
from dq_assets.scheduler.readiness import is_arriving
from dq_assets.scheduler.tick import Seen, first_stretch, look
from dq_assets.status.drift import DRIFT
from dq_assets.status.outlines import store_outlines
from dq_assets.status.view import StatusView

_RELOAD_SECONDS = 300  # Under `dq up` it takes a minute. Other deployments may never do it by themselves.


def status_of(project: Project) -> dg.DefaultSensorStatus:
    return dg.DefaultSensorStatus.RUNNING if project.folder.settings.sensors.enabled else dg.DefaultSensorStatus.STOPPED


def interval_of(project: Project) -> int:
    return max(1, round(project.folder.settings.sensors.interval.total_seconds()))


def sources_sensor(live: LiveProject, assets: list[dg.AssetsDefinition]) -> dg.SensorDefinition:
    defined = live.project

    @dg.sensor(
        name="dq_sources",
        description="Starts each day when its inputs are ready or have changed, judges drift, and notices late days.",
        asset_selection=dg.AssetSelection.assets(*assets),
        minimum_interval_seconds=interval_of(defined),
        default_status=status_of(defined),
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        live.refresh()
        project, instance = live.project, context.instance
        if live.error:
            announce_settings(project, live.error)
            return dg.SensorResult(skip_reason=live.error, cursor=context.cursor)
        cursor = json.loads(context.cursor or "{}")
        memory = {name: Seen(**seen) for name, seen in cursor.items() if name in project.tables}
        # Dagster would launch an edited table with the checks and partitions that it had, until it reads it again.
        tables = project.tables.items() if project is not defined else ()
        edited = [name for name, table in tables if _shape(table) != _shape(defined.tables.get(name))]
        announce_unloaded(project, edited if time.monotonic() - live.changed_at > _RELOAD_SECONDS else [])
        runs = under_way(project, instance)
        found = look(project, memory, runs.own, runs.others, edited)
        for error in (*follow_files(project), *project.mistakes, *found.errors):
            context.log.error(error)
        for name, late in found.late.items():
            report_late(instance, name, late)
        catch_up(project, instance)
        store_outlines(project, project.tables, seconds=0.5)
        requests = [_request(project, asset, days) for asset, days in found.starts.items()]
        cursor = json.dumps({name: vars(seen) for name, seen in memory.items()})
        return dg.SensorResult(requests, None if requests else "Nothing is new, changed or stale.", cursor)

    return sensor


def schedule_of(project: Project, table: Table) -> dg.ScheduleDefinition:
    @dg.schedule(
        cron_schedule=table.file.schedule or "",
        name=f"dq_{'__'.join(asset_key(table.name).path)}",
        target=dg.AssetSelection.assets(asset_key(table.name)),
        execution_timezone=table.timezone,
        default_status=dg.DefaultScheduleStatus[status_of(project).name],
    )
    def schedule(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        today = context.scheduled_execution_time.astimezone(ZoneInfo(table.row_timezone)).date()
        day = today - timedelta(1) if table.partition else None
        if not table.covers(day) or table.is_closed(day):
            return dg.SkipReason(f"No data is expected on {day}.")
        runs = under_way(project, context.instance)
        busy = table.name in (*runs.own, *project.claims.claimed_tables()) or day in runs.others[table.name]
        with project.engine() as engine:
            if busy or is_arriving(project, engine, table, day):
                return dg.SkipReason("It is being run, or its files are still changing. The sensor will start it.")
        if not may_run_on_schedule(table, StatusView(project).partitions(table.name).get(day)):
            return dg.SkipReason("It was rolled back, or changed in the lake from outside.")
        return dg.RunRequest(partition_key=range_of([day])[0], tags={ASSET: table.name, PROJECT: project_tag(project)})

    return schedule


def _shape(table: Table | None) -> object:
    """What Dagster holds of a table that a run's plan depends on."""
    if table is None:
        return None
    return [name for name, *_ in checks_of(table)], partitions_of(table), list(table.inputs), bool(table.file.drift)


def _request(project: Project, asset: str, days: list[date | None]) -> dg.RunRequest:
    key, tags = range_of(first_stretch(days))
    tags |= {ASSET: asset, PROJECT: project_tag(project)} | ({ALL_DUE: "true"} if asset.endswith(DRIFT) else {})
    return dg.RunRequest(asset_selection=[asset_key(asset)], partition_key=key, tags=tags)
