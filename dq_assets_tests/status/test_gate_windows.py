"""Moving windows and closed days, as the sensor meets them."""

import pytest

from dq_assets_tests.feeds import counts, csv, days, gate, play, put, rows_of, source
from dq_assets_tests.shop import jan

POSITIVE = "checks: [{type: non_negative, column: n}]\n"
COUNT = "select count(*) as c from raw.t"


def spoiled(rows, place):
    return [(id_, ts, -1 if index == place else n) for index, (id_, ts, n) in enumerate(rows)]


def with_parent(shop, *keys):
    shop.table("raw.p", "load: {path: p.csv}\nchecks: [{type: unique, column: n}]")
    shop.table("raw.t", source("file", True) + days(3) + "checks: [{type: reference, column: n, to: raw.p}]")
    csv(shop, "p.csv", [(key,) for key in keys], "n")


@pytest.mark.parametrize("kind", ["file", "sqlite", "byday"])
def test_a_red_day_does_not_turn_green_because_its_rows_aged_out(shop, kind):
    shop.table("raw.t", source(kind, True) + days(3) + POSITIVE)
    put(shop, kind, rows := spoiled(rows_of(1, 2, 3), 4))
    play(shop)
    assert shop.states("raw.t")[2] == "red"
    put(shop, kind, rows[7:])
    play(shop)
    assert shop.lights("raw.t", 2) == ["red"]
    assert shop.dq("waive", "raw.t", "--partition", jan(2), "--reason", "A refund").code == 0
    assert counts(shop)[2] == 4, "the rows that were withheld are still whole"


@pytest.mark.parametrize("reader", ["lookback", "itself"])
def test_the_sensor_builds_monday_after_a_closed_weekend(shop, reader):
    shop.table("raw.t", source("file") + days(6, more=", days: mon-fri"))
    if reader == "lookback":
        shop.table("mart.a", days(6, "day"), COUNT)
        shop.table("mart.b", days(6, "day") + "inputs: {mart.a: {lookback: 2}}", "select sum(c) as c from mart.a")
    else:
        sql = f"select (({COUNT}) + coalesce((select sum(c) from mart.b), 0))::bigint as c"
        shop.table("mart.b", days(6, "day") + "columns: {c: bigint}\ninputs: {mart.b: {lookback: 1}}", sql)
    put(shop, "file", rows_of(1, 2, 5, 6))
    play(shop)
    assert shop.states("mart.b").get(5) == "green"


def test_an_external_window_does_not_shrink_a_published_dependant(shop):
    shop.table("raw.t", source("sqlite", True, "external") + days(3))
    shop.table("mart.d", days(3), "select * from raw.t")
    for first in (0, 3, 4):
        put(shop, "sqlite", rows_of(1, 2, 3)[first:])
        play(shop)
    assert (counts(shop, "mart.d")[1], shop.states("mart.d")[1]) == (4, "green")


@pytest.mark.parametrize("kind", ["file", "sqlite", "folder"])
def test_ageing_does_not_bring_back_rows_that_were_rolled_back(shop, kind):
    shop.table("raw.t", source(kind) + days(2))
    put(shop, kind, rows := rows_of(1, 2))
    play(shop)
    put(shop, kind, rows + (doubles := [(id_ + 1000, ts, n) for id_, ts, n in rows[:4]]))
    play(shop)
    assert shop.dq("rollback", "raw.t", "--partition", jan(1)).code == 0
    put(shop, kind, rows[1:] + doubles[1:])
    play(shop)
    assert (counts(shop)[1], shop.states("raw.t")[1]) == (4, "red")


@pytest.mark.parametrize("kind", ["sqlite", "duck"])
def test_the_gate_does_not_call_an_external_day_closed_that_has_rows(shop, kind):
    shop.table("raw.t", source(kind, key="external") + days(6, more=", days: mon-fri") + POSITIVE)
    put(shop, kind, rows_of(1, 2, 5))
    play(shop)
    put(shop, kind, rows_of(1, 2, 5) + spoiled(rows_of(3), 0))
    assert not gate(shop, "raw.t", 3)


def test_an_external_sqlite_file_that_vanished_is_not_green(shop):
    shop.table("raw.t", source("sqlite", key="external") + days(2))
    put(shop, "sqlite", rows_of(1, 2))
    play(shop)
    (shop.root / "src.db").unlink()
    play(shop)
    shop.dq("run")
    assert "green" not in shop.states("raw.t").values()


def test_status_does_not_create_someone_elses_sqlite_file(shop):
    shop.table("raw.t", source("sqlite", key="external") + days(2))
    put(shop, "sqlite", rows_of(1, 2))
    play(shop)
    (shop.root / "src.db").unlink()
    shop.dq("status")
    assert not (shop.root / "src.db").exists()


def test_a_red_day_whose_source_aged_out_is_published_once_its_check_is_removed(shop):
    shop.table("raw.t", source("file", True) + days(3) + POSITIVE)
    put(shop, "file", rows := spoiled(rows_of(1, 2, 3), 0))
    play(shop)
    put(shop, "file", rows[4:])
    shop.table("raw.t", source("file", True) + days(3))
    play(shop)
    assert shop.dq("run", "raw.t", "--partition", jan(1)).code == 0
    assert counts(shop).get(1) == 4, shop.states("raw.t")


def test_a_blocked_day_whose_source_aged_out_is_mended_by_the_command_it_names(shop):
    with_parent(shop, 10)
    put(shop, "file", rows := rows_of(1, 2, 3))
    play(shop)
    with_parent(shop, 10, 10)
    play(shop)
    assert shop.lights("raw.t", 1) == ["blocked"]
    put(shop, "file", rows[4:])
    with_parent(shop, 10, 11)
    play(shop)
    shop.dq("run", "raw.t", "--partition", jan(1))
    assert shop.states("raw.t")[1] == "green"


def test_a_moving_external_window_does_not_block_a_day_with_lookback(shop):
    shop.table("raw.t", source("sqlite", True, "external") + days(3))
    shop.table("mart.d", days(3, "day") + "inputs: {raw.t: {lookback: 1}}", COUNT)
    for first in (0, 6):
        put(shop, "sqlite", rows_of(1, 2, 3)[first:])
        play(shop)
    shop.dq("run")
    assert shop.states("mart.d")[2] == "green"


def test_a_shared_rolling_folder_that_only_loses_a_file_stays_green(shop):
    shop.table("raw.t", source("folder", True) + days(3))
    put(shop, "folder", rows := rows_of(1, 2, 3))
    play(shop)
    put(shop, "folder", rows[:4] + rows[5:])
    play(shop)
    assert shop.states("raw.t")[2] == "green"


@pytest.mark.parametrize("change", ["new_column", "wider_type"])
def test_an_ageing_day_stays_green_when_only_its_columns_change(shop, change):
    table, rows = source("file", True) + days(3), rows_of(1, 2, 3)
    columns = "columns: {id: bigint, ts: timestamp, n: %s}"
    shop.table("raw.t", table + (columns % "bigint" if change == "wider_type" else ""))
    put(shop, "file", rows[:8])
    play(shop)
    if change == "wider_type":
        shop.table("raw.t", table + columns % "double")
        put(shop, "file", rows[2:])
    else:
        csv(shop, "export.csv", [(*row, "a" if row[0] > 300 else "") for row in rows[2:]], "id,ts,n,x")
    play(shop)
    assert shop.states("raw.t")[1] == "green"


def test_sqlite_times_with_an_offset_are_cut_in_the_tables_zone(shop):
    columns = "columns: {id: bigint, ts: timestamptz, n: bigint}"
    shop.table("raw.t", source("sqlite") + days(3, more=", timezone: America/New_York") + columns)
    put(shop, "sqlite", [(id_, ts + "+00:00", n) for id_, ts, n in rows_of(2, hours=(3, 13))])
    play(shop)
    assert shop.states("raw.t") == {1: "green", 2: "green"}


@pytest.mark.parametrize("late", [2, 3], ids=["friday", "saturday"])
def test_a_late_row_does_not_make_the_sensor_rerun_a_balance_without_end(shop, late):
    shop.table("raw.t", source("file") + days(6, more=", days: mon-fri"))
    sql = f"select (({COUNT}) + coalesce((select sum(c) from mart.b), 0))::bigint as c"
    shop.table("mart.b", days(6, "day") + "columns: {c: bigint}\ninputs: {mart.b: {lookback: 1}}", sql)
    put(shop, "file", rows_of(1, 2, 5, 6))
    shop.dq("run")
    put(shop, "file", rows_of(1, 2, 5, 6) + rows_of(late, hours=[5]))
    play(shop)
    assert shop.rows("select max(c) from mart.b") == [(17,)]


def test_a_new_zone_does_not_leave_sqlite_days_green_on_the_old_cut(shop):
    shop.table("raw.t", source("sqlite") + days(3, more=", timezone: UTC"))
    put(shop, "sqlite", [(id_, ts + "+00:00", n) for id_, ts, n in rows_of(1, 2, 3, hours=(3, 13))][1:])
    play(shop)
    shop.table("raw.t", source("sqlite") + days(3, more=", timezone: America/New_York"))
    play(shop)
    assert shop.states("raw.t")[2] == shop.lights("raw.t", 2)[0] == "green"
