"""Which days a table's drift asset has yet to measure or evaluate. Only the ledger is read."""

from datetime import date

from dq_assets.ledger.records import DriftDay
from dq_assets.partitions import add_days, days_apart
from dq_assets.project.drift import DriftFingerprint
from dq_assets.project.project import Project
from dq_assets.project.table import Table

_REDONE_DAYS = 90  # After an edit of `drift:`.


def published_days(project: Project, table: Table) -> dict[date, str]:
    """The attempt that published each day. An unpartitioned table has only today's snapshot."""
    published = project.attempts.published_ids(table.name)
    return {key or table.today(): attempt_id for key, attempt_id in published.items() if table.covers(key)}


def waits_until(table: Table, day: date) -> date | None:
    """The day on which `delay` lets it be evaluated, if that is yet to come."""
    if not (table.file.drift and table.file.drift.delay and table.partition):
        return None
    ready = add_days(day, table.file.drift.delay + 1)
    return ready if ready > table.today() else None


def is_measured(record: DriftDay | None, attempt_id: str, fingerprint: DriftFingerprint) -> bool:
    return record is not None and record.attempt == attempt_id and fingerprint.has_values_of(record)


def drift_due(project: Project, table: Table) -> list[date]:
    """The published days whose version has no result or that were asked for; after an edit, the recent ones too."""
    records, fingerprint = project.drift.days(table.name), DriftFingerprint.of(table)
    published = published_days(project, table)
    newest = max(published, default=date.min)
    requests = [request for request in project.drift.requests() if request.table == table.name]

    def is_due(day: date, record: DriftDay | None) -> bool:
        if any(request.first <= day <= request.last for request in requests):
            return True
        if record is None or record.attempt != published[day] or not record.limits_config:
            return True
        is_current = fingerprint.has_values_of(record) and record.limits_config == fingerprint.limits
        return not is_current and days_apart(day, newest) <= _REDONE_DAYS

    return [day for day in sorted(published) if is_due(day, records.get(day)) and not waits_until(table, day)]
