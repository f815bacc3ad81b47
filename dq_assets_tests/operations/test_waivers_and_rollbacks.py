"""Waivers, rollbacks, and the gate that consumers ask."""

import sqlite3

import pytest

import dq_assets
from dq_assets_tests.shop import DAILY, LOADED, jan, result

SIZE = "checks: [{type: size, threshold: 2}, {type: complete, column: city, severity: warn}]\n"
D1 = ("--partition", "2026-01-01")


@pytest.fixture
def shop(shop):
    shop.table("raw.orders", LOADED + SIZE)
    shop.table("mart.total", DAILY, "select sum(id) as total from raw.orders")
    return shop


def land(shop, day, *ids):
    shop.land(day, "id,city", *(f"{each},a" for each in ids))


def waive(shop, *more, table="raw.orders"):
    return shop.dq("waive", table, *D1, "--reason", "New Year", *more)


def test_a_waiver_publishes_the_reviewed_files_and_resumes_what_they_blocked(shop):
    land(shop, 1, 7)
    land(shop, 2, 1, 2)
    shop.dq("run", *D1)
    land(shop, 1, 99)  # After the review.
    assert waive(shop).code == 0
    assert shop.rows("select total from mart.total") == [(7,)]
    [status] = shop.dq("status", "raw.orders", "--json").json
    assert status.items() >= {"light": "yellow", "published": True, "waived": True, "failed_checks": ["size"]}.items()
    [waiver] = shop.project.attempts.waivers("raw.orders")
    assert (waiver.reason, waiver.checks, bool(waiver.by)) == ("New Year", ("size",), True)
    assert shop.lights("raw.orders", 1) == ["red"]  # It does not cover the different data.


def test_a_waiver_holds_when_the_same_data_is_run_again(shop):
    land(shop, 1, 7)
    shop.run("raw.orders", 1)
    waive(shop)
    assert shop.lights("raw.orders", 1) == ["yellow"]


def test_a_waiver_is_refused_for_an_attempt_that_was_replaced(shop):
    land(shop, 1, 7)
    [first], _ = shop.run("raw.orders", 1), shop.run("raw.orders", 1)
    assert "A later attempt has replaced" in waive(shop, "--attempt", first.id).err
    assert shop.states("raw.orders") == {1: "red"}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (("id,city", "1,a", "2,a"), "is published already"),
        (("id,city,day", "1,a,2026-01-05", "2,a,2026-01-05"), "misfiled"),
        (("id,city", "x,a", "y,a"), "changed type"),
        (("id,city", "1,a,b"), "could not be built"),
    ],
)
def test_what_cannot_be_waived(shop, lines, message):
    land(shop, 2, 1, 2)
    shop.run("raw.orders", 2)
    shop.land(1, *lines)
    shop.run("raw.orders", 1)
    assert message in waive(shop).err


def test_a_waived_demand_does_not_cover_the_tables_own_checks(shop):
    shop.table(
        "mart.total",
        DAILY
        + "inputs: {raw.orders: {checks: [{type: size, threshold: 5}]}}\nchecks: [{type: max, column: total, max: 2}]",
        "select sum(id) as total from raw.orders",
    )
    land(shop, 1, 1, 2)
    shop.dq("run", *D1)
    assert waive(shop, table="mart.total").code == 1
    assert shop.dq("status", "mart.total", "--json").json[0]["reason"] == "max_total"
    assert waive(shop, table="mart.total").code == 0
    assert shop.rows("select total from mart.total") == [(3,)]


def test_an_external_tables_waiver_ends_when_its_data_changes(shop):
    shop.table("raw.orders", LOADED.replace("load", "external") + SIZE)
    land(shop, 1, 7)
    shop.run("raw.orders", 1)
    assert (waive(shop).code, shop.dq("gate", "raw.orders", *D1).code) == (0, 0)
    land(shop, 1, 8)
    assert shop.dq("gate", "raw.orders", *D1).code == 1


def test_a_waiver_declared_ahead_covers_its_days_and_checks_alone(shop):
    shop.table(
        "raw.orders",
        LOADED
        + "checks: [{type: size, threshold: 3}, {type: unique, column: id}]\nwaivers: [{checks: size, holidays: DK, dates: [2026-01-03], reason: Closed}]",
    )
    for day, ids in {1: [1], 2: [1], 3: [1, 1]}.items():
        land(shop, day, *ids)
    attempts = shop.run("raw.orders", 1, 2, 3)
    assert [(each.light, each.message) for each in attempts] == [("yellow", ""), ("red", "size"), ("red", "unique_id")]
    assert result(attempts[0], "size").waived == "Closed (declared ahead)"


def test_a_rollback_returns_one_day_and_holds_until_the_source_changes(shop):
    for ids in ([1, 2], [10, 20], [100, 200]):
        land(shop, 1, *ids)
        land(shop, 2, *ids)
        shop.run("raw.orders", 1, 2)
    shop.run("mart.total", 1, 2)
    for total in (30, 3):
        assert shop.dq("rollback", "raw.orders", *D1).code == 0
        assert shop.rows("select total from mart.total order by day") == [(total,), (300,)]
    assert "no earlier published version" in shop.dq("rollback", "raw.orders", *D1).err
    shop.dq("run")
    assert shop.rows("select total from mart.total order by day") == [(3,), (300,)]
    land(shop, 1, 4, 5)
    shop.dq("run")
    assert shop.rows("select total from mart.total order by day") == [(9,), (300,)]


def test_a_rollback_reopens_the_gate_after_a_red_rerun(shop):
    for ids in ([1, 2], [9]):
        land(shop, 1, *ids)
        shop.run("raw.orders", 1)
    assert shop.lights("mart.total", 1) == ["blocked"]
    shop.dq("rollback", "raw.orders", *D1)
    assert shop.rows("select total from mart.total") == [(3,)]


def test_a_rolled_back_build_is_not_stale(shop):
    for ids in ([1, 2], [10, 20]):
        land(shop, 1, *ids)
        shop.run("raw.orders", 1)
        shop.run("mart.total", 1)
    shop.dq("rollback", "mart.total", *D1)
    assert (shop.states("mart.total"), shop.rows("select total from mart.total")) == ({1: "green"}, [(3,)])


def test_the_gate_answers_by_check_or_by_column_and_fails_closed(shop):
    shop.land(1, "id,city,net", "1,a,1", "2,,1")
    shop.land(2, "id,city,net", "1,a,1")
    shop.run("raw.orders", 1, 2)
    asked = {
        (): 0,
        ("--columns", "id", "net"): 0,
        ("--columns", "id", "CITY"): 1,
        ("--block-on", "size", "complete_city"): 1,
        ("--columns", "citty"): 2,
        ("--block-on", "nope"): 2,
    }
    assert {each: shop.dq("gate", "raw.orders", *D1, *each).code for each in asked} == asked
    decisions = [dq_assets.gate("raw.orders", jan(day), project=shop.root) for day in (1, 2, 3)]
    assert [(bool(each), each.reason[22:]) for each in decisions] == [
        (True, "is yellow."),
        (False, "is red (size)."),
        (False, "has no verdict yet."),
    ]


def test_block_on_drift_waits_for_the_verdict_and_for_feedback(shop):
    shop.table("raw.orders", LOADED + "drift: {monitors: [{monitor: mean, column: id, max: 5}]}")
    shop.table(
        "mart.total", DAILY + "inputs: {raw.orders: {block_on: [drift]}}", "select sum(id) as total from raw.orders"
    )
    land(shop, 1, 1, 2)
    land(shop, 2, 100, 200)
    shop.run("raw.orders", 1, 2)
    assert [each.message for each in shop.run("mart.total", 1)] == ["raw.orders 2026-01-01 has no drift verdict yet."]
    shop.dq("run", "--to", "2026-01-02")
    assert shop.states("mart.total") == {1: "green", 2: "blocked"}
    assert [
        shop.dq("gate", "raw.orders", "--partition", jan(2), "--columns", each).code for each in ("id", "city")
    ] == [1, 0]
    shop.dq("feedback", 1, "expected")
    assert shop.lights("mart.total", 2) == ["green"]
    assert [(each["kind"], each["status"]) for each in shop.dq("alerts", "--json").json] == [("drift", "resolved")]


def test_the_view_has_one_row_a_load(shop):
    land(shop, 1, 1, 2)
    land(shop, 2, 1)
    shop.dq("run", "--to", "2026-01-02")
    ledger = sqlite3.connect(shop.root / ".dq/ledger.db")
    assert ledger.execute(
        "select domain, table_name, status, failed_checks, table_version, job_name, step_name from loads order by load_id"
    ).fetchall() == [
        ("raw", "raw.orders", "OK", "", 0, "dq_run", "raw__orders"),
        ("raw", "raw.orders", "FAILURE", "size", None, "dq_run", "raw__orders"),
        ("mart", "mart.total", "OK", "", 0, "dq_run", "mart__total"),
    ]
    assert all(map(all, ledger.execute("select job_id, run_id, run_by, started_at <= ended_at from loads")))


BUILDER = """
    import pathlib, time
    import polars as pl

    def build(inputs, day):
        tries = pathlib.Path(__file__).with_name("_tries")
        tries.write_text(text := (tries.read_text() if tries.exists() else "") + "x")
        {}
        return pl.DataFrame({{"n": [1]}})
"""


@pytest.mark.parametrize(
    ("statement", "more", "tries", "light"),
    [
        ("assert len(text) > 2", "", 3, "green"),
        ("assert False", "", 3, "red"),
        ("pass", "checks: [{type: size, threshold: 9}]", 1, "red"),
    ],
)
def test_retries_are_for_errors_and_only_the_last_is_told(shop, monkeypatch, statement, more, tries, light):
    monkeypatch.setattr("dq_assets.runs.execute._FIRST_RETRY", 0)
    shop.write("tables/mart/b.py", BUILDER.format(statement))
    shop.table("mart.b", f"python: b.py:build\nretries: 2\n{more}")
    assert shop.lights("mart.b") == [light]
    assert (len((shop.root / "tables/mart/_tries").read_text()), len(shop.dq("alerts", "--json").json)) == (
        tries,
        light == "red",
    )


def test_a_timeout_stops_python_and_sql(shop):
    shop.write("tables/mart/b.py", BUILDER.format("time.sleep(600)"))
    shop.table("mart.b", "python: b.py:build\ntimeout: 1s")
    shop.table("mart.c", "timeout: 1s", "select max(hash(range)) as n from range(1000000000000)")
    assert [(each.light, each.message[:12]) for name in ("mart.b", "mart.c") for each in shop.run(name)] == [
        ("red", "It timed out")
    ] * 2


def test_a_waiver_covers_no_check_that_has_not_judged_the_data(shop):
    land(shop, 1, 7)
    shop.run("raw.orders", 1)
    shop.table("raw.orders", LOADED + "checks: [{type: rule, condition: city::int > 0}]")
    assert "has been edited" in waive(shop).err
    shop.run("raw.orders", 1)
    assert "could not run" in waive(shop).err
    assert shop.project.attempts.waivers("raw.orders") == []


def test_the_gate_tells_of_a_stale_day(shop):
    land(shop, 1, 1, 2)
    for name in ("raw.orders", "mart.total", "raw.orders"):
        shop.run(name, 1)
    assert shop.dq("gate", "mart.total", *D1, "--json").json["stale"]
    assert [shop.dq("gate", "mart.total", *D1, *more).code for more in ([], ["--block-on", "stale"])] == [0, 1]
