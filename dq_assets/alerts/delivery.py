"""Sends what waits in the outbox, through Apprise. A message is kept until it has been delivered."""

import logging
import re
from collections.abc import Sequence
from datetime import timedelta
from urllib.parse import unquote

from dq_assets.alerts.routes import Route
from dq_assets.ledger.alerts import AlertLedger
from dq_assets.ledger.records import now

_FIRST_WAIT, _LONGEST_WAIT = 15, 1800  # Seconds. Each wait is twice the one before.


def deliver(ledger: AlertLedger, routes: Sequence[Route], retry_now: bool = False) -> list[str]:
    """Returns what went wrong. Call it under a lock, so that two processes do not both send a message."""
    by_hash, by_name = (
        {each.hash: each for each in routes},
        {each.name: each for each in routes if " subscriber " not in each.name},
    )
    down: dict[str, str] = {}
    behind: set[tuple[int | None, str]] = set()  # A recovery must not overtake its alert.
    for message in ledger.waiting():
        # By name too, so that a mistyped URL can be mended without losing what waited for it. But the next
        # subscriber in a list is someone else.
        route, turn = by_hash.get(message.url_hash) or by_name.get(message.route), (message.alert_id, message.route)
        if (
            turn in behind
            or (route and route.name in down)
            or (message.not_before > now() and not (retry_now and message.tries))
        ):
            behind.add(turn)
            continue
        route = route and _resolving(route, ledger, message.alert_id)
        error = send(route, message.title, message.body, message.tone) if route else "This route is no longer set."
        message.tries, message.last_error = message.tries + 1, error
        if error:
            wait = min(_FIRST_WAIT * 2 ** min(message.tries - 1, 10), _LONGEST_WAIT)
            message.not_before, down[route.name if route else message.route] = now() + timedelta(seconds=wait), error
            behind.add(turn)
        # Another environment may still have a route that this one lacks, but not for ever.
        if not error or (not route and message.tries >= 50):
            message.ended_at = now()
        ledger.save([message])
    return [f"{name}: {error}" for name, error in down.items()]


def _resolving(route: Route, ledger: AlertLedger, alert_id: int | None) -> Route:
    """Left alone, Apprise would page someone with the recovery, as an incident of its own."""
    if not route.url.lower().startswith("pagerduty://") or re.search(r"[?&](?:action|dedup)=", route.url):
        return route
    return route.with_query(f"action=map&dedup={key}") if (key := ledger.key(alert_id)) else route


def is_valid(route: Route) -> bool:
    import apprise

    logging.getLogger("apprise").propagate = False  # Its log quotes URLs.
    return bool(apprise.Apprise().add(route.url))


def send(route: Route, title: str, body: str, tone: str) -> str | None:
    """None if it was delivered, and else why not."""
    import apprise

    if not is_valid(route):
        return "This is not an Apprise URL, such as mailto://…, slack://… or json://…."
    with apprise.LogCapture(level=logging.WARNING, fmt="%(message)s") as log:  # type: ignore[no-untyped-call]
        if apprise.Apprise(route.url).notify(body, title, tone, body_format=apprise.NotifyFormat.TEXT):
            return None
        said = " ".join(log.getvalue().split())[:300]
    for secret in sorted(set(re.split(r"[/:@?&=]", unquote(route.url))[1:]), key=len, reverse=True):
        said = said.replace(secret, "…") if len(secret) > 3 else said
    return said or "It could not be delivered."
