"""Alerting limits. A value must be unlike the series' past, more than chance, and large enough to matter."""

from statistics import NormalDist

import numpy as np

from dq_assets.drift.detect import baseline, sampling_error
from dq_assets.drift.detect.forecast import Past, recurring
from dq_assets.drift.detect.scales import Scales
from dq_assets.drift.detect.training import Training
from dq_assets.drift.series import Facts, Flags, Floats, Window, of

_FALSE_ALARMS = 0.002  # A day, for a whole table, if its errors were normal.
# The least change worth an alert, on each kind's scale: a factor, or an angle (Cohen's h is twice that).
_LEAST = {"rows": np.log(1.25), "distinct": np.log(5 / 3), "spread": np.log(3), "rate": 0.075, "share": 0.15}
_WIDEST_RISE = 0.55  # As an angle: from 1% to 37%. A rare thing that becomes so common is reported.


def alerting_limits(
    facts: Facts, window: Window, training: Training, past: Past, rows: Floats, judged: Flags, sensitivity: float
) -> tuple[Floats, Floats]:
    """`rows` are the independent rows of each series."""
    kind = facts.kind
    scales = Scales(kind, np.abs(past.usual[:, 0]))
    # The more series there are, the rarer an event each must wait for, so that the table as a whole stays quiet.
    z = -NormalDist().inv_cdf(_FALSE_ALARMS / 2 / max(int(judged.sum()), 10))
    low, high = np.fmin(past.expected, past.lately), np.fmax(past.expected, past.lately)
    # A few weeks cannot tell a weekday's pattern from a wild day or two. Counts are known to have one.
    young = ((~np.isnan(training.values)).sum(axis=1) < 35) & ~np.isin(kind, ("rows", "distinct"))
    plain = np.where(young, baseline.median(training.values[:, -35:]), np.nan)
    low, high = np.fmin(low, plain), np.fmax(high, plain)
    least = np.select([kind == each for each in _LEAST], list(_LEAST.values()))
    stretch = np.where(training.festive[-1] & (kind != "rate"), 2, 1) / sensitivity
    down, up = (np.maximum(each, least) * stretch for each in _by_past_errors(facts, window, training, past, z))
    below, above = (
        each * stretch for each in sampling_error.leeway(facts, window.values[:, -1], rows, training, past.expected, z)
    )
    lower = np.fmin.reduce([scales.plain(scales.scaled(low) - down), low - below, past.base_lower])
    upper = np.fmax.reduce([scales.plain(scales.scaled(high) + up), high + above, past.base_upper])
    # A quiet weekday that is as busy as the others is no fault.
    upper = np.where(kind == "rows", np.fmax(upper, np.minimum(past.usual.max(axis=1), 1.6 * high)), upper)
    for place, spell in training.forgiven:  # Room for a step half as large again as the false alarm's.
        own = Scales(kind[[place]], np.abs(past.usual[[place], 0]))
        [[before, then, now]] = own.scaled(np.array([[spell.expected, spell.value, past.expected[place]]]))
        [reach] = own.plain(np.array([now + 1.5 * (then - before)]))
        lower[place], upper[place] = np.fmin(lower[place], reach), np.fmax(upper[place], reach)
    return scales.possible(lower), scales.possible(upper)


def _by_past_errors(facts: Facts, window: Window, training: Training, past: Past, z: float) -> tuple[Floats, Floats]:
    seen, counts = (~np.isnan(training.values)).sum(axis=1), np.isin(facts.kind, ("rows", "distinct"))
    # Student's correction: a sigma from few days is itself uncertain.
    ordinary = past.sigma * z * (1 + z**2 / (3 * np.maximum(seen, 8)))
    fewer = baseline.median(window.rows[:, -29:-1].astype(float)) / np.maximum(window.rows[:, -1], 1)

    def width(worst: Floats) -> tuple[Floats, Floats]:
        # What shakes the whole table can hit one segment harder.
        worst = np.where(counts, worst, np.fmax(worst, of(worst, facts.whole)))
        # The further its worst errors lie beyond a normal series', the further the next may lie beyond them.
        heavy = np.where(counts, 1, np.clip(worst / np.maximum(2 * past.sigma, 1e-300), 1, 2))
        return np.maximum(ordinary, 2 * worst * heavy) * np.where(counts, 1, np.sqrt(np.fmax(fewer, 1))), worst

    (down, _), (up, worst) = width(past.worst_down), width(np.fmax(past.worst_up, _among_rare(facts, training, past)))
    rare = (facts.kind == "rate") & (past.usual[:, 0] < 0.1)
    return down, np.where(rare, np.minimum(up, np.maximum(_WIDEST_RISE, 1.25 * worst)), up)


def _among_rare(facts: Facts, training: Training, past: Past) -> Floats:
    """Where rare categories come and go, the next one can be expected to rise as high as the others have."""
    found = np.zeros(len(facts.kind))
    rare = np.flatnonzero((facts.kind == "share") & ~(past.usual[:, 0] > 1e-9))
    if len(rare):
        rare = rare[np.argsort(facts.group[rare], kind="stable")]
        _, starts, group = np.unique(facts.group[rare], return_index=True, return_inverse=True)
        highest = np.arcsin(np.sqrt(np.fmax.reduceat(training.values[rare], starts)))
        found[rare] = recurring(highest, (~np.isnan(highest)).sum(axis=1))[group]
    return found
