"""Weekdays and public holidays, as project files name them."""

from collections.abc import Collection
from datetime import date
from functools import cache
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, WithJsonSchema

from dq_assets.config.model import listed
from dq_assets.errors import DqError

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


@cache
def _calendar(code: str) -> Any:
    import holidays

    country, _, region = code.upper().partition("-")
    try:
        return holidays.country_holidays(country, subdiv=region or None, language="en_US")
    except NotImplementedError:
        raise ValueError(f"`{code}` is not a holiday calendar. Use an ISO code such as DK, US or GB-ENG") from None


def holiday_names(code: str | None, day: date) -> list[str]:
    return list(_calendar(code).get_list(day)) if code else []


def is_closed(day: date, open_days: Collection[str], holidays: str | None) -> bool:
    return WEEKDAYS[day.weekday()] not in open_days or bool(holiday_names(holidays, day))


def _known_calendar(code: str) -> str:
    _calendar(code)
    return code


def _weekday(name: str) -> int:
    if name.strip().lower()[:3] not in WEEKDAYS:
        raise ValueError(f"`{name}` is not a weekday. Write them like [mon, tue] or mon-fri")
    return WEEKDAYS.index(name.strip().lower()[:3])


def _weekdays(value: Any) -> tuple[str, ...]:
    days = []
    for span in listed(value):
        first, _, last = str(span).lower().replace(" to ", "-").partition("-")
        start, end = _weekday(first), _weekday(last or first)
        days += [WEEKDAYS[(start + step) % 7] for step in range((end - start) % 7 + 1)]
    return tuple(days)


Holidays = Annotated[str, AfterValidator(_known_calendar)]
Weekdays = Annotated[tuple[str, ...], BeforeValidator(_weekdays), WithJsonSchema({"type": ["array", "string"]})]


def as_day(given: date | str | None) -> date | None:
    try:
        return date.fromisoformat(str(given)[:10]) if given else None
    except ValueError:
        raise DqError(f"`{given}` is not a day. Write it like 2026-01-31.") from None
