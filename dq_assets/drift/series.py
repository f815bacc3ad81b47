"""Series, and their values over the days that detection looks back on."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dq_assets.drift.monitors import CUSTOM, MONITORS, ROW_COUNT, Kind, Monitor
from dq_assets.partitions import add_days, days_between

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Indexes = NDArray[np.intp]

HISTORY_DAYS = 90
WHOLE = "{}"  # The segment that is the whole table.
POOLED = "(other)"

# The outermost percentiles point at each other.
_NEXT_HIGHER = {"p1": "p25", "p25": "p50", "p50": "p75", "p75": "p99", "p99": "p1"}
_NEXT_LOWER = {higher: lower for lower, higher in _NEXT_HIGHER.items()}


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
        return dict(json.loads(self.segment))

    @property
    def column_monitor(self) -> tuple[str | None, str]:
        return self.column, self.monitor


@dataclass(frozen=True)
class SeriesMeta:
    """Each series' kind and its related series, as arrays. An index of -1 means that there is no such series."""

    kind: NDArray[np.str_]
    group: Indexes  # The same for the shares of one column in one segment.
    segment: Indexes  # The same for the series of one segment.
    whole: Indexes  # The same monitor on the whole table.
    stddev: Indexes  # The column's standard deviation in the same segment.
    lower_percentile: Indexes
    higher_percentile: Indexes

    def is_kind(self, *kinds: Kind) -> Bools:
        return np.isin(self.kind, kinds)

    @property
    def is_whole(self) -> Bools:
        return np.equal(self.whole, np.arange(len(self.whole)))

    def group_max(self, values: NDArray[Any], indexes: Indexes) -> tuple[Floats, Indexes]:
        """For each group among these series, its greatest value on each day; and the group of each series."""
        _, groups = np.unique(self.group[indexes], return_inverse=True)
        order = np.argsort(groups, kind="stable")
        _, starts = np.unique(groups[order], return_index=True)
        return np.fmax.reduceat(values[indexes[order]], starts), groups


def lookup(values: Floats, indexes: Indexes) -> Floats:
    """The values at these indexes, and NaN where there is no such series."""
    return np.where(indexes >= 0, values[indexes], np.nan)


class Catalogue:
    """The series that have been seen. Each keeps its index, which is its row in every array."""

    def __init__(self, renamed: Mapping[str, Monitor]) -> None:
        self._monitors = {**MONITORS, **renamed}
        self.series: list[Series] = []
        self.indexes: dict[tuple[Any, ...], int] = {}
        self.by_column: dict[str | None, list[int]] = defaultdict(list)

    def add(self, added: Sequence[Series]) -> Indexes:
        for series in added:
            if series not in self.indexes:
                self.indexes[series] = len(self.series)
                self.by_column[series.column].append(len(self.series))
                self.series.append(series)
                self.__dict__.pop("meta", None)
        return np.array([self.indexes[series] for series in added], dtype=np.intp)

    def monitor(self, series: Series) -> Monitor:
        return self._monitors.get(series.monitor, CUSTOM)

    @property
    def table_count(self) -> int:
        """The index of the whole table's row count."""
        return self.indexes[Series(None, ROW_COUNT)]

    @cached_property
    def meta(self) -> SeriesMeta:
        groups: dict[tuple[str | None, str, str], int] = {}
        segments: dict[str, int] = {}
        links = [
            (
                groups.setdefault((column, monitor, segment), len(groups)),
                segments.setdefault(segment, len(segments)),
                self.indexes.get((column, monitor, WHOLE, category), -1),
                self.indexes.get((column, "stddev", segment, None), -1),
                self.indexes.get((column, _NEXT_LOWER.get(monitor), segment, None), -1),
                self.indexes.get((column, _NEXT_HIGHER.get(monitor), segment, None), -1),
            )
            for column, monitor, segment, category in self.series
        ]
        kinds = np.array([self.monitor(series).kind for series in self.series], dtype="U8")
        return SeriesMeta(kinds, *np.array(links, dtype=np.intp).reshape(-1, 6).T)


@dataclass(frozen=True)
class SeriesWindow:
    """A row for each series and a column for each day, the last of which is evaluated. NaN is a gap."""

    days: Sequence[date]
    values: Floats
    rows: NDArray[np.float32]  # The sample size of each value.


class History:
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self._days: dict[date, tuple[Floats, NDArray[np.float32]]] = {}

    def add(self, day: date, indexes: Indexes, values: Floats, rows: Floats) -> None:
        size = len(self.catalogue.series)
        self._days[day] = day_values, day_rows = np.full(size, np.nan), np.full(size, np.nan, np.float32)
        day_values[indexes], day_rows[indexes] = values, rows

    def of_day(self, day: date) -> tuple[Floats, NDArray[np.float32]]:
        window = self.window(day)
        return window.values[:, -1], window.rows[:, -1]

    def window(self, last: date) -> SeriesWindow:
        """The days up to this one. Ask for them in order: days before the window are forgotten."""
        self._days = {day: arrays for day, arrays in self._days.items() if day >= add_days(last, -HISTORY_DAYS)}
        days = days_between(min(*self._days, add_days(last, -1)), last)  # There is always a past, if an empty one.
        shape = len(self.catalogue.series), len(days)
        values, rows = np.full(shape, np.nan), np.full(shape, np.nan, np.float32)
        for index, day in enumerate(days):
            if day in self._days:
                size = len(self._days[day][0])
                values[:size, index], rows[:size, index] = self._days[day]
        self._fill_zeros(values, rows)
        self._days[last] = values[:, -1].copy(), rows[:, -1].copy()
        return SeriesWindow(days, values, rows)

    def _fill_zeros(self, values: Floats, rows: NDArray[np.float32]) -> None:
        """A segment or a category with no rows is not measured. Its value is 0, which is no gap."""
        meta = self.catalogue.meta
        counts = np.flatnonzero([series.monitor == ROW_COUNT for series in self.catalogue.series])
        known = np.maximum.accumulate(~np.isnan(values[counts]), axis=1) & ~np.isnan(values[meta.whole[counts]])
        for matrix in (values, rows):
            matrix[counts] = np.where(known & np.isnan(matrix[counts]), 0, matrix[counts])
        if len(shares := np.flatnonzero(meta.kind == "share")):
            group_rows, groups = meta.group_max(rows, shares)
            rows[shares] = group_rows[groups]
            values[shares] = np.where(np.isnan(values[shares]) & (rows[shares] > 0), 0, values[shares])
