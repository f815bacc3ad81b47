"""`{date}` in a path, and whether it gives each day a path of its own."""

import re
from collections.abc import Sequence
from datetime import date, datetime, time
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import permutations

from dq_assets.partitions import PartitionKey, add_days, days_apart

_PLACEHOLDER = re.compile(r"\{date(?::([^}]*))?\}")
_GLOB_PIECE = re.compile(r"\*\*/|\[.[^\]]*\]|.", re.S)
_GLOB = {"**/": "(?:.*/)?", "*": "[^/]*?", "?": "[^/]"}
_ISO = "%Y-%m-%d"
_CASES = {"upper": str.upper, "lower": str.lower}  # As in `{date:%b|upper}`, for which strftime has no portable code.
_LONGEST = 12 * 366  # Days. A format that repeats itself has done so by then.


def dated(pattern: str, key: PartitionKey) -> str:
    if key is None:
        return pattern
    return _PLACEHOLDER.sub(lambda match: _formatted(key, match[1]), pattern)


def _formatted(day: date, spec: str | None) -> str:
    format_, case = _format_and_case(spec)
    return _CASES.get(case, str)(day.strftime(format_))


def _format_and_case(spec: str | None) -> tuple[str, str]:
    format_, _, case = (spec or "").rpartition("|")
    return (format_ or _ISO, case) if case in _CASES else (spec or _ISO, "")


def day_in(pattern: str, name: str) -> date | None:
    """The day of which the pattern names this path, or a folder above it."""
    codes, expression = [], ""
    for index, piece in enumerate(_PLACEHOLDER.split(pattern)):
        if index % 2 == 0:
            expression += "".join(_GLOB.get(part) or _literal(part) for part in _GLOB_PIECE.findall(piece))
            continue
        for part in re.findall(r"%-?.|[^%]+", _format_and_case(piece)[0].replace("%F", _ISO)):
            if part[0] == "%":
                codes.append(part.replace("-", ""))
            expression += f"({_field(part)})" if part[0] == "%" else f"(?i:{re.escape(part)})"
    if not (match := re.fullmatch(f"{expression.removesuffix('/')}(?:/.*)?", name)):
        return None
    fields = dict(zip(codes, match.groups(), strict=True))
    try:
        return date.strptime(" ".join(fields.values()), " ".join(fields))
    except ValueError:
        return None


def _literal(part: str) -> str:
    is_class = len(part) > 2  # Of a glob, as `[0-9]` is.
    return re.sub(r"^\[!", "[^", part.replace("[[", r"[\[")) if is_class else re.escape(part)


def _field(code: str) -> str:
    if code[-1] in "aAbB":
        return r"[^\W\d_]{3}" if code[-1].islower() else r"[^\W\d_]+"
    width = {"Y": 4, "G": 4, "j": 3, "u": 1, "w": 1}.get(code[-1], 2)
    return rf"\d{{{1 if '-' in code else width},{width}}}"


def any_day(pattern: str) -> str:
    """A glob of all days' files."""
    starred = _PLACEHOLDER.sub(lambda match: re.sub("[^/]+", "*", match[1] or _ISO), pattern)
    return re.sub(r"(?<=[^/])\*{2,}|\*{2,}(?=[^/*])", "*", starred)


def names_a_time(pattern: str) -> bool:
    day = date(2026, 1, 1)
    return dated(pattern, datetime.combine(day, time())) != dated(pattern, datetime.combine(day, time(13, 37, 59, 1)))


def days_sharing_files(pattern: str, first: date, last: date | None) -> tuple[date, date] | None:
    """Two days of which the path names the same files, if there are any."""
    formats = [format_ or _ISO for format_ in _PLACEHOLDER.findall(pattern)]
    if any(all(code in format_ for code in ("%Y", "%m", "%d")) for format_ in formats):
        return None
    return _first_collision(pattern, first, _LONGEST if last is None else min(days_apart(first, last) + 1, _LONGEST))


@lru_cache(maxsize=256)
def _first_collision(pattern: str, first: date, count: int) -> tuple[date, date] | None:
    days, seen = [add_days(first, step) for step in range(count)], dict[str, date]()
    for day in days:
        if (other := seen.setdefault(dated(pattern, day), day)) != day:
            return other, day
    return _matched_by_glob(pattern, days[:62]) if "*" in pattern or "?" in pattern else None


def _matched_by_glob(pattern: str, days: Sequence[date]) -> tuple[date, date] | None:
    """Two days of which the first's glob matches the second's path, as `{date:%-d}*` of the 1st does the 10th's."""
    paths = {day: dated(pattern, day) for day in days}
    return next(((day, other) for day, other in permutations(days, 2) if fnmatchcase(paths[other], paths[day])), None)
