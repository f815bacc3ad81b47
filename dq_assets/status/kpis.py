"""The KPIs: what each one means, and a table's observations of it by week."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from statistics import median

from dq_assets.drift.measure.layers import followed_columns
from dq_assets.project.column_usage import usage_of
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.sql.types import Schema
from dq_assets.status.lateness import due_at, last_due
from dq_assets.status.partition_status import PartitionStatus

WEEKS = 26


@dataclass(frozen=True)
class Kpi:
    name: str
    title: str
    definition: str
    lacking: str  # Why there may be nothing to measure.
    in_hours: bool = False


KPIS = (
    Kpi(
        "accuracy",
        "Accuracy",
        "Share of standing results that pass, among checks on values: ranges, lists, patterns, rules and aggregates.",
        "No such check has run.",
    ),
    Kpi(
        "completeness",
        "Completeness",
        "Share of standing results that pass, among size and complete checks.",
        "No such check has run.",
    ),
    Kpi(
        "integrity",
        "Integrity",
        "Share of standing results that pass, among unique, primary key and reference checks.",
        "No such check has run.",
    ),
    Kpi(
        "consistency",
        "Consistency",
        "Share of standing results that pass, among schema, reconcile, change and partition checks.",
        "No such check has run.",
    ),
    Kpi(
        "timeliness",
        "Timeliness",
        "Share of days that had a verdict by their due time. Backfilled days are left out.",
        "No day has fallen due.",
    ),
    Kpi(
        "detect",
        "Time to detect",
        "Median time from the end of a day to its red verdict or drift incident. Backfilled days are left out.",
        "Nothing was found as it happened.",
        True,
    ),
    Kpi(
        "resolve",
        "Time to resolve",
        "Median time from a red, late or drift alert to its recovery.",
        "No alert has been resolved.",
        True,
    ),
    Kpi(
        "precision",
        "Precision of alerts",
        "Share of drift incidents with feedback that were real or expected, not false alarms.",
        "No incident has feedback.",
    ),
    Kpi(
        "coverage",
        "Columns covered",
        "Share of published columns that a check names or drift follows, today.",
        "Nothing is published.",
    ),
)
_OF_CHECKS = {
    **dict.fromkeys(("size", "complete"), "completeness"),
    **dict.fromkeys(("unique", "primary_key", "reference"), "integrity"),
    **dict.fromkeys(("schema", "reconcile", "change", "in_partition"), "consistency"),
    **dict.fromkeys(("not_emptied", "quarantined_share", "freshness"), ""),
}


@dataclass
class Tally:
    good: int = 0
    of: int = 0
    hours: list[float] = field(default_factory=list)

    def add(self, good: int, of: int = 1) -> None:
        self.good, self.of = self.good + good, self.of + of

    @property
    def value(self) -> float | None:
        return median(self.hours) if self.hours else self.good / self.of if self.of else None

    @property
    def count(self) -> int:
        return len(self.hours) or self.of


Tallies = Mapping[tuple[str, date | None], Tally]  # By KPI and the Monday of a week; None is all the weeks.


def tallies_of(project: Project, table: Table, statuses: Mapping[date | None, PartitionStatus]) -> Tallies:
    """Over the table's own last weeks."""
    found: dict[tuple[str, date | None], Tally] = defaultdict(Tally)
    newest = max(filter(None, statuses), default=table.today())
    first, arrivals = newest - timedelta(weeks=WEEKS - 1, days=newest.weekday()), project.attempts.arrivals(table.name)

    def at(kpi: str, day: date) -> list[Tally]:
        return [found[kpi, None], found[kpi, day - timedelta(day.weekday())]] if kpi and day >= first else []

    def timed(kpi: str, day: date, span: timedelta) -> None:
        for each in at(kpi, day):
            each.hours.append(max(span / timedelta(hours=1), 0))

    for day, type_, count, failed in project.attempts.result_counts(table.name, first):
        # An unpartitioned table's results belong to no week.
        for each in at(_OF_CHECKS.get(type_, "accuracy"), day or newest)[: 2 if day else 1]:
            each.add(count - failed, count)
    began, last = min(arrivals.values(), default=None), last_due(table)
    for day, standing in statuses.items():
        if (
            day
            and began
            and last
            and day <= last
            and (due := due_at(table, day))
            and due > began
            and standing.state != "closed"
        ):
            for each in at("timeliness", day):
                each.add(day in arrivals and arrivals[day] <= due)
        if day and began and standing.state == "red" and table.end_of(day) > began:
            timed("detect", day, arrivals.get(day, began) - table.end_of(day))
    for incident in project.drift.incidents(table.name) if table.file.drift else ():
        if began and incident.found_at and table.end_of(incident.first) > began:
            timed("detect", incident.first, incident.found_at - table.end_of(incident.first))
        for each in at("precision", incident.first) if incident.feedback else ():
            each.add(incident.feedback != "false-alarm")
    for alert in project.alerts.alerts(table.name, limit=1000):
        if (
            alert.closed_at
            and alert.kind in ("red", "late", "drift")
            and alert.closed_at - alert.opened_at > timedelta(seconds=1)
        ):
            timed("resolve", min(alert.opened_at.date(), newest), alert.closed_at - alert.opened_at)
    if schema := latest_schema(statuses):
        found["coverage", None].add(len(covered(project, table, schema)), len(schema))
    return found


def latest_schema(statuses: Mapping[date | None, PartitionStatus]) -> Schema:
    return Schema(next((each.published.schema for each in reversed(list(statuses.values())) if each.published), {}))


def covered(project: Project, table: Table, schema: Schema) -> set[str]:
    named = [name for check in table.checks for name in check.named_columns(table.file.dialect)]
    named += [table.partition.column] if table.partition else []
    if drift := table.file.drift:
        followed = followed_columns(drift, schema)
        followed = followed if drift.top is None else usage_of(project, table.name).top(followed, drift.top)
        named += [*followed, *(name for each in drift.monitors for name in each.columns)]
    return {schema.name(name) for name in named if name in schema}


def merged(parts: Iterable[Tallies]) -> Tallies:
    found: dict[tuple[str, date | None], Tally] = defaultdict(Tally)
    for part in parts:
        for key, each in part.items():
            total = found[key]
            total.good += each.good
            total.of += each.of
            total.hours += each.hours
    return found
