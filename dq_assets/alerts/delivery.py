"""Works through the outbox. Each route has a thread and a lock of its own, so that none waits for another."""

import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from dq_assets.alerts import retries, transport
from dq_assets.alerts.outcomes import DELIVERED, REFUSED, REJECTED, UNANSWERED, UNCONFIRMED, UNREACHABLE, Outcome
from dq_assets.alerts.routes import Route, all_routes, digest
from dq_assets.alerts.transport import Outgoing, destination_of
from dq_assets.clock import now
from dq_assets.ledger.records import Message
from dq_assets.project.project import Project

ROUTES_AT_ONCE = 16
_SECONDS = 30.0  # After this no send starts and the caller goes on. A send that is under way is still recorded.
_OPENING_SECONDS = 1.0  # On-call services open an incident after they reply, and drop a recovery that comes first.
_MOVED = "The route now names another account or key. If the incident is still open on the old one, resolve it by hand."
_SLOW = "An alert is still waiting. {route}: The route is slow."


class Delivery:
    """One pass over the outbox."""

    def __init__(self, project: Project, retry_now: bool = False) -> None:
        self._ledger, self._lock = project.alerts, project.database.lock
        self._routes, self._retry_now = all_routes(project), retry_now

    def send(self, due: Sequence[Message]) -> list[str]:
        """Sends what waits on the routes of the `due` messages. Returns what went wrong, in whole sentences."""
        transport.load_apprise()
        deadline = time.monotonic() + _SECONDS
        names = dict.fromkeys(message.route for message in sorted(due, key=lambda message: message.tries))
        pool = ThreadPoolExecutor(ROUTES_AT_ONCE, "dq-alerts")
        futures = {name: pool.submit(self._drain, name, deadline) for name in names}
        done = wait(futures.values(), _SECONDS).done
        pool.shutdown(wait=False, cancel_futures=True)
        problems = []
        for name, future in futures.items():
            problems += future.result() if future in done else [_SLOW.format(route=name)]
        return problems

    def abandon_unroutable(self, alert_ids: Collection[int | None]) -> None:
        """Gives up the messages of these alerts whose route is gone for good."""
        for message in self._ledger.waiting():
            if message.alert_id in alert_ids:
                opening = self._ledger.opening(message) if message.is_recovery else None
                if not self._find_route(opening or message):
                    retries.record(message, {message.url_hash: Outcome(REFUSED, _route_is_gone(opening))})
                    self._ledger.save([message])

    def _drain(self, name: str, deadline: float) -> list[str]:
        """Sends the messages of one route, oldest first. Returns what went wrong."""
        problems: list[str] = []
        unfinished: dict[int | None, list[Message]] = {}  # By alert. A recovery must not overtake its alert.
        with self._lock(f"outbox-{digest(name)}"):
            for message in self._ledger.waiting(name):
                earlier = unfinished.setdefault(message.alert_id, [])
                if retries.is_due(message, self._retry_now) and all(map(retries.finished, earlier)):
                    if time.monotonic() > deadline:
                        problems.append(_SLOW.format(route=name))
                        break
                    statuses = self._try(message, earlier)
                    if message.last_error:
                        state = "was not delivered in full" if message.ended_at else "is waiting to be tried again"
                        problems.append(f"An alert {state}. {name}: {message.last_error}")
                    if statuses and statuses <= {UNREACHABLE, UNANSWERED}:
                        break
                if not message.ended_at:
                    earlier.append(message)
        return list(dict.fromkeys(problems))

    def _try(self, message: Message, earlier: Sequence[Message]) -> set[str]:
        """Sends it to the recipients that lack it, but have had the `earlier` ones. Returns their statuses."""
        opening = self._ledger.opening(message) if message.is_recovery else None
        if route := self._find_route(opening or message):
            held = {recipient for ahead in earlier for recipient in ahead.recipients.keys() - retries.finished(ahead)}
            outcomes = self._send_on(route, message, opening, retries.finished(message) | held)
        elif message.tone == "close" and not (opening and opening.destination):
            outcomes = {}
        else:
            # Another process may still have the route, or its table's file may be about to be fixed.
            outcomes = {message.url_hash: Outcome(REJECTED, _route_is_gone(opening))}
        retries.record(message, outcomes, earlier[-1] if earlier else None)
        self._ledger.save([message])
        return {outcome.status for outcome in outcomes.values()}

    def _send_on(self, route: Route, message: Message, opening: Message | None, skip: set[str]) -> dict[str, Outcome]:
        message.url_hash, message.destination = route.hash, destination_of(route)
        if opening and opening.ended_at and message.destination:
            time.sleep(max(0, _OPENING_SECONDS - abs(now() - opening.ended_at).total_seconds()))
        old_title = opening.title if opening and opening.destination is None and not opening.last_error else None
        key = self._ledger.key(message.alert_id)
        outgoing = Outgoing(message.title, message.body, message.tone, key, message.route, old_title)
        outcomes = transport.send(route, outgoing, skip)
        if opening and opening.destination and opening.destination != message.destination:
            # The service accepts a recovery for an incident that it does not have, so its reply proves nothing.
            delivered = [recipient for recipient, outcome in outcomes.items() if outcome.status == DELIVERED]
            outcomes |= dict.fromkeys(delivered, Outcome(UNCONFIRMED, _MOVED))
        return outcomes

    def _find_route(self, message: Message) -> Route | None:
        """By its URL; else by its on-call account; else by its name, so that a mistyped URL can be fixed."""
        if same := next((route for route in self._routes if route.hash == message.url_hash), None):
            return same
        named = next((route for route in self._routes if route.name == message.route), None)
        # The next subscriber in a list is someone else. A route that has only moved up has a message of its own.
        if named and (" subscriber " in named.name or named.hash in self._ledger.url_hashes(message.alert_id)):
            named = None
        if not message.destination:
            return named
        if same := next((route for route in self._routes if destination_of(route) == message.destination), None):
            return same
        return named if named and (not message.ended_at or destination_of(named)) else None


def _route_is_gone(opening: Message | None) -> str:
    advice = " Resolve its incident by hand." if opening and opening.destination else ""
    return f"This route is no longer set.{advice}"


def send_test(project: Path, route: Route) -> str | None:
    """None if it was delivered, and else why not. An on-call incident that it opens is resolved."""
    title, body = f"Test of the route {route.name}", f"This is a test from the project {project.name}."
    # The same key each time, so that the next test resolves an incident that this one could not.
    key = "dq-test-" + digest(f"{project} {route.name}")
    opening = Outgoing(title, f"{body} Nothing is wrong.", "info", key, route.name)
    error = retries.explain(transport.send(route, opening).values())
    if not destination_of(route):
        return error
    time.sleep(_OPENING_SECONDS)
    closing = Outgoing(title, "The test is over.", "close", key, route.name)
    unresolved = retries.explain(transport.send(route, closing).values())
    return error or (unresolved and f"The test's incident could not be resolved. {unresolved}")
