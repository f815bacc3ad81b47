"""How templates write numbers and times."""

from datetime import datetime
from typing import Any

from rich.filesize import decimal

from dq_assets.checks.wording import percent
from dq_assets.clock import now

_DASH = "–"  # noqa: RUF001


def number(value: Any) -> str:
    if value is None:
        return _DASH
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 1000 else f"{value:.4g}"


def size(value: int | None) -> str:
    return _DASH if value is None else decimal(value)


def duration(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 1.5 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.1f} s" if seconds >= 0.095 else "<0.1 s"


def ago(moment: datetime | None) -> str:
    if moment is None:
        return "never"
    seconds = (now() - moment).total_seconds()
    return "just now" if seconds < 90 else f"{duration(seconds)} ago"


def utc(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC" if moment else _DASH


FILTERS = {function.__name__: function for function in (number, size, duration, ago, utc, percent)}
