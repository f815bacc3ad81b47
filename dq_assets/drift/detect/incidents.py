"""Follows one table from day to day: judges its series, and opens, extends and closes its incidents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np

from dq_assets.config.drift import Drift
from dq_assets.drift import descriptions
from dq_assets.drift.detect import diagnosis
from dq_assets.drift.detect.breaches import Fixed, Verdicts, judge
from dq_assets.drift.detect.causes import Cause, causes_of, overlap
from dq_assets.drift.detect.detectors import Detector
from dq_assets.drift.monitors import ROW_COUNT, SHARE
from dq_assets.drift.series import WHOLE, History, Series
from dq_assets.ledger.drift_records import BreachInterval, Incident

_NOTES = 20


@dataclass(frozen=True)
class Judged:
    verdicts: Verdicts
    incidents: Mapping[int, Incident]  # For the place of each series in breach.
    alerts: Sequence[int]  # Those of them that open an incident, and so notify someone.
    notes: Sequence[str]


class IncidentTracker:
    def __init__(self, history: History, drift: Drift, detector: Detector, fixed: Fixed) -> None:
        self.history, self.catalogue = history, history.catalogue
        self._drift, self._detector, self._fixed = drift, detector, fixed
        self.incidents: list[Incident] = []

    def resume(self, incidents: Sequence[Incident], first: date) -> None:
        """Takes up incidents as they stood before a day. Later ones are withdrawn unless they are found again."""
        self.incidents = list(incidents)
        for incident in incidents:
            if incident.first >= first:
                incident.withdrawn = True
                continue
            incident.spells = [each for each in incident.spells if each.first < first]
            for spell in incident.spells:
                spell.last = min(spell.last, first - timedelta(1))
                spell.ended = spell.ended if spell.ended and spell.ended < first else None

    def step(self, day: date) -> Judged:
        """Judges a day that has been added to the history. Days must come in order."""
        window = self.history.window(day)
        verdicts = judge(self.catalogue, window, self.incidents, self._drift, self._detector, self._fixed)
        verdicts = replace(verdicts, breach=verdicts.breach & ~self._due_to_new_segments(verdicts))
        owners = self._carry_on(verdicts)
        fresh, alerts = [int(place) for place in np.flatnonzero(verdicts.breach) if place not in owners], []
        for cause in causes_of(self.catalogue, verdicts, fresh):
            if (incident := self._known(cause, verdicts)) is None:
                incident = self._opened(cause, verdicts)
                alerts += sorted(cause.places, key=lambda place: place != cause.lead)
            incident.spells += [self._spell(place, verdicts) for place in cause.places]
            owners |= dict.fromkeys(cause.places, incident)
        return Judged(verdicts, owners, alerts, self._notes(verdicts))

    def _due_to_new_segments(self, verdicts: Verdicts) -> np.ndarray:
        """A new segment is a note. The rows that it adds to others are no fault, unless it took an old one's place."""
        series, kind = self.catalogue.series, self.catalogue.facts.kind
        excused = np.zeros(len(series), bool)
        counts = [place for place in np.flatnonzero((kind == "rows") & verdicts.live) if series[place].segment != WHOLE]
        young = [place for place in counts if verdicts.reason[place] == diagnosis.LEARNING and verdicts.value[place]]
        if not young or (verdicts.breach & (verdicts.value < verdicts.lower))[counts].any():
            return excused
        columns = {name for place in young for name in series[place].where}
        added = verdicts.value[young].sum()
        for place in np.flatnonzero(verdicts.breach):
            swollen = kind[place] in ("rows", "distinct") and 0 < verdicts.value[place] - verdicts.upper[place] <= added
            mixed = series[place].column in columns and kind[place] in ("share", "distinct", "level")
            excused[place] = (swollen or mixed) and series[place][:2] not in self._fixed
        return excused

    def _carry_on(self, verdicts: Verdicts) -> dict[int, Incident]:
        """Extends or ends each open spell, and returns the incident of each series that is still in breach."""
        owners, whole = {}, self.catalogue.places[Series(None, ROW_COUNT)]
        open_spells = [
            (each, spell) for each in self.incidents if each.open for spell in each.spells if not spell.ended
        ]
        measured = {self.catalogue.series[place][:2] for place in np.flatnonzero(verdicts.live)} if open_spells else ()
        for incident, spell in open_spells:
            place = self.catalogue.places.get(Series(*spell.series))
            if place is not None and verdicts.breach[place]:
                # A total loss is news even in a series that was out already.
                if verdicts.lost[place] and spell.value != verdicts.value[place]:
                    spell.ended = verdicts.day
                    continue
                spell.last, spell.value = verdicts.day, float(verdicts.value[place])
                spell.expected, owners[place] = float(verdicts.expected[place]), incident
            elif place is not None and verdicts.judged[place]:
                spell.ended = verdicts.day
            elif verdicts.value[whole] and (
                tuple(spell.series[:2]) not in measured or (verdicts.day - spell.last).days > 7
            ):
                spell.ended = verdicts.day  # Its column, monitor or segment is gone.
        return owners

    def _known(self, cause: Cause, verdicts: Verdicts) -> Incident | None:
        """The open incident of which this is one more sign."""
        lead = self.catalogue.series[cause.lead]
        for incident in (each for each in self.incidents if each.open and each.first < verdicts.day):
            first = Series(*incident.series)
            young, alike = (
                (verdicts.day - incident.first).days < 3,
                first.monitor == lead.monitor or lead.monitor in {each.series[1] for each in incident.spells},
            )
            # A wholly new kind of breach in an old incident's column is another fault, and so is a new category.
            same_fault = (
                first.column == lead.column
                and (alike or (young and first.segment == lead.segment))
                and (young or not verdicts.new[cause.lead])
            )
            # A young fault can surface in the other dimensions. An old one must not hide a new one there.
            near = first.segment in (WHOLE, lead.segment) or (
                overlap(first, lead) and (verdicts.day - incident.first).days < 14
            )
            if same_fault and near and not verdicts.lost[cause.lead]:
                return incident
        return None

    def _opened(self, cause: Cause, verdicts: Verdicts) -> Incident:
        place, series = cause.lead, self.catalogue.series[cause.lead]
        lower, upper = verdicts.lower[place], verdicts.upper[place]
        given = self._fixed.get(series[:2], (np.nan, np.nan))
        if fixed := bool(verdicts.value[place] < given[0] or verdicts.value[place] > given[1]):
            lower, upper = given
        if not fixed and not np.isnan(
            verdicts.past.base_lower[place]
        ):  # What is usual is narrower than what is let pass.
            lower, upper = max(lower, verdicts.past.base_lower[place]), min(upper, verdicts.past.base_upper[place])
            lower, upper = (
                (round(each / step) * step for each in (lower, upper))
                if (step := 1e-6 * abs(verdicts.value[place] - lower))
                else (lower, upper)
            )
            if self.catalogue.facts.kind[place] in ("rate", "share"):  # Not even one row's worth is as good as none.
                lower, upper = (
                    each if min(each, 1 - each) * verdicts.rows[place] >= 0.5 else round(each)
                    for each in (lower, upper)
                )
        sentence = descriptions.breach(
            series, self.catalogue.monitor(series), verdicts.value[place], lower, upper, fixed
        )
        own = {self.catalogue.series[each] for each in cause.places}
        for old in self.incidents:
            if old.withdrawn and old.first <= verdicts.day <= old.last and own & {each.series for each in old.spells}:
                old.first, old.series, old.sentence, old.spells, old.withdrawn = (
                    verdicts.day,
                    series,
                    sentence,
                    [],
                    False,
                )
                return old
        self.incidents.append(Incident(len(self.incidents) + 1, verdicts.day, series, sentence))
        return self.incidents[-1]

    def _spell(self, place: int, verdicts: Verdicts) -> BreachInterval:
        day, week = verdicts.day, np.nan_to_num(verdicts.past.usual[place])
        limits = np.array([verdicts.expected[place], verdicts.lower[place], verdicts.upper[place]])
        by_factor = self.catalogue.facts.kind[place] in ("rows", "distinct", "spread") and week[0] > 0
        held = np.outer(week / week[0], limits) if by_factor else (week - week[0])[:, None] + limits
        if self.catalogue.facts.kind[place] in ("rate", "share"):
            held = np.clip(held, 0, 1)
        value = float(verdicts.value[place])
        return BreachInterval(
            self.catalogue.series[place], day, day, value, float(limits[0]), np.roll(held, day.weekday(), 0).tolist()
        )

    def _notes(self, verdicts: Verdicts) -> list[str]:
        new = [self.catalogue.series[place] for place in np.flatnonzero(verdicts.new)]
        notes = [
            f"New segment: {descriptions.place_of(each)}." for each in new if each.monitor == ROW_COUNT and each.where
        ]
        notes += [
            f"New value of {each.column}: {each.category}." for each in new if each.monitor == SHARE and not each.where
        ]
        return notes[:_NOTES] + ([f"… and {len(notes) - _NOTES:,} more."] if len(notes) > _NOTES else [])
