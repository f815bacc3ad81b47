"""Histories that other tools judge wrongly."""

import numpy as np
import polars as pl
import pytest

from dq_assets_tests.drift.days import alert_days, day, near, orders, replay, spoil

DETECTORS = pytest.mark.parametrize("detector", ["prophet", "seasonal_median"])


@DETECTORS
def test_a_day_with_no_rows_alerts_and_has_no_null_rate(detector):
    report = replay(orders([*near(200, 28), 0, 200]), detector=detector)
    assert [(each["date"], each["monitor"], each["value"]) for each in report.breaches] == [(day(28), "row_count", 0)]


@DETECTORS
@pytest.mark.parametrize("old", [3, 20, 28, 33])
def test_an_old_incident_does_not_hide_the_next(old, detector):
    counts = [*near(500, 35), 180]
    counts[old] = 20
    assert 35 in alert_days(replay(orders(counts), detector=detector))


@pytest.mark.parametrize("seed", range(4))
def test_noisy_counts_still_report_a_total_loss_within_possible_limits(seed):
    counts = [*np.random.default_rng(seed).integers(40, 1300, 60), 0, 600]
    report = replay(orders(counts))
    assert alert_days(report) == [60]
    assert all(0 <= each["lower"] <= each["upper"] for each in report.breaches)


@pytest.mark.parametrize(("nulls", "alerts"), [(1, []), (1000, [21])])
def test_one_null_is_quiet_and_a_thousand_are_not(nulls, alerts):
    rows = spoil(orders([10_000] * 22), "net", None, [21], pl.col("order_id") < 210_000 + nulls)
    assert alert_days(replay(rows)) == alerts


@pytest.mark.parametrize(("empty", "alerts"), [(33, []), (35, [35])])
def test_an_empty_saturday_is_quiet_and_an_empty_monday_is_not(empty, alerts):
    counts = [count * (at % 7 < 5 and at != empty) for at, count in enumerate(near(300, 38))]
    assert alert_days(replay(orders(counts))) == alerts


def test_a_steady_segment_that_vanishes_alerts():
    rows = orders(near(600, 31)).filter((pl.col("day") < day(30)) | (pl.col("city") != "Ribe"))
    [incident] = replay(rows, dimensions=["city"]).incidents
    assert (incident["segment"], incident["monitor"]) == ({"city": "Ribe"}, "row_count")


def test_a_new_segment_is_a_note_with_no_verdict():
    rows = orders(near(600, 45)).filter((pl.col("day") >= day(30)) | (pl.col("city") != "Ribe"))
    report = replay(rows, dimensions=["city"])
    assert report.notes[0] == {"date": day(30), "note": "New segment: city=Ribe."}
    assert not report.alerts


def test_the_same_input_gives_the_same_limits_and_later_days_change_nothing():
    rows = spoil(orders(near(400, 50)), "net", 0, [30], pl.col("order_id") % 4 == 0)
    first, again, shorter = replay(rows), replay(rows), replay(rows.filter(pl.col("day") <= day(30)))
    assert first.alerts
    assert first.to_dict() == again.to_dict()
    assert first.alerts == shorter.alerts


def test_too_little_history_is_learning():
    assert {each["verdict"] for each in replay(orders([200] * 9 + [2])).days} == {"learning"}
