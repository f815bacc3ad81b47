"""The sensor that starts runs, and the schedules of tables whose sources give no sign of new data."""

import json
import time
from collections.abc import Iterator
from datetime import date, timedelta

import dagster as dg

from dq_assets.orchestration.drift_assets import ALL_DUE
from dq_assets.orchestration.keys import RANGE, asset_key, range_of
from dq_assets.orchestration.reporting import catch_up, report_late
from dq_assets.orchestration.steps import lease_of
from dq_assets.pipeline.catalog import Table
from dq_assets.pipeline.following.due import DRIFT
from dq_assets.pipeline.insight.outlines import outlines
from dq_assets.pipeline.project import Project
from dq_assets.pipeline.scheduling.readiness import is_arriving
from dq_assets.pipeline.scheduling.watching import Seen, first_stretch, look
from dq_assets.project.table import days_between

_ASSET = "dq/asset"  # On the runs that are started here.
_UNDER_WAY = [dg.DagsterRunStatus[each] for each in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED", "CANCELING")]
_SILENCE = 90  # Seconds after which a started run that holds no lease is taken to be dead.


def status_of(project: Project) -> dg.DefaultSensorStatus:
    return dg.DefaultSensorStatus.RUNNING if project.folder.settings.sensors.enabled else dg.DefaultSensorStatus.STOPPED


def interval_of(project: Project) -> int:
    return max(1, round(project.folder.settings.sensors.interval.total_seconds()))


def sources_sensor(project: Project, assets: list[dg.AssetsDefinition]) -> dg.SensorDefinition:
    @dg.sensor(
        name="dq_sources",
        description="Starts each day when its inputs are ready or have changed, judges drift, and notices late days.",
        asset_selection=dg.AssetSelection.assets(*assets),
        minimum_interval_seconds=interval_of(project),
        default_status=status_of(project),
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        memory = {
            name: Seen(**each) for name, each in json.loads(context.cursor or "{}").items() if name in project.tables
        }
        found = look(project, memory, dict(_busy(project, context.instance)))
        for error in found.errors:
            context.log.error(error)
        for name, late in found.late.items():
            report_late(context.instance, name, late)
        catch_up(project, context.instance)
        outlines(project, seconds=0.5)  # So that `dq status` finds little left to read.
        requests = [_request(asset, days) for asset, days in found.starts.items()]
        cursor = json.dumps({name: vars(each) for name, each in memory.items()})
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
        day = context.scheduled_execution_time.date() - timedelta(1) if table.partition else None
        if not table.covers(day) or table.is_closed(day):
            return dg.SkipReason(f"No data is expected on {day}.")
        tried = project.attempts.partitions(table.name, day, day).get(day)
        with project.engine() as engine:
            if table.name in dict(_busy(project, context.instance)) or is_arriving(project, engine, table, day):
                return dg.SkipReason("It is being run, or its files are still changing. The sensor will start it.")
        if day and tried and tried.latest.restores:
            return dg.SkipReason(f"{day} was rolled back.")
        return dg.RunRequest(partition_key=range_of([day])[0], tags={_ASSET: table.name})

    return schedule


def _request(asset: str, days: list[date | None]) -> dg.RunRequest:
    key, tags = range_of(first_stretch(days))
    tags |= {_ASSET: asset} | ({ALL_DUE: "true"} if asset.endswith(DRIFT) else {})
    return dg.RunRequest(asset_selection=[asset_key(asset)], partition_key=key, tags=tags)


def _busy(project: Project, instance: dg.DagsterInstance) -> Iterator[tuple[str, list[date | None]]]:
    for record in instance.get_run_records(dg.RunsFilter(statuses=_UNDER_WAY)):
        run, tags = record.dagster_run, record.dagster_run.tags
        if _ASSET not in tags:
            continue
        if run.status != dg.DagsterRunStatus.QUEUED and not project.database.is_held(
            lease_of(run.run_id, tags[_ASSET])
        ):
            # Dagster's default launcher never notices that a run's process was killed.
            last = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
            if time.time() - (last[0].timestamp if last else record.update_timestamp.timestamp()) > _SILENCE:
                instance.report_run_failed(run, "Its process is gone.")
                continue
        first, last_day = (tags.get(each) or tags.get("dagster/partition") for each in RANGE)
        yield (
            tags[_ASSET],
            list(days_between(date.fromisoformat(first), date.fromisoformat(last_day)))
            if first and last_day
            else [None],
        )
