"""One day's verdict on every series, from earlier days only."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

from dq_assets.config.calendar import holiday_names
from dq_assets.config.drift import Drift
from dq_assets.drift.detect import baseline, diagnosis, sampling_error
from dq_assets.drift.detect.detectors import Detector
from dq_assets.drift.detect.forecast import Past, past_of
from dq_assets.drift.detect.limits import alerting_limits
from dq_assets.drift.detect.training import Training, training_of
from dq_assets.drift.monitors import NULL_RATE, ROW_COUNT
from dq_assets.drift.series import WHOLE, Catalogue, Flags, Floats, Series, Window
from dq_assets.ledger.drift_records import Incident

Fixed = Mapping[tuple[str | None, str], tuple[float, float]]  # By column and monitor. NaN leaves a side learned.


@dataclass(frozen=True)
class Verdicts:
    """A value for each series of the catalogue."""

    day: date
    value: Floats
    rows: Floats
    past: Past
    expected: Floats
    lower: Floats
    upper: Floats
    reason: NDArray[np.int_]  # Why it was not judged by limits, as a place in `diagnosis.REASONS`.
    live: Flags  # It was measured today, and has not been retired.
    breach: Flags
    lost: Flags
    new: Flags  # A segment or a category that no earlier day had.

    @property
    def judged(self) -> Flags:
        found: Flags = self.live & (self.reason == diagnosis.FINE) & ~np.isnan(self.value)
        return found


def judge(
    catalogue: Catalogue, window: Window, incidents: Sequence[Incident], drift: Drift, detector: Detector, fixed: Fixed
) -> Verdicts:
    facts, day, value, rows = catalogue.facts, window.days[-1], window.values[:, -1], window.rows[:, -1].astype(float)
    training = training_of(catalogue, window, incidents, drift.holidays)
    counted = np.isin(facts.kind, ("rows", "share"))
    before = (window.values[:, :-1] > 0).any(axis=1)
    live = ~np.isnan(rows) & (
        ~counted | before | (value > 0) | (facts.whole == np.arange(len(value))) & (facts.kind == "rows")
    )
    live[list(training.lasting)] = ~np.isnan(rows[list(training.lasting)])
    reason = diagnosis.before_fitting(facts, window, training)
    past = past_of(
        training.values, facts.kind, window.days, training.festive, live & (reason == diagnosis.FINE), detector
    )
    reason[(reason == diagnosis.FINE) & np.isnan(past.expected)] = diagnosis.LEARNING
    reason[diagnosis.erratic(facts, past)] = diagnosis.ERRATIC
    independent = sampling_error.independent_rows(facts, window, training, past)
    reason[(reason == diagnosis.FINE) & diagnosis.too_few(facts, rows, independent)] = diagnosis.SMALL
    fine = live & (reason == diagnosis.FINE)
    lower, upper = np.where(
        fine, alerting_limits(facts, window, training, past, independent, fine, drift.sensitivity), np.nan
    )
    expected = past.expected.copy()

    whole = catalogue.places[Series(None, ROW_COUNT)]
    names = np.array([catalogue.monitor(each).name for each in catalogue.series])
    nulls = names == NULL_RATE
    lost = diagnosis.lost(
        facts, window, training, nulls, names == "false_rate", float(baseline.median(training.values[whole]))
    )
    lost &= live & ~np.isin(reason, (diagnosis.LEARNING, diagnosis.CLOSED))
    lost[[place for place, spell in training.forgiven if spell.value == value[place]]] = False
    if holiday_names(drift.holidays, day):  # Ninety days of history cannot tell how quiet a holiday is.
        lost &= nulls
        lower[fine & np.isin(facts.kind, ("rows", "distinct"))] = 0
    _tighten_to_show(lost, training, value, expected, lower, upper)
    still = _hold(training, day, value, reason, expected, lower, upper)
    for place, series in enumerate(catalogue.series if fixed else ()):
        # A count means something else in each segment, so its fixed limits are the whole table's.
        if (given := fixed.get(series[:2])) and (
            series.segment == WHOLE or facts.kind[place] not in ("rows", "distinct")
        ):
            lower[place], upper[place] = np.where(np.isnan(given), (lower[place], upper[place]), given)
            reason[place], still[place] = diagnosis.FINE, False
    slack = 1e-9 * np.abs(value)  # Sums of floats differ in their last digits with the order of the rows.
    breach = live & ((value + slack < lower) | (value - slack > upper) | still)
    new = live & counted & ~before & (value > 0) & (reason[whole] != diagnosis.LEARNING)
    return Verdicts(day, value, rows, past, expected, lower, upper, reason, live, breach, lost, new)


def _tighten_to_show(
    lost: Flags, training: Training, value: Floats, expected: Floats, lower: Floats, upper: Floats
) -> None:
    """Where the limits would let a total loss pass, they become the range that the series has had."""
    for place in np.flatnonzero(lost & ~((value < lower) | (value > upper))):
        others = training.values[place][~np.isnan(training.values[place]) & (training.values[place] != value[place])]
        expected[place], lower[place], upper[place] = np.median(others), others.min(), others.max()


def _hold(
    training: Training,
    day: date,
    value: Floats,
    reason: NDArray[np.int_],
    expected: Floats,
    lower: Floats,
    upper: Floats,
) -> Flags:
    """A lasting fault keeps the limits that it broke, and is over only when it is a third of the way inside them."""
    still = np.zeros(len(value), bool)
    for place, spell in training.lasting.items():
        if reason[place] != diagnosis.CLOSED and not np.isnan(spell.held[day.weekday()]).all():
            expected[place], lower[place], upper[place] = spell.held[day.weekday()]
            limit = upper[place] if spell.value > spell.expected else lower[place]
            gap = limit - expected[place]
            still[place], reason[place] = gap != 0 and (value[place] - expected[place]) / gap > 2 / 3, diagnosis.FINE
    return still
