"""Who hears of what."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote

from dq_assets.config.alerts import Alerts, Routes
from dq_assets.config.table import TableFile
from dq_assets.ledger.alerts import Kind

URGENT: tuple[Kind, ...] = ("red", "late", "crashed", "check")
_LIGHTS = {"red": "red", "blocked": "red", "yellow": "yellow", "late": "late", "drift": "drift"}

Suite = tuple[str, str | None]  # Its name, and its `email` if it asks for one.


@dataclass(frozen=True)
class Route:
    name: str
    url: str = field(repr=False)

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.url.encode()).hexdigest()[:16]

    def with_query(self, query: str) -> Route:
        return Route(self.name, f"{self.url}{'&' if '?' in self.url else '?'}{query}")


def routes_for(
    kind: Kind, alerts: Alerts, table: str, file: TableFile | None, suites: Sequence[Suite] = ()
) -> list[Route]:
    """A table's own routes replace its owner's, and those the project's. Suites and subscribers come on top."""
    level, owner = "urgent" if kind in URGENT else "routine", (file and file.owner) or ""
    found: list[Route] = []
    if kind != "blocked":  # The team has heard of the cause.
        layers = {f"{table} ": file.alerts if file else None, f"owner {owner} ": alerts.owners.get(owner), "": alerts}
        prefix = next((name for name, routes in layers.items() if getattr(routes, level, None) is not None), "")
        found += _listed(prefix, layers[prefix], level)
    for name, email in suites:
        found += _listed(f"suite {name} ", alerts.suites.get(name), level)
        if email and alerts.smtp and (address := email if "@" in email else os.environ.get(email)):
            found.append(Route(f"suite {name} email", alerts.smtp).with_query(f"to={quote(address)}"))
    for number, each in enumerate(file.subscribers if file else (), 1):
        if _LIGHTS.get(kind) in each.lights:
            found.append(Route(f"{table} subscriber {number}", each.url))
    return list({each.url: each for each in reversed(found)}.values())[::-1]


def owner_routes(alerts: Alerts) -> Iterator[Route]:
    for owner, routes in alerts.owners.items():
        for level in ("urgent", "routine"):
            yield from _listed(f"owner {owner} ", routes, level)


def _listed(prefix: str, routes: Routes | None, level: str) -> Iterator[Route]:
    for number, url in enumerate(getattr(routes, level, None) or (), 1):
        if url.strip():  # An empty environment variable switches a route off.
            yield Route(f"{prefix}{level} {number}", url.strip())
