"""When a day is due, and which days are late."""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from dq_assets.clock import now
from dq_assets.ledger.attempts import Partitions
from dq_assets.project.table import Table
from dq_assets.status.state import is_closed


def due_at(table: Table, day: date) -> datetime | None:
    """In UTC: on the next day in the project's zone or, if the day is not over by then, in the table's own."""
    if not (due := table.file.freshness.due):
        return None
    moment = _in_utc(day + timedelta(1), due, table.timezone)
    return moment if moment >= table.end_of(day) else _in_utc(day + timedelta(1), due, table.row_timezone)


def _in_utc(day: date, clock: time, zone: str) -> datetime:
    """A time that the clocks skip is as much later as they jump, and one that comes twice is the second."""
    local = datetime.combine(day, clock, ZoneInfo(zone))
    return max(local.astimezone(UTC), local.replace(fold=1).astimezone(UTC))


def last_due(table: Table) -> date | None:
    """The latest day whose time has run out."""
    if not table.file.freshness.due:
        return None
    day = table.today() - timedelta(1)
    while (due_at(table, day) or now()) > now():
        day -= timedelta(1)
    return day


def overdue(table: Table, partitions: Partitions) -> dict[date | None, datetime]:
    """The expected days that have no verdict though their time has run out, with that time."""
    if not (last := last_due(table)):
        return {}

    def came(day: date | None) -> bool:
        if not (partition := partitions.get(day)):
            return False
        latest = partition.latest
        if day is None:  # An unpartitioned table must have a new version in each 24 hours.
            return bool(latest.light) and latest.started > (due_at(table, last - timedelta(1)) or now())
        verdict = latest if latest.light else partition.published
        return not verdict.partial if verdict else is_closed(table, latest)

    days = [day for day in table.days() if (day or last) <= last and not came(day) and not table.is_closed(day)]
    return {day: at for day in days if (at := due_at(table, day or last))}
