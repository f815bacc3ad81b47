"""Which days a table's drift asset has yet to measure or judge. Only the ledger is read."""

from dataclasses import dataclass
from datetime import date, timedelta

from dq_assets.errors import DqError
from dq_assets.hashing import short_hash
from dq_assets.ledger.drift_records import DriftDay
from dq_assets.project.project import Project
from dq_assets.project.table import Table

STATISTICS = "__statistics"  # After a table's name, it names the table of its series.
DRIFT = "__drift"  # And this, the asset that fills it.

_OF_LIMITS = {"holidays", "sensitivity", "detector", "prophet"}
_MARKED = "marked:"  # Begins the `values` of a table that hides columns.


@dataclass(frozen=True)
class Configs:
    """Each changes with the settings that could change the values, or the limits."""

    values: str
    limits: str

    @classmethod
    def of(cls, table: Table) -> "Configs":
        drift = table.file.drift
        assert drift
        # Fixed limits on a monitor that its column has anyway measure nothing new.
        automatic = drift.automatic and not drift.include and not drift.exclude
        given = [
            each
            for each in drift.monitors
            if each.name or each.to or not automatic or (each.min is None and each.max is None)
        ]
        monitors = [each.model_dump(exclude={"min", "max"}) for each in given]
        measured = drift.model_dump(exclude={*_OF_LIMITS, "delay", "monitors"})
        limits = short_hash(drift.model_dump(exclude={"delay"}))
        if not (marks := table.sensitive).hides_any:
            return cls(short_hash(measured, monitors, []), limits)
        hidden = sorted(marks.hidden) + sorted(marks.holders)
        return cls(_MARKED + short_hash(measured, monitors, hidden, marks.others), limits)

    def fit(self, day: DriftDay) -> bool:
        """Whether the day's values still hold. A table's first marks only take series away, which erasing does."""
        same_settings = day.limits_config == self.limits and not day.values_config.startswith(_MARKED)
        return same_settings or day.values_config == self.values


def versions(project: Project, table: Table) -> dict[date, str]:
    """The attempt that published each day. An unpartitioned table has only today's snapshot."""
    published = project.attempts.published_ids(table.name)
    return {day or table.today(): attempt for day, attempt in published.items() if table.covers(day)}


def waits_until(table: Table, day: date) -> date | None:
    """The day on which `delay` lets it be judged, if that is yet to come."""
    delay = table.file.drift.delay if table.file.drift and table.partition else 0
    return ready if delay and (ready := day + timedelta(delay + 1)) > table.today() else None


def is_measured(known: DriftDay | None, attempt: str, configs: Configs) -> bool:
    return known is not None and known.attempt == attempt and configs.fit(known)


def drift_due(project: Project, table: Table) -> list[date]:
    """The published days whose version has no verdict or that were asked for; after an edit, the last 90 too."""
    known, configs, published = project.drift.days(table.name), Configs.of(table), versions(project, table)
    recent = max(published, default=date.min).toordinal() - 90

    requests = [each for each in project.drift.requests() if each.table == table.name]

    def is_due(day: date, own: DriftDay | None) -> bool:
        if any(each.first <= day <= each.last for each in requests):
            return True
        if own is None or own.attempt != published[day] or not own.limits_config:
            return True
        return day.toordinal() >= recent and not (configs.fit(own) and own.limits_config == configs.limits)

    return [day for day in sorted(published) if is_due(day, known.get(day)) and not waits_until(table, day)]


def recompute(project: Project, table: Table, first: date | None, last: date | None, user: str) -> list[date]:
    """Queues the published days in this span, and returns them."""
    if not table.file.drift:
        raise DqError(f"{table.name} has no `drift:`, so there is nothing to recompute.", table.path)
    if not (
        days := sorted(day for day in versions(project, table) if (first or date.min) <= day <= (last or date.max))
    ):
        raise DqError(f"{table.name} has no published day in that span. `dq status {table.name}` shows its days.")
    project.drift.ask(table.name, days[0], days[-1], user)
    return days
