"""The pages about all tables."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date

from dq_assets.ledger.records import Incident
from dq_assets.ledger.writes import latest_writes
from dq_assets.partitions import add_days, week_start
from dq_assets.portal.charts import Chart, chart
from dq_assets.portal.context import NotFound, Portal
from dq_assets.portal.rendering import Page
from dq_assets.status.kpis import KPIS, WEEKS, merged
from dq_assets.status.state import STOPPED

_CAUSES_SHOWN = 12


def overview(portal: Portal) -> Page:
    summaries, pending = portal.summaries()
    stopped = [partition for summary in summaries.values() for partition in summary.last_stopped]
    stopped.sort(key=lambda partition: partition.partition_key or date.max, reverse=True)
    stopped.sort(key=lambda partition: STOPPED.index(partition.state))
    # What is only blocked has its cause among the others.
    causes = [partition for partition in stopped if partition.state != "blocked"] or stopped
    values = {
        "counts": Counter(summary.state for summary in summaries.values()),
        "causes": causes[:_CAUSES_SHOWN],
        "stopped": sum(summary.stopped for summary in summaries.values()),
        "incidents": [incident for summary in summaries.values() for incident in summary.incidents if incident.open],
    }
    return Page("overview", {"summaries": summaries, "pending": pending, **values})


def volumes(portal: Portal) -> Page:
    summaries, pending = portal.summaries()
    depths: dict[str, int] = {}
    for name, table in portal.project.tables.items():
        feeding = [other for other in table.feeding_inputs if other != name]
        depths[name] = max((depths[other] + 1 for other in feeding), default=0)
    stages = [
        [summary for name, summary in summaries.items() if depths[name] == depth]
        for depth in sorted(set(depths.values()))
    ]
    writes = latest_writes(portal.project.database, 100)
    return Page("volumes", {"stages": stages, "writes": writes, "pending": pending})


def drift(portal: Portal) -> Page:
    summaries, pending = portal.summaries()
    monitored = [summary for name, summary in summaries.items() if portal.project.tables[name].file.drift]
    incidents = [incident for summary in monitored for incident in summary.incidents]
    incidents.sort(key=lambda incident: (incident.open, incident.first), reverse=True)
    values = {"monitored": monitored, "incidents": incidents[:100], "by_week": incidents_by_week(incidents)}
    return Page("drift", {**values, "pending": pending})


def incidents_by_week(incidents: Iterable[Incident]) -> Chart | None:
    counts = Counter(week_start(incident.first) for incident in incidents if not incident.withdrawn)
    if not counts:
        return None
    weeks = [add_days(max(counts), -7 * back) for back in reversed(range(WEEKS))]
    return chart(weeks, [counts[week] for week in weeks], bars=True)


def kpis(portal: Portal, domain: str | None = None) -> Page:
    summaries, pending = portal.summaries()
    domains = defaultdict(list)
    for name, summary in summaries.items():
        domains[name.partition(".")[0]].append(summary.tallies)
    if domain and domain not in domains:
        raise NotFound(f"There is no domain `{domain}`.")
    by_domain = {name: merged(parts) for name, parts in domains.items()}
    shown = by_domain[domain] if domain else merged(by_domain.values())
    cards = []
    for kpi in KPIS:
        weeks = sorted(week for name, week in shown if name == kpi.name and week)[-WEEKS:]
        trend = chart(weeks, [shown[kpi.name, week].value for week in weeks], "" if kpi.in_hours else "share")
        cards.append((kpi, shown.get((kpi.name, None)), trend if len(weeks) > 1 else None))
    return Page("kpis", {"cards": cards, "domains": by_domain, "domain": domain, "weeks": WEEKS, "pending": pending})
