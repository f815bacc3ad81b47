"""Writes to the ledger: what attempts came to, what a dead process left, and what was done to the lake from outside."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date

from dq_assets.alerts.triggers.operational import announce_altered, announce_lost_source
from dq_assets.alerts.triggers.quality import announce
from dq_assets.ledger.attempts import Partitions
from dq_assets.ledger.records import Attempt, PartitionRecord
from dq_assets.ledger.states import StoredState, store_states
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.status.observe import Observed, abandoned, observe
from dq_assets.status.state import condition_of, has_lost_source, version_of
from dq_assets.status.view import StatusView
from dq_assets.stores.delta.identity import bind_lake
from dq_assets.stores.delta.lake import Snapshot


@dataclass(frozen=True)
class Recovered:
    snapshot: Snapshot
    partitions: Partitions


@contextmanager
def recovered(
    project: Project, table: Table, first: date | None = None, last: date | None = None
) -> Iterator[Recovered]:
    """No one publishes to the table inside, and the ledger agrees with the lake on these days, or on all."""
    bind_lake(project.folder, project.lake, project.database)
    with project.database.lock(table.name):
        snapshot = Snapshot() if table.file.external else project.lake.snapshot(table.name)
        if abandoned(project, table.name):  # Such an attempt may have committed its files, on any day.
            _follow_lake(project, table, observe(project, table, snapshot=snapshot))
            _end_abandoned(project, table)
        observed = observe(project, table, first, last, snapshot)
        _follow_lake(project, table, observed)
        yield Recovered(snapshot, observed.partitions)


def settle(project: Project, table: Table) -> Partitions:
    with recovered(project, table) as found:
        return found.partitions


def record(project: Project, table: Table, ended: Sequence[Attempt], will_retry: bool = False) -> None:
    """Saves attempts that have ended, and lets them stand for their partitions. Call it inside `recovered`."""
    days = [each.partition_key for each in ended if each.partition_key]
    before = project.attempts.partitions(table.name, min(days, default=None), max(days, default=None))
    standing = []
    for attempt in ended:
        old = before.get(attempt.partition_key)
        # Neither says anything about the data, so an earlier verdict still stands; but external data is gone.
        silent = attempt.outcome == "interrupted" or (attempt.outcome == "missing" and not table.file.external)
        if attempt.rows == 0 and not (old and old.published and old.published.rows):
            silent = False  # The source is there, and the rows that were withheld have left it.
        if attempt.outcome == "published":
            standing.append(PartitionRecord(attempt, attempt))
        elif not (old and silent and (old.published or old.latest.light)):
            standing.append(replace(old, latest=attempt) if old else PartitionRecord(attempt, None))
    with project.database.connect(write=True):
        _save(project, table, ended, standing)
        announce(project, table, [each for each in ended if not (will_retry and each.outcome == "error")])
        announce_lost_source(project, table, [each.latest for each in standing if has_lost_source(table, each)])


def refresh_views(project: Project, view: StatusView, names: Iterable[str]) -> None:
    """A partition's state can change with another table's, or with the time, and the SQL views cannot see that."""
    for name in names:
        statuses = view.statuses(name).values()
        states = {each.latest.id: StoredState(each.state, each.published is not None) for each in statuses}
        store_states(project.database, name, states, project.tables[name].covers)


def _save(project: Project, table: Table, attempts: Sequence[Attempt], standing: Sequence[PartitionRecord]) -> None:
    project.attempts.save(attempts, standing)
    states = {
        each.latest.id: StoredState(
            condition_of(table, each.latest.partition_key, each).state, bool(version_of(table, each))
        )
        for each in standing
    }
    store_states(project.database, table.name, states)


def _follow_lake(project: Project, table: Table, observed: Observed) -> None:
    project.attempts.amend({id_: {"lake_signature": new} for id_, new in observed.signatures.items()})
    moved = {day: each for day, each in observed.partitions.items() if each is not observed.stored.get(day)}
    if not moved:
        return
    new = [
        each.latest for day, each in moved.items() if each.latest != getattr(observed.stored.get(day), "latest", None)
    ]
    committed = [attempt for attempt in new if attempt.outcome == "published"]
    with project.database.connect(write=True):
        if outside := [attempt for attempt in new if attempt.outcome != "published"]:
            project.attempts.start(outside, reported=True)
        _save(project, table, committed, list(moved.values()))
        announce(project, table, project.attempts.with_results(committed))
        announce_altered(project, table, moved)


def _end_abandoned(project: Project, table: Table) -> None:
    if attempts := abandoned(project, table.name):
        record(project, table, attempts)
    for attempt in attempts:
        project.lake.abandon(table.name, attempt.id)
    for lease in filter(None, {attempt.lease for attempt in attempts}):
        with project.database.lease(lease):  # Giving it up removes its file.
            pass
