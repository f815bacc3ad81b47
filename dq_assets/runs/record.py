"""Writes ended attempts to the ledger, in one transaction with their partitions' states and their alerts."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from dq_assets.alerts.triggers.operational import alert_on_lost_source
from dq_assets.alerts.triggers.quality import alert_on_attempts
from dq_assets.ledger.records import Attempt, PartitionRecord
from dq_assets.ledger.states import StoredState, store_states
from dq_assets.partitions import key_range
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.status.state import state_of
from dq_assets.status.view import StatusView


def record(project: Project, table: Table, ended: Sequence[Attempt], will_retry: bool = False) -> None:
    """Call it inside `recovered`."""
    before = project.attempts.partitions(table.name, *key_range(attempt.partition_key for attempt in ended))
    partitions = []
    for attempt in ended:
        old = before.get(attempt.partition_key)
        if attempt.outcome == "published":
            partitions.append(PartitionRecord(attempt, attempt))
        elif not old:
            partitions.append(PartitionRecord(attempt, None))
        elif _supersedes(table, attempt, old):
            partitions.append(replace(old, latest=attempt))
    lost = [partition.latest for partition in partitions if table.store.has_lost_source(partition)]
    with project.database.connect(write=True):
        save(project, table, ended, partitions)
        alert_on_attempts(
            project, table, [attempt for attempt in ended if not (will_retry and attempt.outcome == "error")]
        )
        alert_on_lost_source(project, table, lost)


def _supersedes(table: Table, attempt: Attempt, old: PartitionRecord) -> bool:
    """An attempt that says nothing about the rows leaves an earlier light as it is."""
    if not (old.published or old.latest.light):
        return True
    if attempt.rows == 0 and not (old.published and old.published.rows):
        return True  # The source is there, and the rows that were withheld have left it.
    if attempt.outcome == "missing":
        return table.store.live_source is not None  # Then the published rows have gone with it.
    return attempt.outcome != "interrupted"


def save(project: Project, table: Table, attempts: Sequence[Attempt], partitions: Sequence[PartitionRecord]) -> None:
    project.attempts.save(attempts, partitions)
    states = {}
    for partition in partitions:
        state = state_of(table, partition.latest.partition_key, partition).state
        states[partition.latest.id] = StoredState(state, table.store.current_version(partition) is not None)
    store_states(project.database, table.name, states)


def refresh_views(project: Project, view: StatusView, names: Iterable[str]) -> None:
    """A partition's state can change with another table's, or with the time, and the SQL views cannot see that."""
    for name in names:
        statuses = view.statuses(name).values()
        states = {status.latest.id: StoredState(status.state, status.published is not None) for status in statuses}
        store_states(project.database, name, states, project.tables[name].covers)
