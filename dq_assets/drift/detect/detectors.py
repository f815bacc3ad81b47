"""Detectors: series in, base limits for the next day out."""

import logging
import warnings
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML

from dq_assets.config.calendar import holiday_names
from dq_assets.config.drift import Drift
from dq_assets.config.user_code import Given, UserCode
from dq_assets.drift.detect import baseline, prophet_fit
from dq_assets.drift.series import Floats
from dq_assets.errors import DqError, did_you_mean

Limits = tuple[Floats, Floats, Floats]  # Expected, lower and upper: one of each for each series.

# The history has a row a series and a column for each day but the last, which is the one to forecast. NaN is a gap.
Detector = Callable[[Floats, Sequence[date]], Limits]

_SIGMAS = 2.576  # Base limits hold 99% of a normal series.
_SIGMAS_A_MAD = 1.4826  # A normal series' standard deviation over its median absolute deviation.
_VECTORISED_SETTINGS = {"changepoint_prior_scale"}


def detector_of(drift: Drift, base: Path, function: Any = None) -> Detector:
    """The detector that `drift` names, or else the function that a Python caller passed."""
    if function or ":" in drift.detector:
        return partial(_custom, Given(function) if function else UserCode.find(drift.detector, base))
    load = YAML(typ="safe").load
    settings = {key: load(value) if isinstance(value, str) else value for key, value in drift.prophet.items()}
    scale = settings.get("changepoint_prior_scale", 0.05)
    if not isinstance(scale, int | float) or not scale > 0:
        raise DqError("`changepoint_prior_scale` must be a number above 0.")
    library = partial(prophet_library, holidays=drift.holidays, settings=settings)
    vectorised = partial(prophet_vectorised, holidays=drift.holidays, scale=scale)
    detectors: dict[str, Detector] = {
        "prophet": library if settings.keys() - _VECTORISED_SETTINGS else vectorised,
        "prophet_library": library,
        "seasonal_median": seasonal_median,
    }
    if drift.detector.lower() not in detectors:
        raise DqError(f"`{drift.detector}` is not a detector. {did_you_mean(drift.detector, detectors)}")
    return detectors[drift.detector.lower()]


def prophet_vectorised(
    history: Floats, days: Sequence[date], holidays: str | None = None, scale: float = 0.05
) -> Limits:
    fitted, sigma = prophet_fit.fit(history, days, holidays, scale)
    return _around(fitted[:, -1], sigma)


def seasonal_median(history: Floats, days: Sequence[date]) -> Limits:
    predicted = baseline.predict(history)
    length = history.shape[1]
    return _around(predicted[:, length], _SIGMAS_A_MAD * baseline.median(np.abs(history - predicted[:, :length])))


def prophet_library(
    history: Floats, days: Sequence[date], holidays: str | None = None, settings: Mapping[str, Any] | None = None
) -> Limits:
    """Fits each series with the prophet package. The band comes from the fitted noise.

    The package's own band is sampled, and differs between calls.
    """
    warnings.filterwarnings("ignore", module="prophet")
    for name in ("prophet", "prophet.plot", "cmdstanpy"):
        logging.getLogger(name).disabled = True
    import pandas as pd
    from prophet import Prophet

    holiday_rows = [(name, day) for day in days for name in holiday_names(holidays, day)]
    calendar = pd.DataFrame(holiday_rows, columns=["holiday", "ds"]) if holiday_rows else None
    times, expected, sigma = pd.to_datetime(list(days)), np.empty(len(history)), np.empty(len(history))
    for index, values in enumerate(history):
        try:
            model = Prophet(**{"holidays": calendar, **(settings or {}), "uncertainty_samples": 0})
            model.fit(pd.DataFrame({"ds": times[:-1], "y": values}).dropna(), seed=0)
        except (TypeError, ValueError) as error:
            raise DqError(f"Prophet does not take the settings under `prophet`: {error}") from None
        expected[index] = model.predict(pd.DataFrame({"ds": times[-1:]}))["yhat"].iloc[0]
        sigma[index] = np.mean(model.params["sigma_obs"]) * model.y_scale
    return _around(expected, sigma)


def _around(expected: Floats, sigma: Floats) -> Limits:
    return expected, expected - _SIGMAS * sigma, expected + _SIGMAS * sigma


def _custom(code: UserCode | Given, history: Floats, days: Sequence[date]) -> Limits:
    with code.loaded() as function:
        limits = np.asarray(function(history, days), dtype=float)
    if limits.shape != (3, len(history)):
        raise DqError(
            f"The detector {code.name} must return expected, lower and upper: an array each, with a value a series."
        )
    return limits[0], limits[1], limits[2]
