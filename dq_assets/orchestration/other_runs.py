"""What Dagster is running or is about to, so that the sensor starts nothing twice."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date

import dagster as dg
from dagster._core.execution.backfill import BulkActionsFilter, BulkActionStatus

from dq_assets.orchestration.keys import asset_key, day_of_key, days_in_tags
from dq_assets.orchestration.resources import ASSET, PROJECT, project_tag
from dq_assets.orchestration.steps import lease_of
from dq_assets.project.project import Project
from dq_assets.status.drift import DRIFT

Days = dict[str, list[date | None]]  # By asset.

_UNDER_WAY = [dg.DagsterRunStatus[each] for each in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED", "CANCELING")]
_STEP_SILENCE = 90  # Seconds after which a run is dead if it is in a step of ours that holds no lease.
_RUN_SILENCE = 900  # And after which any other is no longer waited for, though it is left as it is.


@dataclass
class UnderWay:
    own: Days = field(default_factory=dict)  # The runs of our sensor and schedules.
    others: Days = field(default_factory=lambda: defaultdict(list))  # People's runs, and all the days of backfills.


def under_way(project: Project, instance: dg.DagsterInstance) -> UnderWay:
    """Also fails our own runs whose process was killed, which Dagster's default launcher never notices."""
    names = [name + suffix for name in project.tables for suffix in ("", DRIFT)]
    assets, result, ours = {asset_key(name): name for name in names}, UnderWay(), project_tag(project)
    for record in instance.get_run_records(dg.RunsFilter(statuses=_UNDER_WAY)):
        run = record.dagster_run
        keys = [asset_key(run.tags[ASSET])] if ASSET in run.tags else run.asset_selection or ()
        selected = [assets[key] for key in keys if key in assets]
        if not selected or run.tags.get(PROJECT, ours) != ours or not _is_alive(project, instance, record, selected):
            continue
        for name in selected:
            if ASSET in run.tags:
                result.own[name] = days_in_tags(run.tags)
            else:
                result.others[name] += days_in_tags(run.tags)
    for key, partition in _backfilled(instance):
        if key in assets:
            result.others[assets[key]].append(day_of_key(partition))
    return result


def _is_alive(project: Project, instance: dg.DagsterInstance, record: dg.RunRecord, assets: list[str]) -> bool:
    run = record.dagster_run
    if run.status == dg.DagsterRunStatus.QUEUED:
        return True
    if any(project.database.is_held(lease_of(run.run_id, name)) for name in assets):
        return True
    last = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
    silence = time.time() - (last[0].timestamp if last else record.update_timestamp.timestamp())
    if silence > _STEP_SILENCE and PROJECT in run.tags and _has_reached_our_step(instance, run, assets):
        instance.report_run_failed(run, "Its process is gone.")
        return False
    return silence < _RUN_SILENCE


def _has_reached_our_step(instance: dg.DagsterInstance, run: dg.DagsterRun, assets: list[str]) -> bool:
    """It is in one, or is the sensor's own and past its only one. Another run may go on to steps that are not ours."""
    steps = instance.get_run_step_stats(run.run_id, ["__".join(asset_key(name).path) for name in assets])
    return any(step.start_time and (ASSET in run.tags or not step.end_time) for step in steps)


def _backfilled(instance: dg.DagsterInstance) -> Iterator[tuple[dg.AssetKey, str | None]]:
    for backfill in instance.get_backfills(BulkActionsFilter(statuses=[BulkActionStatus.REQUESTED])):
        if data := backfill.asset_backfill_data:
            yield from (data.target_subset - data.materialized_subset).iterate_asset_partitions()
        else:  # A job's.
            yield from (
                (key, name) for key in backfill.asset_selection or () for name in backfill.partition_names or ()
            )
