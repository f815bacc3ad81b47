"""Selects each series' training days, given its incidents and the feedback on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

import numpy as np

from dq_assets.config.calendar import holiday_names
from dq_assets.drift.detect import baseline
from dq_assets.drift.monitors import MULTIPLICATIVE, PROPORTIONS
from dq_assets.drift.series import Bools, Catalogue, Floats, SeriesWindow
from dq_assets.ledger.records import BreachInterval, Incident
from dq_assets.partitions import add_days, days_apart

SPARSE_SHARE = 0.25  # A count that is 0 on more of its days than this is intermittent.
_CLOSED_SHARE = 0.75  # A weekday is closed if it has no rows so often.
_MAX_EXCLUDED_DAYS = 14  # Of a real fault's related series.
_LONG_BREACH_DAYS = 3  # A breach that went on for so many more days is left out even with no feedback.


@dataclass(frozen=True)
class Training:
    values: Floats  # The days before the one to evaluate, with NaN for those that are left out.
    alerted: Bools  # Days on which the series broke its limits, and no one has said why.
    open_intervals: dict[int, BreachInterval]  # Of the series that are still outside their limits.
    false_alarms: list[tuple[int, BreachInterval]]
    near_holiday: Bools  # For each day, the last too.
    closed_today: Bools  # The series counts rows, and this weekday usually has none.


def training_of(
    catalogue: Catalogue, window: SeriesWindow, incidents: Sequence[Incident], holidays: str | None
) -> Training:
    values, today = window.values[:, :-1].copy(), window.days[-1]
    alerted, open_intervals, false_alarms = np.zeros(values.shape, bool), {}, []

    def between(first: date, last: date) -> slice:
        return slice(max(0, days_apart(window.days[0], first)), max(0, days_apart(window.days[0], last) + 1))

    for incident in incidents:
        if incident.withdrawn or incident.first >= today:
            continue
        if incident.feedback == "real" and incident.last >= window.days[0]:
            # A fault also moves series of its columns that stayed just inside their limits.
            last = max(min(incident.last, add_days(incident.first, _MAX_EXCLUDED_DAYS - 1)), window.days[0])
            for column in incident.columns or [incident.series[0]]:
                values[catalogue.by_column[column], between(incident.first, last)] = np.nan
        for interval in incident.intervals:
            index = catalogue.indexes.get(tuple(interval.series))
            if index is None or interval.first >= today:
                continue
            days = between(interval.first, interval.last)
            if incident.feedback == "false-alarm":
                false_alarms.append((index, interval))
            elif incident.feedback == "expected" and interval.lasting:
                _shift_level(values[index, : days.start], interval, catalogue.meta.kind[index])
            elif (
                incident.feedback
                or not interval.ended
                or days_apart(interval.first, interval.last) >= _LONG_BREACH_DAYS
            ):
                values[index, days] = np.nan
            else:
                alerted[index, days] = True
            if incident.open and not interval.ended:
                open_intervals[index] = interval
    closed_today = _drop_closed_weekdays(values, catalogue.meta.kind == "rows")
    near_holiday = np.array([_is_near_holiday(day, holidays) for day in window.days])
    return Training(values, alerted, open_intervals, false_alarms, near_holiday, closed_today)


@lru_cache(maxsize=4096)
def _is_near_holiday(day: date, holidays: str | None) -> bool:
    """A holiday, a day beside one, or the long weekend that one makes."""
    saturday, sunday = 5, 6
    offsets = {saturday: range(-2, 3), sunday: range(-3, 2)}.get(day.weekday(), range(-1, 2))
    return any(holiday_names(holidays, add_days(day, offset)) for offset in offsets)


def _shift_level(earlier: Floats, interval: BreachInterval, kind: str) -> None:
    """Moves the past to the accepted level, so that the series keeps its pattern and need not be learned again."""
    if kind in MULTIPLICATIVE and interval.expected > 0:
        earlier *= interval.value / interval.expected
    else:
        earlier += interval.value - interval.expected
    if kind in PROPORTIONS:
        np.clip(earlier, 0, 1, out=earlier)


def _drop_closed_weekdays(values: Floats, is_count: Bools) -> Bools:
    """Makes gaps of the weekdays on which a steady count is nearly always 0. Returns the series closed today."""
    closed_today, length = np.zeros(len(values), bool), values.shape[1]
    if length >= 7:
        weeks = baseline.by_week(values[is_count])
        observed, zeros = (~np.isnan(weeks)).sum(axis=1), (weeks == 0).sum(axis=1)
        closed = (observed >= 2) & (zeros >= _CLOSED_SHARE * observed)
        is_steady = zeros.sum(axis=1, where=~closed) <= SPARSE_SHARE * observed.sum(axis=1, where=~closed)
        closed &= (is_steady & ~closed.all(axis=1))[:, None]
        values[is_count] = np.where(closed[:, (np.arange(length) - length) % 7], np.nan, values[is_count])
        closed_today[is_count] = closed[:, 0]
    return closed_today
