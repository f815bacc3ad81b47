"""Reports each partition's outcome to Dagster: inside a step, or afterwards for attempts that no step reported."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import dagster as dg

from dq_assets.ledger.records import Attempt
from dq_assets.orchestration import check_events, metadata
from dq_assets.orchestration.column_lineage import column_lineage
from dq_assets.orchestration.keys import asset_key, dagster_key
from dq_assets.orchestration.versions import Provenance, provenance_of, tags_of
from dq_assets.partitions import PartitionKey, format_key
from dq_assets.project.project import Project
from dq_assets.project.table import ON_TIME_CHECK, Table
from dq_assets.results import Result

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}  # The events are in the instance.
# A closed partition is materialized with no rows, so that it shows as neither missing nor failed.
MATERIALIZED = ("published", "closed")
_ON_TIME = Result(ON_TIME_CHECK, "freshness", "warn", "pass", False, "It has arrived.")
_REASONS_SHOWN = 20


@dataclass
class PartitionReport:
    key: PartitionKey
    results: Sequence[Result] = ()
    provenance: Provenance | None = None  # Only with one is the partition materialized.
    metadata: dict[str, Any] = field(default_factory=dict)
    check_metadata: Mapping[str, Any] = field(default_factory=dict)


def reports_of(project: Project, table: Table, attempts: Sequence[Attempt]) -> list[PartitionReport]:
    provenance, reports = provenance_of(project, table), []
    for attempt in attempts:
        report = PartitionReport(attempt.partition_key, attempt.results)
        if table.file.freshness.due and attempt.light:
            report.results = [*attempt.results, _ON_TIME]
        if attempt.outcome in MATERIALIZED:
            report.provenance, report.metadata = provenance(attempt), metadata.of_attempt(project, attempt)
        reports.append(report)
    published = [attempt for attempt in attempts if attempt.outcome == "published"]
    if published and (lineage := column_lineage(project, published[-1])):
        materialized = [report for report in reports if report.provenance]
        materialized[-1].metadata["dagster/column_lineage"] = lineage  # The UI reads only the latest one's.
    return reports


def step_events(context: dg.AssetExecutionContext, reports: Sequence[PartitionReport]) -> Iterator[Any]:
    """The events of an asset's step, which must raise afterwards unless every partition was materialized."""
    asset, complete = context.asset_key, all(report.provenance for report in reports)
    materializations = _materializations(context.instance, asset, reports)
    # Later steps wait for a `MaterializeResult`. But it marks the whole range, and gives that one data version.
    if complete and (len(reports) == 1 or len(context.job_def.nodes) > 1):
        for report in reports:
            context.add_asset_metadata(report.metadata, asset, dagster_key(report.key))
        tags = next(materializations).tags if len(reports) == 1 else None  # These replace Dagster's own.
        yield dg.MaterializeResult(asset_key=asset, data_version=dg.DataVersion(context.run.run_id), tags=tags)
    else:
        yield from materializations
    yield from _evaluations(context.instance, asset, reports, may_block=True)
    for output in context.assets_def.check_specs_by_output_name if complete else ():
        if output in context.op_execution_context.selected_output_names:  # Later steps wait for these too.
            yield dg.Output(None, output_name=output)


def withheld_failure(context: dg.AssetExecutionContext, reasons: Sequence[str]) -> dg.Failure:
    """Fails a step whose partitions were withheld or blocked. Retrying it or its run would change nothing."""
    context.instance.add_run_tags(context.run.run_id, {"dagster/retry_on_asset_or_op_failure": "false"})
    lines = list(reasons[:_REASONS_SHOWN])
    if len(reasons) > _REASONS_SHOWN:
        lines.append(f"… and {len(reasons) - _REASONS_SHOWN} more days.")
    return dg.Failure("\n".join(lines), metadata={"verdict": "withheld"}, allow_retries=False)


def report_outside_step(instance: dg.DagsterInstance, by_asset: Mapping[str, Sequence[PartitionReport]]) -> None:
    """It takes a run, since Dagster holds only one runless evaluation of a check's partition."""

    @dg.op(name="dq_report", out={})
    def step() -> Iterator[Any]:
        for name, reports in by_asset.items():
            yield from _materializations(instance, asset_key(name), reports)
            # There is nothing to block here, and a blocking failure would fail this step.
            yield from _evaluations(instance, asset_key(name), reports, may_block=False)

    if any(report.provenance or report.results for reports in by_asset.values() for report in reports):
        dg.GraphDefinition("dq_report", node_defs=[step]).execute_in_process(instance=instance, run_config=QUIET)


def report_late(instance: dg.DagsterInstance, table: str, reasons: Mapping[PartitionKey, str]) -> None:
    reports = [
        PartitionReport(key, [Result(ON_TIME_CHECK, "freshness", "warn", "fail", True, f"Late. {reason}")])
        for key, reason in reasons.items()
    ]
    report_outside_step(instance, {table: reports})


def catch_up(project: Project, instance: dg.DagsterInstance) -> None:
    """Reports the attempts whose process died, or that were made outside their own table's step.

    Inputs must be reported before what was built from them, or Dagster would call that stale.
    """
    with project.database.lock("reporting"):
        ended = [attempt for attempt in project.attempts.unreported() if attempt.outcome != "running"]
        released = project.database.released(attempt.lease for attempt in ended)
        # A step may have reported its attempts and released its lease since they were read.
        still_unreported = {attempt.id for attempt in project.attempts.unreported()} if released else set()
        owed = [attempt for attempt in ended if attempt.lease in released and attempt.id in still_unreported]
        if not owed:
            return
        partitions, latest = cache(project.attempts.partitions), defaultdict(list)
        for attempt in project.attempts.with_results(owed):
            partition = partitions(attempt.table).get(attempt.partition_key)
            if partition and partition.latest.id == attempt.id:
                latest[attempt.table].append(attempt)
        tables = [table for table in project.tables.values() if table.name in latest and not table.file.asset]
        report_outside_step(instance, {table.name: reports_of(project, table, latest[table.name]) for table in tables})
        project.attempts.mark_reported(owed)


def _materializations(
    instance: dg.DagsterInstance, asset: dg.AssetKey, reports: Sequence[PartitionReport]
) -> Iterator[dg.AssetMaterialization]:
    materialized = [report for report in reports if report.provenance]
    all_tags = tags_of(instance, asset, [report.provenance for report in reports if report.provenance])
    for report, tags in zip(materialized, all_tags, strict=True):
        yield dg.AssetMaterialization(asset, partition=dagster_key(report.key), metadata=report.metadata, tags=tags)


def _evaluations(
    instance: dg.DagsterInstance, asset: dg.AssetKey, reports: Sequence[PartitionReport], may_block: bool
) -> Iterator[dg.AssetCheckEvaluation]:
    targets = _latest_materializations(instance, asset, [report.key for report in reports if report.results])
    for report in reports:
        target = targets.get(format_key(report.key))
        for result in report.results:
            yield check_events.evaluation(asset, report.key, result, target, report.check_metadata, may_block)


def _latest_materializations(
    instance: dg.DagsterInstance, asset: dg.AssetKey, keys: Sequence[PartitionKey]
) -> dict[str, dg.EventLogRecord]:
    partitions = [format_key(key) for key in keys if key]
    records_filter = dg.AssetRecordsFilter(asset_key=asset, asset_partitions=partitions or None)
    latest: dict[str, dg.EventLogRecord] = {}
    cursor, has_more = None, True
    while has_more and len(latest) < len(keys):
        records, cursor, has_more = instance.fetch_materializations(records_filter, limit=len(keys), cursor=cursor)
        for record in records:
            latest.setdefault((record.partition_key or "") if partitions else "", record)
    return latest
