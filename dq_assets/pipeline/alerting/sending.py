"""Sends a project's alerts, lists them, and tries its routes."""

from collections import defaultdict
from typing import Any, get_args

from dq_assets.alerts import delivery
from dq_assets.alerts.routes import Route, routes_for
from dq_assets.errors import DqError
from dq_assets.ledger.alerts import Kind
from dq_assets.ledger.records import now
from dq_assets.pipeline.project import Project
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
    return list(found.values())


def deliver(project: Project, retry_now: bool = False) -> list[str]:
    """Returns what went wrong, which never fails a run. `retry_now` cuts short the wait after a failure."""
    try:
        if not any(each.not_before <= now() or (retry_now and each.tries) for each in project.alerts.waiting()):
            return []
        with project.database.lock("outbox"):
            return delivery.deliver(project.alerts, all_routes(project), retry_now)
    except DqError as error:
        return [str(error)]


def try_routes(project: Project) -> dict[str, str | None]:
    """Why each route failed, if it did."""
    body = f"This is a test from the project {project.folder.root.name}. Nothing is wrong."
    return {
        each.name: delivery.send(each, f"Test of the route {each.name}", body, "info") for each in all_routes(project)
    }


def listed(project: Project, only_open: bool, limit: int) -> list[dict[str, Any]]:
    """The oldest first."""
    alerts, messages = project.alerts.alerts(only_open=only_open, limit=limit)[::-1], defaultdict(list)
    for each in project.alerts.messages(alerts[0].id or 0) if alerts else ():
        state = (
            ("given up" if each.last_error else "sent") if each.ended_at else "retrying" if each.tries else "waiting"
        )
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
