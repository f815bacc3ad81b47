"""Series, and their values over the days that judging looks back on."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dq_assets.drift.monitors import MONITORS, OWN, PERCENTILES, ROW_COUNT, Monitor

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Places = NDArray[np.intp]

HISTORY_DAYS = 90
WHOLE = "{}"  # The segment that is the whole table.
POOLED = "(other)"


class Series(NamedTuple):
    column: str | None
    monitor: str
    segment: str = WHOLE  # A JSON object.
    category: str | None = None

    @property
    def id(self) -> int:
        """Fits a JavaScript number, and is the same on every machine."""
        return int.from_bytes(hashlib.blake2b(json.dumps(self).encode(), digest_size=8).digest()) >> 11

    @property
    def where(self) -> dict[str, Any]:
        found: dict[str, Any] = json.loads(self.segment)
        return found


class Catalogue:
    """The series that have been seen, each at a fixed place, with what judging needs to know of them as arrays."""

    def __init__(self, renamed: Mapping[str, Monitor]) -> None:
        self._monitors = {**MONITORS, **renamed}
        self.series: list[Series] = []
        self.places: dict[Series, int] = {}
        self.by_column: dict[str | None, list[int]] = defaultdict(list)

    def add(self, series: Sequence[Series]) -> Places:
        if new := [each for each in dict.fromkeys(series) if each not in self.places]:
            for place, each in enumerate(new, len(self.series)):
                self.places[each] = place
                self.by_column[each.column].append(place)
            self.series += new
            self.__dict__.pop("facts", None)
        return np.array([self.places[each] for each in series], dtype=np.intp)

    def monitor(self, series: Series) -> Monitor:
        return self._monitors.get(series.monitor, OWN)

    @cached_property
    def facts(self) -> "Facts":
        def place(column: str | None, monitor: str, segment: str, category: str | None = None) -> int:
            return self.places.get((column, monitor, segment, category), -1)  # type: ignore[call-overload,no-any-return]

        groups: dict[tuple[Any, ...], int] = {}
        segments: dict[str, int] = {}
        neighbours = dict(
            zip(PERCENTILES, zip(["p99", *PERCENTILES[:-1]], [*PERCENTILES[1:], "p1"], strict=True), strict=True)
        )
        links = [
            (
                groups.setdefault(each[:3], len(groups)),
                segments.setdefault(each.segment, len(segments)),
                place(each.column, each.monitor, WHOLE, each.category),
                place(each.column, "stddev", each.segment),
                *(place(each.column, other, each.segment) for other in neighbours.get(each.monitor, ("", ""))),
            )
            for each in self.series
        ]
        kinds = np.array([self.monitor(each).kind for each in self.series], dtype="U8")
        return Facts(kinds, *np.array(links, dtype=np.intp).reshape(-1, 6).T)


@dataclass(frozen=True)
class Facts:
    """For each series. A place of -1 means that there is no such series."""

    kind: NDArray[np.str_]
    group: Places  # The same for the shares of one column in one segment.
    segment: Places  # The same for the series of one segment.
    whole: Places  # The same monitor on the whole table.
    spread: Places  # The column's deviation in the same segment.
    below: Places  # The next percentile down and up. The outermost ones point at each other.
    above: Places


@dataclass(frozen=True)
class Window:
    """A row a series and a column a day, the last of which is to be judged. NaN is a gap."""

    days: Sequence[date]
    values: Floats
    rows: NDArray[np.float32]  # How many rows each value rests on.


class History:
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self._days: dict[date, tuple[Floats, NDArray[np.float32]]] = {}

    def add(self, day: date, places: Places, values: Floats, rows: Floats) -> None:
        size = len(self.catalogue.series)
        self._days[day] = own = np.full(size, np.nan), np.full(size, np.nan, np.float32)
        own[0][places], own[1][places] = values, rows

    def of_day(self, day: date) -> tuple[Floats, NDArray[np.float32]]:
        window = self.window(day)
        return window.values[:, -1], window.rows[:, -1]

    def window(self, day: date) -> Window:
        """Days must be asked for in order: what lies before the window is forgotten."""
        days = [day - timedelta(back) for back in range(HISTORY_DAYS, -1, -1)]
        self._days = {each: own for each, own in self._days.items() if each >= days[0]}
        days = days[min(days.index(min(self._days)), HISTORY_DAYS - 1) :]  # There is always a past, if an empty one.
        shape = len(self.catalogue.series), len(days)
        values, rows = np.full(shape, np.nan), np.full(shape, np.nan, np.float32)
        for at, each in enumerate(days):
            if own := self._days.get(each):
                values[: len(own[0]), at], rows[: len(own[0]), at] = own
        self._fill_zeros(values, rows)
        self._days[day] = values[:, -1].copy(), rows[:, -1].copy()
        return Window(days, values, rows)

    def _fill_zeros(self, values: Floats, rows: NDArray[np.float32]) -> None:
        """No row tells of a segment or a category that is not there. Its value is 0, which is no gap."""
        facts = self.catalogue.facts
        counts = np.flatnonzero([each.monitor == ROW_COUNT for each in self.catalogue.series])
        known = np.maximum.accumulate(~np.isnan(values[counts]), axis=1) & ~np.isnan(values[facts.whole[counts]])
        for matrix in (values, rows):
            matrix[counts] = np.where(known & np.isnan(matrix[counts]), 0, matrix[counts])
        if len(shares := np.flatnonzero(facts.kind == "share")):
            shares = shares[np.argsort(facts.group[shares], kind="stable")]
            _, starts, group = np.unique(facts.group[shares], return_index=True, return_inverse=True)
            rows[shares] = np.fmax.reduceat(rows[shares], starts)[group]
            values[shares] = np.where(np.isnan(values[shares]) & (rows[shares] > 0), 0, values[shares])


def of(values: Floats, places: Places) -> Floats:
    """The values at these places, and NaN where there is no such series."""
    return np.where(places >= 0, values[places], np.nan)
