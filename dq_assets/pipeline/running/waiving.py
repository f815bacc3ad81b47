"""`dq waive`: publishes a red attempt that a person has reviewed."""

from dataclasses import replace
from datetime import date

from dq_assets.engines.duck import Engine
from dq_assets.errors import DqError
from dq_assets.lake.delta import Snapshot
from dq_assets.ledger.records import Attempt, Run, Waiver, label
from dq_assets.pipeline import gate
from dq_assets.pipeline.alerting.wording import command
from dq_assets.pipeline.catalog import Table
from dq_assets.pipeline.project import Project
from dq_assets.pipeline.running.path import audit_if_changed, run_table
from dq_assets.pipeline.running.republishing import publish_again
from dq_assets.pipeline.running.waivers import signed
from dq_assets.pipeline.settle import settled
from dq_assets.results import light_of
from dq_assets.sql.types import Schema


def waive(
    project: Project, engine: Engine, table: Table, day: date | None, reason: str, run: Run, reviewed: str | None = None
) -> Attempt:
    """Publishes the day's red attempt. `reviewed` is the attempt that the person looked at, if that is known."""
    if not reason.strip():
        raise DqError("A waiver needs a reason. Say why the data is right.")
    before = project.attempts.partitions(table.name, day, day).get(day)
    audit_if_changed(project, engine, table, Run(job="dq run"), day, day)
    with project.database.lease() as lease:
        with settled(project, table) as snapshot:
            red = _waivable(project, table, day, reviewed or (before.latest.id if before else None), snapshot)
            waiver = Waiver(
                table.name,
                day,
                red.id,
                tuple(each.name for each in red.results if each.blocks),
                reason.strip(),
                run.user,
            )
            if red.rows is not None:
                results = tuple(replace(each, waived=signed(waiver)) if each.blocks else each for each in red.results)
                waived = replace(red, results=results, light=light_of(results), waived=True)
                files = sorted(project.lake.staging(table.name, red.id).glob("*.parquet")) if red.staging else []
                if len(files) != red.files and not table.file.external:
                    raise DqError(
                        f"The withheld files are gone from staging. Run `{command('run', table.name, day)}` again."
                    )
                done = publish_again(project, engine, table, snapshot, waived, files, run, lease)
                project.attempts.waive(waiver)
                project.lake.discard(table.name, red.id)
                return done
            project.attempts.waive(waiver)
        # A demand on an input failed, so nothing was built. The build now finds the waiver, and its own checks run.
        return run_table(project, engine, table, [day], run, lease)[0]


def _waivable(project: Project, table: Table, day: date | None, reviewed: str | None, snapshot: Snapshot) -> Attempt:
    name, partition = label(table.name, day), project.attempts.partitions(table.name, day, day).get(day)
    look = f"`{command('why', table.name, day)}`"
    if partition and reviewed and partition.latest.id != reviewed:
        raise DqError(f"A later attempt has replaced {reviewed}. Review that one with {look}.")
    if not partition or partition.latest.outcome != "withheld":
        state = (
            {"error": "could not be built", "published": "is published already"}.get(
                partition.latest.outcome, f"is {partition.latest.outcome}"
            )
            if partition
            else "has not been run"
        )
        raise DqError(f"{name} {state}, so it has no red attempt to waive. See {look}.")
    [red] = project.attempts.with_results([partition.latest])
    if red.config != table.config:
        raise DqError(f"{table.name} has been edited since then. Run `{command('run', table.name, day)}` again.")
    clearance = gate.clear(table, day, project.tables, project.partitions)
    if clearance.blockers or dict(clearance.versions) != dict(red.inputs):
        raise DqError(
            f"The inputs of {name} have changed since it was built. Run `{command('run', table.name, day)}` again."
        )
    failed, wanted = (
        {each.name: each for each in red.results if each.blocks},
        snapshot.schema.merged(Schema(table.file.columns)),
    )
    if "in_partition" in failed:
        raise DqError("Rows of another day would be misfiled. Mend them, or set `partition.outside`.", table.path)
    if any(each.type == "schema" for each in failed.values()) and Schema(red.schema).retyped(wanted):
        raise DqError(
            "A changed type cannot be waived. Mend the data, or approve the change in `columns:`.", table.path
        )
    if any(each.status == "error" for each in failed.values()):
        raise DqError(
            "A check that could not run has judged nothing, so it cannot be waived. Mend it or the data.", table.path
        )
    return red
