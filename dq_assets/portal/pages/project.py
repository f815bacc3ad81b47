"""The pages about all tables."""

from collections import Counter
from collections.abc import Iterable
from datetime import date, timedelta

from dq_assets.ledger.drift_records import Incident
from dq_assets.ledger.writes import latest_writes
from dq_assets.portal.charts import Chart, chart
from dq_assets.portal.context import NotFound, Portal
from dq_assets.portal.rendering import Page
from dq_assets.status import kpis as measures
from dq_assets.status.state import STOPPED

_LISTED = 12


def overview(portal: Portal) -> Page:
    summaries, behind = portal.summaries()
    stopped = [standing for each in summaries.values() for standing in each.troubles]
    stopped.sort(key=lambda each: (STOPPED.index(each.state), -(each.latest.partition_key or date.max).toordinal()))
    # What is only blocked has its cause among the others.
    causes = [each for each in stopped if each.state != "blocked"] or stopped
    incidents = [one for each in summaries.values() for one in each.incidents if one.open]
    counts = Counter(each.state for each in summaries.values())
    values = {
        "causes": causes[:_LISTED],
        "stopped": sum(each.trouble_count for each in summaries.values()),
        "incidents": incidents,
    }
    return Page("overview", {"summaries": summaries, "behind": behind, "counts": counts, **values})


def volumes(portal: Portal) -> Page:
    summaries, behind = portal.summaries()
    depth: dict[str, int] = {}
    for name, table in portal.project.tables.items():
        depth[name] = max(
            (depth[each] + 1 for each, use in table.inputs.items() if use.feeds and each != name), default=0
        )
    stages = [
        [each for name, each in summaries.items() if depth[name] == level] for level in sorted(set(depth.values()))
    ]
    return Page("volumes", {"stages": stages, "writes": latest_writes(portal.project.database, 100), "behind": behind})


def drift(portal: Portal) -> Page:
    summaries, behind = portal.summaries()
    followed = [each for name, each in summaries.items() if portal.project.tables[name].file.drift]
    incidents = sorted(
        (one for each in followed for one in each.incidents), key=lambda each: (each.open, each.first), reverse=True
    )
    return Page(
        "drift", {"followed": followed, "incidents": incidents[:100], "by_week": by_week(incidents), "behind": behind}
    )


def by_week(incidents: Iterable[Incident]) -> Chart | None:
    counts = Counter(each.first - timedelta(each.first.weekday()) for each in incidents if not each.withdrawn)
    weeks = [max(counts) - timedelta(weeks=back) for back in range(measures.WEEKS)][::-1] if counts else []
    return chart(weeks, [counts[each] for each in weeks], bars=True) if weeks else None


def kpis(portal: Portal, domain: str | None = None) -> Page:
    summaries, behind = portal.summaries()
    domains: dict[str, list[measures.Tallies]] = {}
    for name, each in summaries.items():
        domains.setdefault(name.partition(".")[0], []).append(each.tallies)
    if domain and domain not in domains:
        raise NotFound(f"There is no domain `{domain}`.")
    by_domain = {name: measures.merged(parts) for name, parts in domains.items()}
    shown = by_domain[domain] if domain else measures.merged(by_domain.values())
    cards = []
    for kpi in measures.KPIS:
        weeks = sorted(week for name, week in shown if name == kpi.name and week)[-measures.WEEKS :]
        trend = chart(weeks, [shown[kpi.name, week].value for week in weeks], "" if kpi.in_hours else "share")
        cards.append((kpi, shown.get((kpi.name, None)), trend if len(weeks) > 1 else None))
    return Page(
        "kpis", {"cards": cards, "domains": by_domain, "domain": domain, "weeks": measures.WEEKS, "behind": behind}
    )
