"""What an alert says: where to look, what to run, what failed and what it stops."""

from collections.abc import Sequence
from typing import NamedTuple

from dq_assets.alerts.routes import Route, routes_for
from dq_assets.checks.wording import listing
from dq_assets.ledger.records import Kind
from dq_assets.partitions import PartitionKey, key_range
from dq_assets.project.project import Project
from dq_assets.project.table import Table, downstream
from dq_assets.redaction import redact

MAX_LINES = 10


class Notification(NamedTuple):
    title: str
    body: str
    routes: Sequence[Route]


def on_days(keys: Sequence[PartitionKey]) -> str:
    """What follows a table's name in a title, such as " on 2026-01-01"."""
    first, last = key_range(keys)
    if len(keys) > 1 and first:
        return f" on {len(keys)} days from {first} to {last}"
    return f" on {first}" if first else ""


def table_notification(
    project: Project,
    table: Table,
    kind: Kind,
    title: str,
    lines: Sequence[str],
    next_step: str,
    causes: Sequence[str] = (),
    page: str = "",
) -> Notification:
    """project/masking/alerts.py parses stored bodies, so their layout must not change."""
    if kind in ("red", "late", "blocked", "crashed"):
        blocked = downstream(project.tables, [table.name])[1:]
    else:  # A warning stops only the tables that block on it.
        uses = {name: reader.inputs.get(table.name) for name, reader in project.tables.items()}
        strict = [name for name, use in uses.items() if use and set(use.block_on) & set(causes)]
        blocked = downstream(project.tables, strict)
    link = project.links.in_portal(page or f"tables/{table.name}")
    body = [f"Look: {link}", f"Next: {next_step}", "", *lines[:MAX_LINES]]  # Link first, so that no service drops it.
    if len(lines) > MAX_LINES:
        body.append(f"… and {len(lines) - MAX_LINES} more.")
    body += ["", f"Blocked downstream: {listing(blocked, 12) or 'nothing'}."]
    if table.file.owner:
        body.append(f"Owner: {redact(table.file.owner)}")
    suites = [table.suites[name] for name in causes if name in table.suites]
    return Notification(title, "\n".join(body), routes_for(project, kind, table.name, table.file, suites))
