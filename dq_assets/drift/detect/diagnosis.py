"""Which series can be judged today, which are muted and why, and which have lost everything."""

import numpy as np
from numpy.typing import NDArray

from dq_assets.drift.detect import baseline
from dq_assets.drift.detect.forecast import Past
from dq_assets.drift.detect.sampling_error import FEW_ROWS
from dq_assets.drift.detect.training import Training
from dq_assets.drift.series import Facts, Flags, Floats, Window, of

LEAST_DAYS = 14
_TAIL_ROWS = 100  # With fewer, P1 and P99 are single rows.
_CLUMPS = 15

REASONS = (
    "",
    f"It has fewer than {LEAST_DAYS} days of history.",
    "This weekday usually has no rows.",
    "It rests on too few rows.",
    "It has no rows on many days.",
    "It moves too much from day to day to be foretold.",
)
FINE, LEARNING, CLOSED, SMALL, SPARSE, ERRATIC = range(len(REASONS))


def before_fitting(facts: Facts, window: Window, training: Training) -> NDArray[np.int_]:
    """The place in `REASONS` of why each series is not judged by limits."""
    values, rows, kind = training.values, window.rows, facts.kind
    seen = (~np.isnan(values)).sum(axis=1)
    # A table that has rows on one weekday never has 14 days in its window. Eight of that weekday say as much.
    seen = np.where((~np.isnan(values[:, -7::-7])).sum(axis=1) >= 8, LEAST_DAYS, seen)
    small = (kind == "tail") & (rows[:, -1] < _TAIL_ROWS)
    shares = np.flatnonzero(kind == "share")
    small[shares] = np.fmax.reduce(window.values[shares] * rows[shares], axis=1) < FEW_ROWS
    recent = values[:, -28:]
    sparse = (kind == "rows") & ((recent == 0).sum(axis=1) > 0.25 * (~np.isnan(recent)).sum(axis=1))
    return np.select([seen < LEAST_DAYS, training.closed, small, sparse], [LEARNING, CLOSED, SMALL, SPARSE], FINE)


def too_few(facts: Facts, rows: Floats, independent: Floats) -> Flags:
    """There are enough rows, but they come in a few clumps."""
    in_segment = (facts.whole != np.arange(len(rows))) & (facts.kind != "rows")
    clumped = in_segment & (independent < np.minimum(_CLUMPS, rows / 2))
    found: Flags = clumped | ((facts.kind == "tail") & (independent < _TAIL_ROWS * 0.8))
    return found


def erratic(facts: Facts, past: Past) -> Flags:
    """On half of the recent days it erred by as much as a fault would."""
    kind, spread = facts.kind, of(past.usual[:, 0], facts.spread)
    most = np.select(
        [np.isin(kind, each) for each in (("rows", "distinct", "spread"), ("rate", "share"), ("mean", "quantile"))],
        [np.log(1.5), 0.2, np.where(spread > 0, spread, np.inf)],
        np.inf,
    )
    found: Flags = past.recent_error > most
    return found


def lost(facts: Facts, window: Window, training: Training, nulls: Flags, flags: Flags, table_rows: float) -> Flags:
    """A count, category, truth value or column that was always there is gone. No limit is too wide to report that."""
    kind, today = facts.kind, window.values[:, -1]
    found, nulls = np.zeros(len(kind), bool), nulls | (flags & (today == 1))
    places = np.flatnonzero(((np.isin(kind, ("rows", "share")) | flags) & (today == 0)) | (nulls & (today == 1)))
    values = np.where(training.festive[:-1], np.nan, training.values[places])
    share = np.where(nulls[places, None], 1 - values, values)
    counts = share * np.where(kind[places, None] == "rows", 1, window.rows[places, :-1])
    # An earlier loss is an incident, not a habit, if it was alerted or was the only one.
    counts[training.alerted[places]] = np.nan
    least, usual = np.sort(counts)[:, min(1, counts.shape[1] - 1)], baseline.median(counts)
    # By chance, a count of 12 is 0 on one day in 160,000. A smaller one must be fixed, as with one row a region.
    # Beside large segments or among many categories such a count is common, and so is its end, as when a route closes.
    alone = least >= table_rows * np.where(kind[places] == "rows", 0.3 / (kind == "rows").sum(), 0.02)
    fixed = (
        alone
        & (least >= baseline.quantile(counts, 0.8))
        & (np.where(training.alerted[places], 1, counts) != 0).all(axis=1)
    )
    steady = (
        (least >= FEW_ROWS)
        | ((usual >= 12) & (least >= usual / 4))
        | (fixed & (~nulls[places] | (baseline.median(share) == 1)))
    )
    # A column or a category can be missing from a day that is merely small.
    enough = (kind[places] == "rows") | (
        baseline.median(share) * window.rows[places, -1] >= np.minimum(FEW_ROWS, 0.9 * usual)
    )
    whole = (kind[places] == "rows") & (facts.whole[places] == places) & (usual >= 8)
    found[places] = (least > 0) & ((steady & enough) | whole)
    return found
