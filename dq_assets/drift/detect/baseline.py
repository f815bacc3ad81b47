"""A robust seasonal median, which a few outliers do not move, and the order statistics behind it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from dq_assets.drift.series import Floats

RECENT_DAYS = 28
_LEVEL_DAYS = 7  # The level is the median of so many days.
_MIN_LEVEL_DAYS = 3  # One or two days are too few to outvote an outlier.


def count(values: Floats) -> NDArray[np.int_]:
    """The number of observations along the last axis. Here and below, NaN is skipped."""
    return np.asarray((~np.isnan(values)).sum(axis=-1))


def median(values: Floats) -> Floats:
    """NumPy's `nanmedian` is ten times slower."""
    return quantile(values, 0.5)


def quantile(values: Floats, probability: float) -> Floats:
    ordered = np.sort(values, axis=-1)
    rank = np.maximum(count(ordered) - 1, 0)[..., None] * probability
    below = np.take_along_axis(ordered, np.floor(rank).astype(int), -1)
    above = np.take_along_axis(ordered, np.ceil(rank).astype(int), -1)
    return ((below + above) / 2)[..., 0]


def by_week(values: Floats) -> Floats:
    """As series × weeks × weekdays. The first weekday is that of the day after the values end."""
    padded = np.pad(values, ((0, 0), (-values.shape[1] % 7, 0)), constant_values=np.nan)
    return padded.reshape(len(values), padded.shape[1] // 7, 7)


def predict(history: Floats) -> Floats:
    """A value for each day of the history and of the week after it: the recent level plus the weekday's effect."""
    length, weeks = history.shape[1], by_week(history)
    offsets = (weeks - median(weeks)[:, :, None]).transpose(0, 2, 1)
    weekday_effect = np.where(count(offsets) >= 2, median(offsets), 0)
    seasonal = weekday_effect[:, (np.arange(length + 7) - length) % 7]
    adjusted = history - seasonal[:, :length]
    padded = np.pad(adjusted, ((0, 0), (_LEVEL_DAYS, 0)), constant_values=np.nan)
    rolling_median = median(sliding_window_view(padded, _LEVEL_DAYS, axis=1))
    running_count = np.cumsum(np.pad(~np.isnan(padded), ((0, 0), (1, 0))), axis=1)
    rolling_count = running_count[:, _LEVEL_DAYS:] - running_count[:, :-_LEVEL_DAYS]
    level = np.where(rolling_count >= _MIN_LEVEL_DAYS, rolling_median, median(adjusted)[:, None])
    return np.add(np.pad(level, ((0, 0), (0, 6)), mode="edge"), seasonal)
