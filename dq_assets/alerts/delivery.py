"""Works through the outbox. Each route has a thread and a lock of its own, so that none waits for another."""

import hashlib
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from dq_assets.alerts import retries
from dq_assets.alerts.outcomes import DELIVERED, REFUSED, REJECTED, UNANSWERED, UNCONFIRMED, UNREACHABLE, Outcome
from dq_assets.alerts.routes import Route
from dq_assets.alerts.transport import Outgoing, destination_of, load_apprise, plugins_of, send
from dq_assets.clock import now
from dq_assets.ledger.alerts import AlertLedger, Message

Lock = Callable[[str], AbstractContextManager[None]]

ROUTES_AT_ONCE = 16
_SECONDS = 30.0  # After this no send starts and the caller goes on. A send that is under way still ends and is noted.
_OPENING_SECONDS = 1.0  # On-call services open an incident after they reply, and drop a recovery that comes first.
_MOVED = "The route now names another account or key. If the incident is still open on the old one, resolve it by hand."


def is_valid(route: Route) -> bool:
    return bool(plugins_of(route))


def deliver(
    ledger: AlertLedger, lock: Lock, routes: Sequence[Route], due: Sequence[Message], retry_now: bool
) -> list[str]:
    """Sends what waits on the routes of the `due` messages. Returns what went wrong, in whole sentences."""
    load_apprise()
    round_ = _Round(ledger, lock, routes, retry_now, time.monotonic() + _SECONDS)
    names = dict.fromkeys(message.route for message in sorted(due, key=lambda message: message.tries))
    pool = ThreadPoolExecutor(ROUTES_AT_ONCE, "dq-alerts")
    futures = {name: pool.submit(round_.drain, name) for name in names}
    done = wait(futures.values(), _SECONDS).done
    pool.shutdown(wait=False, cancel_futures=True)
    return [
        problem
        for name, future in futures.items()
        for problem in (future.result() if future in done else [_slow(name)])
    ]


def abandon_unroutable(ledger: AlertLedger, routes: Sequence[Route], alert_ids: Collection[int | None]) -> None:
    """Gives up the messages of these alerts whose route is gone for good."""
    for message in ledger.waiting():
        if message.alert_id in alert_ids:
            opening = ledger.opening(message) if message.is_recovery else None
            if not _find_route(ledger, routes, opening or message):
                retries.record(message, {message.url_hash: Outcome(REFUSED, _gone(opening))})
                ledger.save([message])


def send_test(project: Path, route: Route) -> str | None:
    """None if it was delivered, and else why not. An on-call incident that it opens is resolved."""
    title, body = (
        f"Test of the route {route.name}",
        f"This is a test from the project {project.name}. Nothing is wrong.",
    )
    # The same key each time, so that the next test resolves an incident that this one could not.
    key = f"dq-test-{hashlib.sha256(f'{project} {route.name}'.encode()).hexdigest()[:16]}"
    error = retries.explain(send(route, Outgoing(title, body, "info", key, route.name)).values())
    if not destination_of(route):
        return error
    time.sleep(_OPENING_SECONDS)
    unresolved = retries.explain(send(route, Outgoing(title, "The test is over.", "close", key, route.name)).values())
    return error or (unresolved and f"The test's incident could not be resolved. {unresolved}")


@dataclass(frozen=True)
class _Round:
    ledger: AlertLedger
    lock: Lock
    routes: Sequence[Route]
    retry_now: bool
    deadline: float

    def drain(self, name: str) -> list[str]:
        """Sends the messages of one route, oldest first. Returns what went wrong."""
        problems: list[str] = []
        unfinished: dict[int | None, list[Message]] = {}  # By alert. A recovery must not overtake its alert.
        with self.lock(f"outbox-{hashlib.sha256(name.encode()).hexdigest()[:16]}"):
            for message in self.ledger.waiting(name):
                earlier = unfinished.setdefault(message.alert_id, [])
                if retries.is_due(message, self.retry_now) and all(map(retries.finished, earlier)):
                    if time.monotonic() > self.deadline:
                        problems.append(_slow(name))
                        break
                    statuses = self._try(message, earlier)
                    if message.last_error:
                        fate = "was not delivered in full" if message.ended_at else "is waiting to be tried again"
                        problems.append(f"An alert {fate}. {name}: {message.last_error}")
                    if statuses and statuses <= {UNREACHABLE, UNANSWERED}:
                        break
                if not message.ended_at:
                    earlier.append(message)
        return list(dict.fromkeys(problems))

    def _try(self, message: Message, earlier: Sequence[Message]) -> set[str]:
        """Sends it to the recipients that lack it, but have had the `earlier` ones. Returns their statuses."""
        opening = self.ledger.opening(message) if message.is_recovery else None
        if route := _find_route(self.ledger, self.routes, opening or message):
            held = {recipient for ahead in earlier for recipient in ahead.recipients.keys() - retries.finished(ahead)}
            outcomes = self._send(route, message, opening, retries.finished(message) | held)
        elif message.tone == "close" and not (opening and opening.destination):
            outcomes = {}
        else:
            # Another process may still have the route, or its table's file may be about to be fixed.
            outcomes = {message.url_hash: Outcome(REJECTED, _gone(opening))}
        retries.record(message, outcomes, earlier[-1] if earlier else None)
        self.ledger.save([message])
        return {outcome.status for outcome in outcomes.values()}

    def _send(self, route: Route, message: Message, opening: Message | None, skip: set[str]) -> dict[str, Outcome]:
        message.url_hash, message.destination = route.hash, destination_of(route)
        if opening and opening.ended_at and message.destination:
            time.sleep(max(0, _OPENING_SECONDS - abs(now() - opening.ended_at).total_seconds()))
        old_title = opening.title if opening and opening.destination is None and not opening.last_error else None
        key = self.ledger.key(message.alert_id)
        outcomes = send(route, Outgoing(message.title, message.body, message.tone, key, message.route, old_title), skip)
        if opening and opening.destination and opening.destination != message.destination:
            # The service accepts a recovery for an incident that it does not have, so its reply proves nothing.
            return {
                recipient: Outcome(UNCONFIRMED, _MOVED) if outcome.status == DELIVERED else outcome
                for recipient, outcome in outcomes.items()
            }
        return outcomes


def _find_route(ledger: AlertLedger, routes: Sequence[Route], message: Message) -> Route | None:
    """By its URL; else by its on-call account; else by its name, so that a mistyped URL can be fixed."""
    if same := next((route for route in routes if route.hash == message.url_hash), None):
        return same
    # The next subscriber in a list is someone else.
    named = next((route for route in routes if route.name == message.route and " subscriber " not in route.name), None)
    if named and named.hash in ledger.url_hashes(message.alert_id):
        named = None  # It has only moved up the list, and has a message of its own.
    if not message.destination:
        return named
    if same := next((route for route in routes if destination_of(route) == message.destination), None):
        return same
    return named if named and (not message.ended_at or destination_of(named)) else None


def _gone(opening: Message | None) -> str:
    advice = " Resolve its incident by hand." if opening and opening.destination else ""
    return f"This route is no longer set.{advice}"


def _slow(name: str) -> str:
    return f"An alert is still waiting. {name}: The route is slow."
