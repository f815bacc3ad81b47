"""Forecasts each series from its training days, and sums up its past residuals."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from dq_assets.drift.detect import baseline
from dq_assets.drift.detect.detectors import Detector
from dq_assets.drift.detect.scales import Scales
from dq_assets.drift.series import Bools, Floats, Indexes

_CHUNK = 5000  # Series at a time, which bounds memory.
_FITTED_PARAMETERS = 8  # The level and the weekday effects.
_P80_IN_SIGMAS = 1.2816  # The 80th percentile of a normal error's size.
_WINSOR_SIGMAS = 3
_EPISODE_DAYS = 7  # Residuals this close together count once.
_LONG_HISTORY = 45  # With so many days, it takes three episodes to make a pattern.


class Forecast(NamedTuple):
    """A value for each series. Residuals are the seasonal median's, on the series' transformed scale."""

    expected: Floats  # The detector's, with its base limits.
    lower: Floats
    upper: Floats
    week_ahead: Floats  # The seasonal median's, for this day and the six after it.
    same_weekday: Floats  # The median of this weekday in the last three weeks, which adapts quickly to a new timetable.
    sigma: Floats  # A robust standard deviation of the residuals.
    recent_residual: Floats  # The median absolute residual of the last four weeks.
    worst_down: Floats  # The greatest residuals that have recurred.
    worst_up: Floats

    @property
    def usual(self) -> Floats:
        """The seasonal median's value for this day."""
        return self.week_ahead[:, 0]


def forecast_of(
    values: Floats,
    kind: NDArray[np.str_],
    days: Sequence[date],
    near_holiday: Bools,
    eligible: Bools,
    detector: Detector,
) -> Forecast:
    """Fits the eligible series. The others get NaN."""
    least, greatest = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    constant = eligible & (least == greatest)  # These need no fit.
    level, zero = np.where(constant, least, np.nan), np.where(constant, 0, np.nan)
    initial = (level, level, level, np.repeat(level[:, None], 7, axis=1), level, zero, zero, zero, zero)
    forecast = Forecast(*map(np.copy, initial))
    varying = np.flatnonzero(eligible & ~constant)
    chunks = [varying[start : start + _CHUNK] for start in range(0, len(varying), _CHUNK)]

    def fill(chunk: Indexes) -> None:
        for array, fitted in zip(forecast, _fit(values[chunk], kind[chunk], days, near_holiday, detector), strict=True):
            array[chunk] = fitted

    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        list(pool.map(fill, chunks) if len(chunks) > 1 else map(fill, chunks))
    return forecast


def _fit(
    values: Floats, kind: NDArray[np.str_], days: Sequence[date], near_holiday: Bools, detector: Detector
) -> Forecast:
    length, scales = values.shape[1], Scales(kind, baseline.median(np.abs(values)))
    scaled = scales.transform(values)
    ordinary = np.where(near_holiday[:-1], np.nan, scaled)
    predicted = baseline.predict(ordinary)
    fitted, week_ahead = predicted[:, :length], scales.inverse(predicted[:, length:])
    residuals = ordinary - fitted
    # Corrects for degrees of freedom: residuals on the days that were fitted are smaller than tomorrow's will be.
    observed = baseline.count(residuals)
    residuals *= np.sqrt(observed / np.maximum(observed - _FITTED_PARAMETERS, 3))[:, None]
    sigma = baseline.quantile(np.abs(residuals), 0.8) / _P80_IN_SIGMAS
    # One outlier would pull a least-squares fit, so the detector gets winsorised values.
    bound = _WINSOR_SIGMAS * sigma[:, None]
    winsorised = scales.inverse(np.clip(scaled, fitted - bound, fitted + bound))
    expected, lower, upper = detector(np.where(np.abs(scaled - fitted) > bound, winsorised, values), days)
    # Prophet makes nonsense of a weekday that it has hardly seen.
    this_weekday = baseline.by_week(np.where(near_holiday[:-1], np.nan, values))[:, :, 0]
    shift = np.where(baseline.count(this_weekday) < 2, week_ahead[:, 0] - expected, 0)
    expected, lower, upper = (scales.clip(limit + shift) for limit in (expected, lower, upper))
    last_weeks = baseline.by_week(values)[:, -3:, 0]
    same_weekday = np.where(baseline.count(last_weeks) < 3, week_ahead[:, 0], baseline.median(last_weeks))
    recent_residual = baseline.median(np.abs(residuals[:, -baseline.RECENT_DAYS :]))
    worst_down, worst_up = recurring_peak(-residuals), recurring_peak(residuals)
    return Forecast(expected, lower, upper, week_ahead, same_weekday, sigma, recent_residual, worst_down, worst_up)


def recurring_peak(residuals: Floats) -> Floats:
    """The second or third highest local maximum. One is an incident, and must not hide the next; more are a pattern."""
    filled = np.pad(np.nan_to_num(residuals), ((0, 0), (2, 0)))
    filled *= 1 + np.arange(filled.shape[1]) * 1e-12  # So that a run of equal residuals has one peak.
    windows = sliding_window_view(np.pad(filled, ((0, 0), (_EPISODE_DAYS // 2,) * 2)), _EPISODE_DAYS, axis=1)
    rolling_max = np.maximum.reduce([windows[:, :, offset] for offset in range(_EPISODE_DAYS)])
    peaks = np.sort(np.where(filled >= rolling_max, filled, 0))
    return np.where(baseline.count(residuals) < _LONG_HISTORY, peaks[:, -2], peaks[:, -3]).clip(min=0)
