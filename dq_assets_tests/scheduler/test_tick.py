"""What the sensor starts, and what it calls late."""

import os
import time
from datetime import date

import pytest

from dq_assets.scheduler.tick import run_tick
from dq_assets.status.lateness import due_at
from dq_assets_tests.shop import DAILY, LOADED, jan


class Sensor:
    def __init__(self, shop):
        self.shop, self.memory = shop, {}

    def starts(self, **busy):
        found = run_tick(
            self.shop.project,
            self.memory,
            {name.replace("_", "."): list(map(jan, days)) for name, days in busy.items()},
        )
        assert not found.errors
        return {name: [day and day.day for day in days] for name, days in found.starts.items()}

    def play(self):
        """Runs what it starts, until it starts nothing."""
        played = []
        while starts := self.starts():
            played += starts.items()
            for name, days in starts.items():
                if name.endswith("__drift"):
                    self.shop.dq("run", name.removesuffix("__drift"), "--to", jan(max(days)))
                else:
                    self.shop.run(name, *filter(None, days))
        return played


@pytest.fixture
def sensor(shop):
    shop.write("dq.yaml", "sensors: {settle: 0s}")
    shop.table("raw.orders", LOADED + "checks: [{type: unique, column: id}]")
    shop.table("mart.total", DAILY, "select sum(id) as total from raw.orders")
    return Sensor(shop)


def test_days_start_when_their_inputs_are_ready_and_again_when_corrected(sensor, shop):
    assert sensor.play() == []
    for day in (1, 2, 4):
        shop.land(day, "id", "1")
    assert sensor.play() == [("raw.orders", [1, 2]), ("raw.orders", [4]), ("mart.total", [1, 2]), ("mart.total", [4])]
    shop.land(2, "id", "5")
    assert sensor.play() == [("raw.orders", [2]), ("mart.total", [2])]


@pytest.mark.parametrize("lines", [("id", "1", "1"), ("id", "1,2,3")])
def test_a_red_day_waits_for_other_data_or_configuration(sensor, shop, lines):
    shop.land(1, *lines)
    assert (sensor.play(), sensor.play(), shop.states("mart.total")) == ([("raw.orders", [1])], [], {1: "blocked"})
    shop.table("raw.orders", LOADED + "checks: [{type: size, threshold: 3}]")
    assert sensor.play() == [("raw.orders", [1])]
    shop.land(1, "id", "1", "2", "3")
    assert sensor.play() == [("raw.orders", [1]), ("mart.total", [1])]


def test_files_must_lie_still(sensor, shop):
    shop.write("dq.yaml", "sensors: {settle: 1h}")
    path = shop.land(1, "id", "1")
    assert sensor.starts() == sensor.starts() == {}
    os.utime(path, (time.time() - 7200,) * 2)  # As a copy that keeps its original's time might, while it still grows.
    assert (sensor.starts(), sensor.starts()) == ({}, {"raw.orders": [1]})


def test_a_ready_file_is_waited_for_however_the_run_starts(sensor, shop):
    shop.table("raw.orders", 'load: {path: "in/{date}"}\nfreshness: {ready_file: _SUCCESS}\n' + DAILY)
    shop.write("in/2026-01-01/a.csv", "id\n1\n")
    assert (sensor.play(), shop.lights("raw.orders", 1)) == ([], ["missing"])
    shop.write("in/2026-01-01/_SUCCESS", "")
    assert sensor.play() == [("raw.orders", [1]), ("mart.total", [1])]


def test_an_external_table_starts_on_a_commit_with_rows_for_the_day(sensor, shop):
    import polars as pl

    shop.write("dq.yaml", "sensors: {settle: 1h}")
    shop.table("raw.orders", "external: {path: theirs}\n" + DAILY)
    for day in (1, 2):
        pl.DataFrame({"id": [1], "day": [jan(day)]}).write_delta(shop.root / "theirs", mode="append")
        assert sensor.play() == [("raw.orders", [day]), ("mart.total", [day])]


def test_closed_days_and_new_versions_of_an_unpartitioned_input_start_nothing(sensor, shop, clock):
    clock("2026-01-05 12:00")
    shop.table("raw.orders", LOADED.replace("start:", "days: mon-fri, start:") + "freshness: {due: '06:00'}")
    shop.table("raw.rates", "load: {path: rates.csv}")
    shop.table(
        "mart.total", DAILY + "freshness: {due: '07:00'}", "select sum(id * rate) as total from raw.orders, raw.rates"
    )
    shop.write("rates.csv", "rate\n1\n")
    shop.land(1, "id", "1")
    shop.land(2, "id", "1")
    assert sensor.play()[-1] == ("mart.total", [1, 2])
    shop.write("rates.csv", "rate\n2\n")
    assert sensor.play() == [("raw.rates", [None])]
    assert shop.dq("alerts", "--json").json == []


def test_runs_are_bounded_and_nothing_is_built_on_a_day_that_is_being_replaced(sensor, shop):
    shop.land(1, "id", "1")
    shop.run("raw.orders", 1)
    assert sensor.starts(raw_orders=[1]) == {}
    shop.write("dq.yaml", "sensors: {settle: 0s, max_runs: 2}")
    for name in "abc":
        shop.table(f"raw.{name}", LOADED)
    assert len(sensor.starts()) == 2


def test_a_day_whose_runs_keep_dying_is_told_once_and_does_not_hold_up_the_others(sensor, shop):
    from dq_assets.ledger.records import Attempt, Run

    shop.land(1, "id", "1")
    shop.land(2, "id", "1")
    started = []
    for _ in range(5):
        started.append(days := sensor.starts().get("raw.orders"))
        for day in days or ():  # As a killed process leaves it.
            shop.project.attempts.start([Attempt("raw.orders", jan(day), Run(), "gone")])
    assert started == [[1, 2], [1], [1], None, [2]]
    assert [each["title"] for each in shop.dq("alerts", "--json").json] == ["raw.orders crashed on 2026-01-01"]


def test_a_source_that_cannot_be_read_alerts_and_stops_no_other(sensor, shop, monkeypatch):
    monkeypatch.setattr("dq_assets.scheduler.tick._DATABASE_SECONDS", 0)
    shop.table("raw.a", "load: {url: 'sqlite:///a.db', table: t}")
    shop.land(1, "id", "1")
    looks = [run_tick(shop.project, sensor.memory, {}) for _ in range(3)]
    assert ("raw.orders" in looks[0].starts, len(looks[0].errors)) == (True, 1)
    assert [each["title"] for each in shop.dq("alerts", "--json").json] == ["The source of raw.a cannot be read"]


def test_a_late_day_is_one_alert_and_is_resolved_when_it_arrives(sensor, shop, clock):
    shop.write("dq.yaml", "timezone: Asia/Tokyo\nsensors: {settle: 0s}")
    shop.table("raw.orders", LOADED + "freshness: {due: '06:00'}")
    shop.table("mart.total", DAILY + "freshness: {due: '06:00'}", "select sum(id) as total from raw.orders")
    clock("2026-01-01 20:59")
    assert (sensor.play(), shop.states("raw.orders")) == ([], {})
    clock("2026-01-01 21:01")
    assert (sensor.play(), sensor.play(), shop.states("raw.orders")) == ([], [], {1: "late"})
    assert "It was due at 2026-01-02 06:00 JST." in shop.dq("why", "mart.total", "--partition", jan(1)).out
    shop.land(1, "id", "1")
    sensor.play()
    assert [(each["title"], each["status"]) for each in shop.dq("alerts", "--json").json] == [
        ("raw.orders is late on 2026-01-01", "resolved")
    ]


@pytest.mark.parametrize(
    ("due", "day", "utc"),
    [
        ("06:00", "2026-03-27", "05:00"),
        ("06:00", "2026-03-28", "04:00"),
        ("02:30", "2026-03-28", "01:30"),
        ("02:30", "2026-10-24", "01:30"),
    ],
)
def test_the_due_time_follows_clock_changes(shop, due, day, utc):
    shop.write("dq.yaml", "timezone: Europe/Copenhagen")
    shop.table("raw.orders", LOADED + f"freshness: {{due: '{due}'}}")
    assert f"{due_at(shop.project.table('raw.orders'), date.fromisoformat(day)):%H:%M}" == utc


def test_a_scheduled_table_waits_for_its_time_and_missed_days_are_made_up(sensor, shop, clock):
    shop.table("mart.total", DAILY + "schedule: 0 5 * * *", "select 1 as n")
    clock("2026-01-04 04:00")
    assert sensor.play() == [("mart.total", [1, 2])]
    clock("2026-01-04 05:10")
    assert sensor.play() == [("mart.total", [3])]


def test_requests_to_recompute_are_merged_and_never_run_twice_at_once(sensor, shop):
    shop.table("raw.orders", LOADED + "drift:")
    for day in (1, 2, 3, 4):
        shop.land(day, "id", "1")
    assert ("raw.orders__drift", [1, 2, 3, 4]) in sensor.play()
    shop.dq("recompute", "raw.orders", "--from", jan(1), "--to", jan(2))
    shop.dq("recompute", "raw.orders", "--from", jan(4))
    assert run_tick(shop.project, sensor.memory, {"raw.orders__drift": [jan(1)]}).starts == {}
    assert sensor.starts() == {"raw.orders__drift": [1, 2, 4]}
    shop.dq("run")
    assert (sensor.starts(), shop.project.drift.requests()) == ({}, [])
    shop.table("raw.orders", LOADED + "drift: {sensitivity: low}")
    assert sensor.starts() == {"raw.orders__drift": [1, 2, 3, 4]}


def test_a_backfill_of_a_table_that_reads_itself_holds_only_the_days_that_read_it(shop):
    shop.table(
        "mart.sum",
        DAILY + "inputs: {mart.sum: {lookback: 1}}\ncolumns: {n: bigint}",
        "select count(*) as n from mart.sum",
    )
    shop.run("mart.sum", 1, 2, 3)
    starts = [
        run_tick(shop.project, {}, {}, {"mart.sum": [jan(day)]}).starts.get("mart.sum", [None])[0] for day in (1, 3)
    ]
    assert starts[0] == jan(4) != starts[1]
