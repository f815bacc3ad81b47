"""Which of a table's stored series hold hidden values, and its incidents, notes and profile without them."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from dq_assets.drift.measure.plan import reveals
from dq_assets.drift.monitors import MONITORS
from dq_assets.ledger.records import BreachInterval, DriftDay, Incident
from dq_assets.privacy import HIDDEN
from dq_assets.project.table import Table


@dataclass(frozen=True)
class HiddenSeries:
    table: Table
    outdated: Collection[date]  # Days that were measured with other settings, when a name could mean other SQL.

    def of_monitor(self, column: str | None, monitor: str) -> bool:
        sensitive, drift = self.table.sensitive, self.table.file.drift
        if column and self._shown_name(column) != column:
            return True
        if monitor in MONITORS:
            return MONITORS[monitor].shows_values and str(column) in sensitive
        entries = [entry for entry in drift.monitors if entry.name == monitor] if drift else []
        return not entries or any(reveals(entry, column, sensitive, self.table.file.dialect) for entry in entries)

    def of_segment(self, segment: str) -> bool:
        return any(name in self.table.sensitive for name in json.loads(segment))

    def incident(self, incident: Incident) -> Incident:
        intervals = [self._interval(interval) for interval in incident.intervals]
        if not self._hides(incident.series, incident.first):
            return replace(incident, intervals=intervals)
        column, monitor, _, _ = self._anonymous(incident.series)
        sentence = f"{monitor}{f' of {column}' if column else ''} left its limits; the values are hidden."
        return replace(incident, series=self._anonymous(incident.series), sentence=sentence, intervals=intervals)

    def day(self, day: DriftDay) -> DriftDay:
        notes = tuple(note for note in day.notes if not any(name in self.table.sensitive for name in _named(note)))
        return replace(day, notes=notes)

    def profile(self, profiles: Mapping[str, list[Any]]) -> dict[str, list[Any]]:
        """A hidden column keeps only how many values each day had."""
        return {
            key: [[day, present, 0, "", "", []] for day, present, *_ in days]
            if key.rpartition(" ")[0] in self.table.sensitive
            else days
            for key, days in profiles.items()
            if self._shown_name(name := key.rpartition(" ")[0]) == name
        }

    def _shown_name(self, column: str) -> str:
        """The fields of a hidden struct can be named after values, unless the table's file names them itself."""
        drift, parent = self.table.file.drift, self.table.sensitive.hidden_parent(column)
        named = drift and column.lower() in map(str.lower, drift.named_columns())
        return column if named or not parent else f"{parent}.{HIDDEN}"

    def _hides(self, series: tuple[Any, ...], day: date) -> bool:
        column, monitor, segment, _ = series
        redefined = monitor not in MONITORS and day in self.outdated
        return redefined or self.of_monitor(column, monitor) or self.of_segment(segment)

    def _interval(self, interval: BreachInterval) -> BreachInterval:
        if not self._hides(interval.series, interval.first):
            return interval
        return replace(interval, series=self._anonymous(interval.series), value=0.0, expected=0.0, held=[[0.0] * 3] * 7)

    def _anonymous(self, series: tuple[Any, ...]) -> tuple[Any, ...]:
        """No measured series has this key, so an open interval of it ends on a later day."""
        column, monitor, segment, _ = series
        if self.of_segment(segment):
            segment = json.dumps(dict.fromkeys(json.loads(segment), HIDDEN), ensure_ascii=False)
        return column and self._shown_name(column), monitor, segment, HIDDEN if column else None


def _named(note: str) -> Iterable[str]:
    """The columns whose values a day's note gives."""
    if note.startswith("New segment: "):
        return re.findall(r"(?:^New segment: |, )([^=]*?)=", note)
    return re.findall(r"^New value of (.*?): ", note)
