"""Crash recovery: brings the ledger into line with a table's store, whose commits are the truth."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from dq_assets.alerts.triggers.operational import alert_on_outside_change
from dq_assets.alerts.triggers.quality import alert_on_attempts
from dq_assets.ledger.attempts import Partitions
from dq_assets.partitions import ALL_KEYS, KeyRange
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.runs.record import record, save
from dq_assets.status.abandoned import abandoned
from dq_assets.stores.delta.identity import bind_lake
from dq_assets.stores.records import Snapshot, Verified


@dataclass(frozen=True)
class Recovered:
    snapshot: Snapshot
    partitions: Partitions


@contextmanager
def recovered(project: Project, table: Table, keys: KeyRange = ALL_KEYS) -> Iterator[Recovered]:
    """No one publishes to the table inside, and the ledger agrees with the store on these partitions."""
    bind_lake(project.folder, project.lake, project.database)
    with project.database.lock(table.name):
        snapshot = table.store.snapshot()
        if abandoned(project, table.name):  # Such an attempt may have committed its rows, to any partition.
            _record_differences(project, table, table.store.verify(project.attempts, ALL_KEYS, snapshot))
            _end_abandoned(project, table)
        verified = table.store.verify(project.attempts, keys, snapshot)
        _record_differences(project, table, verified)
        yield Recovered(snapshot, verified.partitions)


def recover(project: Project, table: Table) -> Partitions:
    with recovered(project, table) as current:
        return current.partitions


def _record_differences(project: Project, table: Table, verified: Verified) -> None:
    project.attempts.amend({id_: {"lake_signature": signature} for id_, signature in verified.signatures.items()})
    stored = verified.stored
    changed = {key: partition for key, partition in verified.partitions.items() if partition is not stored.get(key)}
    if not changed:
        return
    new = [record.latest for key, record in changed.items() if key not in stored or record.latest != stored[key].latest]
    committed = [attempt for attempt in new if attempt.outcome == "published"]
    with project.database.connect(write=True):
        if outside := [attempt for attempt in new if attempt.outcome != "published"]:
            project.attempts.start(outside, reported=True)
        save(project, table, committed, list(changed.values()))
        alert_on_attempts(project, table, project.attempts.with_results(committed))
        alert_on_outside_change(project, table, changed)


def _end_abandoned(project: Project, table: Table) -> None:
    if attempts := abandoned(project, table.name):
        record(project, table, attempts)
    for attempt in attempts:
        table.store.discard(attempt.id)
    for lease in filter(None, {attempt.lease for attempt in attempts}):
        with project.database.lease(lease):  # Giving it up removes its file.
            pass
