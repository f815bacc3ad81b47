"""Evaluates every series on one day, from earlier days only."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

from dq_assets.config.calendar import holiday_names
from dq_assets.config.drift import Drift
from dq_assets.drift.detect import baseline, diagnosis, sampling_error
from dq_assets.drift.detect.detectors import Detector
from dq_assets.drift.detect.diagnosis import CLOSED, ERRATIC, LEARNING, OK, SMALL
from dq_assets.drift.detect.forecast import Forecast, forecast_of
from dq_assets.drift.detect.limits import alerting_limits
from dq_assets.drift.detect.training import Training, training_of
from dq_assets.drift.monitors import COUNTS, NULL_RATE, FixedLimits
from dq_assets.drift.series import WHOLE, Bools, Catalogue, Floats, SeriesWindow
from dq_assets.ledger.records import Incident

_HYSTERESIS = 2 / 3  # An open breach ends only when the value is back within this part of the way to its limit.


@dataclass(frozen=True)
class DriftEvaluation:
    """One day, with a value for each series of the catalogue."""

    day: date
    value: Floats
    rows: Floats
    forecast: Forecast
    expected: Floats
    lower: Floats
    upper: Floats
    reason: NDArray[np.int_]  # Why it has no limits, as an index into `diagnosis.REASONS`.
    live: Bools  # It was measured today, and has not been retired.
    breach: Bools
    total_loss: Bools
    new: Bools  # A segment or a category that no earlier day had.

    @property
    def evaluated(self) -> Bools:
        return self.live & np.equal(self.reason, OK) & ~np.isnan(self.value)


def evaluate(
    catalogue: Catalogue,
    window: SeriesWindow,
    incidents: Sequence[Incident],
    drift: Drift,
    detector: Detector,
    fixed: FixedLimits,
) -> DriftEvaluation:
    meta, day, value, rows = catalogue.meta, window.days[-1], window.values[:, -1], window.rows[:, -1].astype(float)
    training = training_of(catalogue, window, incidents, drift.holidays)
    # A segment or a category is retired once it has been absent for the whole window.
    unseen = meta.is_kind("rows", "share") & ~(window.values[:, :-1] > 0).any(axis=1)
    retired = unseen & ~(value > 0) & ~(meta.is_whole & meta.is_kind("rows"))
    retired[list(training.open_intervals)] = False
    live = ~np.isnan(rows) & ~retired

    reason = diagnosis.before_fitting(meta, window, training)
    eligible = live & (reason == OK)
    forecast = forecast_of(training.values, meta.kind, window.days, training.near_holiday, eligible, detector)
    reason[(reason == OK) & np.isnan(forecast.expected)] = LEARNING
    reason[diagnosis.is_erratic(meta, forecast)] = ERRATIC
    effective_rows = sampling_error.effective_rows(meta, window, training, forecast)
    reason[(reason == OK) & diagnosis.is_clustered(meta, rows, effective_rows)] = SMALL
    eligible = live & (reason == OK)
    learned = alerting_limits(meta, window, training, forecast, effective_rows, eligible, drift.sensitivity)
    limits = np.vstack([forecast.expected, np.where(eligible, learned, np.nan)])
    expected, lower, upper = limits  # Views, which the steps below change.

    monitors = np.array([catalogue.monitor(series).name for series in catalogue.series])
    table_rows = float(baseline.median(training.values[catalogue.table_count]))
    lost = diagnosis.is_total_loss(meta, window, training, monitors == NULL_RATE, monitors == "false_rate", table_rows)
    lost &= live & ~np.isin(reason, (LEARNING, CLOSED))
    lost[[index for index, interval in training.false_alarms if interval.value == value[index]]] = False
    if holiday_names(drift.holidays, day):  # Ninety days of history cannot show how quiet a holiday is.
        lost &= monitors == NULL_RATE
        lower[eligible & meta.is_kind(*COUNTS)] = 0
    # Where the limits would let a total loss pass, they become the range that the series has had.
    for index in np.flatnonzero(lost & ~((value < lower) | (value > upper))).tolist():
        past = training.values[index]
        past = past[~np.isnan(past) & (past != value[index])]
        limits[:, index] = np.median(past), past.min(), past.max()

    unrecovered = _freeze_limits(limits, training, day, value, reason)
    for index, series in enumerate(catalogue.series if fixed else ()):
        # A count means something else in each segment, so its fixed limits are the whole table's.
        if (given := fixed.get(series.column_monitor)) and (series.segment == WHOLE or meta.kind[index] not in COUNTS):
            limits[1:, index] = np.where(np.isnan(given), limits[1:, index], given)
            reason[index], unrecovered[index] = OK, False
    tolerance = 1e-9 * np.abs(value)  # Sums of floats differ in their last digits with the order of the rows.
    breach = live & ((value + tolerance < lower) | (value - tolerance > upper) | unrecovered)
    new = live & unseen & (value > 0) & (reason[catalogue.table_count] != LEARNING)
    return DriftEvaluation(day, value, rows, forecast, expected, lower, upper, reason, live, breach, lost, new)


def _freeze_limits(limits: Floats, training: Training, day: date, value: Floats, reason: NDArray[np.int_]) -> Bools:
    """Gives each open breach the limits that it broke. Returns the series that are not yet well inside those."""
    unrecovered = np.zeros(len(value), bool)
    for index, interval in training.open_intervals.items():
        frozen = expected, lower, upper = interval.held[day.weekday()]
        if reason[index] != CLOSED and not np.isnan(frozen).all():
            limits[:, index], reason[index] = frozen, OK
            distance = (upper if interval.value > interval.expected else lower) - expected
            unrecovered[index] = distance != 0 and (value[index] - expected) / distance > _HYSTERESIS
    return unrecovered
