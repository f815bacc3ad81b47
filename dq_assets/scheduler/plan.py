"""Whether a partition should run. `dq run`, the sensor, the schedules and what a waiver resumes all ask here."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta

from dq_assets.clock import now
from dq_assets.config.timing import last_tick
from dq_assets.errors import DqError
from dq_assets.ledger.records import PartitionRecord
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.sources.file_source import Origin
from dq_assets.status.ageing import has_left
from dq_assets.status.observe import ANOTHER_LEDGER
from dq_assets.status.source_changes import changed_days
from dq_assets.status.view import StatusView

Day = date | None
_LONG_AGO = 60  # Days.
_SCHEDULE_GRACE = timedelta(minutes=2)  # The schedule itself starts the run. The sensor makes up for missed ones.


def due_days(
    project: Project, view: StatusView, table: Table, origin: Origin | None, days: Sequence[Day], unattended: bool
) -> list[Day]:
    """Those of the days that should run. `unattended` is the sensor, which waits where a person would try."""
    known = view.partitions(table.name)
    if unattended:  # Another ledger's sensor would take such a day back, and so on without end.
        days = [day for day in days if day not in known or known[day].altered != ANOTHER_LEDGER]
    due = {day for day in days if is_due(view, table, day, unattended)}
    if origin:
        others = [day for day in days if day in known and day not in due]
        due = {
            *_with_data(view, origin, sorted(due, key=str), unattended),
            *changed_days(project, origin, known, others),
        }
    if due and table.name in table.inputs:  # Each day is built from the one before.
        first = min(due, key=str)
        due |= {day for day in days if day in known and str(day) > str(first)}
    return [day for day in days if day in due]


def is_due(view: StatusView, table: Table, day: Day, unattended: bool) -> bool:
    """By what the ledger and the lake say. A change of the source is a reason too."""
    partition = view.partitions(table.name).get(day)
    if partition is None or partition.latest.outcome == "interrupted":
        return not (unattended and day and table.file.schedule) or _scheduled_since(
            table, table.end_of(day or date.min)
        )
    latest = partition.latest
    if latest.outcome == "blocked":
        return view.gate_result(table, day).blockers != latest.blockers
    if view.changed_inputs(table, latest):
        return True
    if unattended and not day and may_run_on_schedule(table, partition) and _scheduled_since(table, latest.started):
        return True
    if latest.outcome == "published" and latest.restores and not (day and latest.partial):
        # Only other rows end a rollback: for any other reason, a run would bring back those that it removed.
        return not day and latest.fingerprint.rows != table.fingerprint.rows
    if latest.outcome in ("published", "closed") and view.condition(table.name, day).blockers:
        return True
    if latest.partial and table.is_over(day) and not view.gate_result(table, day).partial:
        return True
    if latest.outcome == "published":
        # An edit does not rebuild history by itself: past days are rebuilt by naming them.
        return bool(partition.altered) or (not day and table.is_edited_since(latest))
    if latest.outcome == "error" and not unattended:  # The sensor's run has had its retries.
        return True
    return table.is_edited_since(latest) or _may_be_fixed_by_a_parent(view, table, partition)


def may_run_on_schedule(table: Table, partition: PartitionRecord | None) -> bool:
    """A schedule says that the source may be new. It must not undo a rollback, or accept an outside change."""
    if not table.file.schedule or partition is None:
        return bool(table.file.schedule)
    held = partition.latest.restores and (table.partition or table.file.source)
    return not held and not (partition.altered and table.file.source)


def days_with_data(view: StatusView, table: Table, tables: dict[str, Table], origin: Origin | None) -> Sequence[Day]:
    """The table's days. If its data ended long ago, as an archive's does, the years since are not tried one by one."""
    days, known = table.days(), view.partitions(table.name)
    if len(days) <= _LONG_AGO or any(day in known for day in days[-_LONG_AGO:]):
        return days
    daily = [name for name, use in table.inputs.items() if use.feeds and name != table.name and tables[name].partition]

    def has_data(day: Day) -> bool:
        return day in known or (origin.has_rows(day) if origin else all(day in view.partitions(n) for n in daily))

    try:
        empty = next((count for count, day in enumerate(reversed(days)) if has_data(day)), len(days) - 1)
    except DqError:  # The run will say what is wrong with the source.
        empty = len(days) - 1
    return days[: len(days) - empty] if empty > _LONG_AGO else days


def _with_data(view: StatusView, origin: Origin, days: Sequence[Day], unattended: bool) -> list[Day]:
    """Leaves out the days of which a run could say nothing new, since the source has nothing for them."""
    table, known, chosen = origin.table, view.partitions(origin.table.name), list[Day]()
    for index, day in enumerate(days):
        partition = known.get(day)
        try:
            if partition and (partition.latest.light or partition.published or partition.altered):
                freed = partition.published and partition.latest.outcome == "blocked"  # Its rows are in the lake.
                runs = bool(freed) or not (table.file.load and has_left(origin, partition.published, day))
                runs = runs and (origin.has_rows(day) or partition.latest.outcome != "missing")
            else:  # A person's run records that the day is missing or closed.
                runs = not unattended or origin.has_rows(day)
        except DqError:
            if not unattended:
                return [*chosen, *days[index:]]
            # One run is enough to tell of a broken file.
            errors = (each.latest for each in known.values() if each.latest.outcome == "error")
            return chosen if any(each.signature == origin.signature(day) for each in errors) else [*chosen, day]
        if runs:
            chosen.append(day)
    return chosen


def _may_be_fixed_by_a_parent(view: StatusView, table: Table, partition: PartitionRecord) -> bool:
    """A reference reads every day of its parent, so a new version of any of them can make a red day pass."""
    versions = (each.published for name in table.read_whole for each in view.partitions(name).values())
    started = partition.latest.started
    return partition.latest.outcome == "withheld" and any(v and v.ended and v.ended > started for v in versions)


def _scheduled_since(table: Table, moment: datetime) -> bool:
    return last_tick(table.file.schedule or "", now() - _SCHEDULE_GRACE, table.timezone) >= moment
