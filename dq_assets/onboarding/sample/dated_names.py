"""Finds the ways in which the names of files give a day, each as a path with `{date}`."""

import calendar
import glob
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from functools import cache
from itertools import pairwise, product, takewhile
from typing import NamedTuple

from dq_assets.config.dated_paths import dated

_FIELDS = {
    "%Y": r"(?:19|20)\d\d",
    "%y": r"\d\d",
    "%m": r"\d\d?",
    "%d": r"\d\d?",
    "%j": r"\d{3}",
    "%b": f"(?i:{'|'.join(calendar.month_abbr[1:])})(?![a-z])",
    "%B": f"(?i:{'|'.join(calendar.month_name[1:])})",
}
_ORDERS = [
    order
    for year, month in product(("%Y", "%y"), ("%m", "%b", "%B"))
    for order in ((year, month, "%d"), ("%d", month, year), (month, "%d", year), (year, "%d", month))
] + [("%Y", "%j")]
_ORDINAL = r"(?:st|nd|rd|th)(?![a-z])"
_TIME = r"(?:\d\d|\d{4}|\d{6,9})?"  # It can follow the digits of a date directly.
_TOKEN = re.compile(r"\d+|[^\W\d_]+|.", re.S)
# What else in a name can be a part of its day, as in `2026/01/orders-2026-01-31.csv`.
_REPEATS = ("%Y", "%m", "%d", "%Y%m", "%Y%m%d", "%b", "%B", "%a", "%A", "%-m", "%-d", "%y")


class DatePattern(NamedTuple):
    pattern: str
    days: Mapping[str, date]  # Of each name that has it.


class _Shape(NamedTuple):
    codes: tuple[str, ...]
    gaps: tuple[str, ...]  # The text between the fields.
    occurrence: int  # A name can hold several dates.


class _Reading(NamedTuple):
    day: date
    before: str
    fields: tuple[str, ...]
    after: str


def date_patterns(names: Sequence[str]) -> list[DatePattern]:
    """The best ones, which most of the names share. Several give different days, so the names leave it open."""
    readings: dict[_Shape, dict[str, _Reading]] = defaultdict(dict)
    for name in names:
        for shape, reading in _readings(name):
            readings[shape][name] = reading
    days_of = {shape: {name: reading.day for name, reading in readings[shape].items()} for shape in readings}
    ranks = {shape: _rank(shape, list(days.values())) for shape, days in days_of.items() if len(set(days.values())) > 1}
    best = max(ranks.values(), default=None)
    by_days: dict[tuple[date, ...], DatePattern] = {}
    for shape in (shape for shape in ranks if ranks[shape] == best and len(readings[shape]) > len(names) / 2):
        pattern = DatePattern(_pattern(shape, list(readings[shape].values())), days_of[shape])
        by_days.setdefault(tuple(pattern.days.values()), pattern)
    return list(by_days.values())


def _rank(shape: _Shape, file_days: Sequence[date]) -> tuple[int, bool, bool, bool]:
    """A full year and even gaps show that the fields are one date. A daily table has several files in some year."""
    days = set(file_days)
    is_even = len(set(shape.gaps)) == 1 or "%m" not in shape.codes
    return len(file_days), "%Y" in shape.codes, is_even, len({day.year for day in days}) < len(days) or len(days) < 3


@cache
def _expression(codes: tuple[str, ...]) -> re.Pattern[str]:
    fields = (f"({_FIELDS[code]})" for code in codes)
    return re.compile(rf"(?<!\d)(?={r'([^0-9]*?)'.join(fields)}{_TIME}(?!\d))")


def _readings(name: str) -> Iterator[tuple[_Shape, _Reading]]:
    for codes in _ORDERS:
        seen: list[tuple[str, ...]] = []
        for match in _expression(codes).finditer(name):
            fields, after = match.groups()[::2], name[match.end(2 * len(codes) - 1) :]
            gaps = tuple(re.sub(f"^{_ORDINAL}", "??", gap) for gap in match.groups()[1::2])
            if _is_plausible(codes, fields, gaps, after) and (day := _day(codes, fields)):
                yield _Shape(codes, gaps, seen.count(gaps)), _Reading(day, name[: match.start()], fields, after)
                seen.append(gaps)


def _is_plausible(codes: Sequence[str], fields: Sequence[str], gaps: Sequence[str], after: str) -> bool:
    neighbours = zip(gaps, pairwise(fields), strict=True)
    touching = [pair for gap, pair in neighbours if not gap and "".join(pair).isdigit()]
    is_digits = len(touching) == len(gaps)
    is_padded = all(len(field) > 1 for pair in touching for field in pair)
    if not is_padded or (touching and not is_digits and "/" not in "".join(gaps)):
        return False
    if after[:1].isdigit() and not (is_digits and "%Y" in codes and "%j" not in codes):
        return False
    if "%y" in codes and "%m" in codes and len(set(gaps)) > 1:
        return False
    # A year comes before a day only as its folder, or where the month has a name.
    return codes[1:] != ("%d", "%m") or ("/" in gaps[0] and "/" not in gaps[1])


def _day(codes: Sequence[str], fields: Sequence[str]) -> date | None:
    try:
        day = date.strptime(" ".join(fields), " ".join(codes))
    except ValueError:
        return None
    return day if day.year <= date.today().year + 1 else None


def _pattern(shape: _Shape, readings: Sequence[_Reading]) -> str:
    columns = list(zip(*(reading.fields for reading in readings), strict=True))
    is_padded = not any(len(text) == 1 for texts in columns for text in texts)
    codes = [_code(code, texts, is_padded) for code, texts in zip(shape.codes, columns, strict=True)]
    gaps = ["??".join(map(glob.escape, gap.split("??"))) for gap in (*shape.gaps, "")]
    if re.fullmatch(r"[-_./, ]*", "".join(gaps)):
        case = next((f"|{code.partition('|')[2]}" for code in codes if "|" in code), "")
        format_ = "".join(code.partition("|")[0] + gap for code, gap in zip(codes, gaps, strict=True))
        day = "{date}" if format_ == "%Y-%m-%d" else f"{{date:{format_}{case}}}"
    else:
        day = "".join(f"{{date:{code}}}{gap}" for code, gap in zip(codes, gaps, strict=True))
    days, before, _, after = zip(*readings, strict=True)
    return _common(before, days) + day + _common(after, days)


def _code(code: str, texts: Sequence[str], is_padded: bool) -> str:
    if code in ("%m", "%d"):
        return code if is_padded or any(text[0] == "0" for text in texts) else code.replace("%", "%-")
    return code + ("|upper" if texts[0].isupper() else "|lower" if texts[0].islower() else "")


def _common(texts: Sequence[str], days: Sequence[date]) -> str:
    """A glob of these parts of the names, folder by folder."""
    folders = [text.split("/") for text in texts]
    if len(set(map(len, folders))) > 1:
        return "*"
    return "/".join(_common_name(names, days) for names in zip(*folders, strict=True))


def _common_name(names: Sequence[str], days: Sequence[date]) -> str:
    if len({name.partition("=")[0] for name in names}) == 1 and all(re.fullmatch(r"\w+=\w+", name) for name in names):
        return f"{names[0].partition('=')[0]}=*"  # So that it stays a column, even with one value so far.
    tokens = [_TOKEN.findall(name) for name in names]
    if len(set(map(len, tokens))) > 1:
        start = _shared_start(tokens)
        end = _shared_start([pieces[len(start) :][::-1] for pieces in tokens])[::-1]
        first, last = ("".join(_common_token([text] * len(days), days) for text in pieces) for pieces in (start, end))
        text = f"{first}*{last}"
    else:
        text = "".join(_common_token(texts, days) for texts in zip(*tokens, strict=True))
    # The year of another date, such as that of the export, is not the day's own at New Year.
    text = re.sub(r"\*\W?\{date:%Y\}|\{date:%Y\}(?:\W?\{date:%m\})?(?=\W?\*)", "*", text)
    return re.sub(r"\*(?:\W?\*)+", "*", text)


def _shared_start(tokens: Sequence[Sequence[str]]) -> list[str]:
    return [same[0] for same in takewhile(lambda column: len(set(column)) == 1, zip(*tokens, strict=False))]


def _common_token(texts: Sequence[str], days: Sequence[date]) -> str:
    """A year that has not changed yet will. A number that has not, such as a version, need not be the month."""
    is_constant = len(set(texts)) == 1
    for mark in (f"{{date:{code}}}" for code in _REPEATS):
        if all(dated(mark, day) == text for day, text in zip(days, texts, strict=True)):
            return mark if not is_constant or len(texts[0]) > 2 else "*"
    return glob.escape(texts[0]) if is_constant else "*"
