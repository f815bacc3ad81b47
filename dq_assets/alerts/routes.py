"""Decides which routes get an alert."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import get_args
from urllib.parse import quote

from dq_assets.config.alerts import Routes
from dq_assets.config.table import TableFile
from dq_assets.ledger.records import Kind
from dq_assets.project.project import Project

URGENT: tuple[Kind, ...] = ("red", "late", "crashed", "check")
_LIGHTS = {"red": "red", "blocked": "red", "yellow": "yellow", "late": "late", "drift": "drift"}

type Suite = tuple[str, str | None]  # Its name, and its `email` if it asks for one.


def digest(text: str) -> str:
    """Stands for a URL or a recipient in the ledger, which must hold neither."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Route:
    name: str
    url: str = field(repr=False)

    @property
    def hash(self) -> str:
        return digest(self.url)


def routes_for(
    project: Project, kind: Kind, table: str = "", file: TableFile | None = None, suites: Iterable[Suite] = ()
) -> list[Route]:
    """A table's own routes replace its owner's, and those the project's. Suites and subscribers come on top."""
    alerts, level = project.folder.settings.alerts, "urgent" if kind in URGENT else "routine"
    owner = (file and file.owner) or ""
    routes: list[Route] = []
    if kind != "blocked":  # The team has had an alert of the cause.
        layers = {f"{table} ": file.alerts if file else None, f"owner {owner} ": alerts.owners.get(owner), "": alerts}
        prefix = next((name for name, layer in layers.items() if getattr(layer, level, None) is not None), "")
        routes += _numbered(prefix, layers[prefix], level)
    for name, email in dict.fromkeys(suites):
        routes += _numbered(f"suite {name} ", alerts.suites.get(name), level)
        if email and alerts.smtp and (address := email if "@" in email else os.environ.get(email)):
            separator = "&" if "?" in alerts.smtp else "?"
            routes.append(Route(f"suite {name} email", f"{alerts.smtp}{separator}to={quote(address)}"))
    for number, subscriber in enumerate(file.subscribers if file else (), 1):
        if _LIGHTS.get(kind) in subscriber.lights:
            routes.append(Route(f"{table} subscriber {number}", subscriber.url))
    return _unique(routes)


def all_routes(project: Project) -> list[Route]:
    alerts = project.folder.settings.alerts
    subjects: list[tuple[str, TableFile | None, Iterable[Suite]]] = [
        ("", None, [(name, None) for name in alerts.suites]),
        *((name, table.file, table.suites.values()) for name, table in project.tables.items()),
        *((name, broken.audience, ()) for name, broken in project.broken.items()),
    ]
    routes = [route for subject in subjects for kind in get_args(Kind) for route in routes_for(project, kind, *subject)]
    for owner, layer in alerts.owners.items():  # An owner whose last table was removed has yet to hear of that.
        for level in ("urgent", "routine"):
            routes += _numbered(f"owner {owner} ", layer, level)
    return _unique(routes)


def _numbered(prefix: str, layer: Routes | None, level: str) -> Iterator[Route]:
    for number, url in enumerate(getattr(layer, level, None) or (), 1):
        if url.strip():  # An empty environment variable switches a route off.
            yield Route(f"{prefix}{level} {number}", url.strip())


def _unique(routes: list[Route]) -> list[Route]:
    """Each URL once, under its first name."""
    by_url: dict[str, Route] = {}
    for route in routes:
        by_url.setdefault(route.url, route)
    return list(by_url.values())
