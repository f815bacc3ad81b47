"""When a day is due, and which days are late."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from dq_assets.ledger.attempts import Partitions
from dq_assets.ledger.records import now
from dq_assets.pipeline.catalog import Table


def due_at(table: Table, day: date) -> datetime | None:
    """In UTC. A time that the clocks skip is as much later as they jump, and one that comes twice is the second."""
    if not (due := table.file.freshness.due):
        return None
    local = datetime.combine(day + timedelta(1), due, ZoneInfo(table.timezone))
    return max(local.astimezone(UTC), local.replace(fold=1).astimezone(UTC))


def last_due(table: Table) -> date | None:
    """The latest day whose time has run out."""
    if not table.file.freshness.due:
        return None
    yesterday = table.today() - timedelta(1)
    return yesterday if (due_at(table, yesterday) or now()) <= now() else yesterday - timedelta(1)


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
        return bool(latest.light or partition.published) or latest.outcome == "closed"

    days = [day for day in table.days() if (day or last) <= last and not came(day) and not table.is_closed(day)]
    return {day: at for day in days if (at := due_at(table, day or last))}
