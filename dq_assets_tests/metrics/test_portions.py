from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import dq_assets
from dq_assets.config.drift import Drift
from dq_assets.drift.measure.measurer import Measurer
from dq_assets.drift.measure.plan import DATE
from dq_assets.drift.measure.profile import Profile
from dq_assets.engines.registry import open_engine

DAYS = [date(2026, 1, 1) + timedelta(days) for days in range(3)]


def wide():
    random = np.random.default_rng(0)
    numbers = {f"n{at}": random.integers(0, 20 + at, 600) for at in range(60)}
    words = {f"w{at}": random.choice(["a", "b", f"c{at}"], 600) for at in range(20)}
    return pl.DataFrame({DATE: DAYS * 200, "city": ["x", "y"] * 300, **numbers, **words})


def test_a_table_measured_in_portions_has_each_value_under_its_own_column():
    frame = wide()
    with open_engine() as engine:
        measurer = Measurer(engine, Drift(dimensions=["city"]), None, Profile())
        measured = measurer.measure(engine.from_frame(frame), DAYS).filter(day=DAYS[1], segment='{"city": "y"}')
    segment = frame.filter(**{DATE: DAYS[1]}, city="y")

    def values(monitor, **more):
        return dict(measured.filter(monitor=monitor, **more).select("column", "value").iter_rows())

    assert values("distinct_count") == {name: segment[name].n_unique() for name in segment.columns[2:]}
    assert values("mean") == pytest.approx({f"n{at}": segment[f"n{at}"].mean() for at in range(60)})
    shares = {f"w{at}": (segment[f"w{at}"] == "a").mean() for at in range(20)}
    assert values("category_share", category="a") == pytest.approx(shares)


def test_checks_of_many_distinct_counts_keep_their_own_values():
    frame = wide()
    checks = [{"type": "distinct", "column": f"n{at}", "min": 1} for at in range(60)]
    measured = dq_assets.check(frame, checks).to_dict()["checks"]
    assert [result["value"] for result in measured] == [frame[f"n{at}"].n_unique() for at in range(60)]
