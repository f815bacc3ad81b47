"""Evaluates one table's series day by day, and opens, extends and closes its incidents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from dq_assets.config.drift import Drift
from dq_assets.drift import descriptions
from dq_assets.drift.detect.breaches import DriftEvaluation, evaluate
from dq_assets.drift.detect.causes import Cause, causes_of, overlap
from dq_assets.drift.detect.detectors import Detector
from dq_assets.drift.detect.diagnosis import LEARNING
from dq_assets.drift.monitors import COUNTS, MULTIPLICATIVE, PROPORTIONS, ROW_COUNT, SHARE, FixedLimits
from dq_assets.drift.series import WHOLE, Bools, History, Series
from dq_assets.ledger.records import BreachInterval, Incident
from dq_assets.partitions import add_days, days_apart

_MAX_NOTES = 20
_MAX_SILENT_DAYS = 7  # A breach ends when its series has not been evaluated for longer.
_ONSET_DAYS = 3  # For so long, any breach in an incident's column and segment belongs to it.
_SPREAD_DAYS = 14  # For so long, a fault can surface in the other dimensions. After that it must not hide a new one.


@dataclass(frozen=True)
class DayResult:
    evaluation: DriftEvaluation
    incidents: Mapping[int, Incident]  # By the index of each series in breach.
    alerts: Sequence[int]  # Those of them that open an incident, and so notify someone.
    notes: Sequence[str]


class IncidentTracker:
    def __init__(self, history: History, drift: Drift, detector: Detector, fixed: FixedLimits) -> None:
        self.history, self.catalogue = history, history.catalogue
        self._drift, self._detector, self._fixed = drift, detector, fixed
        self.incidents: list[Incident] = []

    def resume(self, incidents: Sequence[Incident], first: date) -> None:
        """Takes up incidents as they were before a day. Later ones are withdrawn unless they are found again."""
        self.incidents = list(incidents)
        for incident in incidents:
            if incident.first >= first:
                incident.withdrawn = True
                continue
            incident.intervals = [interval for interval in incident.intervals if interval.first < first]
            for interval in incident.intervals:
                interval.last = min(interval.last, add_days(first, -1))
                interval.ended = interval.ended if interval.ended and interval.ended < first else None

    def step(self, day: date) -> DayResult:
        """Evaluates a day that has been added to the history. Days must come in order."""
        window = self.history.window(day)
        today = evaluate(self.catalogue, window, self.incidents, self._drift, self._detector, self._fixed)
        today = replace(today, breach=today.breach & ~self._due_to_new_segments(today))
        by_index, alerts = self._update_intervals(today), []
        new_breaches = [int(index) for index in np.flatnonzero(today.breach) if index not in by_index]
        for cause in causes_of(self.catalogue, today, new_breaches):
            if (incident := self._matching_incident(cause, today)) is None:
                incident = self._open_incident(cause, today)
                alerts += sorted(cause.indexes, key=lambda index: index != cause.lead)
            incident.intervals += [self._new_interval(index, today) for index in cause.indexes]
            by_index |= dict.fromkeys(cause.indexes, incident)
        return DayResult(today, by_index, alerts, self._notes(today))

    def _due_to_new_segments(self, today: DriftEvaluation) -> Bools:
        """A new segment is a note. The rows that it adds to others are no fault, unless it replaced an old one."""
        series, kind = self.catalogue.series, self.catalogue.meta.kind
        excused = np.zeros(len(series), bool)
        counts = [index for index in np.flatnonzero((kind == "rows") & today.live) if series[index].segment != WHOLE]
        young = [index for index in counts if today.reason[index] == LEARNING and today.value[index]]
        if not young or (today.breach & (today.value < today.lower))[counts].any():
            return excused
        columns = {name for index in young for name in series[index].where}
        added_rows = today.value[young].sum()
        for index in np.flatnonzero(today.breach):
            grew = kind[index] in COUNTS and 0 < today.value[index] - today.upper[index] <= added_rows
            mix_changed = series[index].column in columns and kind[index] in ("share", "distinct", "level")
            excused[index] = (grew or mix_changed) and series[index].column_monitor not in self._fixed
        return excused

    def _update_intervals(self, today: DriftEvaluation) -> dict[int, Incident]:
        """Extends or ends each open breach interval, and returns the incident of each series still in breach."""
        if not (incidents := [incident for incident in self.incidents if incident.open]):
            return {}
        by_index, evaluated, has_rows = {}, today.evaluated, today.value[self.catalogue.table_count]
        measured = {self.catalogue.series[index].column_monitor for index in np.flatnonzero(today.live)}
        for incident in incidents:
            for interval in [interval for interval in incident.intervals if not interval.ended]:
                series = Series(*interval.series)
                index = self.catalogue.indexes.get(series)
                is_gone = (
                    series.column_monitor not in measured or days_apart(interval.last, today.day) > _MAX_SILENT_DAYS
                )
                if index is None or not today.breach[index]:
                    if (index is not None and evaluated[index]) or (has_rows and is_gone):
                        interval.ended = today.day
                elif today.total_loss[index] and interval.value != today.value[index]:
                    interval.ended = today.day  # A total loss is a new incident even in a series that was in breach.
                else:
                    interval.last, by_index[index] = today.day, incident
                    interval.value, interval.expected = float(today.value[index]), float(today.expected[index])
        return by_index

    def _matching_incident(self, cause: Cause, today: DriftEvaluation) -> Incident | None:
        """The open incident of which this is one more sign."""
        lead = self.catalogue.series[cause.lead]
        for incident in self.incidents:
            first, age = Series(*incident.series), days_apart(incident.first, today.day)
            if not incident.open or age <= 0 or first.column != lead.column or today.total_loss[cause.lead]:
                continue
            monitors = {first.monitor, *(Series(*interval.series).monitor for interval in incident.intervals)}
            if age < _ONSET_DAYS:
                is_alike = lead.monitor in monitors or first.segment == lead.segment
            else:  # A new kind of breach in an old incident's column is another fault, and so is a new category.
                is_alike = lead.monitor in monitors and not today.new[cause.lead]
            if is_alike and (first.segment in (WHOLE, lead.segment) or (overlap(first, lead) and age < _SPREAD_DAYS)):
                return incident
        return None

    def _open_incident(self, cause: Cause, today: DriftEvaluation) -> Incident:
        """Reopens a withdrawn incident of the same day and series, if there is one."""
        lead, sentence = self.catalogue.series[cause.lead], self._sentence(cause.lead, today)
        members = {self.catalogue.series[index] for index in cause.indexes}
        for old in self.incidents:
            if (
                old.withdrawn
                and old.first <= today.day <= old.last
                and members & {span.series for span in old.intervals}
            ):
                old.first, old.series, old.sentence = today.day, lead, sentence
                old.intervals, old.withdrawn = [], False
                return old
        self.incidents.append(Incident(len(self.incidents) + 1, today.day, lead, sentence))
        return self.incidents[-1]

    def _sentence(self, index: int, today: DriftEvaluation) -> str:
        series, value, base = self.catalogue.series[index], today.value[index], today.forecast
        lower, upper = self._fixed.get(series.column_monitor, (np.nan, np.nan))
        is_fixed = bool(value < lower or value > upper)
        if not is_fixed:
            lower, upper = today.lower[index], today.upper[index]
        if not is_fixed and not np.isnan(base.lower[index]):  # The usual range is narrower than the alerting limits.
            lower, upper = max(lower, base.lower[index]), min(upper, base.upper[index])
            if precision := 1e-6 * abs(value - lower):
                lower, upper = (round(limit / precision) * precision for limit in (lower, upper))
            if self.catalogue.meta.kind[index] in PROPORTIONS:  # Less than half a row is as good as none.
                rows = today.rows[index]
                lower, upper = (p if min(p, 1 - p) * rows >= 0.5 else round(p) for p in (lower, upper))
        return descriptions.breach(series, self.catalogue.monitor(series), value, lower, upper, is_fixed)

    def _new_interval(self, index: int, today: DriftEvaluation) -> BreachInterval:
        """It keeps today's limits, moved to each weekday's level."""
        day, kind, week = today.day, self.catalogue.meta.kind[index], np.nan_to_num(today.forecast.week_ahead[index])
        limits = np.array([today.expected[index], today.lower[index], today.upper[index]])
        is_scaled = kind in MULTIPLICATIVE and week[0] > 0
        frozen = np.outer(week / week[0], limits) if is_scaled else (week - week[0])[:, None] + limits
        if kind in PROPORTIONS:
            frozen = np.clip(frozen, 0, 1)
        value, from_monday = float(today.value[index]), np.roll(frozen, day.weekday(), 0).tolist()
        return BreachInterval(self.catalogue.series[index], day, day, value, float(limits[0]), from_monday)

    def _notes(self, today: DriftEvaluation) -> list[str]:
        new = [self.catalogue.series[index] for index in np.flatnonzero(today.new)]
        segments = [series for series in new if series.monitor == ROW_COUNT and series.where]
        categories = [series for series in new if series.monitor == SHARE and not series.where]
        notes = [f"New segment: {descriptions.describe_segment(series)}." for series in segments]
        notes += [f"New value of {series.column}: {series.category}." for series in categories]
        return notes[:_MAX_NOTES] + ([f"… and {len(notes) - _MAX_NOTES:,} more."] if len(notes) > _MAX_NOTES else [])
