"""Tells Dagster what happened to each day: inside a step, or afterwards for attempts that no step reported."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from typing import Any

import dagster as dg

from dq_assets.ledger.records import Attempt
from dq_assets.orchestration import check_events, metadata
from dq_assets.orchestration.keys import asset_key
from dq_assets.project.project import Project
from dq_assets.project.table import ON_TIME_CHECK
from dq_assets.results import Result

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}  # The events are in the instance.


@dataclass(frozen=True)
class AttemptReport:
    day: date | None
    materialized: Mapping[str, Any] | None  # The metadata, if the day is to count as materialized.
    results: Sequence[Result]
    extra: Mapping[str, Any] = field(default_factory=dict)  # More metadata for its checks.


def report_of(project: Project, attempt: Attempt) -> AttemptReport:
    # A closed day is materialized with no rows, so that it shows as neither missing nor failed.
    done = attempt.outcome in ("published", "closed")
    due = project.tables[attempt.table].file.freshness.due and attempt.light
    results = [*attempt.results, *([on_time(None)] if due else [])]
    return AttemptReport(attempt.partition_key, metadata.of_attempt(project, attempt) if done else None, results)


def on_time(late: str | None) -> Result:
    """`late` says why, if it is."""
    return Result(
        ON_TIME_CHECK,
        "freshness",
        "warn",
        "fail" if late else "pass",
        bool(late),
        f"Late. {late}" if late else "It has arrived.",
    )


def report_late(instance: dg.DagsterInstance, table: str, late: Mapping[date | None, str]) -> None:
    report_aside(instance, {table: [AttemptReport(day, None, [on_time(reason)]) for day, reason in late.items()]})


def report_aside(instance: dg.DagsterInstance, reports: Mapping[str, Sequence[AttemptReport]]) -> None:
    """Outside the assets' steps. It takes a run, since Dagster holds only one runless evaluation of a check's day."""

    @dg.op(name="dq_report", out={})
    def step() -> Iterator[Any]:
        for name, own in reports.items():
            yield from (_materialization(asset_key(name), each) for each in own if each.materialized is not None)
            # There is nothing to block here, and a blocking failure would fail this step.
            yield from _evaluations(instance, asset_key(name), own, may_block=False)

    if any(each.materialized is not None or each.results for own in reports.values() for each in own):
        dg.GraphDefinition("dq_report", node_defs=[step]).execute_in_process(instance=instance, run_config=QUIET)


def step_events(context: dg.AssetExecutionContext, key: dg.AssetKey, reports: Sequence[AttemptReport]) -> Iterator[Any]:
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


def verdict(context: dg.AssetExecutionContext, reasons: Sequence[str]) -> dg.Failure:
    """Fails a step whose days were judged and stopped. Trying it or its run again would change nothing."""
    context.instance.add_run_tags(context.run.run_id, {"dagster/retry_on_asset_or_op_failure": "false"})
    more = [f"… and {len(reasons) - 20} more days."] if len(reasons) > 20 else []
    return dg.Failure("\n".join([*reasons[:20], *more]), metadata={"verdict": "withheld"}, allow_retries=False)


def catch_up(project: Project, instance: dg.DagsterInstance, table: str | None = None) -> None:
    """Reports the attempts whose process died, or that were made outside their own table's step."""
    with project.database.lock("reporting"):
        ended = [each for each in project.attempts.unreported(table) if each.outcome != "running"]
        left = {lease for lease in {each.lease for each in ended} if not project.database.is_held(lease)}
        still = {each.id for each in project.attempts.unreported(table)} if left else set()
        owed = [each for each in ended if each.lease in left and each.id in still]
        known, reports = cache(project.attempts.partitions), defaultdict(list)
        for attempt in project.attempts.with_results(owed):
            partition = known(attempt.table).get(attempt.partition_key)
            if (
                (own := project.tables.get(attempt.table))
                and not own.file.asset
                and partition
                and partition.latest.id == attempt.id
            ):
                reports[attempt.table].append(report_of(project, attempt))
        report_aside(instance, reports)
        if owed:
            project.attempts.mark_reported(owed)


def _materialization(key: dg.AssetKey, report: AttemptReport) -> dg.AssetMaterialization:
    return dg.AssetMaterialization(key, partition=str(report.day) if report.day else None, metadata=report.materialized)


def _evaluations(
    instance: dg.DagsterInstance, key: dg.AssetKey, reports: Sequence[AttemptReport], may_block: bool = True
) -> Iterator[dg.AssetCheckEvaluation]:
    targets = check_events.targets(instance, key, [each.day for each in reports if each.results])
    for each in reports:
        for result in each.results:
            yield check_events.evaluation(key, each.day, result, targets.get(each.day), each.extra, may_block)
