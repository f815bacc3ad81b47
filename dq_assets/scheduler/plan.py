"""Whether a partition should run. `dq run`, the sensor, the schedules and what a waiver resumes all ask here."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from dq_assets.clock import now
from dq_assets.config.timing import last_tick
from dq_assets.errors import DqError
from dq_assets.ledger.records import PartitionRecord
from dq_assets.partitions import PartitionKey, in_order
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.sources.source import Source
from dq_assets.status.view import StatusView
from dq_assets.stores.ageing import Ageing
from dq_assets.stores.records import ANOTHER_LEDGER

_LONG_AGO = 60  # Partitions.
_SCHEDULE_GRACE = timedelta(minutes=2)  # The schedule itself starts the run. The sensor makes up for missed ones.


def due_keys(
    project: Project,
    view: StatusView,
    table: Table,
    source: Source | None,
    keys: Sequence[PartitionKey],
    unattended: bool,
) -> list[PartitionKey]:
    """Those of the partitions that should run. `unattended` is the sensor, which waits where a person would try."""
    partitions = view.partitions(table.name)
    if unattended:  # Another ledger's sensor would take such a partition back, and so on without end.
        keys = [key for key in keys if key not in partitions or partitions[key].altered != ANOTHER_LEDGER]
    due = {key for key in keys if is_due(view, table, key, unattended)}
    if source:
        changes = table.source_changes(source, project.attempts, partitions)
        others = [key for key in keys if key in partitions and key not in due]
        due = {*_worth_running(changes.ageing, in_order(due), unattended), *changes.changed(others)}
    if due and table.reads_itself:  # Each partition is built from the one before.
        first = next(index for index, key in enumerate(keys) if key in due)
        due.update(key for key in keys[first:] if key in partitions)
    return [key for key in keys if key in due]


def is_due(view: StatusView, table: Table, key: PartitionKey, unattended: bool) -> bool:
    """By what the ledger and the store say. A change of the source is a reason too."""
    partition = view.partitions(table.name).get(key)
    if partition is None or partition.latest.outcome == "interrupted":
        waits_for_schedule = unattended and key and table.file.schedule
        return not waits_for_schedule or _scheduled_since(table, table.scheme.window(key).end)
    latest = partition.latest
    if latest.outcome == "blocked":
        return view.gate_result(table, key).blockers != latest.blockers
    if view.changed_inputs(table, latest):
        return True
    if unattended and not key and may_run_on_schedule(table, partition) and _scheduled_since(table, latest.started):
        return True
    if latest.outcome == "published" and latest.restores and not (key and latest.partial):
        # Only other rows end a rollback: for any other reason, a run would bring back those that it removed.
        return not key and latest.fingerprint.rows != table.fingerprint.rows
    if latest.outcome in ("published", "closed") and view.state(table.name, key).blockers:
        return True
    if latest.partial and table.scheme.is_over(key) and not view.gate_result(table, key).partial:
        return True
    if latest.outcome == "published":
        # An edit does not rebuild history by itself: past partitions are rebuilt by naming them.
        return bool(partition.altered) or (not key and table.is_edited_since(latest))
    if latest.outcome == "error" and not unattended:  # The sensor's run has had its retries.
        return True
    return table.is_edited_since(latest) or _may_be_fixed_by_a_parent(view, table, partition)


def may_run_on_schedule(table: Table, partition: PartitionRecord | None) -> bool:
    """A schedule says that the source may be new. It must not undo a rollback, or accept an outside change."""
    if not table.file.schedule or partition is None:
        return bool(table.file.schedule)
    is_held = partition.latest.restores and (table.partition or table.source)
    return not is_held and not (partition.altered and table.source)


def keys_with_data(project: Project, view: StatusView, table: Table, source: Source | None) -> list[PartitionKey]:
    """The table's partitions. If its data ended long ago, as an archive's does, the years since are not tried."""
    keys, partitions = table.scheme.keys(), view.partitions(table.name)
    if len(keys) <= _LONG_AGO or any(key in partitions for key in keys[-_LONG_AGO:]):
        return keys
    inputs = [name for name in table.feeding_inputs if name != table.name and project.tables[name].partition]

    def has_data(key: PartitionKey) -> bool:
        if key in partitions:
            return True
        return source.has_rows(key) if source else all(key in view.partitions(name) for name in inputs)

    try:
        empty = next((count for count, key in enumerate(reversed(keys)) if has_data(key)), len(keys) - 1)
    except DqError:  # The run will say what is wrong with the source.
        empty = len(keys) - 1
    return keys[: len(keys) - empty] if empty > _LONG_AGO else keys


def _worth_running(ageing: Ageing, keys: Sequence[PartitionKey], unattended: bool) -> list[PartitionKey]:
    """Leaves out the partitions of which a run could say nothing new, since the source has nothing for them."""
    source, chosen = ageing.source, list[PartitionKey]()
    for index, key in enumerate(keys):
        try:
            if _could_tell_more(ageing, key, unattended):
                chosen.append(key)
        except DqError:
            if not unattended:
                return [*chosen, *keys[index:]]
            # One run is enough to tell of a broken file.
            errors = (record.latest for record in ageing.partitions.values() if record.latest.outcome == "error")
            is_known = any(attempt.signature == source.signature(key) for attempt in errors)
            return chosen if is_known else [*chosen, key]
    return chosen


def _could_tell_more(ageing: Ageing, key: PartitionKey, unattended: bool) -> bool:
    partition = ageing.partitions.get(key)
    if not (partition and (partition.latest.light or partition.published or partition.altered)):
        return not unattended or ageing.source.has_rows(key)  # A person's run records that it is missing or closed.
    is_freed = partition.published and partition.latest.outcome == "blocked"  # Its rows are in the store.
    if not is_freed and ageing.is_archived(key):
        return False
    return ageing.source.has_rows(key) or partition.latest.outcome != "missing"


def _may_be_fixed_by_a_parent(view: StatusView, table: Table, partition: PartitionRecord) -> bool:
    """A reference reads every partition of its parent, so a new version of any of them can make a red one pass."""
    if partition.latest.outcome != "withheld":
        return False
    versions = (record.published for name in table.read_whole for record in view.partitions(name).values())
    return any(version and version.ended and version.ended > partition.latest.started for version in versions)


def _scheduled_since(table: Table, moment: datetime) -> bool:
    return last_tick(table.file.schedule or "", now() - _SCHEDULE_GRACE, table.timezone) >= moment
