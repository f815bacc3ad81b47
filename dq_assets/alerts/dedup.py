"""De-duplicates alerts, and queues their messages."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from dq_assets.alerts.routes import URGENT, Route
from dq_assets.clock import now
from dq_assets.config.folder import Settings
from dq_assets.ledger.alerts import Alert, AlertLedger, Kind, Message, Sighting, Tone

_SAME_SHIFT = timedelta(hours=12)


@dataclass(frozen=True)
class Notification:
    title: str
    body: str
    routes: Sequence[Route]


class Deduplicator:
    """The alerts of one table or asset. Use it inside the transaction that records what they are about."""

    def __init__(self, ledger: AlertLedger, settings: Settings, subject: str, batch: str = "") -> None:
        self._ledger, self._settings, self._subject, self._batch = ledger, settings, subject, batch
        self._alerts = ledger.alerts(subject, only_open=True, batch=batch)

    def open(self, *kinds: Kind) -> list[Alert]:
        return [each for each in self._alerts if each.kind in kinds and not each.closed_at]

    def untold(self, kind: Kind, causes: Collection[str], days: Sequence[str]) -> list[str]:
        """The causes that no alert covers."""
        return [cause for cause in causes if not self._covering(kind, cause, days)]

    def trouble(
        self, kind: Kind, causes: Collection[str], days: Sequence[str], notice: Callable[[], Notification]
    ) -> Alert:
        """Adds the days to the alerts that cover some of the causes, and opens one for the rest. Returns the newest."""
        causes = causes or [kind]
        fresh = Alert(self._subject, kind, sorted(self.untold(kind, causes, days)), [], called_off=True)
        owners = {cause: self._covering(kind, cause, days) or fresh for cause in causes}
        if fresh.causes:
            self._alerts.insert(0, fresh)
        affected = [alert for alert in self._alerts if alert in owners.values()]
        for alert in affected:
            self._extend(alert, [cause for cause, owner in owners.items() if owner is alert], days, notice)
        return affected[0]

    def over(self, alert: Alert, days: Collection[str] | None, how: str | None, title: str = "") -> None:
        """The trouble has left these days, or all. When none is left the alert closes, and says `how`.

        With no `how`, people are told nothing, but the alert's on-call incidents are still resolved.
        """
        left = [day for day in alert.days if days is not None and day not in days]
        if left == alert.days and left:
            return
        alert.days, alert.batch = left, self._batch
        if not left:
            alert.closed_at = now()
            if not alert.called_off:
                self._queue(alert, "success" if how else "close", title or f"Resolved: {alert.title}", how or "Closed.")
            alert.called_off = True
        self._ledger.save([alert])

    def _covering(self, kind: Kind, cause: str, days: Sequence[str]) -> Alert | None:
        """An old fault that was never fixed must not silence the same fault when it comes back."""
        for alert in self._alerts:
            if alert.kind != kind or cause not in alert.causes or (alert.closed_at and kind != "yellow"):
                continue
            seen = _sighting(alert, cause)
            if (
                now() - datetime.fromisoformat(seen["at"]) < _SAME_SHIFT
                or set(days) & set(seen["days"])
                or any(_beside(day, other) for day in days for other in seen["days"][-3:])
            ):
                return alert
        return None

    def _extend(
        self, alert: Alert, causes: Sequence[str], days: Sequence[str], notice: Callable[[], Notification]
    ) -> None:
        # Within a backfill, a warning that comes and goes is told once.
        news = alert.called_off and not (alert.id and self._batch and alert.batch == self._batch)
        alert.sightings = {cause: _sighting(alert, cause) for cause in alert.causes}
        for cause in causes:
            alert.sightings[cause] = {"at": now().isoformat(), "days": sorted({*alert.sightings[cause]["days"], *days})}
        alert.days = sorted({*alert.days, *days})
        alert.batch, alert.touched_at, alert.closed_at = self._batch, now(), None
        if news:
            told = notice()
            alert.title, alert.body, alert.called_off = " ".join(told.title.split()), told.body, False
            alert.audience = [[route.name, route.hash] for route in told.routes]
        self._ledger.save([alert])
        if news:
            self._queue(alert, "failure" if alert.kind in (*URGENT, "blocked") else "warning", alert.title, alert.body)

    def _queue(self, alert: Alert, tone: Tone, title: str, body: str) -> None:
        hours = self._settings.alerts.business_hours
        when = (
            hours.next_open(now(), self._settings.timezone)
            if hours and alert.kind not in (*URGENT, "blocked")
            else now()
        )
        self._ledger.save([Message(alert.id, name, hash_, tone, title, body, when) for name, hash_ in alert.audience])


def _sighting(alert: Alert, cause: str) -> Sighting:
    """Without the days that have been fixed since."""
    seen = alert.sightings.get(cause) or Sighting(at=alert.touched_at.isoformat(), days=alert.days)
    return Sighting(at=seen["at"], days=sorted(set(seen["days"]) & set(alert.days)))


def _beside(one: str, other: str) -> bool:
    """With no more than a weekend between them."""
    try:
        apart = date.fromisoformat(one) - date.fromisoformat(other)
        return abs(apart.days) == 1 or (apart.days == 3 and date.fromisoformat(one).weekday() == 0)
    except ValueError:
        return False
