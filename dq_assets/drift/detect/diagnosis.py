"""Which series can be evaluated today, which are muted and why, and which show a total loss."""

import numpy as np
from numpy.typing import NDArray

from dq_assets.drift.detect import baseline
from dq_assets.drift.detect.forecast import Forecast
from dq_assets.drift.detect.sampling_error import FEW_ROWS
from dq_assets.drift.detect.training import SPARSE_SHARE, Training
from dq_assets.drift.monitors import MULTIPLICATIVE, PROPORTIONS
from dq_assets.drift.series import Bools, Floats, SeriesMeta, SeriesWindow, lookup

MIN_DAYS = 14
_MIN_WEEKS = 8  # A table that has rows on one weekday never has `MIN_DAYS` in its window.
_MIN_TAIL_ROWS, _MIN_EFFECTIVE_TAIL_ROWS = 100, 80  # With fewer, P1 and P99 are single rows.
_MIN_CLUSTERS = 15
_ERRATIC_LOG_RATIO, _ERRATIC_ANGLE = np.log(1.5), 0.2
_NEVER_ZERO = 12  # By chance, a count with this mean is 0 on one day in 160,000.
_NEVER_EMPTY_TABLE = 8
_MINOR_SEGMENT, _MINOR_CATEGORY = 0.3, 0.02  # Of an even share of the table's rows, and of all of them.

REASONS = (
    "",
    f"It has fewer than {MIN_DAYS} days of history.",
    "This weekday usually has no rows.",
    "It rests on too few rows.",
    "It has no rows on many days.",
    "It moves too much from day to day to be foretold.",
)
OK, LEARNING, CLOSED, SMALL, SPARSE, ERRATIC = range(len(REASONS))


def before_fitting(meta: SeriesMeta, window: SeriesWindow, training: Training) -> NDArray[np.int_]:
    """Why each series gets no limits, as an index into `REASONS`."""
    values, kind = training.values, meta.kind
    learning = (baseline.count(values) < MIN_DAYS) & (baseline.count(values[:, -7::-7]) < _MIN_WEEKS)
    small = (kind == "tail") & (window.rows[:, -1] < _MIN_TAIL_ROWS)
    shares = np.flatnonzero(kind == "share")
    small[shares] = np.fmax.reduce(window.values[shares] * window.rows[shares], axis=1) < FEW_ROWS
    recent = values[:, -baseline.RECENT_DAYS :]
    sparse = (kind == "rows") & ((recent == 0).sum(axis=1) > SPARSE_SHARE * baseline.count(recent))
    return np.select([learning, training.closed_today, small, sparse], [LEARNING, CLOSED, SMALL, SPARSE], OK)


def is_clustered(meta: SeriesMeta, rows: Floats, effective_rows: Floats) -> Bools:
    """There are enough rows, but they come in a few clusters."""
    in_segment = ~meta.is_whole & ~meta.is_kind("rows") & (effective_rows < np.minimum(_MIN_CLUSTERS, rows / 2))
    return np.logical_or(in_segment, meta.is_kind("tail") & (effective_rows < _MIN_EFFECTIVE_TAIL_ROWS))


def is_erratic(meta: SeriesMeta, forecast: Forecast) -> Bools:
    """On half of the recent days, its residual was as large as a fault's."""
    stddev = lookup(forecast.usual, meta.stddev)
    kinds = [meta.is_kind(*MULTIPLICATIVE), meta.is_kind(*PROPORTIONS), meta.is_kind("mean", "quantile") & (stddev > 0)]
    return forecast.recent_residual > np.select(kinds, [_ERRATIC_LOG_RATIO, _ERRATIC_ANGLE, stddev], np.inf)


def is_total_loss(
    meta: SeriesMeta, window: SeriesWindow, training: Training, is_null_rate: Bools, is_flag: Bools, table_rows: float
) -> Bools:
    """A count, category, truth value or column that was always there is gone. No limit is too wide to report that."""
    today = window.values[:, -1]
    at_zero, at_one = (meta.is_kind("rows", "share") | is_flag) & (today == 0), (is_null_rate | is_flag) & (today == 1)
    gone = np.flatnonzero(at_zero | at_one)
    is_count, alerted = meta.kind[gone] == "rows", training.alerted[gone]
    values = np.where(training.near_holiday[:-1], np.nan, training.values[gone])
    shares = np.where(at_one[gone, None], 1 - values, values)
    counts = shares * np.where(is_count[:, None], 1, window.rows[gone, :-1])
    # An earlier loss is an incident, not a pattern, if it was alerted or was the only one.
    counts[alerted] = np.nan
    low, usual = np.sort(counts)[:, min(1, counts.shape[1] - 1)], baseline.median(counts)
    usual_share = baseline.median(shares)
    is_large = (low >= FEW_ROWS) | ((usual >= _NEVER_ZERO) & (low >= usual / 4))
    # A smaller count must be constant, as with one row a region. Beside large segments or among many categories
    # such a count is common, and so is its end, as when a route closes.
    is_major = low >= table_rows * np.where(is_count, _MINOR_SEGMENT / (meta.kind == "rows").sum(), _MINOR_CATEGORY)
    is_constant = (low >= baseline.quantile(counts, 0.8)) & (counts != 0).all(axis=1)
    was_reliable = is_large | (is_major & is_constant & (~at_one[gone] | (usual_share == 1)))
    # A column or a category can be missing from a day that is merely small.
    was_due = is_count | (usual_share * window.rows[gone, -1] >= np.minimum(FEW_ROWS, 0.9 * usual))
    is_empty_table = is_count & meta.is_whole[gone] & (usual >= _NEVER_EMPTY_TABLE)
    lost = np.zeros(len(today), bool)
    lost[gone] = (low > 0) & ((was_reliable & was_due) | is_empty_table)
    return lost
