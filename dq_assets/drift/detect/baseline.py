"""A robust seasonal median: each day foretold from the days before it, whatever a few of them held."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dq_assets.drift.series import Floats

_RECENT = 7


def median(values: Floats) -> Floats:
    """Along the last axis, skipping NaN. NumPy's own `nanmedian` is ten times slower."""
    return quantile(values, 0.5)


def quantile(values: Floats, share: float) -> Floats:
    ordered = np.sort(values, axis=-1)
    rank = np.maximum((~np.isnan(ordered)).sum(axis=-1, keepdims=True) - 1, 0) * share
    below, above = (np.take_along_axis(ordered, way(rank).astype(int), -1)[..., 0] for way in (np.floor, np.ceil))
    found: Floats = (below + above) / 2
    return found


def weeks(values: Floats) -> Floats:
    """As series × weeks × weekdays. The last column is the last weekday of the last week."""
    padded = np.pad(values, ((0, 0), (-values.shape[1] % 7, 0)), constant_values=np.nan)
    return padded.reshape(len(values), padded.shape[1] // 7, 7)


def foretold(history: Floats) -> Floats:
    """A value for each day of the history and for the week after it: the recent level plus the weekday's effect."""
    length, by_week = history.shape[1], weeks(history)
    offsets = (by_week - median(by_week)[:, :, None]).transpose(0, 2, 1)
    effect = np.where((~np.isnan(offsets)).sum(axis=2) >= 2, median(offsets), 0)
    seasonal = effect[:, (np.arange(length + 7) - length) % 7]
    plain = history - seasonal[:, :length]
    padded = np.pad(plain, ((0, 0), (_RECENT, 0)), constant_values=np.nan)
    level = median(sliding_window_view(padded, _RECENT, axis=1))
    # One or two days are too few to outvote a bad one.
    seen = np.cumsum(~np.isnan(np.pad(padded, ((0, 0), (1, 0)), constant_values=np.nan)), axis=1)
    level = np.where(seen[:, _RECENT:] - seen[:, :-_RECENT] >= 3, level, median(plain)[:, None])
    found: Floats = np.pad(level, ((0, 0), (0, 6)), mode="edge") + seasonal
    return found
