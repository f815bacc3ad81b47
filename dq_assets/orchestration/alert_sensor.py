"""The sensor that delivers alerts, and raises them for failed checks on any other asset in the Dagster instance."""

import json
import time
from collections.abc import Iterator
from typing import Any

import dagster as dg

from dq_assets.alerts.outbox import deliver
from dq_assets.alerts.triggers.operational import alert_on_check
from dq_assets.orchestration.keys import check_name
from dq_assets.orchestration.sensors import interval_of, status_of
from dq_assets.project.drift import DRIFT
from dq_assets.project.live import LiveProject
from dq_assets.project.project import Project
from dq_assets.project.table import ON_TIME_CHECK

# Warnings come in runs that succeed.
_RUN_ENDINGS: tuple[Any, ...] = (dg.DagsterEventType.RUN_SUCCESS, dg.DagsterEventType.RUN_FAILURE)
_FIRST_LOOKBACK_SECONDS = 24 * 3600
_RUNS_PER_TICK = 200
_READING_SECONDS = 15  # Dagster fails a tick after 60 s, and delivery may take 30.


def alerts_sensor(live: LiveProject) -> dg.SensorDefinition:
    loaded = live.project

    @dg.sensor(
        name="dq_alerts",
        description="Delivers alerts, and raises them for the failed checks of other assets.",
        minimum_interval_seconds=interval_of(loaded),
        default_status=status_of(loaded),
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        live.refresh()
        project = live.project
        cursor = json.loads(context.cursor or "{}") or {"since": time.time() - _FIRST_LOOKBACK_SECONDS}
        for evaluation in _evaluations(context.instance, cursor):
            if not (_is_ours(project, evaluation) or _is_ours(loaded, evaluation)):  # Ours have alerted already.
                urgent = evaluation.severity == dg.AssetCheckSeverity.ERROR
                message = evaluation.description or "The check gave no description."
                failure = None if evaluation.passed else ("check" if urgent else "warning", message[:2000])
                alert_on_check(project, evaluation.asset_key.path, evaluation.check_name, evaluation.partition, failure)  # type: ignore[arg-type]
        problems = deliver(project)
        return dg.SensorResult(skip_reason=" ".join(problems) or "No alert is waiting.", cursor=json.dumps(cursor))

    return sensor


def _is_ours(project: Project, evaluation: dg.AssetCheckEvaluation) -> bool:
    key, name = evaluation.asset_key.path, evaluation.check_name
    for table in project.tables.values():
        if key == table.asset_key or key == (table.name + DRIFT).split("."):
            return name in map(check_name, (*table.finding_names, ON_TIME_CHECK))
    return False


def _evaluations(instance: dg.DagsterInstance, cursor: dict[str, Any]) -> Iterator[dg.AssetCheckEvaluation]:
    """Yields those of the runs that ended since the cursor, and advances it. Check events cannot be polled."""
    deadline, after = time.monotonic() + _READING_SECONDS, cursor.get("after")
    ended: list[dg.EventLogRecord] = []
    for ending in _RUN_ENDINGS:
        unread = dg.RunStatusChangeRecordsFilter(ending, after_timestamp=cursor["since"], after_storage_id=after)
        ended += instance.fetch_run_status_changes(unread, limit=_RUNS_PER_TICK, ascending=True).records
    for record in sorted(ended, key=lambda record: record.storage_id)[:_RUNS_PER_TICK]:
        for entry in instance.all_logs(record.run_id, of_type=dg.DagsterEventType.ASSET_CHECK_EVALUATION):
            yield entry.get_dagster_event().asset_check_evaluation_data
        cursor["after"] = record.storage_id
        if time.monotonic() > deadline:
            return
