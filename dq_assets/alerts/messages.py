"""What an alert says: where to look, what to run, what failed and what it stops."""

from collections.abc import Sequence
from datetime import date

from dq_assets.alerts.dedup import Notification
from dq_assets.alerts.routes import routes_for
from dq_assets.checks.wording import listing
from dq_assets.ledger.alerts import Kind
from dq_assets.project.project import Project
from dq_assets.project.table import Table, downstream
from dq_assets.redaction import redact

MOST_LINES = 10


def span(days: Sequence[date | None]) -> str:
    """What follows a table's name."""
    if len(days) == 1:
        return f" on {days[0]}" if days[0] else ""
    return f" on {len(days)} days from {min(filter(None, days))} to {max(filter(None, days))}"


def command(verb: str, table: str, day: date | None) -> str:
    return f"dq {verb} {table}{f' --partition {day}' if day else ''}"


def notice(
    project: Project,
    table: Table,
    kind: Kind,
    title: str,
    lines: Sequence[str],
    next_: str,
    causes: Sequence[str] = (),
    page: str = "",
) -> Notification:
    if kind in ("red", "late", "blocked", "crashed"):
        stopped = downstream(project.tables, [table.name])[1:]
    else:
        strict = [
            each.name
            for each in project.tables.values()
            if (use := each.inputs.get(table.name)) and set(use.block_on) & set(causes)
        ]
        stopped = downstream(project.tables, strict)
    body = [
        f"Look: {project.links.in_portal(page or f'tables/{table.name}')}",  # First, so that no service cuts it off.
        f"Next: {next_}",
        "",
        *lines[:MOST_LINES],
        *([f"… and {len(lines) - MOST_LINES} more."] if len(lines) > MOST_LINES else []),
        "",
        f"Blocked downstream: {listing(stopped, 12) or 'nothing'}.",
        *([f"Owner: {redact(table.file.owner)}"] if table.file.owner else []),
    ]
    suites = list(dict.fromkeys(table.suites[name] for name in causes if name in table.suites))
    return Notification(
        title, "\n".join(body), routes_for(kind, project.folder.settings.alerts, table.name, table.file, suites)
    )
