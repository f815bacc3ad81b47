"""The pages about one table's series, and about one incident."""

import math
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from dq_assets.drift import descriptions
from dq_assets.drift.measure.plan import renamed
from dq_assets.drift.series import WHOLE, Catalogue, Series
from dq_assets.operations.drift import effect
from dq_assets.partitions import add_days
from dq_assets.portal import charts
from dq_assets.portal.context import NotFound, Portal
from dq_assets.portal.pages.project import incidents_by_week
from dq_assets.portal.rendering import Page
from dq_assets.project.table import Table, downstream
from dq_assets.status.statistics import Statistics, series_of

_SERIES_PER_PAGE, _DAYS_SHOWN, _SEGMENTS_SHOWN = 24, 60, 60


def series(portal: Portal, name: str, segment: int | None = None, page: int = 1) -> Page:
    """`segment` is the id of the segment's row count series."""
    project, table = portal.project, portal.table(name)
    evaluated = [record for record in project.drift.days(table.name).values() if record.limits_config]
    if not evaluated or not table.file.drift:
        return Page("table_drift", {"table": table, "record": None})
    with project.engine() as engine:
        statistics, day = Statistics(project, engine, table.name), evaluated[-1].day
        segments = statistics.segments(day)
        for row in segments:
            row_count = Series(None, "row_count", row["segment"])
            row["id"], row["name"] = row_count.id, descriptions.describe_segment(row_count) or "Whole table"
        chosen_id = segment or Series(None, "row_count", WHOLE).id
        chosen = next((row for row in segments if row["id"] == chosen_id), None)
        pages = math.ceil(chosen["series"] / _SERIES_PER_PAGE) if chosen else 0
        if not chosen or not 1 <= page <= pages:
            raise NotFound(f"{table.name} has no such segment or page.")
        rows = statistics.worst(day, _SERIES_PER_PAGE, (page - 1) * _SERIES_PER_PAGE, segment=chosen["segment"])
        cards = _cards(table, statistics, list(map(series_of, rows)), add_days(day, -_DAYS_SHOWN), day)
    shown = sorted(segments, key=lambda row: row["segment"] != WHOLE and not row["breach"])[:_SEGMENTS_SHOWN]
    incidents = project.drift.incidents(table.name)
    values = {
        "record": evaluated[-1],
        "incidents": incidents[::-1],
        "by_week": incidents_by_week(incidents),
        "segments": shown,
        "hidden": len(segments) - len(shown),
        "chosen": chosen,
        "cards": cards,
    }
    return Page("table_drift", {"table": table, "page": page, "pages": pages, **values})


def incident(portal: Portal, id_: int) -> Page:
    project, incident = portal.project, portal.incident(id_)
    table, lead = portal.table(incident.table), Series(*incident.series)
    breached = dict.fromkeys(Series(*interval.series) for interval in incident.intervals)
    others = [series for series in breached if series != lead]
    first, last = add_days(incident.first, -45), add_days(min(incident.last, add_days(incident.first, 90)), 14)
    with project.engine() as engine:
        cards = _cards(table, Statistics(project, engine, table.name), [lead, *others[:6]], first, last)
    values = {
        "segment": descriptions.describe_segment(lead) or "the whole table",
        "cards": cards,
        "more": list(map(descriptions.title, others[6:60])),
        "effect": effect(incident) if incident.feedback else None,
        "downstream": downstream(project.tables, [table.name])[1:],
    }
    return Page("incident", {"incident": incident, "table": table, **values})


def _cards(table: Table, statistics: Statistics, shown: Sequence[Series], first: date, last: date) -> list[Any]:
    """A title, a chart and the latest value of each series."""
    points_by_id = statistics.histories([series.id for series in shown], first, last)
    catalogue, cards = Catalogue(renamed(table.file.drift) if table.file.drift else {}), []
    for series in shown:
        points, monitor = points_by_id[series.id], catalogue.monitor(series)
        latest: Mapping[str, Any] = points[-1] if points else {"status": "no_data", "reason": None, "value": None}
        value = None if latest["value"] is None else descriptions.shown(latest["value"], monitor)
        chart = charts.of_series(points, share=monitor.kind in ("rate", "share"))
        cards.append({**latest, "title": descriptions.title(series), "value": value, "chart": chart})
    return cards
