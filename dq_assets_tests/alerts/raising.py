"""Raises and ends alerts with no table behind them, and reads what became of their messages."""

import json

from dq_assets.alerts.dedup import Deduplicator
from dq_assets.alerts.messages import Notification
from dq_assets.alerts.outbox import deliver, list_alerts
from dq_assets.alerts.routes import routes_for

LOOK = "Look: http://127.0.0.1:3001/tables/raw.orders/days/2026-01-01"
NEXT = "Next: dq why raw.orders --partition 2026-01-01"


def route(shop, *urls):
    shop.write("dq.yaml", json.dumps({"alerts": {"urgent": urls, "routine": urls}}))


def raise_alert(shop, title="red", details="It failed.", subject="raw.orders", kind="red"):
    project = shop.project
    notification = Notification(title, f"{LOOK}\n{NEXT}\n\n{details}", routes_for(project, kind))
    Deduplicator(project, subject).report(kind, [title], ["2026-01-01"], lambda: notification)
    return deliver(project)


def recover(shop, title="red"):
    alerts = Deduplicator(shop.project, "raw.orders")
    alerts.resolve(next(alert for alert in alerts.open_alerts("red") if alert.title == title), None, "It is back.")
    return deliver(shop.project)


def states(shop):
    return [message["state"] for alert in list_alerts(shop.project, False, 100) for message in alert["messages"]]
