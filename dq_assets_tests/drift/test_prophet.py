"""The batch against the library that it stands in for."""

from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from dq_assets import DqError
from dq_assets.config.drift import Drift
from dq_assets.demo.writing import data_file
from dq_assets.drift.detect import detectors
from dq_assets.partitions import days_between


def real_series(days):
    import zipfile

    with zipfile.ZipFile(data_file("flights.csv.zip")) as archive:
        rows = pl.read_csv(archive.read("flights.csv"), null_values="NA").with_columns(
            day=pl.date("year", "month", "day")
        )
    values = [
        pl.len(),
        pl.col("dep_time").is_null().mean(),
        pl.col("air_time", "dep_delay").mean(),
        pl.col("distance").std(),
    ]
    rows = rows.filter(pl.col("day").is_in(days[:-1]))
    parts = [
        rows.filter(pl.col(name) == value)
        for name, value in [("origin", "EWR"), ("origin", "JFK"), ("carrier", "DL"), ("carrier", "MQ")]
    ]
    return np.vstack([each.group_by("day").agg(values).sort("day").drop("day").to_numpy().T for each in parts])


def test_forecasts_are_within_a_tenth_of_sigma_of_the_librarys():
    gaps, errors = np.random.default_rng(0), []
    for days in (
        days_between(date(2013, 4, 20), date(2013, 7, 19)),
        days_between(date(2013, 8, 30), date(2013, 11, 28)),
    ):
        history = real_series(days)
        history[::2][gaps.random(history[::2].shape) < 0.15] = np.nan
        history[::5, :30] = np.nan
        ours, _, _ = detectors.prophet_vectorised(history, days, "US")
        theirs, _, upper = detectors.prophet_library(history, days, "US")
        errors += list(np.abs(ours - theirs) / ((upper - theirs) / 2.576))
    assert np.mean(np.array(errors) < 0.1) >= 0.95


def test_the_library_serves_the_settings_that_the_batch_does_not():
    days, history = days_between(date(2026, 1, 1), date(2026, 1, 31)), np.arange(30.0)[None] + np.tile([0, 1, 0.5], 10)

    def expected(**settings):
        return detectors.detector_of(Drift(prophet=settings), Path())(history, days)[0][0]

    assert expected(changepoint_prior_scale="0.1") == pytest.approx(30.5, abs=1)
    assert expected(growth="flat", weekly_seasonality="false") == pytest.approx(15, abs=1)
    with pytest.raises(DqError, match="does not take the settings"):
        expected(grow="flat")
