"""A table's checks as Dagster's asset checks: their specs and their evaluations."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import dagster as dg

from dq_assets.checks.evaluate import sentence
from dq_assets.orchestration import compat, metadata
from dq_assets.orchestration.keys import check_name, dagster_key
from dq_assets.partitions import PartitionKey
from dq_assets.project.table import DRIFT_CHECK, ON_TIME_CHECK, Table
from dq_assets.redaction import redact
from dq_assets.results import Result


class AssetCheck(NamedTuple):
    name: str
    description: str
    blocking: bool = True

    def spec(self, asset: dg.AssetKey, partitions: dg.PartitionsDefinition[Any] | None) -> dg.AssetCheckSpec:
        name, description = check_name(self.name), redact(self.description)
        return compat.check_spec(name, partitions, asset=asset, description=description, blocking=self.blocking)


WITHIN_LIMITS = AssetCheck(DRIFT_CHECK, "Every series is within its limits.", blocking=False)


def checks_of(table: Table) -> Iterator[AssetCheck]:
    yield AssetCheck("schema", "No column is lost or retyped. A new column is a warning.")
    if table.partition:
        blocking = table.partition.outside != "quarantine"
        yield AssetCheck("in_partition", "Every row belongs to the partition's day.", blocking)
    if table.quarantines:
        yield AssetCheck("quarantined_share", "Not too many of the rows are quarantined.")
    if table.checks_for_lost_rows:
        yield AssetCheck("not_emptied", "Published rows are not replaced by none, or by what is left as a source ages.")
    if due := table.file.freshness.due:
        yield AssetCheck(ON_TIME_CHECK, f"It is there, or is not due yet. It is due at {due:%H:%M}.", blocking=False)
    for check in table.checks:
        yield AssetCheck(check.name, check.description or f"{sentence(check)}.", check.severity == "block")
    for name, dependency in table.inputs.items():
        for check in dependency.input_checks:
            description = check.description or f"{sentence(check)}."
            yield AssetCheck(check.name, f"Of the input {name}: {description}", check.severity == "block")


def outcome(result: Result) -> dict[str, Any]:
    """The fields that `AssetCheckResult` and `AssetCheckEvaluation` have in common."""
    return {
        "check_name": check_name(result.name),
        "passed": not result.failed or bool(result.waived),
        "severity": dg.AssetCheckSeverity.ERROR if result.severity == "block" else dg.AssetCheckSeverity.WARN,
    }


def evaluation(
    asset: dg.AssetKey,
    key: PartitionKey,
    result: Result,
    target: dg.EventLogRecord | None,
    more_metadata: Mapping[str, Any],
    may_block: bool,
) -> dg.AssetCheckEvaluation:
    """Yield it after the materialization. An `AssetCheckResult` would lose its partition in a range run."""
    return compat.check_evaluation(
        dagster_key(key),
        target,
        asset_key=asset,
        metadata={**metadata.of_result(result), **more_metadata},
        description=metadata.as_text(f"Waived: {result.waived}. {result.message}" if result.waived else result.message),
        blocking=may_block and result.severity == "block",
        **outcome(result),
    )
