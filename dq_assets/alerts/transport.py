"""Sends one message on one route through Apprise, and reports the outcome for each recipient."""

import logging
from collections.abc import Collection
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any

from dq_assets.alerts import on_call
from dq_assets.alerts.formatting import fit
from dq_assets.alerts.outcomes import DELIVERED, REFUSED, REJECTED, Outcome, failure_in
from dq_assets.alerts.routes import Route, digest
from dq_assets.ledger.records import Tone

_REPLY_SECONDS = 15.0  # Unless the URL sets `rto`. Apprise's own 4 s is too short for many a webhook.
_INVALID = Outcome(REJECTED, "This is not an Apprise URL, such as mailto://…, slack://… or json://….")
_UNEXPLAINED = Outcome(REJECTED, "Apprise could not send it. To see why, try the URL with `apprise -vv -b test`.")
_NO_KEY = Outcome(REFUSED, "The incident was opened with no alias. Close it by hand.")


@dataclass(frozen=True)
class Outgoing:
    title: str
    body: str
    tone: Tone
    key: str  # Of its alert.
    route: str  # The name that it was addressed to, which the route may have lost since.
    title_in_format_0002: str | None = None  # For a recovery whose alert was sent under that format.


class _Tracker:
    """Takes over the two calls by which a plugin asks about each recipient and reports it done."""

    def __init__(self, scope: str, skip: Collection[str]) -> None:
        self._scope, self._skip = scope, skip
        self.whole = self._current = digest(scope)  # The recipient of a plugin that names none.
        self._asked: list[str] = []
        self._outcomes: dict[str, Outcome] = {}
        self._last_failure = _UNEXPLAINED

    def is_delivered(self, key: object, per_message: bool = False) -> bool:
        if not (recipient := self._recipient(key)):
            return False
        self._asked.append(recipient)
        self._current = self.whole if recipient in self._skip else recipient
        return recipient in self._skip

    def mark_delivered(self, key: object, per_message: bool = False) -> None:
        if recipient := self._recipient(key):
            self._outcomes[recipient], self._current = Outcome(DELIVERED), self.whole

    def fail(self, failure: Outcome) -> None:
        self._outcomes[self._current] = self._last_failure = failure

    def outcomes(self, succeeded: bool) -> dict[str, Outcome]:
        tried = [recipient for recipient in self._asked or [self.whole] if recipient not in self._skip]
        if succeeded:
            return dict.fromkeys(tried, Outcome(DELIVERED))
        # Some plugins ask about all their recipients first, and then send to them in one request.
        outcomes = dict.fromkeys(tried, self._last_failure) | self._outcomes
        if all(outcome.status == DELIVERED for outcome in outcomes.values()):
            outcomes[self.whole] = self._last_failure
        return outcomes

    def _recipient(self, key: object) -> str | None:
        """Apprise asks about the message as a whole with a bare `object()`."""
        return None if type(key) is object else digest(f"{self._scope} {key!r}")


_tracker: ContextVar[_Tracker | None] = ContextVar("tracker", default=None)


def _intercept(record: logging.LogRecord) -> bool:
    """Records failures. It lets no record through to a handler, since Apprise's log quotes URLs."""
    if (tracker := _tracker.get()) and (failure := failure_in(record)):
        tracker.fail(failure)
    return False


@cache
def load_apprise() -> Any:
    """Imports Apprise, which is slow, and takes over its log. Call this before starting threads that send."""
    import apprise

    log = logging.getLogger("apprise")
    log.propagate = False
    log.setLevel(logging.DEBUG)
    log.addFilter(_intercept)
    return apprise


def plugins_of(route: Route) -> list[Any]:
    """One for each URL in the route, or none if any is invalid."""
    plugins = load_apprise().Apprise()
    return list(plugins) if plugins.add(route.url) else []


def destination_of(route: Route) -> str:
    """A hash of the route's on-call account, which outlasts edits to the rest of its URL. Empty if it has none."""
    accounts = "".join(map(on_call.account_of, plugins_of(route)))
    return accounts and digest(accounts)


def send(route: Route, message: Outgoing, skip: Collection[str] = ()) -> dict[str, Outcome]:
    """The outcomes by a hash of the recipient. Those in `skip` are left out."""
    if not (plugins := plugins_of(route)):
        return {route.hash: _INVALID}
    outcomes: dict[str, Outcome] = {}
    for index, plugin in enumerate(plugins):
        tracker = _Tracker(f"{route.url} {index}", skip)
        if tracker.whole in skip or (message.tone == "close" and not on_call.account_of(plugin)):
            continue
        plugin.is_delivered, plugin.mark_delivered = tracker.is_delivered, tracker.mark_delivered
        token = _tracker.set(tracker)
        try:
            succeeded = _notify(plugin, message, tracker)
        except Exception as error:  # A plugin's bug must stop no other route, and its words may quote the URL.
            tracker.fail(Outcome(REJECTED, f"Apprise raised {type(error).__name__}."))
            succeeded = False
        finally:
            _tracker.reset(token)
        outcomes |= tracker.outcomes(succeeded)
    return outcomes


def _notify(plugin: Any, message: Outgoing, tracker: _Tracker) -> bool:
    if "socket_read_timeout" not in vars(plugin):
        plugin.socket_read_timeout = max(plugin.socket_read_timeout, _REPLY_SECONDS)
    if type(plugin).__name__ == "NotifyEmail":
        _address_copies(plugin)
    title, body = fit(plugin, message.title, message.body)
    incident = on_call.incident_key(plugin, message.key, message.route)
    if on_call.account_of(plugin) and message.tone in ("success", "close"):
        key: str | None = incident
        if message.title_in_format_0002 is not None:
            key = on_call.key_in_format_0002(plugin, message.key, message.title_in_format_0002)
        if key is None:
            tracker.fail(_NO_KEY)
            return False
        return on_call.resolve(plugin, key, title, body)
    on_call.prepare_trigger(plugin, incident, message.body)
    return bool(plugin.notify(body=body or ".", title=title, notify_type=message.tone, body_format="text"))


def _address_copies(email: Any) -> None:
    """Makes `cc` and `bcc` recipients of their own. Apprise would send them a copy for each `to`, and on each retry."""
    copied = (email.cc | email.bcc) - {address for _, address in email.targets}
    email.targets += [(email.names.get(address, False), address) for address in sorted(copied)]
    email.cc, email.bcc = set(), set()
