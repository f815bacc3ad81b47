"""Each table as one asset with one step. The gate is inside the step, so no way of starting a run can skip it."""

import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import dagster as dg

from dq_assets.checks.evaluate import sentence
from dq_assets.ledger.records import Attempt
from dq_assets.orchestration import check_events, events
from dq_assets.orchestration.keys import asset_key, days_of, partitions_of
from dq_assets.orchestration.metadata import as_text
from dq_assets.orchestration.resources import engine_of, resources_of, run_of
from dq_assets.orchestration.steps import guarded
from dq_assets.partitions import PartitionRef
from dq_assets.project.project import Project
from dq_assets.project.table import DRIFT_CHECK, ON_TIME_CHECK, BrokenTable, Table, downstream
from dq_assets.redaction import as_written, redact
from dq_assets.runs.execute import refuse_blocked, run_table
from dq_assets.status.drift import DRIFT


def table_asset(
    project: Project, table: Table, with_today: bool = False, on_progress: Callable[[int], None] = lambda days: None
) -> dg.AssetsDefinition:
    key, partitions, owner = asset_key(table.name), partitions_of(table, with_today), as_written(table.file.owner)
    spec = dg.AssetSpec(
        key,
        deps=[
            _dependency(project, table, name, suffix)
            for name, use in table.inputs.items()
            for suffix in ("", DRIFT)[: 1 + (DRIFT_CHECK in use.block_on and not project.tables[name].file.asset)]
        ],
        description=redact(table.file.description) or None,
        group_name=key.path[0],
        owners=[_dagster_owner(owner)] if owner and owner.strip() else None,
        metadata={
            "portal": dg.MetadataValue.url(project.links.in_portal(f"tables/{table.name}")),
            **({"owner": owner} if owner else {}),
        },
        kinds={
            "polars" if table.python and table.engine == "duckdb" else table.engine,
            *([] if table.file.external else ["deltalake"]),
        },
        partitions_def=partitions,
        skippable=True,  # Or Dagster would record a materialization for a day that was withheld.
    )

    @dg.multi_asset(
        name="__".join(key.path),
        specs=[spec],
        check_specs=[check_events.spec(key, *each, partitions) for each in checks_of(table)],
        required_resource_keys=set(resources_of(project)),
    )
    def step(context: dg.AssetExecutionContext) -> Iterator[Any]:
        with guarded(context, project, table, table.name) as lease:
            yield from _run(context, project, table, lease, on_progress)

    return step


def _run(
    context: dg.AssetExecutionContext, project: Project, table: Table, lease: str, on_progress: Callable[[int], None]
) -> Iterator[Any]:
    run = run_of(context)
    with engine_of(context, project) as engine:
        attempts = run_table(project, engine, table, days_of(context), run, lease, on_progress)
    for name in {table.name, *(name for name in table.inputs if project.tables[name].file.external)}:
        events.catch_up(project, context.instance, name)
    yield from events.step_events(
        context, asset_key(table.name), [events.report_of(project, each) for each in attempts]
    )
    project.attempts.mark_reported(attempts)
    if stopped := [each for each in attempts if each.outcome not in ("published", "closed")]:
        selected = context.job_def.asset_layer.selected_asset_keys
        for name in downstream(project.tables, [table.name])[1:]:
            if asset_key(name) in selected:  # Dagster will skip its step.
                refuse_blocked(project, project.tables[name], [each.partition_key for each in stopped], run)
        raise events.verdict(context, [_explained(each) for each in stopped])


def _dagster_owner(owner: str) -> str:
    """Dagster takes a team, or an address whose last part has at most seven letters."""
    address = re.search(r"\b[A-Za-z0-9._%+-]+@[A-Za-z0-9.-]+\.[A-Za-z]{2,7}(?![\w.-])", owner)
    return address[0] if address else f"team:{owner.strip().removeprefix('team:').removeprefix('@') or owner}"


def broken_asset(broken: BrokenTable) -> dg.AssetSpec:
    """It stays on the lineage, and says why it cannot run."""
    key = asset_key(broken.name)
    return dg.AssetSpec(key, description=f"This table does not run. {as_text(broken.error)}", group_name="broken")


def _explained(attempt: Attempt) -> str:
    blocking = [each.message for each in attempt.results if each.blocks]
    reason = " ".join(blocking) or attempt.message
    return f"{PartitionRef(attempt.table, attempt.partition_key)} is {attempt.light or attempt.outcome}: {reason}"


def _dependency(project: Project, table: Table, name: str, suffix: str) -> dg.AssetDep:
    other = project.tables[name]
    key = dg.AssetKey(other.asset_key) if other.file.asset else asset_key(name + suffix)
    if not (table.partition and other.partition):
        return dg.AssetDep(key)
    if table.row_timezone != other.row_timezone:  # Dagster's windows map only within one zone.
        return dg.AssetDep(key, partition_mapping=dg.IdentityPartitionMapping())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dg.BetaWarning)
        mapping = dg.TimeWindowPartitionMapping(
            start_offset=-table.inputs[name].lookback,
            end_offset=-1 if name == table.name else 0,
            allow_nonexistent_upstream_partitions=True,  # The gate gives the reason for those.
        )
    return dg.AssetDep(key, partition_mapping=mapping)


def checks_of(table: Table) -> Iterator[tuple[str, str, bool]]:
    """The name and description of each check, and whether it blocks."""
    yield "schema", "No column is lost or retyped. A new column is a warning.", True
    if table.partition:
        yield "in_partition", "Every row belongs to the partition's day.", table.partition.outside != "quarantine"
    if table.quarantines:
        yield "quarantined_share", "Not too many of the rows are quarantined.", True
    if table.checks_for_lost_rows:
        yield "not_emptied", "Published rows are not replaced by none, or by what is left as a source ages.", True
    if due := table.file.freshness.due:
        yield ON_TIME_CHECK, f"It is there, or is not due yet. It is due at {due:%H:%M}.", False
    for check in table.checks:
        yield check.name, check.description or f"{sentence(check)}.", check.severity == "block"
    for name, use in table.inputs.items():
        for check in use.input_checks:
            yield (
                check.name,
                f"Of the input {name}: {check.description or sentence(check) + '.'}",
                check.severity == "block",
            )
