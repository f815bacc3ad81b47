"""`dq waive`: publishes a red attempt that a person has reviewed."""

from dataclasses import replace

from dq_assets.clock import now
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.ledger.records import Attempt, Run, Waiver, new_id
from dq_assets.partitions import PartitionKey
from dq_assets.project.commands import command
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.results import light_of
from dq_assets.runs.execute import audit_if_changed, run_table
from dq_assets.runs.record import record
from dq_assets.runs.recover import recovered
from dq_assets.runs.waivers import signed
from dq_assets.status.view import StatusView
from dq_assets.status.waivable import waiver_refusal
from dq_assets.stores.records import Snapshot


def waive(
    project: Project,
    engine: Engine,
    table: Table,
    key: PartitionKey,
    reason: str,
    run: Run,
    reviewed: str | None = None,
) -> Attempt:
    """Publishes the partition's red attempt. `reviewed` is the attempt that the person looked at, if that is known."""
    if not reason.strip():
        raise DqError("A waiver needs a reason. Say why the data is right.")
    before = project.attempts.partitions(table.name, key, key).get(key)
    reviewed = reviewed or (before.latest.id if before else None)
    audit_if_changed(project, engine, table, Run(job="dq run"), (key, key))
    with project.database.lease() as lease:
        with recovered(project, table, (key, key)) as current:
            partition = current.partitions.get(key)
            if partition and reviewed and partition.latest.id != reviewed:
                look = command("why", table.name, key)
                raise DqError(f"A later attempt has replaced {reviewed}. Review that one with `{look}`.")
            if refusal := waiver_refusal(project, StatusView(project), table, key):
                raise DqError(refusal)
            [red] = project.attempts.with_results([current.partitions[key].latest])
            failed = tuple(result.name for result in red.results if result.blocks)
            waiver = Waiver(table.name, key, red.id, failed, reason.strip(), run.user)
            if red.rows is not None:
                attempt = replace(_waived(red, waiver), run=run, lease=lease)
                return _publish_withheld(project, engine, table, current.snapshot, red, attempt, waiver)
            project.attempts.waive(waiver)
        # An input check failed, so nothing was built. The build now finds the waiver, and its own checks run.
        return run_table(project, engine, table, [key], run, lease)[0]


def _waived(red: Attempt, waiver: Waiver) -> Attempt:
    results = tuple(replace(result, waived=signed(waiver)) if result.blocks else result for result in red.results)
    restarted = replace(red, id=new_id(), started=now(), ended=None, outcome="running", message="", staging=None)
    return replace(restarted, seconds=0, results=results, light=light_of(results), waived=True)


def _publish_withheld(
    project: Project,
    engine: Engine,
    table: Table,
    snapshot: Snapshot,
    red: Attempt,
    attempt: Attempt,
    waiver: Waiver,
) -> Attempt:
    project.attempts.start([attempt])
    attempt, files = table.store.restage(engine, red, attempt)
    if attempt.rows != red.rows:
        again = command("run", table.name, red.partition_key)
        raise DqError(f"The files no longer hold the rows that were checked. Run `{again}`.")
    project.attempts.waive(waiver)  # First, so that nothing is ever published under a waiver that is not on record.
    [published] = table.store.publish(engine, project.attempts, snapshot, [(attempt, files)])
    record(project, table, [published])
    table.store.discard(red.id, with_quarantine=False)
    return published
