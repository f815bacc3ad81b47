"""When a partition is due, and which are late."""

from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

from dq_assets.clock import now
from dq_assets.ledger.attempts import Partitions
from dq_assets.partitions import PartitionKey, add_days, midnight
from dq_assets.project.table import Table
from dq_assets.status.state import is_still_closed


def due_at(table: Table, day: date) -> datetime | None:
    """In UTC: on the next day in the project's zone or, if the day is not over by then, in the table's own."""
    if not (due := table.file.freshness.due):
        return None
    next_day, table_zone = add_days(day, 1), table.scheme.timezone
    moment = _in_utc(next_day, due, table.timezone)
    return moment if moment >= midnight(next_day, table_zone) else _in_utc(next_day, due, table_zone)


def _in_utc(day: date, clock: time, zone: str) -> datetime:
    """A time that the clocks skip is as much later as they jump, and one that comes twice is the second."""
    local = datetime.combine(day, clock, ZoneInfo(zone))
    return max(local.astimezone(UTC), local.replace(fold=1).astimezone(UTC))


def last_due(table: Table) -> date | None:
    """The latest day whose deadline has passed."""
    if not table.file.freshness.due:
        return None
    day = add_days(table.today(), -1)
    while (due_at(table, day) or now()) > now():
        day = add_days(day, -1)
    return day


def overdue(table: Table, partitions: Partitions) -> dict[PartitionKey, datetime]:
    """The expected partitions that have no light though their deadline has passed, with that deadline."""
    if not (last := last_due(table)):
        return {}

    def has_come(key: PartitionKey) -> bool:
        if not (partition := partitions.get(key)):
            return False
        latest = partition.latest
        if key is None:  # An unpartitioned table must have a new version in each 24 hours.
            return bool(latest.light) and latest.started > (due_at(table, add_days(last, -1)) or now())
        audited = latest if latest.light else partition.published
        return not audited.partial if audited else is_still_closed(table, latest)

    keys = [key for key in table.scheme.keys(last=last) if not has_come(key) and not table.is_closed(key)]
    return {key: deadline for key in keys if (deadline := due_at(table, key or last))}
