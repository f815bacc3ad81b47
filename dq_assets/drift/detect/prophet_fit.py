"""Prophet's default model, fitted exactly for thousands of series at once.

The model is a piecewise-linear trend, weekly Fourier terms and one term a holiday, with a Laplace prior on the
changes of slope. Its best fit is a lasso whose penalty is tied to the noise: lambda = sigma^2 / prior scale. The
terms with no Laplace prior are projected out once for each pattern of gaps, and the lasso's path is then followed
for all series together until it meets that penalty.
"""

from collections.abc import Sequence
from datetime import date

import numpy as np
from numpy.typing import NDArray

from dq_assets.config.calendar import holiday_names
from dq_assets.drift.series import Bools, Floats, Indexes
from dq_assets.partitions import days_apart

# Prophet's defaults.
_CHANGEPOINTS = 25
_CHANGEPOINT_RANGE = 0.8
_WEEKLY_ORDER = 3
_MIN_WEEKLY_SPAN = 14  # Days. A shorter history gets no weekly pattern.
_NOISE_PRIOR_SCALE = 0.5

_RIDGE = 1e-9  # Prophet's wide normal priors matter only for terms that the history leaves open.
_MAX_STEPS = 150
_CHUNK = 4096  # Series at a time, which bounds memory.


def fit(history: Floats, days: Sequence[date], holidays: str | None, prior_scale: float) -> tuple[Floats, Floats]:
    """The model's values on `days`, and each series' noise.

    `history` has a row a series and a column for each of the first days, with NaN for gaps; the remaining days
    are forecast. Every series needs two values or more.
    """
    terms = _calendar_terms(days, holidays)
    fitted, sigma = np.empty((len(history), len(days))), np.empty(len(history))
    time = np.array([days_apart(days[0], day) for day in days], dtype=float)
    for start in range(0, len(history), _CHUNK):
        part = slice(start, start + _CHUNK)
        fitted[part], sigma[part] = _fit(history[part], time, terms, prior_scale)
    return fitted, sigma


def _calendar_terms(days: Sequence[date], holidays: str | None) -> Floats:
    angles = np.outer([day.toordinal() for day in days], np.arange(1, _WEEKLY_ORDER + 1)) % 7 * (2 * np.pi / 7)
    on_day = [holiday_names(holidays, day) for day in days]
    all_names = sorted({name for names in on_day for name in names})
    indicators = [[float(name in names) for names in on_day] for name in all_names]
    return np.column_stack([np.sin(angles), np.cos(angles), *indicators])


def _fit(history: Floats, time: Floats, terms: Floats, prior_scale: float) -> tuple[Floats, Floats]:
    seen, length = ~np.isnan(history), history.shape[1]
    packed = np.ascontiguousarray(np.packbits(seen, axis=1))
    _, firsts, pattern = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
    masks = seen[firsts]
    unpenalised, ramps = _designs(masks, time, terms)
    scale = np.nanmax(np.abs(history), axis=1)
    scale[scale == 0] = 1
    y = np.where(seen, history / scale[:, None], 0)

    design = unpenalised[:, :length] * masks[:, :, None]
    design_t = design.transpose(0, 2, 1)
    pseudoinverse = np.linalg.inv(design_t @ design + _RIDGE * np.eye(unpenalised.shape[2])) @ design_t
    ramps -= unpenalised @ (pseudoinverse @ ramps[:, :length])
    projected = ramps[:, :length] * masks[:, :, None]
    gram = projected.transpose(0, 2, 1) @ projected

    fitted = _apply(unpenalised, pattern, _apply(pseudoinverse, pattern, y))
    residuals = (y - fitted[:, :length]) * seen
    correlation = _apply(projected.transpose(0, 2, 1), pattern, residuals)
    changes, variance = _lasso_path(
        gram, pattern, correlation, (residuals**2).sum(axis=1), seen.sum(axis=1), prior_scale
    )
    return (fitted + _apply(ramps, pattern, changes)) * scale[:, None], np.sqrt(variance) * scale


def _designs(masks: Bools, time: Floats, terms: Floats) -> tuple[Floats, Floats]:
    """For each pattern of gaps, the unpenalised terms and the changepoints' ramps, placed as Prophet places them."""
    counts, order = masks.sum(axis=1), np.argsort(~masks, axis=1, kind="stable")
    rows = np.arange(len(masks))
    first, last = time[order[:, 0]], time[order[rows, counts - 1]]
    t = (time - first[:, None]) / (last - first)[:, None]
    last_rank = np.floor(counts * _CHANGEPOINT_RANGE).astype(int) - 1
    used = np.minimum(_CHANGEPOINTS, last_rank)[:, None]
    steps = np.arange(1, _CHANGEPOINTS + 1)
    ranks = np.rint(np.minimum(steps, used) * last_rank[:, None] / np.maximum(used, 1)).astype(int)
    changepoints = np.where(
        steps <= used, np.take_along_axis(t, np.take_along_axis(order, ranks, axis=1), axis=1), np.inf
    )
    calendar = np.repeat(terms[None], len(masks), axis=0)
    calendar[last - first < _MIN_WEEKLY_SPAN, :, : 2 * _WEEKLY_ORDER] = 0
    unpenalised = np.concatenate([t[:, :, None], np.ones_like(t)[:, :, None], calendar], axis=2)
    return unpenalised, np.maximum(t[:, :, None] - changepoints[:, None, :], 0)


def _apply(matrices: Floats, pattern: Indexes, vectors: Floats) -> Floats:
    """Each vector times its pattern's matrix. Most series share one pattern, and those take one product."""
    commonest = np.bincount(pattern).argmax()
    product: Floats = vectors @ matrices[commonest].T
    others = np.flatnonzero(pattern != commonest)
    product[others] = (matrices[pattern[others]] @ vectors[others, :, None])[:, :, 0]
    return product


def _lasso_path(
    gram: Floats, pattern: Indexes, correlation: Floats, squares: Floats, counts: NDArray[np.int_], prior_scale: float
) -> tuple[Floats, Floats]:
    """The changes of slope and the noise variance. Between two knots of the path both are known in closed form."""
    changes, variance = np.zeros_like(correlation), np.zeros(len(correlation))
    unsolved, signs, penalty = (
        np.arange(len(correlation)),
        np.zeros_like(correlation),
        np.full(len(correlation), np.inf),
    )
    for step in range(_MAX_STEPS):
        correlations, patterns = correlation[unsolved], pattern[unsolved]
        at_zero, slope = _solve_active(
            gram, patterns, correlations, signs
        )  # The changes are `at_zero - penalty * slope`.
        rss = np.maximum(squares[unsolved] - (correlations * at_zero).sum(axis=1), 0)
        curvature = _NOISE_PRIOR_SCALE**-2 - (signs * slope).sum(axis=1) / prior_scale**2
        n = counts[unsolved]
        noise = 2 * rss / (n + np.sqrt(np.maximum(n**2 + 4 * curvature * rss, 0)))
        offset, offset_slope = correlations - _apply(gram, patterns, at_zero), _apply(gram, patterns, slope)
        with np.errstate(divide="ignore", invalid="ignore"):
            knots = np.where(signs != 0, at_zero / slope, offset / (np.sign(offset) - offset_slope))
        knots[~(knots < penalty[:, None] * (1 - 1e-9)) | ((signs == 0) & (np.abs(offset) < 1e-13))] = 0
        next_knot = knots.argmax(axis=1)
        rows = np.arange(len(unsolved))
        target = np.minimum(noise / prior_scale, penalty)
        done = (knots[rows, next_knot] <= np.maximum(target, 1e-14)) | (step == _MAX_STEPS - 1)
        changes[unsolved[done]] = (at_zero - target[:, None] * slope)[done]
        variance[unsolved[done]] = noise[done]
        signs[rows, next_knot] = np.where(signs[rows, next_knot] == 0, np.sign(offset[rows, next_knot]), 0)
        unsolved, signs, penalty = unsolved[~done], signs[~done], knots[rows, next_knot][~done]
        if not len(unsolved):
            break
    return changes, variance


def _solve_active(gram: Floats, pattern: Indexes, correlation: Floats, signs: Floats) -> tuple[Floats, Floats]:
    """Solves for the changepoints in use alone; few are, so the systems are small."""
    at_zero, slope = np.zeros_like(correlation), np.zeros_like(correlation)
    sizes = (signs != 0).sum(axis=1)
    for size in np.unique(sizes[sizes > 0]):
        rows = np.flatnonzero(sizes == size)
        active, row_index = np.nonzero(signs[rows])[1].reshape(-1, size), rows[:, None]
        system = gram[pattern[rows, None, None], active[:, :, None], active[:, None, :]] + 1e-14 * np.eye(size)
        solved = np.linalg.solve(system, np.stack([correlation[row_index, active], signs[row_index, active]], axis=2))
        at_zero[row_index, active], slope[row_index, active] = solved[:, :, 0], solved[:, :, 1]
    return at_zero, slope
