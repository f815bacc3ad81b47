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

Floats = NDArray[np.float64]

# Prophet's defaults.
_CHANGEPOINTS = 25
_CHANGEPOINT_RANGE = 0.8
_WEEKLY_ORDER = 3
_NOISE_PRIOR_SCALE = 0.5

_RIDGE = 1e-9  # Prophet's wide normal priors matter only for terms that the history leaves open.
_MAX_STEPS = 150
_CHUNK = 4096  # Series at a time, which bounds memory.


def fit(
    history: Floats, days: Sequence[date], holidays: str | None = None, changepoint_prior_scale: float = 0.05
) -> tuple[Floats, Floats]:
    """The model's values on `days`, and each series' noise.

    `history` has a row a series and a column for each of the first days, with NaN for gaps; the remaining days
    are forecast. Every series needs two values or more.
    """
    terms = _calendar_terms(days, holidays)
    fitted, sigma = np.empty((len(history), len(days))), np.empty(len(history))
    time = np.array([(day - days[0]).days for day in days], dtype=float)
    for start in range(0, len(history), _CHUNK):
        part = slice(start, start + _CHUNK)
        fitted[part], sigma[part] = _fit(history[part], time, terms, changepoint_prior_scale)
    return fitted, sigma


def _calendar_terms(days: Sequence[date], holidays: str | None) -> Floats:
    angles = np.outer([day.toordinal() for day in days], np.arange(1, _WEEKLY_ORDER + 1)) % 7 * (2 * np.pi / 7)
    on_day = [holiday_names(holidays, day) for day in days]
    marks = [
        [float(name in names) for names in on_day] for name in sorted({name for names in on_day for name in names})
    ]
    return np.column_stack([np.sin(angles), np.cos(angles), *marks])


def _fit(history: Floats, time: Floats, terms: Floats, prior_scale: float) -> tuple[Floats, Floats]:
    seen, length = ~np.isnan(history), history.shape[1]
    packed = np.ascontiguousarray(np.packbits(seen, axis=1))
    _, firsts, pattern = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
    masks = seen[firsts]
    plain, ramps = _designs(masks, time, terms)
    scale = np.nanmax(np.abs(history), axis=1)
    scale[scale == 0] = 1
    y = np.where(seen, history / scale[:, None], 0)

    known = plain[:, :length] * masks[:, :, None]
    crossed = known.transpose(0, 2, 1)
    solver = np.linalg.inv(crossed @ known + _RIDGE * np.eye(plain.shape[2])) @ crossed
    ramps -= plain @ (solver @ ramps[:, :length])
    free = ramps[:, :length] * masks[:, :, None]
    gram = free.transpose(0, 2, 1) @ free

    fitted = _apply(plain, pattern, _apply(solver, pattern, y))
    rest = (y - fitted[:, :length]) * seen
    pull = _apply(free.transpose(0, 2, 1), pattern, rest)
    changes, variance = _follow_path(gram, pattern, pull, (rest**2).sum(axis=1), seen.sum(axis=1), prior_scale)
    return (fitted + _apply(ramps, pattern, changes)) * scale[:, None], np.sqrt(variance) * scale


def _designs(masks: NDArray[np.bool_], time: Floats, terms: Floats) -> tuple[Floats, Floats]:
    """For each pattern of gaps, the unpenalised terms and the changepoints' ramps, placed as Prophet places them."""
    counts, order = masks.sum(axis=1), np.argsort(~masks, axis=1, kind="stable")
    rows = np.arange(len(masks))
    first, last = time[order[:, 0]], time[order[rows, counts - 1]]
    t = (time - first[:, None]) / (last - first)[:, None]
    reach = np.floor(counts * _CHANGEPOINT_RANGE).astype(int) - 1
    used = np.minimum(_CHANGEPOINTS, reach)[:, None]
    steps = np.arange(1, _CHANGEPOINTS + 1)
    ranks = np.rint(np.minimum(steps, used) * reach[:, None] / np.maximum(used, 1)).astype(int)
    places = np.where(steps <= used, np.take_along_axis(t, np.take_along_axis(order, ranks, axis=1), axis=1), np.inf)
    calendar = np.repeat(terms[None], len(masks), axis=0)
    calendar[last - first < 14, :, : 2 * _WEEKLY_ORDER] = 0  # Prophet wants two weeks for a weekly pattern.
    plain = np.concatenate([t[:, :, None], np.ones_like(t)[:, :, None], calendar], axis=2)
    return plain, np.maximum(t[:, :, None] - places[:, None, :], 0)


def _apply(matrices: Floats, pattern: NDArray[np.intp], vectors: Floats) -> Floats:
    """Each vector times its pattern's matrix. Most series share one pattern, and those take one product."""
    usual = np.bincount(pattern).argmax()
    product: Floats = vectors @ matrices[usual].T
    others = np.flatnonzero(pattern != usual)
    product[others] = (matrices[pattern[others]] @ vectors[others, :, None])[:, :, 0]
    return product


def _follow_path(
    gram: Floats, pattern: NDArray[np.intp], pull: Floats, squares: Floats, counts: NDArray[np.int_], prior_scale: float
) -> tuple[Floats, Floats]:
    """The changes of slope and the noise variance. Between two knots of the path both are known in closed form."""
    changes, variance = np.zeros_like(pull), np.zeros(len(pull))
    live, signs, penalty = np.arange(len(pull)), np.zeros_like(pull), np.full(len(pull), np.inf)
    for step in range(_MAX_STEPS):
        c, which = pull[live], pattern[live]
        at_zero, slope = _solve_active(gram, which, c, signs)  # The changes are `at_zero - penalty * slope`.
        left = np.maximum(squares[live] - (c * at_zero).sum(axis=1), 0)
        curve = _NOISE_PRIOR_SCALE**-2 - (signs * slope).sum(axis=1) / prior_scale**2
        n = counts[live]
        noise = 2 * left / (n + np.sqrt(np.maximum(n**2 + 4 * curve * left, 0)))
        offset, drift = c - _apply(gram, which, at_zero), _apply(gram, which, slope)
        with np.errstate(divide="ignore", invalid="ignore"):
            knots = np.where(signs != 0, at_zero / slope, offset / (np.sign(offset) - drift))
        knots[~(knots < penalty[:, None] * (1 - 1e-9)) | ((signs == 0) & (np.abs(offset) < 1e-13))] = 0
        turn = knots.argmax(axis=1)
        rows = np.arange(len(live))
        target = np.minimum(noise / prior_scale, penalty)
        done = (knots[rows, turn] <= np.maximum(target, 1e-14)) | (step == _MAX_STEPS - 1)
        changes[live[done]] = (at_zero - target[:, None] * slope)[done]
        variance[live[done]] = noise[done]
        signs[rows, turn] = np.where(signs[rows, turn] == 0, np.sign(offset[rows, turn]), 0)
        live, signs, penalty = live[~done], signs[~done], knots[rows, turn][~done]
        if not len(live):
            break
    return changes, variance


def _solve_active(gram: Floats, pattern: NDArray[np.intp], pull: Floats, signs: Floats) -> tuple[Floats, Floats]:
    """Solves for the changepoints in use alone; few are, so the systems are small."""
    at_zero, slope = np.zeros_like(pull), np.zeros_like(pull)
    sizes = (signs != 0).sum(axis=1)
    for size in np.unique(sizes[sizes > 0]):
        rows = np.flatnonzero(sizes == size)
        active, each = np.nonzero(signs[rows])[1].reshape(-1, size), rows[:, None]
        system = gram[pattern[rows, None, None], active[:, :, None], active[:, None, :]] + 1e-14 * np.eye(size)
        solved = np.linalg.solve(system, np.stack([pull[each, active], signs[each, active]], axis=2))
        at_zero[each, active], slope[each, active] = solved[:, :, 0], solved[:, :, 1]
    return at_zero, slope
