"""Tells Dagster what happened to each day: inside a step, or afterwards for attempts that no step reported."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import dagster as dg

from dq_assets.ledger.records import Attempt
from dq_assets.orchestration import check_events, metadata
from dq_assets.orchestration.keys import asset_key
from dq_assets.pipeline.project import Project
from dq_assets.results import Result


@dataclass(frozen=True)
class Report:
    day: date | None
    materialized: Mapping[str, Any] | None  # The metadata, if the day is to count as materialized.
    results: Sequence[Result]
    extra: Mapping[str, Any] = field(default_factory=dict)  # More metadata for its checks.


def report_of(project: Project, attempt: Attempt) -> Report:
    # A closed day is materialized with no rows, so that it shows as neither missing nor failed.
    done = attempt.outcome in ("published", "closed")
    return Report(attempt.day, metadata.of_attempt(project, attempt) if done else None, attempt.results)


def step_events(context: dg.AssetExecutionContext, key: dg.AssetKey, reports: Sequence[Report]) -> Iterator[Any]:
    """The step must raise afterwards unless every day was materialized."""
    done = [each for each in reports if each.materialized is not None]
    if len(done) == len(reports):
        for each in done:
            context.add_asset_metadata(each.materialized or {}, key, str(each.day) if each.day else None)
        yield dg.MaterializeResult(asset_key=key)
    else:  # A `MaterializeResult` would mark the whole range.
        yield from (_materialization(key, each) for each in done)
    yield from _evaluations(context.instance, key, reports)
    if len(done) == len(reports):
        yield from check_events.outputs(context)


def verdict(reasons: Sequence[str]) -> dg.Failure:
    """Fails a step whose days were judged and stopped. Trying again would change nothing."""
    more = [f"… and {len(reasons) - 20} more days."] if len(reasons) > 20 else []
    return dg.Failure("\n".join([*reasons[:20], *more]), metadata={"verdict": "withheld"}, allow_retries=False)


def catch_up(project: Project, instance: dg.DagsterInstance, table: str | None = None) -> None:
    """Reports the attempts whose process died, or that were made outside their own table's step."""
    with project.database.lock("reporting"):
        ended = [each for each in project.attempts.unreported(table) if each.outcome != "running"]
        left = {lease for lease in {each.lease for each in ended} if not project.database.is_held(lease)}
        still = {each.id for each in project.attempts.unreported(table)} if left else set()
        owed = [each for each in ended if each.lease in left and each.id in still]
        for attempt in project.attempts.with_results(owed):
            known = project.attempts.partitions(attempt.table, attempt.day, attempt.day).get(attempt.day)
            if attempt.table in project.tables and known and known.latest.id == attempt.id:
                key, report = asset_key(attempt.table), report_of(project, attempt)
                if report.materialized is not None:
                    instance.report_runless_asset_event(_materialization(key, report))
                for evaluation in _evaluations(instance, key, [report]):
                    instance.report_runless_asset_event(evaluation)
        if owed:
            project.attempts.mark_reported(owed)


def _materialization(key: dg.AssetKey, report: Report) -> dg.AssetMaterialization:
    return dg.AssetMaterialization(key, partition=str(report.day) if report.day else None, metadata=report.materialized)


def _evaluations(
    instance: dg.DagsterInstance, key: dg.AssetKey, reports: Sequence[Report]
) -> Iterator[dg.AssetCheckEvaluation]:
    targets = check_events.targets(instance, key, [each.day for each in reports if each.results])
    for each in reports:
        for result in each.results:
            yield check_events.evaluation(key, each.day, result, targets.get(each.day), each.extra)
