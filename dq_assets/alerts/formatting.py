"""Fits a message to a service: within its limits, and with no mention or markup from the data."""

import re
from bisect import bisect_right
from collections.abc import Callable
from typing import Any

_LEAD = re.compile(r"(?:Look: .*\n?)?(?:Next: .*\n?)?")
_SHORTEST_TITLE, _LONGEST_TITLE = 12, 250
_SEPARATOR_BYTES = {"text": 2, "markdown": 3, "html": 15}  # What Apprise adds when it puts the title into the body.

# Where Apprise 2.5 differs from the service's own limits.
_LIMITS = {
    "NotifyOpsgenie": {"title_maxlen": 130},
    "NotifyJira": {"title_maxlen": 130},
    "NotifySplunk": {"body_maxlen": 20_480},
    "NotifyWorkflows": {"body_maxlen": 4_000},  # Teams takes 28 kB of JSON, in which a byte may need six.
}
_ALWAYS_MARKDOWN = {"NotifyDiscord", "NotifyFluxer", "NotifyGuilded", "NotifyMattermost"}
_CHATS = _ALWAYS_MARKDOWN | {
    "NotifyFlock",
    "NotifyGoogleChat",
    "NotifyMatrix",
    "NotifyRevolt",
    "NotifyRocketChat",
    "NotifyRyver",
    "NotifySlack",
    "NotifyTelegram",
    "NotifyWebexTeams",
    "NotifyWorkflows",
    "NotifyZulip",
}


def fit(plugin: Any, title: str, body: str) -> tuple[str, str]:
    """Truncates the details first, then the title, and the link and the command last.

    Sizes are in UTF-8 bytes, which is safe whether the service counts bytes, UTF-16 units or characters.
    """
    from apprise import NotifyFormat, OverflowMode
    from apprise.conversion import convert_between

    service, markup = type(plugin).__name__, plugin.resolve_format(NotifyFormat.TEXT)
    vars(plugin).update(_LIMITS.get(service, {}))
    # By default Apprise enforces no limit. Some plugins escape the text once more, and only they can shorten that.
    plugin.overflow_mode, plugin.maxlen_in_bytes = OverflowMode.TRUNCATE, True

    def size(text: str) -> int:
        return _bytes(convert_between(NotifyFormat.TEXT, markup, text))  # type: ignore[no-untyped-call]

    lead = match[0] if (match := _LEAD.match(body)) else ""
    details = body[len(lead) :]
    if service in _CHATS:
        escape = service in _ALWAYS_MARKDOWN and markup == NotifyFormat.TEXT
        title, details = _defuse_markup(title, escape), _defuse_markup(details, escape)
    room = plugin.body_maxlen
    if plugin.title_maxlen > 0:
        title = truncate(title, plugin.title_maxlen)
    if plugin.title_maxlen <= 0 or plugin.overflow_amalgamate_title:
        separator = max(_SEPARATOR_BYTES[markup.value], plugin.overflow_buffer)
        spare = room - separator - size(lead.rstrip())
        title = truncate(truncate(title, _LONGEST_TITLE), spare, size) if spare >= _SHORTEST_TITLE else ""
        room -= size(title) + separator if title else 0
    if size(lead) >= room:
        return title, truncate(lead.rstrip(), room, size)
    return title, lead + truncate(details, room - size(lead), size)


def _bytes(text: str) -> int:
    return len(text.encode(errors="replace"))


def truncate(text: str, limit: int, size: Callable[[str], int] = _bytes) -> str:
    if size(text) <= limit:
        return text
    # Three dots, since "…" is not in the alphabet of an SMS.
    kept = bisect_right(range(min(len(text), limit)), limit, key=lambda end: size(f"{text[:end]}...")) - 1
    return f"{text[:kept].rstrip()}..." if kept > 0 else ""


def _defuse_markup(text: str, escape: bool) -> str:
    """A zero-width space breaks `@here`, `<!channel>`, `<at>` and `[label](link)` on every chat service."""
    text = re.sub(r"@|<(?=[^\s=])|\](?=\()", "\\g<0>\u200b", text)
    return re.sub(r"[\\*_~`|\[]", r"\\\g<0>", text) if escape else text
