"""Partitioned asset checks. They are a preview feature of Dagster, so all use of them is here."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Any

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData as Target,
)

from dq_assets.orchestration import metadata
from dq_assets.orchestration.keys import check_name
from dq_assets.redaction import redact
from dq_assets.results import Result


def spec(
    asset: dg.AssetKey, name: str, description: str, blocking: bool, partitions: dg.PartitionsDefinition[Any] | None
) -> dg.AssetCheckSpec:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dg.PreviewWarning)
        return dg.AssetCheckSpec(
            check_name(name),
            asset=asset,
            description=redact(description),
            blocking=blocking,
            partitions_def=partitions,
        )


def targets(instance: dg.DagsterInstance, asset: dg.AssetKey, days: Sequence[date | None]) -> dict[date | None, Target]:
    """Each day's latest materialization. A day shows a check's status only if the evaluation points at that."""
    keys = [str(day) for day in days if day]
    wanted = dg.AssetRecordsFilter(asset_key=asset, asset_partitions=keys or None)
    found: dict[date | None, Target] = {}
    cursor, more = None, bool(days)
    while more and len(found) < len(days):
        records, cursor, more = instance.fetch_materializations(wanted, limit=len(days), cursor=cursor)
        for record in records:
            day = date.fromisoformat(record.partition_key) if record.partition_key and keys else None
            found.setdefault(
                day, Target(storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp)
            )
    return found


def evaluation(
    asset: dg.AssetKey,
    day: date | None,
    result: Result,
    target: Target | None,
    extra: Mapping[str, Any] | None = None,
    may_block: bool = True,
) -> dg.AssetCheckEvaluation:
    """Yield it after the day's materialization. An `AssetCheckResult` would lose its partition in a range run."""
    blocks = result.severity == "block"
    return dg.AssetCheckEvaluation(
        asset_key=asset,
        check_name=check_name(result.name),
        passed=not result.failed or bool(result.waived),
        metadata={**metadata.of_result(result), **(extra or {})},
        target_materialization_data=target,
        severity=dg.AssetCheckSeverity.ERROR if blocks else dg.AssetCheckSeverity.WARN,
        description=metadata.as_text(f"Waived: {result.waived}. {result.message}" if result.waived else result.message),
        blocking=blocks and may_block,
        partition=str(day) if day else None,
    )


def outputs(context: dg.AssetExecutionContext) -> Iterator[dg.Output[None]]:
    """Downstream steps wait for these."""
    for name in context.assets_def.check_specs_by_output_name:
        if name in context.op_execution_context.selected_output_names:
            yield dg.Output(None, output_name=name)
