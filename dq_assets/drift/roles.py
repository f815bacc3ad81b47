"""Infers each column's role from its name, its type and its first days, and so which monitors it gets."""

import re
from collections.abc import Sequence
from datetime import date
from itertools import pairwise
from statistics import fmean, median
from typing import NamedTuple

from dq_assets.drift.monitors import Role
from dq_assets.partitions import add_days
from dq_assets.sql import types

SETTLED_AFTER = 14  # Days with values. No series is evaluated sooner, so a role never depends on the day under test.
MAX_CATEGORIES = 200
_MAX_DAILY_CATEGORIES = 120  # Which leaves room under the cap for later values.
_MIN_SIMILARITY = 0.5  # Values recur if the Jaccard similarity of one day and the next is so high.
_UNIQUE_SHARE = 0.95

_IDENTIFIER = re.compile(
    r"(?i:(?:^|[\W_])(?:id|key|uuid|guid|no|nr|number|code|zip|postcode|sku))$|[a-z](?:I[Dd]|No|Key|Code)$"
)
_NAMED_AS_TIME = re.compile(
    r"(?i)(?:^|[\W_])(?:year|yr|quarter|qtr|month|mon|week|wk|day|weekday|dow|date|dt|ds|period|season)(?:$|[\W_])|^is_?(?:weekend|holiday)"
)
_DATE_PARTS = "%Y %y %m %d %j %u %w %a %A %b %B %V %U %W %Y%m %Y-%m %Y%m%d %Y-%m-%d %G-W%V %G%V".split()  # noqa: SIM905


class ColumnProfile(NamedTuple):
    """A column on one day."""

    day: str
    present: int
    distinct: int
    least: str
    greatest: str
    minhash: list[int]  # A MinHash signature of its values.


def role_of(name: str, type_: str, days: Sequence[ColumnProfile], sensitive: bool) -> Role:
    kind = types.kind(type_)
    if kind in ("other", "blank"):
        return "other"
    if sensitive:
        return "private"
    if kind in types.TIMES or _restates_the_day(name, days) or _is_dates(days):
        return "time"
    if kind == "boolean":
        return "flag"
    distinct, present = median(day.distinct for day in days), median(day.present for day in days)
    recurs = len(days) > 2 and _similarity(days) >= _MIN_SIMILARITY
    is_named_id = bool(_IDENTIFIER.search(name))
    if kind != "text" and not is_named_id:
        # Like a flight's number: scattered whole numbers that come once a day, and the same ones every day.
        are_labels = (
            kind == "integer" and recurs and distinct >= max(20, 0.75 * present) and _range(days) > 3 * distinct
        )
        if not are_labels and not (kind == "integer" and _counts_up(days)):
            return "number"
    is_plain_text = kind == "text" and not is_named_id
    # A table with one row a region repeats no value within a day, but has the same ones on each.
    repeats = is_plain_text and distinct <= present / 3 and not _counts_up(days)
    if distinct <= _MAX_DAILY_CATEGORIES and (recurs or repeats):
        return "category" if kind == "text" else "code"
    if is_plain_text:
        return "text"
    return "key" if distinct >= _UNIQUE_SHARE * present else "identifier"


def _similarity(days: Sequence[ColumnProfile]) -> float:
    return fmean(a == b for day, later in pairwise(days) for a, b in zip(day.minhash, later.minhash, strict=True))


def _restates_the_day(name: str, days: Sequence[ColumnProfile]) -> bool:
    """It has one value a day, and that is a part of the date. A constant 1 is a month only if it is named so."""
    if any(day.distinct > 1 for day in days):
        return False
    values = [day.least.removesuffix(".0").lstrip("0").lower() for day in days]
    if len(set(values)) == 1:
        return bool(_NAMED_AS_TIME.search(name))

    def matching_parts(profile: ColumnProfile, value: str) -> set[tuple[int, str]]:
        day = date.fromisoformat(profile.day)
        # A load's date is often the day before or after, and weekdays are counted from several starts.
        texts = {(shift, part): add_days(day, shift).strftime(part) for shift in (-1, 0, 1) for part in _DATE_PARTS}
        texts |= {(0, f"{prefix}quarter"): f"{prefix}{(day.month + 2) // 3}" for prefix in ("", "Q")}
        return {key for key, text in texts.items() if text.lstrip("0").lower() == value}

    return bool(_NAMED_AS_TIME.search(name) or set.intersection(*map(matching_parts, days, values, strict=False)))


def _is_dates(days: Sequence[ColumnProfile]) -> bool:
    """Dates kept as numbers or text, like 20260131."""
    return all(
        re.fullmatch(r"(?:19|20)\d\d(-?)(?:0\d|1[0-2])\1[0-3]\d(?:[T ].*)?", end)
        for day in days
        for end in (day.least, day.greatest)
    )


def _range(days: Sequence[ColumnProfile]) -> float:
    return median(float(day.greatest) - float(day.least) for day in days)


def _counts_up(days: Sequence[ColumnProfile]) -> bool:
    """Each day's values begin where the day before ended."""
    ends = [((len(day.least), day.least), (len(day.greatest), day.greatest)) for day in days if day.distinct > 1]
    return len(ends) > 2 and all(later[0] >= earlier[1] for earlier, later in pairwise(ends))
