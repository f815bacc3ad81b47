"""Decides whether a trouble is news or more of the same, and queues the messages."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from dq_assets.alerts.routes import URGENT, Route
from dq_assets.ledger.alerts import Alert, AlertLedger, Kind, Message
from dq_assets.ledger.records import now
from dq_assets.project.folder import Settings

_SAME_SHIFT = timedelta(hours=12)


@dataclass(frozen=True)
class Notice:
    title: str
    body: str
    routes: Sequence[Route]


class Desk:
    """The alerts of one table or asset. Use it inside the transaction that records what they are about."""

    def __init__(self, ledger: AlertLedger, settings: Settings, subject: str, batch: str = "") -> None:
        self._ledger, self._settings, self._subject, self._batch = ledger, settings, subject, batch
        self._alerts = ledger.alerts(subject, only_open=True, batch=batch)

    def open(self, *kinds: Kind) -> list[Alert]:
        return [each for each in self._alerts if each.kind in kinds and not each.closed_at]

    def trouble(self, kind: Kind, causes: Collection[str], days: Sequence[str], notice: Callable[[], Notice]) -> Alert:
        alert = next((each for each in self._alerts if each.kind == kind and self._is_same(each, causes, days)), None)
        if alert is None:
            self._alerts.insert(0, alert := Alert(self._subject, kind, [], [], called_off=True))
        # Within a backfill, a warning that comes and goes is told once.
        news = alert.called_off and not (alert.id and self._batch and alert.batch == self._batch)
        alert.causes, alert.days = sorted({*alert.causes, *causes}), sorted({*alert.days, *days})
        alert.batch, alert.touched_at, alert.closed_at = self._batch, now(), None
        if news:
            told = notice()
            alert.title, alert.body, alert.called_off = " ".join(told.title.split()), told.body, False
            alert.audience = [[each.name, each.hash] for each in told.routes]
        self._ledger.save([alert])
        if news:
            self._queue(alert, "failure" if kind in (*URGENT, "blocked") else "warning", alert.title, alert.body)
        return alert

    def over(self, alert: Alert, days: Collection[str] | None, how: str | None, title: str = "") -> None:
        """The trouble has left these days, or all. When none is left the alert closes, and says `how`, if given."""
        left = [day for day in alert.days if days is not None and day not in days]
        if left == alert.days and left:
            return
        alert.days, alert.batch = left, self._batch
        if not left:
            alert.closed_at = now()
            if how and not alert.called_off:
                self._queue(alert, "success", title or f"Resolved: {alert.title}", how)
            alert.called_off = True
        self._ledger.save([alert])

    def _is_same(self, alert: Alert, causes: Collection[str], days: Sequence[str]) -> bool:
        """An old fault that was never mended must not silence the same fault when it comes back."""
        if alert.closed_at and alert.kind != "yellow":
            return False
        near = now() - alert.touched_at < _SAME_SHIFT or any(
            _beside(one, other) for one in days for other in alert.days[-3:]
        )
        known = set(causes) <= set(alert.causes) if alert.kind == "yellow" else bool(set(causes) & set(alert.causes))
        return known and (near or bool(set(days) & set(alert.days)))

    def _queue(self, alert: Alert, tone: str, title: str, body: str) -> None:
        hours = self._settings.alerts.business_hours
        when = (
            hours.next_open(now(), self._settings.timezone)
            if hours and alert.kind not in (*URGENT, "blocked")
            else now()
        )
        self._ledger.save([Message(alert.id, name, hash_, tone, title, body, when) for name, hash_ in alert.audience])


def _beside(one: str, other: str) -> bool:
    """With no more than a weekend between them."""
    try:
        apart = date.fromisoformat(one) - date.fromisoformat(other)
        return abs(apart.days) == 1 or (apart.days == 3 and date.fromisoformat(one).weekday() == 0)
    except ValueError:
        return False
