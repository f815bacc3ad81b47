"""What a series' own past says: its usual level, and how far it has strayed from that before."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from dq_assets.drift.detect import baseline
from dq_assets.drift.detect.detectors import Detector
from dq_assets.drift.detect.scales import Scales
from dq_assets.drift.series import Flags, Floats

_CHUNK = 5000  # Series at a time, which bounds memory.
_EPISODE = 7  # Days. Errors this close together count once.
_LATELY = 28


@dataclass(frozen=True)
class Past:
    """A value a series. Errors are on each series' scale."""

    expected: Floats  # The detector's, with its base limits.
    base_lower: Floats
    base_upper: Floats
    usual: Floats  # The seasonal median's, for this day and the six after it.
    lately: Floats  # The median of this weekday in the last three weeks, which is quick to follow a new timetable.
    sigma: Floats  # The size of ordinary errors.
    recent_error: Floats  # The median error of the last four weeks.
    worst_down: Floats  # The greatest errors that have come more than once.
    worst_up: Floats


def past_of(
    values: Floats, kind: NDArray[np.str_], days: Sequence[date], festive: Flags, wanted: Flags, detector: Detector
) -> Past:
    size = len(values)
    past = Past(*(np.full((size, 7) if at == 3 else size, np.nan) for at in range(9)))
    least, most = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    constant = wanted & (least == most)
    for name, array in vars(past).items():
        array.T[..., constant] = 0 if name.startswith(("sigma", "recent", "worst")) else least[constant]
    moving = np.flatnonzero(wanted & ~constant)
    parts = [moving[start : start + _CHUNK] for start in range(0, len(moving), _CHUNK)]

    def fit(part: NDArray[np.intp]) -> None:
        for name, array in vars(_past(values[part], kind[part], days, festive, detector)).items():
            getattr(past, name)[part] = array

    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        list((pool.map if len(parts) > 1 else map)(fit, parts))
    return past


def _past(values: Floats, kind: NDArray[np.str_], days: Sequence[date], festive: Flags, detector: Detector) -> Past:
    length, scales = values.shape[1], Scales(kind, baseline.median(np.abs(values)))
    ordinary = np.where(festive[:-1], np.nan, scales.scaled(values))
    foretold = baseline.foretold(ordinary)
    errors = ordinary - foretold[:, :length]
    # The weekday effects were fitted on these same days, so the errors are smaller than tomorrow's will be.
    seen = (~np.isnan(errors)).sum(axis=1)
    errors *= np.sqrt(seen / np.maximum(seen - 8, 3))[:, None]
    sigma = baseline.quantile(np.abs(errors), 0.8) / 1.2816
    # Least squares would follow one wild day, so the detector is shown it no further out than three sigma.
    reach = 3 * sigma[:, None]
    wild = np.abs(scales.scaled(values) - foretold[:, :length]) > reach
    tamed = scales.plain(np.clip(scales.scaled(values), foretold[:, :length] - reach, foretold[:, :length] + reach))
    expected, lower, upper = detector(np.where(wild, tamed, values), days)
    usual = scales.plain(foretold[:, length:])
    # Prophet makes nonsense of a weekday that it has hardly seen.
    same_weekday = baseline.weeks(np.where(festive[:-1], np.nan, values))[:, :, 0]
    unseen = (~np.isnan(same_weekday)).sum(axis=1) < 2
    shift = np.where(unseen, usual[:, 0] - expected, 0)
    expected, lower, upper = (scales.possible(each + shift) for each in (expected, lower, upper))
    last_weeks = baseline.weeks(values)[:, -3:, 0]
    lately = np.where(
        np.isnan(last_weeks).any(axis=1) | (last_weeks.shape[1] < 3), usual[:, 0], baseline.median(last_weeks)
    )
    recent = baseline.median(np.abs(errors[:, -_LATELY:]))
    return Past(expected, lower, upper, usual, lately, sigma, recent, recurring(-errors, seen), recurring(errors, seen))


def recurring(errors: Floats, seen: NDArray[np.int_]) -> Floats:
    """The second or third greatest episode. One is an incident, and must not hide the next; more are a habit."""
    known = np.pad(np.nan_to_num(errors), ((0, 0), (2, 0)))
    known *= 1 + np.arange(known.shape[1]) * 1e-12  # So that a run of equal errors has one peak.
    around = sliding_window_view(np.pad(known, ((0, 0), (_EPISODE // 2,) * 2)), _EPISODE, axis=1)
    peaks = np.sort(np.where(known >= np.maximum.reduce([around[:, :, at] for at in range(_EPISODE)]), known, 0))
    found: Floats = np.maximum(np.where(seen < 45, peaks[:, -2], peaks[:, -3]), 0)
    return found
