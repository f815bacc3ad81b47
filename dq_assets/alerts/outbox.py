"""Sends a project's alerts, lists them, tries its routes, and closes obsolete alerts."""

from collections import defaultdict
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, get_args

from dq_assets.alerts import delivery, retries
from dq_assets.alerts.dedup import Deduplicator
from dq_assets.alerts.obsolete import Ending, ending_of
from dq_assets.alerts.routes import Route, owner_routes, routes_for
from dq_assets.alerts.transport import load_apprise
from dq_assets.errors import DqError
from dq_assets.ledger.alerts import Kind
from dq_assets.project.drift import DRIFT
from dq_assets.project.project import Project
from dq_assets.results import plain


def all_routes(project: Project) -> list[Route]:
    """Each URL once."""
    alerts = project.folder.settings.alerts
    found: dict[str, Route] = {}
    named: list[tuple[str, str | None]] = [(name, None) for name in alerts.suites]
    for name, table in {"": None, **project.tables}.items():
        suites = list(dict.fromkeys(table.suites.values())) if table else named
        for kind in get_args(Kind):
            for route in routes_for(kind, alerts, name, table.file if table else None, suites):
                found.setdefault(route.url, route)
    for name, broken in project.broken.items():
        for kind in get_args(Kind):
            for route in routes_for(kind, alerts, name, broken.audience):
                found.setdefault(route.url, route)
    for route in owner_routes(alerts):  # An owner whose last table was removed has yet to hear of that.
        found.setdefault(route.url, route)
    return list(found.values())


def deliver(project: Project, retry_now: bool = False) -> list[str]:
    """Returns what went wrong, which never fails a run. `retry_now` cuts short the wait after a failure."""
    try:
        due = [message for message in project.alerts.waiting() if retries.is_due(message, retry_now)]
        if not due:
            return []
        return delivery.deliver(project.alerts, project.database.lock, all_routes(project), due, retry_now)
    except DqError as error:
        return [f"Alerts could not be sent. {error}"]


def try_routes(project: Project) -> dict[str, str | None]:
    """Why each route failed, if it did."""
    routes = all_routes(project)
    load_apprise()
    with ThreadPoolExecutor(delivery.ROUTES_AT_ONCE) as pool:
        errors = pool.map(partial(delivery.send_test, project.folder.root), routes)
        return {route.name: error for route, error in zip(routes, errors, strict=True)}


def close_removed(project: Project, names: Collection[str]) -> None:
    """Closes the alerts of tables that are not among `names`, and those of days and settings that a table has lost.

    No run would ever close them. The next delivery sends their recoveries.
    """

    def endings() -> list[Ending]:
        alerts = project.alerts.alerts(only_open=True)
        return [ending for alert in alerts if (ending := ending_of(alert, project.tables, names))]

    if not endings():
        return
    with project.database.lock("alerts"), project.database.connect(write=True):
        ended = endings()  # Another process may have come first.
        for alert, days, how in ended:
            Deduplicator(project.alerts, project.folder.settings, alert.subject).over(alert, days, how)
        orphans = {alert.id for alert, _, _ in ended if alert.subject.removesuffix(DRIFT) not in names}
        delivery.abandon_unroutable(project.alerts, all_routes(project), orphans)


def listed(project: Project, only_open: bool, limit: int) -> list[dict[str, Any]]:
    """The oldest first."""
    alerts, messages = project.alerts.alerts(only_open=only_open, limit=limit)[::-1], defaultdict(list)
    for each in project.alerts.messages(alerts[0].id or 0) if alerts else ():
        state = retries.state_of(each)
        if each.tone == "close" and not each.last_error:
            continue
        messages[each.alert_id].append(
            {
                "route": each.route,
                "title": each.title,
                "state": state,
                "error": each.last_error,
                "at": each.ended_at or each.not_before,
            }
        )
    return [
        plain(
            {
                "id": each.id,
                "table": each.subject,
                "kind": each.kind,
                "status": "resolved" if each.closed_at else "open",
                "partitions": [day for day in each.days if day],
                **{key: getattr(each, key) for key in ("title", "body", "opened_at", "closed_at")},
                "messages": messages[each.id],
            }
        )
        for each in alerts
    ]
