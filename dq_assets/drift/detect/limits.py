"""Alerting limits. A value must be unlike the series' past, beyond sampling error, and large enough to matter."""

from statistics import NormalDist

import numpy as np

from dq_assets.drift.detect import baseline, sampling_error
from dq_assets.drift.detect.forecast import Forecast, recurring_peak
from dq_assets.drift.detect.scales import Scales
from dq_assets.drift.detect.training import Training
from dq_assets.drift.monitors import COUNTS
from dq_assets.drift.series import Bools, Floats, SeriesMeta, SeriesWindow, lookup

_FALSE_ALARM_RATE = 0.002  # A day, for a whole table, if its residuals were normal.
_MIN_TESTS = 10  # A table with fewer series shares that rate as if it had so many.
# The least effect worth an alert, on each kind's scale: a log ratio, or an angle (Cohen's h is twice that).
_MIN_EFFECT = {"rows": np.log(1.25), "distinct": np.log(5 / 3), "spread": np.log(3), "rate": 0.075, "share": 0.15}
_SHORT_HISTORY = 35  # Fewer days cannot tell a weekday's pattern from an outlier or two.
_HOLIDAY_WIDENING = 2
_QUIET_DAY_RISE = 1.6  # A quiet weekday that grows by up to this factor, and is no busier than the others, is no fault.
_FALSE_ALARM_MARGIN = 1.5  # After a false alarm, a step so many times as large passes.
_RARE_RATE = 0.1
_MAX_RARE_RISE = 0.55  # As an angle: from 1% to 37%. A rare thing that becomes so common is reported,
_RARE_PEAK_MARGIN = 1.25  # if it is also this far past its recurring peaks.


def alerting_limits(
    meta: SeriesMeta,
    window: SeriesWindow,
    training: Training,
    forecast: Forecast,
    effective_rows: Floats,
    evaluated: Bools,
    sensitivity: float,
) -> tuple[Floats, Floats]:
    """The widest of the detector's limits, those from past residuals and those from sampling error."""
    kind, scales = meta.kind, Scales(meta.kind, np.abs(forecast.usual))
    # Bonferroni's correction, so that the table as a whole stays quiet however many series it has.
    z = -NormalDist().inv_cdf(_FALSE_ALARM_RATE / 2 / max(int(evaluated.sum()), _MIN_TESTS))
    # Counts are known to have a weekly pattern. Other young series may as well be at their overall median.
    is_young = (baseline.count(training.values) < _SHORT_HISTORY) & ~meta.is_kind(*COUNTS)
    overall = np.where(is_young, baseline.median(training.values[:, -_SHORT_HISTORY:]), np.nan)
    centres = [forecast.expected, forecast.same_weekday, overall]
    low, high = np.fmin.reduce(centres), np.fmax.reduce(centres)
    min_effect = np.select([kind == name for name in _MIN_EFFECT], list(_MIN_EFFECT.values()))
    widening = np.where(training.near_holiday[-1] & (kind != "rate"), _HOLIDAY_WIDENING, 1) / sensitivity
    down, up = np.maximum(_residual_margins(meta, window, training, forecast, z), min_effect) * widening
    today = window.values[:, -1]
    below, above = sampling_error.margins(meta, today, effective_rows, training, forecast.expected, z) * widening
    lower = np.fmin.reduce([scales.inverse(scales.transform(low) - down), low - below, forecast.lower])
    upper = np.fmax.reduce([scales.inverse(scales.transform(high) + up), high + above, forecast.upper])
    busiest = np.minimum(forecast.week_ahead.max(axis=1), _QUIET_DAY_RISE * high)
    upper = np.where(kind == "rows", np.fmax(upper, busiest), upper)
    for index, interval in training.false_alarms:
        scale = Scales(kind[[index]], np.abs(forecast.usual[[index]]))
        [[before, after, now]] = scale.transform(
            np.array([[interval.expected, interval.value, forecast.expected[index]]])
        )
        [allowed] = scale.inverse(np.array([now + _FALSE_ALARM_MARGIN * (after - before)]))
        lower[index], upper[index] = np.fmin(lower[index], allowed), np.fmax(upper[index], allowed)
    return scales.clip(lower), scales.clip(upper)


def _residual_margins(
    meta: SeriesMeta, window: SeriesWindow, training: Training, forecast: Forecast, z: float
) -> tuple[Floats, Floats]:
    """The margins down and up, on the transformed scale: z sigmas, or twice the worst recurring residual."""
    is_count = meta.is_kind(*COUNTS)
    # Approximates Student's t: a sigma from few days is itself uncertain.
    normal = forecast.sigma * z * (1 + z**2 / (3 * np.maximum(baseline.count(training.values), 8)))
    worst = np.array([forecast.worst_down, np.fmax(forecast.worst_up, _peak_of_rare(meta, training, forecast))])
    # What shakes the whole table can hit one segment harder.
    worst = np.where(is_count, worst, np.fmax(worst, [lookup(side, meta.whole) for side in worst]))
    # The further its worst residuals are beyond a normal series', the further the next may be beyond them.
    heavy_tail = np.where(is_count, 1, np.clip(worst / np.maximum(2 * forecast.sigma, 1e-300), 1, 2))
    shrinkage = sampling_error.usual_rows(window) / np.maximum(window.rows[:, -1], 1)
    down, up = np.maximum(normal, 2 * worst * heavy_tail) * np.where(is_count, 1, np.sqrt(np.fmax(shrinkage, 1)))
    is_rare = (meta.kind == "rate") & (forecast.usual < _RARE_RATE)
    return down, np.where(is_rare, np.minimum(up, np.maximum(_MAX_RARE_RISE, _RARE_PEAK_MARGIN * worst[1])), up)


def _peak_of_rare(meta: SeriesMeta, training: Training, forecast: Forecast) -> Floats:
    """Where rare categories come and go, the next one can be expected to rise as high as the others have."""
    peaks = np.zeros(len(meta.kind))
    rare = np.flatnonzero((meta.kind == "share") & ~(forecast.usual > 1e-9))
    if len(rare):
        highest, groups = meta.group_max(training.values, rare)
        peaks[rare] = recurring_peak(np.arcsin(np.sqrt(highest)))[groups]
    return peaks
