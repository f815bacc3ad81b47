"""Each table as one asset with one step. The gate is inside the step, so no way of starting a run can skip it."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import dagster as dg

from dq_assets.engines.registry import ENGINES
from dq_assets.ledger.records import Attempt
from dq_assets.orchestration import compat, events
from dq_assets.orchestration.check_events import checks_of
from dq_assets.orchestration.freshness import freshness_policy
from dq_assets.orchestration.keys import asset_key, keys_of_step, parents_of, partitions_of, step_name
from dq_assets.orchestration.metadata import as_text
from dq_assets.orchestration.resources import engine_of, resources_of, run_of
from dq_assets.orchestration.steps import step_scope
from dq_assets.partitions import PartitionRef
from dq_assets.project.project import Project
from dq_assets.project.table import BrokenTable, Table, downstream
from dq_assets.redaction import as_written, redact
from dq_assets.runs.execute import record_blocked, run_table


def table_asset(
    project: Project, table: Table, with_current: bool = False, on_progress: Callable[[int], None] = lambda count: None
) -> dg.AssetsDefinition:
    asset, owner = asset_key(table.name), as_written(table.file.owner)
    partitions = partitions_of(table.scheme, with_current)
    spec = dg.AssetSpec(
        asset,
        deps=[
            dg.AssetDep(parent, partition_mapping=_partition_mapping(table, upstream))
            for parent, upstream in parents_of(project, table)
        ],
        description=redact(table.file.description) or None,
        group_name=asset.path[0],
        owners=[_dagster_owner(owner)] if owner and owner.strip() else None,
        metadata={
            "portal": dg.MetadataValue.url(project.links.in_portal(f"tables/{table.name}")),
            **({"owner": owner} if owner else {}),
        },
        kinds={
            ENGINES[table.engine].builder_kind if table.python else table.engine,
            *filter(None, [table.store.technology]),
        },
        partitions_def=partitions,
        code_version=table.fingerprint.rows,
        freshness_policy=freshness_policy(project, table),
        skippable=True,  # Or Dagster would record a materialization for a partition that was withheld.
    )

    @dg.multi_asset(
        name=step_name(table.name),
        specs=[spec],
        check_specs=[check.spec(asset, partitions) for check in checks_of(table)],
        required_resource_keys=set(resources_of(project)),
    )
    def step(context: dg.AssetExecutionContext) -> Iterator[Any]:
        with step_scope(context, project, table, table.name) as lease:
            yield from _run(context, project, table, lease, on_progress)

    return step


def broken_asset(broken: BrokenTable) -> dg.AssetSpec:
    """Keeps a table that cannot be loaded on the lineage, and says why it cannot run."""
    description = f"This table does not run. {as_text(broken.error)}"
    return dg.AssetSpec(asset_key(broken.name), description=description, group_name="broken")


def _run(
    context: dg.AssetExecutionContext, project: Project, table: Table, lease: str, on_progress: Callable[[int], None]
) -> Iterator[Any]:
    run = run_of(context)
    with engine_of(context, project) as engine:
        attempts = run_table(project, engine, table, keys_of_step(context, table), run, lease, on_progress)
    events.catch_up(project, context.instance)
    yield from events.step_events(context, events.reports_of(project, table, attempts))
    project.attempts.mark_reported(attempts)
    if stopped := [attempt for attempt in attempts if attempt.outcome not in events.MATERIALIZED]:
        selected = context.job_def.asset_layer.selected_asset_keys
        for name in downstream(project.tables, [table.name])[1:]:
            if asset_key(name) in selected:  # Dagster will skip its step.
                record_blocked(project, project.tables[name], [attempt.partition_key for attempt in stopped], run)
        raise events.withheld_failure(context, [_why_stopped(attempt) for attempt in stopped])


def _why_stopped(attempt: Attempt) -> str:
    reason = " ".join(result.message for result in attempt.results if result.blocks) or attempt.message
    return f"{PartitionRef(attempt.table, attempt.partition_key)} is {attempt.light or attempt.outcome}: {reason}"


def _dagster_owner(owner: str) -> str:
    """Dagster takes a team, or an address whose last part has at most seven letters."""
    address = re.search(r"\b[A-Za-z0-9._%+-]+@[A-Za-z0-9.-]+\.[A-Za-z]{2,7}(?![\w.-])", owner)
    return address[0] if address else f"team:{owner.strip().removeprefix('team:').removeprefix('@') or owner}"


def _partition_mapping(table: Table, upstream: Table) -> dg.PartitionMapping | None:
    if not (table.partition and upstream.partition):
        return None
    if table.scheme.timezone != upstream.scheme.timezone:  # Dagster's windows map only within one zone.
        return dg.IdentityPartitionMapping()
    return compat.window_mapping(-table.inputs[upstream.name].lookback, -1 if upstream.name == table.name else 0)
