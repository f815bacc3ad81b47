"""The pages about one table."""

import calendar
import csv
import io
from datetime import date

from dq_assets.portal import charts
from dq_assets.portal.context import NotFound, Portal
from dq_assets.portal.rendering import Page
from dq_assets.project.table import Table, downstream
from dq_assets.sql.types import Schema
from dq_assets.status import history
from dq_assets.status.explain import why
from dq_assets.status.kpis import covered, latest_schema
from dq_assets.status.summaries import Flow, flow_of
from dq_assets.status.view import StatusView

_MONTHS = 12


def table(portal: Portal, name: str) -> Page:
    project, own = portal.project, portal.table(name)
    statuses = StatusView(project, sources_of=project.tables).statuses(own.name)
    ordered, schema = list(statuses.values()), latest_schema(statuses) or Schema(own.file.columns)
    months = sorted({(day.year, day.month) for day in statuses if day})[-_MONTHS:]
    values = {
        "standings": statuses,
        "latest": ordered[-1] if ordered else None,
        "months": [(date(*each, 1), list(calendar.Calendar().itermonthdates(*each))) for each in months],
        "checks": [(each, charts.of_check(each)) for each in history.check_histories(project, own, ordered)],
        "schema": {name: own.sensitive.type_shown(name, type_) for name, type_ in schema.items()},
        "covered": covered(project, own, schema),
        "changes": history.schema_changes(project, own, ordered)[:30],
        "waivers": project.attempts.waivers(own.name)[::-1][:30],
        "quarantined": [each.latest for each in reversed(ordered) if each.latest.quarantined][:30],
        "consumers": [each.name for each in project.tables.values() if own.name in each.inputs and each is not own],
    }
    return Page("table", {"table": own, **values})


def day_of(table: Table, key: str) -> date | None:
    try:
        day = None if key == "all" else date.fromisoformat(key)
    except ValueError:
        raise NotFound(f"`{key}` is not a day.") from None
    if not table.covers(day):
        raise NotFound(f"{table.name} has no such day.")
    return day


def day(portal: Portal, name: str, key: str) -> Page:
    project, own = portal.project, portal.table(name)
    asked = day_of(own, key)
    cause, *further = why(project, own, asked)
    results = project.results(cause.standing.latest) if cause.standing else ()
    values = {
        "standing": cause.standing,
        "further": further,
        "waiver_refusal": cause.waiver_refusal,
        "results": sorted(results, key=lambda each: (not each.blocks, not each.failed)),
        "attempts": project.attempts.history(own.name, asked)[::-1][:20],
        "downstream": downstream(project.tables, [own.name])[1:],
    }
    return Page("day", {"table": own, "day": asked, **values})


def _flows(portal: Portal, table: Table, days: int) -> list[Flow]:
    view = StatusView(portal.project)
    return [flow_of(view, table, each) for each in list(view.statuses(table.name).values())[-days:]]


def volumes(portal: Portal, name: str) -> Page:
    own = portal.table(name)
    flows = _flows(portal, own, history.DAYS)
    days, marked = (
        [each.attempt.partition_key for each in flows],
        [at for at, each in enumerate(flows) if each.standing.state == "red"],
    )
    drawn = {
        "Rows out": charts.chart(days, [each.attempt.rows for each in flows], bars=True, marked=marked),
        "Rows in": charts.chart(days, [sum(each.rows_in.values()) for each in flows], bars=True),
        "Size": charts.chart(days, [each.attempt.bytes for each in flows], "bytes", bars=True),
        "Seconds": charts.chart(days, [each.attempt.seconds for each in flows]),
    }
    shown = {title: each for title, each in drawn.items() if len(days) > 1 and any(each["y"])}
    return Page("table_volumes", {"table": own, "flows": flows[::-1], "charts": shown})


def volumes_csv(portal: Portal, name: str) -> str:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(("day", "state", "rows_in", "rows", "quarantined", "bytes", "files", "seconds", "reason"))
    for flow in _flows(portal, portal.table(name), 100_000):
        each, reason, rows_in = flow.attempt, flow.standing.reason, sum(flow.rows_in.values()) if flow.rows_in else None
        # A spreadsheet runs a cell that starts like a formula.
        text_only = f"'{reason}" if reason.lstrip().startswith(("=", "+", "-", "@")) else reason
        writer.writerow(
            (
                each.partition_key,
                flow.standing.state,
                rows_in,
                each.rows,
                each.quarantined,
                each.bytes,
                each.files,
                round(each.seconds, 3),
                text_only,
            )
        )
    return text.getvalue()
