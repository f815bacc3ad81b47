"""De-duplicates alerts, and queues their messages."""

from calendar import MONDAY
from collections.abc import Callable, Collection, Iterable
from datetime import date, datetime, timedelta

from dq_assets.alerts.messages import Notification
from dq_assets.alerts.routes import URGENT
from dq_assets.clock import now
from dq_assets.ledger.records import Alert, Kind, Message, Sighting, Tone
from dq_assets.partitions import PartitionKey, days_apart, format_key
from dq_assets.project.project import Project

type Keys = Iterable[PartitionKey | str]  # Another team's asset can have any text as a key.

# These are stored in the ledger: three causes, and what stands for the keys when a whole table has the problem.
MISTAKE, OUTSIDE_CHANGE, LOST_SOURCE = "a mistake", "an outside change", "a lost source"
WHOLE_TABLE = "source"
_FAILURES = (*URGENT, "blocked")
_REPEAT_WINDOW = timedelta(hours=12)


class Deduplicator:
    """The alerts of one table or asset. Use it inside the transaction that records what they are about."""

    def __init__(self, project: Project, subject: str, invocation: str = "") -> None:
        self._ledger, self._settings = project.alerts, project.folder.settings
        self._subject, self._invocation = subject, invocation
        self._alerts = self._ledger.alerts(subject, only_open=True, invocation=invocation)

    def open_alerts(self, *kinds: Kind, cause: str | None = None) -> list[Alert]:
        alerts = [alert for alert in self._alerts if alert.kind in kinds and not alert.closed_at]
        return [alert for alert in alerts if cause is None or cause in alert.causes]

    def new_causes(self, kind: Kind, causes: Collection[str], keys: Keys) -> list[str]:
        """The causes that no alert covers."""
        days = _as_stored(keys)
        return [cause for cause in causes if not self._covering(kind, cause, days)]

    def report(self, kind: Kind, causes: Collection[str], keys: Keys, compose: Callable[[], Notification]) -> Alert:
        """Adds the keys to the alerts that cover some of the causes, and opens one for the rest. Returns the newest."""
        causes, days = causes or [kind], _as_stored(keys)
        new = Alert(self._subject, kind, sorted(self.new_causes(kind, causes, days)), [], called_off=True)
        alert_of = {cause: self._covering(kind, cause, days) or new for cause in causes}
        if new.causes:
            self._alerts.insert(0, new)
        affected = [alert for alert in self._alerts if alert in alert_of.values()]
        for alert in affected:
            self._extend(alert, [cause for cause in causes if alert_of[cause] is alert], days, compose)
        return affected[0]

    def resolve(self, alert: Alert, keys: Keys | None, body: str | None, title: str = "") -> None:
        """Resolves the alert for these partitions, or for all. When none is left it closes, and sends `body`.

        With no `body`, people get no message, but the alert's on-call incidents are still resolved.
        """
        remaining = [] if keys is None else sorted(set(alert.days) - _as_stored(keys))
        if remaining and remaining == alert.days:
            return
        alert.days, alert.invocation = remaining, self._invocation
        if not remaining:
            alert.closed_at = now()
            if not alert.called_off:
                tone: Tone = "success" if body else "close"
                self._queue(alert, tone, title or f"Resolved: {alert.title}", body or "Closed.")
            alert.called_off = True
        self._ledger.save([alert])

    def _covering(self, kind: Kind, cause: str, days: set[str]) -> Alert | None:
        """The alert that saw the cause lately or nearby. An old, unfixed fault must not silence its own return."""
        for alert in self._alerts:
            if alert.kind != kind or cause not in alert.causes or (alert.closed_at and kind != "yellow"):
                continue
            sighting = _sighting(alert, cause)
            is_recent = now() - datetime.fromisoformat(sighting["at"]) < _REPEAT_WINDOW
            is_adjacent = any(_are_adjacent(day, other) for day in days for other in sighting["days"][-3:])
            if is_recent or is_adjacent or days.intersection(sighting["days"]):
                return alert
        return None

    def _extend(self, alert: Alert, causes: list[str], days: set[str], compose: Callable[[], Notification]) -> None:
        # Within a backfill, a warning that comes and goes is sent once.
        should_send = alert.called_off and not (alert.id and self._invocation and alert.invocation == self._invocation)
        alert.sightings = {cause: _sighting(alert, cause) for cause in alert.causes}
        for cause in causes:
            alert.sightings[cause] = {"at": now().isoformat(), "days": sorted({*alert.sightings[cause]["days"], *days})}
        alert.days = sorted({*alert.days, *days})
        alert.invocation, alert.touched_at, alert.closed_at = self._invocation, now(), None
        if should_send:
            title, alert.body, routes = compose()
            alert.title, alert.called_off = " ".join(title.split()), False
            alert.audience = [[route.name, route.hash] for route in routes]
        self._ledger.save([alert])
        if should_send:
            self._queue(alert, "failure" if alert.kind in _FAILURES else "warning", alert.title, alert.body)

    def _queue(self, alert: Alert, tone: Tone, title: str, body: str) -> None:
        when, hours = now(), self._settings.alerts.business_hours
        if hours and alert.kind not in _FAILURES:
            when = hours.next_open(when, self._settings.timezone)
        self._ledger.save([Message(alert.id, name, hash_, tone, title, body, when) for name, hash_ in alert.audience])


def _as_stored(keys: Keys) -> set[str]:
    return {key if isinstance(key, str) else format_key(key) for key in keys}


def _sighting(alert: Alert, cause: str) -> Sighting:
    """When and where the cause was last seen, without the partitions that have been fixed since."""
    last = alert.sightings.get(cause) or Sighting(at=alert.touched_at.isoformat(), days=alert.days)
    return Sighting(at=last["at"], days=sorted(set(last["days"]) & set(alert.days)))


def _are_adjacent(key: str, other: str) -> bool:
    """Whether they are days with no more than a weekend between them."""
    try:
        gap = days_apart(date.fromisoformat(other), day := date.fromisoformat(key))
    except ValueError:
        return False
    return abs(gap) == 1 or (gap == 3 and day.weekday() == MONDAY)
