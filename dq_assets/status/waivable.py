"""Whether a partition can be waived. A waiver is offered where this finds nothing against it, and nowhere else."""

from dq_assets.partitions import PartitionKey, PartitionRef
from dq_assets.project.commands import command
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.sql import paths
from dq_assets.sql.types import Schema
from dq_assets.status.view import StatusView


def waiver_refusal(project: Project, view: StatusView, table: Table, key: PartitionKey) -> str | None:
    """Why not, and what to do instead; None if it can."""
    name, partition = PartitionRef(table.name, key), view.partitions(table.name).get(key)
    if not partition or partition.latest.outcome != "withheld":
        state = view.state(table.name, key).refusal or "is published already"
        state = "could not be built" if partition and partition.latest.outcome == "error" else state
        return f"{name} {state}, so it has no red attempt to waive. See `{command('why', table.name, key)}`."
    [red] = project.attempts.with_results([partition.latest])
    again = f"Run `{command('run', table.name, key)}` again."
    if table.is_edited_since(red):
        return f"{table.name} has been edited since then. {again}"
    if key in view.changed_at_source(table):
        return f"The source of {name} has changed since it was audited. {again}"
    if view.gate_result(table, key).blockers or view.changed_inputs(table, red):
        return f"The inputs of {name} have changed since it was built. {again}"
    failed = {result.name: result for result in red.results if result.blocks}
    if "in_partition" in failed:
        return f"Rows of another day would be misfiled. Fix them, or set `partition.outside` in {table.path}."
    if any(result.status == "error" for result in failed.values()):
        return "A check that could not run has no result, so it cannot be waived. Fix it or the data."
    published, schema = table.store.snapshot().schema, Schema(red.schema)
    retyped = schema.retyped(paths.declaring(schema.fitted(published), table.file.columns))
    if retyped and any(result.type == "schema" for result in failed.values()):
        return f"A changed type cannot be waived. Fix the data, or approve the change in `columns:` in {table.path}."
    if blank := schema.stored_differently(published.merged(schema)):
        return f"`{blank[0]}` had no values to tell its type by, and {table.name} has been given one since. {again}"
    if red.rows is not None and not table.store.has_staged(red):
        return f"The withheld files are gone from staging. {again}"
    return None
