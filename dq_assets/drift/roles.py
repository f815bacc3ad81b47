"""Tells what each column is from its name, its type and its first days, and so which monitors it gets."""

import re
from collections.abc import Sequence
from datetime import date, timedelta
from itertools import pairwise
from statistics import fmean, median
from typing import NamedTuple

from dq_assets.drift.monitors import Role
from dq_assets.sql import types

SETTLED_AFTER = 14  # Days with values. No series is judged sooner, so a role never depends on the day under test.
MAX_CATEGORIES = 200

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
    marks: list[int]  # The least hash of its values, by several hashes. Days that share their values share these.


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
    named = bool(_IDENTIFIER.search(name))
    distinct, present = median(each.distinct for each in days), median(each.present for each in days)
    same = [
        ours == theirs
        for earlier, later in pairwise(days)
        for ours, theirs in zip(earlier.marks, later.marks, strict=True)
    ]
    recurs = len(days) > 2 and fmean(same) >= 0.5
    if kind != "text" and not named:
        # Like a flight's number: scattered whole numbers that come once a day, and the same ones every day.
        labels = kind == "integer" and recurs and distinct >= max(20, 0.75 * present) and _span(days) > 3 * distinct
        if not labels and not (kind == "integer" and _counts_up(days)):
            return "number"
    # A table with one row a region repeats no value within a day, but has the same ones on each.
    repeats = kind == "text" and not named and distinct <= present / 3 and not _counts_up(days)
    if distinct <= MAX_CATEGORIES * 0.6 and (recurs or repeats):
        return "category" if kind == "text" else "code"
    if distinct >= 0.95 * present:
        return "key" if named or kind != "text" else "text"
    return "identifier" if named or kind != "text" else "text"


def _restates_the_day(name: str, days: Sequence[ColumnProfile]) -> bool:
    """It has one value a day, and that is a part of the date. A constant 1 is a month only if it is named so."""
    if any(each.distinct > 1 for each in days):
        return False
    values = [each.least.removesuffix(".0").lstrip("0").lower() for each in days]
    if len(set(values)) == 1:
        return bool(_NAMED_AS_TIME.search(name))

    def parts(glimpse: ColumnProfile, value: str) -> set[tuple[int, int]]:
        day = date.fromisoformat(glimpse.day)
        # A load's date is often the day before or after, and weekdays are counted from several starts.
        days_ = [day + timedelta(step) for step in (-1, 0, 1)]
        spelled = [
            (at, place, each.strftime(part)) for at, each in enumerate(days_) for place, part in enumerate(_DATE_PARTS)
        ]
        spelled += [(0, -1, f"{(day.month + 2) // 3}"), (0, -2, f"Q{(day.month + 2) // 3}")]
        return {(at, place) for at, place, text in spelled if text.lstrip("0").lower() == value}

    return bool(_NAMED_AS_TIME.search(name) or set.intersection(*map(parts, days, values)))


def _is_dates(days: Sequence[ColumnProfile]) -> bool:
    """Dates kept as numbers or text, like 20260131."""
    return all(
        re.fullmatch(r"(?:19|20)\d\d(-?)(?:0\d|1[0-2])\1[0-3]\d(?:[T ].*)?", end)
        for each in days
        for end in (each.least, each.greatest)
    )


def _span(days: Sequence[ColumnProfile]) -> float:
    return median(float(each.greatest) - float(each.least) for each in days)


def _counts_up(days: Sequence[ColumnProfile]) -> bool:
    """Each day's values begin where the day before ended."""
    ends = [((len(each.least), each.least), (len(each.greatest), each.greatest)) for each in days if each.distinct > 1]
    return len(ends) > 2 and all(later[0] >= earlier[1] for earlier, later in pairwise(ends))
