"""Each table as one asset with one step. The gate is inside the step, so no way of starting a run can skip it."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import dagster as dg

from dq_assets.checks.judging import sentence
from dq_assets.ledger.records import Attempt, label
from dq_assets.orchestration import check_events, reporting
from dq_assets.orchestration.keys import asset_key, days_of, partitions_of
from dq_assets.orchestration.resources import engine_of, resources_of, run_of
from dq_assets.orchestration.steps import guarded
from dq_assets.pipeline.catalog import DRIFT_CHECK, ON_TIME_CHECK, Table, downstream
from dq_assets.pipeline.following.due import DRIFT
from dq_assets.pipeline.project import Project
from dq_assets.pipeline.running.path import refuse_blocked, run_table


def table_asset(
    project: Project, table: Table, with_today: bool = False, on_progress: Callable[[int], None] = lambda days: None
) -> dg.AssetsDefinition:
    key, partitions, owner = asset_key(table.name), partitions_of(table, with_today), table.file.owner
    spec = dg.AssetSpec(
        key,
        deps=[
            _dependency(project, table, name, suffix)
            for name, use in table.inputs.items()
            for suffix in ("", DRIFT)[: 1 + (DRIFT_CHECK in use.block_on and not project.tables[name].file.asset)]
        ],
        description=table.file.description or None,
        group_name=key.path[0],
        owners=[owner] if owner and "@" in owner else None,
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
        reporting.catch_up(project, context.instance, name)
    yield from reporting.step_events(
        context, asset_key(table.name), [reporting.report_of(project, each) for each in attempts]
    )
    project.attempts.mark_reported(attempts)
    if stopped := [each for each in attempts if each.outcome not in ("published", "closed")]:
        selected = context.job_def.asset_layer.selected_asset_keys
        for name in downstream(project.tables, [table.name])[1:]:
            if asset_key(name) in selected:  # Dagster will skip its step.
                refuse_blocked(project, project.tables[name], [each.day for each in stopped], run)
        raise reporting.verdict([_explained(each) for each in stopped])


def _explained(attempt: Attempt) -> str:
    blocking = [each.message for each in attempt.results if each.blocks]
    reason = " ".join(blocking) or attempt.message
    return f"{label(attempt.table, attempt.day)} is {attempt.light or attempt.outcome}: {reason}"


def _dependency(project: Project, table: Table, name: str, suffix: str) -> dg.AssetDep:
    other = project.tables[name]
    key = dg.AssetKey(other.key) if other.file.asset else asset_key(name + suffix)
    if not (table.partition and other.partition):
        return dg.AssetDep(key)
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
    if not table.file.allow_empty:
        yield "not_emptied", "A version with no rows does not replace one that has some.", True
    if due := table.file.freshness.due:
        yield ON_TIME_CHECK, f"It is there, or is not due yet. It is due at {due:%H:%M}.", False
    for check in table.checks:
        yield check.name, check.description or f"{sentence(check)}.", check.severity == "block"
    for name, use in table.inputs.items():
        for check in use.demands:
            yield (
                check.name,
                f"Of the input {name}: {check.description or sentence(check) + '.'}",
                check.severity == "block",
            )
