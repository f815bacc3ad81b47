"""The pages about one table's series, and about one incident."""

import math
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any

from dq_assets.drift import descriptions
from dq_assets.drift.measure.plan import renamed
from dq_assets.drift.series import WHOLE, Catalogue, Series
from dq_assets.operations.feedback import effect
from dq_assets.portal import charts
from dq_assets.portal.context import NotFound, Portal
from dq_assets.portal.pages.project import by_week
from dq_assets.portal.rendering import Page
from dq_assets.project.table import Table, downstream
from dq_assets.status.series import Statistics, series_of

_A_PAGE, _DAYS, _SEGMENTS = 24, 60, 60


def series(portal: Portal, name: str, segment: int | None = None, page: int = 1) -> Page:
    """A segment goes by the id of its row count."""
    project, table = portal.project, portal.table(name)
    records = [each for each in project.drift.days(table.name).values() if each.limits_config]
    incidents = project.drift.incidents(table.name)
    values: dict[str, Any] = {
        "table": table,
        "record": None,
        "incidents": incidents[::-1][:20],
        "by_week": by_week(incidents),
    }
    if not records or not table.file.drift:
        return Page("table_drift", values)
    with project.engine() as engine:
        statistics, day = Statistics(project, engine, table.name), records[-1].day
        segments = [
            {
                **each,
                "id": _id(each["segment"]),
                "name": descriptions.place_of(Series(None, "", each["segment"])) or "Whole table",
            }
            for each in statistics.segments(day)
        ]
        chosen = next((each for each in segments if each["id"] == (segment or _id(WHOLE))), None)
        if not chosen or not 1 <= page <= (pages := math.ceil(chosen["series"] / _A_PAGE)):
            raise NotFound(f"{table.name} has no such segment or page.")
        rows = statistics.worst(day, _A_PAGE, (page - 1) * _A_PAGE, segment=chosen["segment"])
        cards = _cards(table, statistics, list(map(series_of, rows)), day - timedelta(_DAYS), day)
    shown = sorted(segments, key=lambda each: each["segment"] != WHOLE and not each["breach"])[:_SEGMENTS]
    return Page(
        "table_drift",
        {
            **values,
            "record": records[-1],
            "segments": shown,
            "hidden": len(segments) - len(shown),
            "chosen": chosen,
            "cards": cards,
            "page": page,
            "pages": pages,
        },
    )


def incident(portal: Portal, id_: int) -> Page:
    project, found = portal.project, portal.incident(id_)
    table, lead = portal.table(found.table), Series(*found.series)
    others = [each for each in dict.fromkeys(Series(*spell.series) for spell in found.spells) if each != lead]
    with project.engine() as engine:
        first, last = found.first - timedelta(45), min(found.last, found.first + timedelta(90)) + timedelta(14)
        cards = _cards(table, Statistics(project, engine, table.name), [lead, *others[:6]], first, last)
    values = {
        "segment": descriptions.place_of(lead) or "the whole table",
        "cards": cards,
        "more": list(map(descriptions.title, others[6:60])),
        "effect": effect(found) if found.feedback else None,
        "downstream": downstream(project.tables, [table.name])[1:],
    }
    return Page("incident", {"incident": found, "table": table, **values})


def _id(segment: str) -> int:
    return Series(None, "row_count", segment).id


def _cards(
    table: Table, statistics: Statistics, shown: Sequence[Series], first: date, last: date
) -> list[Mapping[str, Any]]:
    courses = statistics.courses([each.id for each in shown], first, last)
    catalogue, cards = Catalogue(renamed(table.file.drift) if table.file.drift else {}), []
    for each in shown:
        course, monitor = courses[each.id], catalogue.monitor(each)
        now: Mapping[str, Any] = course[-1] if course else {"status": "no_data", "reason": None, "value": None}
        value = None if now["value"] is None else descriptions.shown(now["value"], monitor)
        chart = charts.band(course, monitor.kind in ("rate", "share"))
        cards.append(
            {
                "title": descriptions.title(each),
                "status": now["status"],
                "reason": now["reason"],
                "value": value,
                "chart": chart,
            }
        )
    return list(cards)
