"""How far a value can move through sampling alone, or without mattering, whatever its past."""

import numpy as np

from dq_assets.drift.detect import baseline
from dq_assets.drift.detect.forecast import Past
from dq_assets.drift.detect.training import Training
from dq_assets.drift.series import Facts, Floats, Window, of

FEW_ROWS = 10  # A category's share must move by more rows than this; another rate by more than 3.
_SMALL_EFFECT = 0.2  # Of the column's own deviation, which is Cohen's "small".
_LEAST_CHANGE = 0.05  # Of the value, where nothing else is known of it.
_MOST_CLUSTERED = 30


def independent_rows(facts: Facts, window: Window, training: Training, past: Past) -> Floats:
    """Rows often come in clumps, like the lines of an invoice, and then count for fewer.

    The size of a clump is the design effect of surveys: a segment's usual variance over that of plain sampling.
    """
    kind, usual, rows = facts.kind, past.usual[:, 0], baseline.median(window.rows[:, -29:-1].astype(float))
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        ratio = np.where(kind == "mean", past.sigma / of(usual, facts.spread), 2 * past.sigma) ** 2 * rows
    telling = (kind == "mean") | (np.isin(kind, ("rate", "share")) & (np.minimum(usual, 1 - usual) * rows >= 3))
    places = np.flatnonzero(telling & np.isfinite(ratio))
    places = places[np.lexsort((ratio[places], facts.segment[places]))]
    segments, starts, counts = np.unique(facts.segment[places], return_index=True, return_counts=True)
    clump = np.ones(facts.segment.max() + 1)
    clump[segments] = np.where(counts >= 2, ratio[places[starts + (counts - 1) // 2]], 1)  # Each segment's median.
    # What has never happened anywhere in the table does not come by chance.
    never = (kind == "rate") & (of(np.fmax.reduce(training.values, axis=1), facts.whole) == 0)
    found: Floats = window.rows[:, -1] / np.where(never, 1, np.clip(clump[facts.segment], 1, _MOST_CLUSTERED))
    return found


def leeway(facts: Facts, today: Floats, rows: Floats, training: Training, expected: Floats, z: float) -> list[Floats]:
    """The amounts below and above. `rows` are the independent ones."""
    usual, rows = baseline.median(training.values[:, -28:]), np.maximum(rows, 1)
    spread, rate = of(usual, facts.spread), np.clip(expected, 0, 1)
    binomial, poisson = z * np.sqrt(rate * (1 - rate) / rows), 2 * np.sqrt(np.abs(expected)) + 1
    shift = spread * np.maximum(z / np.sqrt(rows), _SMALL_EFFECT)
    # With today's own deviation in it, as in Welch's test, a few wild rows cannot move a mean significantly.
    mean = np.fmax(shift, z * of(today, facts.spread) / np.sqrt(rows))
    # A percentile of lumpy values jumps when a few rows move. Past the next one, a quarter of the rows have.
    gaps = [np.abs(of(usual, side) - usual) for side in (facts.below, facts.above)]
    span = np.where(of(usual, facts.below) > usual, *gaps)  # From P1 to P99.
    level = _LEAST_CHANGE * np.abs(usual) * np.sqrt(np.maximum(100 / rows, 1))
    found = []
    # In a table of a row or two, a value's own steps are all that tell how far it can move.
    steps = np.fmax.reduce(
        np.abs(np.diff(np.where(training.alerted, np.nan, training.values), axis=1, prepend=np.nan)), axis=1
    )
    level = np.where((rows < 3) & (usual == 0), np.fmax(2 * steps, level), level)
    for gap in gaps:
        by_kind = {
            **dict.fromkeys(("rows", "distinct"), poisson),
            "rate": binomial + 3 / rows,
            "share": binomial + FEW_ROWS / rows,
            "mean": mean,
            "quantile": np.fmax(gap, 0) + np.nan_to_num(shift),
            "tail": 2 * np.fmax(span, spread),
        }
        amount = np.select([facts.kind == kind for kind in by_kind], list(by_kind.values()))
        # A column with one value, or a monitor of the user's own, has no spread to go by.
        found.append(np.where(amount > 0, amount, level))
    return found
