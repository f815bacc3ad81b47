"""Finds what Dagster is running or is about to, so that the sensor starts nothing twice."""

import time
from collections import defaultdict
from dataclasses import dataclass, field

import dagster as dg

from dq_assets.orchestration import compat
from dq_assets.orchestration.keys import asset_key, keys_of_run, step_name, try_parse_key
from dq_assets.orchestration.resources import ASSET_TAG, PROJECT_TAG, project_tag
from dq_assets.orchestration.steps import lease_of
from dq_assets.partitions import PartitionKey
from dq_assets.project.drift import DRIFT
from dq_assets.project.project import Project

_ACTIVE = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED", "CANCELING")]
_STEP_SILENCE = 90  # Seconds after which a run is dead if it is in a step of ours that holds no lease.
_RUN_SILENCE = 900  # And after which any other is no longer waited for, though it is left as it is.


@dataclass
class ActiveRuns:
    """The partitions that are being run, by asset name."""

    automated: dict[str, list[PartitionKey]] = field(default_factory=dict)  # By our sensor and schedules.
    manual: dict[str, list[PartitionKey]] = field(default_factory=lambda: defaultdict(list))  # By people and backfills.


def active_runs(project: Project, instance: dg.DagsterInstance) -> ActiveRuns:
    """Also fails our own runs whose process was killed, which Dagster's default launcher never notices."""
    schemes = {name + suffix: table.scheme for name, table in project.tables.items() for suffix in ("", DRIFT)}
    names, active, our_tag = {asset_key(name): name for name in schemes}, ActiveRuns(), project_tag(project)
    for record in instance.get_run_records(dg.RunsFilter(statuses=_ACTIVE)):
        run = record.dagster_run
        assets = [asset_key(run.tags[ASSET_TAG])] if ASSET_TAG in run.tags else run.asset_selection or ()
        selected = [names[asset] for asset in assets if asset in names]
        is_ours = selected and run.tags.get(PROJECT_TAG, our_tag) == our_tag
        if not is_ours or not _is_alive(project, instance, record, selected):
            continue
        for name in selected:
            if ASSET_TAG in run.tags:
                active.automated[name] = keys_of_run(run, schemes[name])
            else:
                active.manual[name] += keys_of_run(run, schemes[name])
    for asset, partition in compat.backfill_partitions(instance):
        if asset in names:
            active.manual[names[asset]].append(try_parse_key(partition))
    return active


def _is_alive(project: Project, instance: dg.DagsterInstance, record: dg.RunRecord, assets: list[str]) -> bool:
    run = record.dagster_run
    if run.status == dg.DagsterRunStatus.QUEUED:
        return True
    if any(project.database.is_held(lease_of(run.run_id, name)) for name in assets):
        return True
    last = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
    silence = time.time() - (last[0].timestamp if last else record.update_timestamp.timestamp())
    if silence > _STEP_SILENCE and PROJECT_TAG in run.tags and _has_reached_our_step(instance, run, assets):
        instance.report_run_failed(run, "Its process is gone.")
        return False
    return silence < _RUN_SILENCE


def _has_reached_our_step(instance: dg.DagsterInstance, run: dg.DagsterRun, assets: list[str]) -> bool:
    """It is in one, or is the sensor's own and past its only one. Another run may go on to steps that are not ours."""
    steps = instance.get_run_step_stats(run.run_id, [step_name(name) for name in assets])
    return any(step.start_time and (ASSET_TAG in run.tags or not step.end_time) for step in steps)
