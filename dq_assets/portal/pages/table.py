"""The pages about one table."""

import calendar
import csv
import io
from datetime import date

from dq_assets.partitions import PartitionKey, parse_key
from dq_assets.portal import charts
from dq_assets.portal.context import NotFound, Portal
from dq_assets.portal.rendering import Page
from dq_assets.project.table import Table, downstream
from dq_assets.sql.types import Schema
from dq_assets.status.explain import why
from dq_assets.status.history import LENGTH, check_histories, schema_changes, volume_of
from dq_assets.status.kpis import covered_columns, latest_schema
from dq_assets.status.view import StatusView

_MONTHS = 12


def checks(portal: Portal, name: str) -> Page:
    project, table = portal.project, portal.table(name)
    statuses = StatusView(project, sources_of=project.tables).statuses(table.name)
    ordered, schema = list(statuses.values()), latest_schema(statuses) or Schema(table.file.columns)
    months = sorted({(key.year, key.month) for key in statuses if key})[-_MONTHS:]
    others = [other for other in project.tables.values() if other is not table]
    values = {
        "statuses": statuses,
        "latest": ordered[-1] if ordered else None,
        "months": [(date(*month, 1), list(calendar.Calendar().itermonthdates(*month))) for month in months],
        "checks": [(history, charts.of_check(history)) for history in check_histories(project, table, ordered)],
        "schema": {name: table.sensitive.type_shown(name, type_) for name, type_ in schema.items()},
        "covered": covered_columns(project, table, schema),
        "changes": schema_changes(project, table, ordered)[:30],
        "waivers": project.attempts.waivers(table.name)[::-1][:30],
        "quarantined": [status.latest for status in reversed(ordered) if status.latest.quarantined][:30],
        "consumers": [other.name for other in others if table.name in other.inputs],
    }
    return Page("table", {"table": table, **values})


def parse_url_key(table: Table, text: str) -> PartitionKey:
    """In a URL, an unpartitioned table's key is `all`."""
    try:
        key = None if text == "all" else parse_key(text)
    except ValueError:
        raise NotFound(f"`{text}` is not a day.") from None
    if not table.scheme.covers(key):
        raise NotFound(f"{table.name} has no such day.")
    return key


def partition(portal: Portal, name: str, key: str) -> Page:
    project, table = portal.project, portal.table(name)
    partition_key = parse_url_key(table, key)
    cause, *upstream_causes = why(project, table, partition_key)
    results = project.results(cause.status.latest) if cause.status else ()
    values = {
        "status": cause.status,
        "upstream_causes": [
            (other.table, other.partition_key, other.status, other.failed) for other in upstream_causes
        ],
        "waiver_refusal": cause.waiver_refusal,
        "results": sorted(results, key=lambda result: (not result.blocks, not result.failed)),
        "attempts": project.attempts.history(table.name, partition_key)[::-1][:20],
        "downstream": downstream(project.tables, [table.name])[1:],
    }
    return Page("day", {"table": table, "key": partition_key, **values})


def volumes(portal: Portal, name: str) -> Page:
    table, view = portal.table(name), StatusView(portal.project)
    recent = [volume_of(view, table, status) for status in list(view.statuses(table.name).values())[-LENGTH:]]
    keys = [volume.partition_key for volume in recent]
    red = [index for index, volume in enumerate(recent) if volume.state == "red"]
    drawn = {
        "Rows out": charts.chart(keys, [volume.rows for volume in recent], bars=True, marked=red),
        "Rows in": charts.chart(keys, [volume.rows_in or 0 for volume in recent], bars=True),
        "Size": charts.chart(keys, [volume.bytes for volume in recent], "bytes", bars=True),
        "Seconds": charts.chart(keys, [volume.seconds for volume in recent]),
    }
    shown = {title: chart for title, chart in drawn.items() if len(keys) > 1 and any(chart["y"])}
    return Page("table_volumes", {"table": table, "volumes": recent[::-1], "charts": shown})


def volumes_csv(portal: Portal, name: str) -> str:
    table, view, text = portal.table(name), StatusView(portal.project), io.StringIO()
    writer = csv.writer(text)
    writer.writerow(("day", "state", "rows_in", "rows", "quarantined", "bytes", "files", "seconds", "reason"))
    for key, status in view.statuses(table.name).items():
        volume, reason = volume_of(view, table, status), status.reason
        if reason.lstrip().startswith(("=", "+", "-", "@")):  # A spreadsheet would run it as a formula.
            reason = f"'{reason}"
        sizes = volume.rows_in, volume.rows, volume.quarantined, volume.bytes, volume.files
        writer.writerow((key, status.state, *sizes, round(volume.seconds, 3), reason))
    return text.getvalue()
