"""Which of a series' past days count as normal, given its incidents and what people said of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache

import numpy as np

from dq_assets.config.calendar import holiday_names
from dq_assets.drift.detect import baseline
from dq_assets.drift.series import Catalogue, Flags, Floats, Series, Window
from dq_assets.ledger.drift_records import BreachInterval, Incident


@dataclass(frozen=True)
class Training:
    values: Floats  # The days before the one to judge.
    alerted: Flags  # Days on which the series broke its limits, and no one has said why.
    lasting: dict[int, BreachInterval]  # The series that are still outside their limits.
    forgiven: list[tuple[int, BreachInterval]]  # False alarms.
    festive: Flags  # For each day, the last too: it is a holiday or near one.
    closed: Flags  # The series counts rows, and this weekday usually has none.


def training_of(catalogue: Catalogue, window: Window, incidents: Sequence[Incident], holidays: str | None) -> Training:
    values, today = window.values[:, :-1].copy(), window.days[-1]
    alerted, lasting, forgiven = np.zeros(values.shape, bool), {}, []

    def at(day: date) -> int:
        return max(0, (day - window.days[0]).days)

    for incident in (each for each in incidents if not each.withdrawn and each.first < today):
        if incident.feedback == "real" and incident.last >= window.days[0]:
            # A fault also moves series of its columns that stayed just inside their limits.
            kin = [
                place for column in [*incident.columns] or [incident.series[0]] for place in catalogue.by_column[column]
            ]
            values[kin, at(incident.first) : at(min(incident.last, incident.first + timedelta(13))) + 1] = np.nan
        for spell in incident.spells:
            if (place := catalogue.places.get(Series(*spell.series))) is None or spell.first >= today:
                continue
            days = slice(at(spell.first), at(spell.last + timedelta(1)))
            if incident.feedback == "false-alarm":
                forgiven.append((place, spell))
            elif incident.feedback == "expected" and spell.lasting:
                _move(values[place, : days.start], spell, catalogue.facts.kind[place])
            elif incident.feedback or spell.ended is None or (spell.last - spell.first).days >= 3:
                values[place, days] = np.nan
            else:
                alerted[place, days] = True
            if spell.ended is None and incident.open:
                lasting[place] = spell
    closed = _without_closed_weekdays(values, catalogue.facts.kind == "rows")
    return Training(
        values, alerted, lasting, forgiven, np.array([_is_festive(day, holidays) for day in window.days]), closed
    )


@lru_cache(maxsize=4096)
def _is_festive(day: date, holidays: str | None) -> bool:
    """A holiday, a day beside one, or the long weekend that one makes."""
    steps = {5: range(-2, 3), 6: range(-3, 2)}.get(day.weekday(), range(-1, 2))
    return any(holiday_names(holidays, day + timedelta(step)) for step in steps)


def _move(earlier: Floats, spell: BreachInterval, kind: str) -> None:
    """Lifts the past to the accepted level, so that the series keeps its pattern and need not be learned again."""
    if kind in ("rows", "distinct", "spread") and spell.expected > 0:
        earlier *= spell.value / spell.expected
    else:
        earlier += spell.value - spell.expected
    if kind in ("rate", "share"):
        np.clip(earlier, 0, 1, out=earlier)


def _without_closed_weekdays(values: Floats, counts: Flags) -> Flags:
    """Makes gaps of the weekdays on which a steady count is nearly always 0. Returns whose today is one."""
    closed = np.zeros(len(values), bool)
    if values.shape[1] >= 7:
        by_week = baseline.weeks(values[counts])
        seen, empty = (~np.isnan(by_week)).sum(axis=1), (by_week == 0).sum(axis=1)
        shut = (seen >= 2) & (empty >= 0.75 * seen)
        shut &= (np.where(shut, 0, empty).sum(axis=1) <= 0.25 * np.where(shut, 0, seen).sum(axis=1))[:, None]
        shut &= ~shut.all(axis=1, keepdims=True)
        weekday = (np.arange(values.shape[1]) - values.shape[1]) % 7
        values[counts], closed[counts] = np.where(shut[:, weekday], np.nan, values[counts]), shut[:, 0]
    return closed
