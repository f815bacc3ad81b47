"""How far a value can move through sampling alone, or without mattering, whatever its past."""

import numpy as np

from dq_assets.drift.detect import baseline
from dq_assets.drift.detect.forecast import Forecast
from dq_assets.drift.detect.training import Training
from dq_assets.drift.monitors import COUNTS, PROPORTIONS
from dq_assets.drift.series import Floats, SeriesMeta, SeriesWindow, lookup

FEW_ROWS = 10  # A category's share must move by more rows than this.
_FEW_EVENTS = 3  # And a rate by more than this, below which the normal approximation fails.
_SMALL_EFFECT = 0.2  # Of the column's standard deviation, which is Cohen's "small".
_MIN_RELATIVE_CHANGE = 0.05  # Of the value, where nothing else is known of it.
_SMALL_SAMPLE = 100  # With fewer rows, that grows as a standard error does.
_MAX_DESIGN_EFFECT = 30


def usual_rows(window: SeriesWindow) -> Floats:
    return baseline.median(window.rows[:, :-1][:, -baseline.RECENT_DAYS :].astype(float))


def effective_rows(meta: SeriesMeta, window: SeriesWindow, training: Training, forecast: Forecast) -> Floats:
    """Today's effective sample size. Rows often come in clusters, like the lines of an invoice, and count for fewer.

    A segment's design effect is the median, over its series, of the variance seen over that of simple sampling.
    """
    usual, rows, is_mean = forecast.usual, usual_rows(window), meta.kind == "mean"
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        # On the arcsine scale, one row's standard deviation is 1/2.
        ratio = np.where(is_mean, forecast.sigma / lookup(usual, meta.stddev), 2 * forecast.sigma) ** 2 * rows
    informative = is_mean | (meta.is_kind(*PROPORTIONS) & (np.minimum(usual, 1 - usual) * rows >= _FEW_EVENTS))
    indexes = np.flatnonzero(informative & np.isfinite(ratio))
    indexes = indexes[np.lexsort((ratio[indexes], meta.segment[indexes]))]
    segments, starts, counts = np.unique(meta.segment[indexes], return_index=True, return_counts=True)
    design_effect = np.ones(meta.segment.max() + 1)
    design_effect[segments] = np.where(counts >= 2, ratio[indexes[starts + (counts - 1) // 2]], 1)
    # What has never happened anywhere in the table does not come by chance.
    never_seen = (meta.kind == "rate") & (lookup(np.fmax.reduce(training.values, axis=1), meta.whole) == 0)
    return window.rows[:, -1] / np.where(never_seen, 1, np.clip(design_effect[meta.segment], 1, _MAX_DESIGN_EFFECT))


def margins(meta: SeriesMeta, today: Floats, rows: Floats, training: Training, expected: Floats, z: float) -> Floats:
    """The margins of error below and above, as two rows. `rows` is the effective sample size."""
    usual, rows = baseline.median(training.values[:, -baseline.RECENT_DAYS :]), np.maximum(rows, 1)
    stddev, rate = lookup(usual, meta.stddev), np.clip(expected, 0, 1)
    binomial, poisson = z * np.sqrt(rate * (1 - rate) / rows), 2 * np.sqrt(np.abs(expected)) + 1
    shift = stddev * np.maximum(z / np.sqrt(rows), _SMALL_EFFECT)
    # A percentile of discrete values jumps when a few rows move. Past the next one, a quarter of the rows have.
    neighbours = np.array([lookup(usual, meta.lower_percentile), lookup(usual, meta.higher_percentile)])
    gaps = np.abs(neighbours - usual)
    p1_to_p99 = np.where(neighbours[0] > usual, *gaps)
    by_kind = {
        **dict.fromkeys(COUNTS, poisson),
        "rate": binomial + _FEW_EVENTS / rows,
        "share": binomial + FEW_ROWS / rows,
        # With today's deviation in it, as in Welch's test, a few outliers cannot move a mean significantly.
        "mean": np.fmax(shift, z * lookup(today, meta.stddev) / np.sqrt(rows)),
        "quantile": np.fmax(gaps, 0) + np.nan_to_num(shift),
        "tail": 2 * np.fmax(p1_to_p99, stddev),
    }
    margin = np.select([meta.kind == kind for kind in by_kind], list(by_kind.values()))
    # A constant column, or a custom monitor, has no spread to go by.
    fallback = _MIN_RELATIVE_CHANGE * np.abs(usual) * np.sqrt(np.maximum(_SMALL_SAMPLE / rows, 1))
    # In a table of a row or two, only a value's past steps show how far it can move.
    steps = np.abs(np.diff(np.where(training.alerted, np.nan, training.values), axis=1, prepend=np.nan))
    fallback = np.where((rows < 3) & (usual == 0), np.fmax(2 * np.fmax.reduce(steps, axis=1), fallback), fallback)
    return np.where(margin > 0, margin, fallback)
