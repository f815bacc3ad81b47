"""Brings the ledger into line with the lake, whose commits are the truth, after a process died."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from dq_assets.lake.delta import Snapshot
from dq_assets.ledger.records import Attempt, Partition, now
from dq_assets.pipeline.alerting.verdicts import announce
from dq_assets.pipeline.catalog import Table
from dq_assets.pipeline.project import Project


@contextmanager
def settled(project: Project, table: Table) -> Iterator[Snapshot]:
    """The table's current version. No one publishes to the table inside, and the ledger agrees with the lake."""
    with project.database.lock(table.name):
        snapshot = Snapshot() if table.file.external else project.lake.snapshot(table.name)
        if not table.file.external:
            _follow_lake(project, table, snapshot)
        _end_abandoned(project, table)
        yield snapshot


def record(project: Project, table: Table, ended: Sequence[Attempt], will_retry: bool = False) -> None:
    """Saves attempts that have ended, and lets them stand for their partitions. Call it inside `settled`."""
    days = [each.day for each in ended if each.day]
    before = project.attempts.partitions(table.name, min(days, default=None), max(days, default=None))
    standing = []
    for attempt in ended:
        old = before.get(attempt.day)
        # Neither says anything about the data, so an earlier verdict still stands; but external data is gone.
        silent = attempt.outcome == "interrupted" or (attempt.outcome == "missing" and not table.file.external)
        if old and silent and (old.published or old.latest.light):
            continue
        kept = old.published if old else None
        standing.append(Partition(attempt, attempt if attempt.outcome == "published" else kept))
    with project.database.connect(write=True):
        project.attempts.save(ended, standing)
        announce(project, table, [each for each in ended if not (will_retry and each.outcome == "error")])


def _follow_lake(project: Project, table: Table, snapshot: Snapshot) -> None:
    believed = project.attempts.published_ids(table.name)
    actual = {day: snapshot.attempt(day) for day in snapshot.files}
    if believed == actual:
        return
    committed = {each.day: each for each in project.attempts.get(set(actual.values()) - set(believed.values()))}
    for day, attempt in committed.items():
        if attempt.outcome != "published":
            version = project.lake.version_of(snapshot, attempt.id)
            committed[day] = replace(attempt, outcome="published", version=version, ended=now(), staging=None)
    standing = [Partition(attempt, attempt) for attempt in committed.values()]
    for day, partition in project.attempts.partitions(table.name).items():
        if day not in committed and believed.get(day) != actual.get(day):
            standing.append(Partition(partition.latest, None))
    with project.database.connect(write=True):
        project.attempts.save(list(committed.values()), standing)
        announce(project, table, project.attempts.with_results(list(committed.values())))


def _end_abandoned(project: Project, table: Table) -> None:
    running = [each for each in project.attempts.unreported(table.name) if each.outcome == "running"]
    dead = {lease for lease in {each.lease for each in running} if not project.database.is_held(lease)}
    if abandoned := [each for each in running if each.lease in dead]:
        message = "The run was stopped before it ended. Nothing was published."
        bare = [Attempt(each.table, each.day, each.run, each.lease, each.id, each.started) for each in abandoned]
        record(project, table, [replace(each, outcome="interrupted", ended=now(), message=message) for each in bare])
        for each in abandoned:
            project.lake.abandon(table.name, each.id)
