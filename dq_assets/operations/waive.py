"""`dq waive`: publishes a red attempt that a person has reviewed."""

from dataclasses import replace
from datetime import date

from dq_assets.clock import now
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.ledger.records import Attempt, Run, Waiver, new_id
from dq_assets.project.commands import command
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.results import light_of
from dq_assets.runs.execute import audit_if_changed, run_table
from dq_assets.runs.recover import record, recovered
from dq_assets.runs.waivers import signed
from dq_assets.sql.relation import Relation, read_parquet
from dq_assets.sql.types import Schema
from dq_assets.status.view import StatusView
from dq_assets.status.waivable import waiver_refusal, withheld_files
from dq_assets.storage import link
from dq_assets.stores.delta.lake import Part, Snapshot
from dq_assets.stores.delta.publish import publish


def waive(
    project: Project, engine: Engine, table: Table, day: date | None, reason: str, run: Run, reviewed: str | None = None
) -> Attempt:
    """Publishes the day's red attempt. `reviewed` is the attempt that the person looked at, if that is known."""
    if not reason.strip():
        raise DqError("A waiver needs a reason. Say why the data is right.")
    before = project.attempts.partitions(table.name, day, day).get(day)
    reviewed = reviewed or (before.latest.id if before else None)
    audit_if_changed(project, engine, table, Run(job="dq run"), day, day)
    with project.database.lease() as lease:
        with recovered(project, table, day, day) as current:
            partition = current.partitions.get(day)
            if partition and reviewed and partition.latest.id != reviewed:
                look = command("why", table.name, day)
                raise DqError(f"A later attempt has replaced {reviewed}. Review that one with `{look}`.")
            if refusal := waiver_refusal(project, StatusView(project), table, day):
                raise DqError(refusal)
            [red] = project.attempts.with_results([current.partitions[day].latest])
            failed = tuple(result.name for result in red.results if result.blocks)
            waiver = Waiver(table.name, day, red.id, failed, reason.strip(), run.user)
            if red.rows is not None:
                attempt = _publish_withheld(project, engine, table, current.snapshot, red, waiver, run, lease)
                project.lake.discard(table.name, red.id)
                return attempt
            project.attempts.waive(waiver)
        # A demand on an input failed, so nothing was built. The build now finds the waiver, and its own checks run.
        return run_table(project, engine, table, [day], run, lease)[0]


def _publish_withheld(
    project: Project,
    engine: Engine,
    table: Table,
    snapshot: Snapshot,
    red: Attempt,
    waiver: Waiver,
    run: Run,
    lease: str,
) -> Attempt:
    """A new attempt with the same files. They are linked, not moved, so that a crash leaves the old ones whole."""
    results = tuple(replace(result, waived=signed(waiver)) if result.blocks else result for result in red.results)
    attempt = replace(red, id=new_id(), run=run, lease=lease, started=now(), ended=None, outcome="running", message="")
    attempt = replace(attempt, staging=None, seconds=0, results=results, light=light_of(results), waived=True)
    project.attempts.start([attempt])
    lake, rows = project.lake, {}
    for index, file in enumerate(withheld_files(project, red)):
        target = str(link(file, lake.staging(table.name, attempt.id) / f"part-{index}.parquet"))
        rows[target] = engine.count(Relation(read_parquet([target]), Schema()))
        results = tuple(replace(each, query=each.query and each.query.replace(str(file), target)) for each in results)
    for file in lake.quarantined_files(table.name, red.id):
        link(file, lake.quarantine(table.name, attempt.id) / file.name)
    if not table.file.external and sum(rows.values()) != red.rows:
        again = command("run", table.name, red.partition_key)
        raise DqError(f"The files no longer hold the rows that were checked. Run `{again}`.")
    project.attempts.waive(waiver)  # First, so that nothing is ever published under a waiver that is not on record.
    if table.file.external:
        done = replace(attempt, outcome="published", ended=now())
    else:
        part = Part(red.partition_key, attempt.id, rows)
        [done] = publish(project, engine, table, snapshot, [(replace(attempt, results=results), part)])
    record(project, table, [done])
    return done
