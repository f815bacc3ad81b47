"""Sends a project's alerts, lists them, tests its routes, and closes obsolete alerts."""

from collections import defaultdict
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from dq_assets.alerts import retries
from dq_assets.alerts.dedup import LOST_SOURCE, OUTSIDE_CHANGE, WHOLE_TABLE, Deduplicator
from dq_assets.alerts.delivery import ROUTES_AT_ONCE, Delivery, send_test
from dq_assets.alerts.routes import all_routes
from dq_assets.alerts.transport import load_apprise
from dq_assets.errors import DqError
from dq_assets.ledger.records import Alert
from dq_assets.partitions import parse_key
from dq_assets.project.drift import DRIFT
from dq_assets.project.project import Project
from dq_assets.results import plain


def deliver(project: Project, retry_now: bool = False) -> list[str]:
    """Returns what went wrong, which never fails a run. `retry_now` skips the wait after a failure."""
    try:
        due = [message for message in project.alerts.waiting() if retries.is_due(message, retry_now)]
        return Delivery(project, retry_now).send(due) if due else []
    except DqError as error:
        return [f"Alerts could not be sent. {error}"]


def try_routes(project: Project) -> dict[str, str | None]:
    """Sends a test on every route. Returns why each failed, if it did."""
    routes = all_routes(project)
    load_apprise()
    with ThreadPoolExecutor(ROUTES_AT_ONCE) as pool:
        errors = pool.map(partial(send_test, project.folder.root), routes)
        return {route.name: error for route, error in zip(routes, errors, strict=True)}


def close_obsolete(project: Project, names: Collection[str]) -> None:
    """Closes the alerts of tables that are not among `names`, and those of days and settings that a table has lost.

    No run would ever close them. The next delivery sends their recoveries.
    """
    if not any(_obsolete(project, alert, names) for alert in project.alerts.alerts(only_open=True)):
        return
    with project.database.lock("alerts"), project.database.connect(write=True):
        of_removed_tables = set()
        for alert in project.alerts.alerts(only_open=True):  # Again, since another process may have come first.
            if resolution := _obsolete(project, alert, names):
                Deduplicator(project, alert.subject).resolve(alert, *resolution)
                if alert.subject.removesuffix(DRIFT) not in names:
                    of_removed_tables.add(alert.id)
        Delivery(project).abandon_unroutable(of_removed_tables)


def _obsolete(project: Project, alert: Alert, names: Collection[str]) -> tuple[list[str] | None, str] | None:
    """The keys for which the alert is obsolete (None for all) and why, if there are any."""
    name = alert.subject if alert.subject in names else alert.subject.removesuffix(DRIFT)
    if alert.kind in ("check", "warning") or name == "dq.yaml":
        return None
    if name not in names:
        return None, f"{name} was removed from the project."
    if not (table := project.tables.get(name)):  # Its files have a mistake, so its settings are unknown.
        return None
    if alert.kind == "drift" or name != alert.subject:
        return None if table.file.drift else (None, f"{name} no longer has `drift`.")
    if alert.kind == "late" and not table.file.freshness.due:
        return None, f"{name} no longer has a time by which it is due."
    if LOST_SOURCE in alert.causes and table.file.source and table.file.source.rolling:
        return None, f"The source of {name} is now `rolling`, so its days may age out."
    if OUTSIDE_CHANGE in alert.causes:  # Those rows are in the lake, whether or not the table has their day.
        return None
    removed = [key for key in alert.days if key != WHOLE_TABLE and not table.covers(parse_key(key))]
    return (removed, f"{name} no longer has the partitions that this was about.") if removed else None


def list_alerts(project: Project, only_open: bool, limit: int) -> list[dict[str, Any]]:
    """The latest alerts with their messages, as JSON values. The oldest comes first."""
    alerts = project.alerts.alerts(only_open=only_open, limit=limit)[::-1]
    messages = defaultdict(list)
    for message in project.alerts.messages(alerts[0].id or 0) if alerts else ():
        if message.tone != "close" or message.last_error:
            state, at = retries.state_of(message), message.ended_at or message.not_before
            messages[message.alert_id].append(
                {"route": message.route, "title": message.title, "state": state, "error": message.last_error, "at": at}
            )
    records = (
        {
            "id": alert.id,
            "table": alert.subject,
            "kind": alert.kind,
            "status": "resolved" if alert.closed_at else "open",
            "partitions": [key for key in alert.days if key],
            **{field: getattr(alert, field) for field in ("title", "body", "opened_at", "closed_at")},
            "messages": messages[alert.id],
        }
        for alert in alerts
    )
    return list(map(plain, records))
