"""The KPIs: what each one means, and a table's observations of it by week."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from statistics import median

from dq_assets.ledger.records import Incident
from dq_assets.partitions import PartitionKey, add_days, midnight, week_start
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
    why_unmeasured: str
    in_hours: bool = False


KPIS = (
    Kpi(
        "accuracy",
        "Accuracy",
        "Share of current results that pass, among checks on values: ranges, lists, patterns, rules and aggregates.",
        "No such check has run.",
    ),
    Kpi(
        "completeness",
        "Completeness",
        "Share of current results that pass, among size and complete checks.",
        "No such check has run.",
    ),
    Kpi(
        "integrity",
        "Integrity",
        "Share of current results that pass, among unique, primary key and reference checks.",
        "No such check has run.",
    ),
    Kpi(
        "consistency",
        "Consistency",
        "Share of current results that pass, among schema, reconcile, change and partition checks.",
        "No such check has run.",
    ),
    Kpi(
        "timeliness",
        "Timeliness",
        "Share of days that had a light by their due time. Backfilled days are left out.",
        "No day has fallen due.",
    ),
    Kpi(
        "detect",
        "Time to detect",
        "Median time from the end of a day to its red light or drift incident. Backfilled days are left out.",
        "Nothing was found as it happened.",
        in_hours=True,
    ),
    Kpi(
        "resolve",
        "Time to resolve",
        "Median time from a red, late or drift alert to its recovery.",
        "No alert has been resolved.",
        in_hours=True,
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
        "Share of published columns that a check names or drift monitors, today.",
        "Nothing is published.",
    ),
)
_KPI_OF_CHECK = {  # Every other type counts for accuracy.
    **dict.fromkeys(("size", "complete"), "completeness"),
    **dict.fromkeys(("unique", "primary_key", "reference"), "integrity"),
    **dict.fromkeys(("schema", "reconcile", "change", "in_partition"), "consistency"),
}
_CHECKS_OF_NO_KPI = ("not_emptied", "quarantined_share", "freshness")


@dataclass
class Tally:
    """Observations of one KPI: how many of a total were good, or how long each took."""

    good: int = 0
    total: int = 0
    hours: list[float] = field(default_factory=list)

    def add(self, other: Tally) -> None:
        self.good += other.good
        self.total += other.total
        self.hours += other.hours

    @property
    def value(self) -> float | None:
        if self.hours:
            return median(self.hours)
        return self.good / self.total if self.total else None

    @property
    def count(self) -> int:
        return len(self.hours) or self.total


Tallies = Mapping[tuple[str, date | None], Tally]  # By KPI and the Monday of a week; None is all the weeks.
_Statuses = Mapping[PartitionKey, PartitionStatus]
_Observation = tuple[str, date | None, Tally]  # With its KPI and its day, if it belongs to one.


def tallies_of(project: Project, table: Table, statuses: _Statuses, incidents: Sequence[Incident]) -> Tallies:
    """Adds up the observations of the table's own last weeks."""
    newest = max(filter(None, statuses), default=table.today())
    first = add_days(week_start(newest), -7 * (WEEKS - 1))
    observations = list(_detections(project, table, statuses, incidents))
    for key, check_type, count, failed in project.attempts.result_counts(table.name, first):
        if check_type not in _CHECKS_OF_NO_KPI:
            observations.append((_KPI_OF_CHECK.get(check_type, "accuracy"), key, Tally(count - failed, count)))
    for incident in incidents:
        if incident.feedback:
            observations.append(("precision", incident.first, Tally(int(incident.feedback != "false-alarm"), 1)))
    for alert in project.alerts.alerts(table.name, limit=1000):
        duration = (alert.closed_at or alert.opened_at) - alert.opened_at
        if alert.kind in ("red", "late", "drift") and duration > timedelta(seconds=1):
            observations.append(("resolve", min(alert.opened_at.date(), newest), _timed(duration)))
    if schema := latest_schema(statuses):
        observations.append(("coverage", None, Tally(len(covered_columns(project, table, schema)), len(schema))))

    tallies: Tallies = defaultdict(Tally)
    for kpi, day, tally in observations:
        if day is None or day >= first:
            tallies[kpi, None].add(tally)
            if day:
                tallies[kpi, week_start(day)].add(tally)
    return tallies


def _detections(
    project: Project, table: Table, statuses: _Statuses, incidents: Sequence[Incident]
) -> Iterator[_Observation]:
    """Observes timeliness and the time to detect. What came before the table's first audit was backfilled."""
    arrivals, last_due_key = project.attempts.arrivals(table.name), last_due(table)
    if not arrivals:
        return
    first_audit = min(arrivals.values())
    for key, status in statuses.items():
        if key is None:
            continue
        due = due_at(table, key) if last_due_key and key <= last_due_key else None
        if due and due > first_audit and status.state != "closed":
            on_time = key in arrivals and arrivals[key] <= due
            yield "timeliness", key, Tally(int(on_time), 1)
        if status.state == "red" and (end := table.scheme.window(key).end) > first_audit:
            yield "detect", key, _timed(arrivals.get(key, first_audit) - end)
    for incident in incidents:
        end = midnight(add_days(incident.first, 1), table.scheme.timezone)
        if incident.found_at and end > first_audit:
            yield "detect", incident.first, _timed(incident.found_at - end)


def _timed(duration: timedelta) -> Tally:
    return Tally(hours=[max(duration / timedelta(hours=1), 0)])


def latest_schema(statuses: _Statuses) -> Schema:
    versions = [status.published for status in statuses.values() if status.published]
    return Schema(versions[-1].schema if versions else {})


def covered_columns(project: Project, table: Table, schema: Schema) -> set[str]:
    """The columns that a check names or drift monitors."""
    from dq_assets.drift.measure.layers import followed_columns  # `dq status` should not wait for NumPy.

    names = [name for check in table.checks for name in check.named_columns(table.file.dialect)]
    if table.partition:
        names.append(table.partition.column)
    if drift := table.file.drift:
        monitored = followed_columns(drift, schema)
        names += monitored if drift.top is None else usage_of(project, table.name).top(monitored, drift.top)
        names += [name for monitor in drift.monitors for name in monitor.columns]
    return {schema.name(name) for name in names if name in schema}


def merged(parts: Iterable[Tallies]) -> Tallies:
    totals: Tallies = defaultdict(Tally)
    for part in parts:
        for key, tally in part.items():
            totals[key].add(tally)
    return totals
