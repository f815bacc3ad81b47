import tempfile
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dq_assets_tests.shop import DAILY, LOADED, Shop, jan, result

_ROW = st.tuples(st.sampled_from(["1", "2", "3", ""]), st.sampled_from(["5", "-1", "2.5", "", "", "x"]))


@settings(max_examples=8)
@given(st.lists(st.lists(_ROW, max_size=3), min_size=3, max_size=4), st.booleans())
def test_a_range_equals_its_days_run_singly(days, one_file):
    def outcome(stretches):
        with tempfile.TemporaryDirectory() as folder:
            shop = Shop(Path(folder))
            checks = "checks: [{type: unique, column: id}, {type: non_negative, column: n, severity: warn}]"
            shop.table("raw.t", ("load: {path: in}\n" + DAILY if one_file else LOADED) + checks)
            shop.table(
                "mart.t", DAILY, "select id, count(*) over () as n, row_number() over (order by id) as r from raw.t"
            )
            for day, rows in enumerate(days, 1):
                shop.land(day, "day,id,n", *(",".join([str(jan(day)), *row]) for row in rows))
            attempts = [
                each for table in ("raw.t", "mart.t") for stretch in stretches for each in shop.run(table, *stretch)
            ]
            evaluation = [
                (each.outcome, each.light, each.schema, [(r.name, r.status, r.value) for r in each.results])
                for each in attempts
            ]
            published = any(each.outcome == "published" for each in attempts)
            return evaluation, published and [
                shop.rows(f"select * from {table} order by all") for table in ("raw.t", "mart.t")
            ]

    numbers = list(range(1, len(days) + 1))
    assert outcome([numbers]) == outcome([[day] for day in numbers])


def land_ones(shop, *days):
    shop.table("raw.t", LOADED + "checks: [{type: non_negative, column: n}]")
    for day in days:
        shop.land(day, "n", "1")
    return shop.run("raw.t", *days)


def test_lookback_shows_and_gates_earlier_days_and_a_correction_makes_them_stale(shop):
    land_ones(shop, 1, 2, 3, 4, 5)
    shop.table("mart.t", DAILY + "inputs: {raw.t: {lookback: 2}}", "select sum(n) as n, {{ date }} as day from raw.t")
    shop.run("mart.t", 1, 2, 3, 4, 5)
    assert shop.rows("select n from mart.t order by day") == [(1,), (2,), (3,), (3,), (3,)]
    shop.run("raw.t", 2)
    assert shop.states("mart.t") == {1: "green", 2: "stale", 3: "stale", 4: "stale", 5: "green"}
    shop.land(2, "n", "-1")
    shop.run("raw.t", 2)
    assert shop.lights("mart.t", 1, 4, 5) == ["green", "blocked", "green"]


def test_a_table_reads_its_own_earlier_days_in_order(shop):
    land_ones(shop, 1, 2, 3)
    sql = "select (select sum(n) from raw.t) + coalesce((select total from mart.balance), 0) as total"
    shop.table("mart.balance", DAILY + "columns: {total: bigint}\ninputs: {mart.balance: {lookback: 1}}", sql)
    assert shop.lights("mart.balance", 2) == ["blocked"]
    shop.run("mart.balance", 3, 1, 2)
    assert shop.rows("select total from mart.balance order by day") == [(1,), (2,), (3,)]
    shop.land(1, "n", "10")
    shop.dq("run")
    assert shop.rows("select total from mart.balance order by day") == [(10,), (11,), (12,)]


def test_a_new_version_of_an_unpartitioned_input_leaves_past_days_alone(shop):
    shop.write("rates.csv", "rate\n2\n3\n")
    shop.table("raw.rates", "load: {path: rates.csv}")
    shop.table("mart.t", DAILY, "select sum(rate) as n from raw.rates")
    shop.dq("run")
    shop.write("rates.csv", "rate\n70\n")
    assert "Ran 1 partition." in shop.dq("run").out
    assert shop.rows("select distinct n from mart.t") == [(5,)]


def test_an_unpartitioned_table_reads_every_published_day_unless_one_is_red(shop):
    land_ones(shop, 1, 3)
    shop.table("mart.all", "", "select sum(n) as n from raw.t")
    assert shop.lights("raw.t", 2) == ["missing"]
    assert shop.lights("mart.all") == ["green"]
    assert shop.rows("select n from mart.all") == [(2,)]
    shop.land(2, "n", "-1")
    shop.run("raw.t", 2)
    assert shop.lights("mart.all") == ["blocked"]


def test_an_attempt_records_the_input_versions_that_it_read(shop):
    first, second = land_ones(shop, 1, 2)
    shop.table("mart.t", DAILY + "inputs: {raw.t: {lookback: 1}}", "select count(*) as n from raw.t")
    assert shop.run("mart.t", 2)[0].inputs == {("raw.t", jan(1)): first.id, ("raw.t", jan(2)): second.id}


def test_sql_in_another_dialect_is_translated_or_refused(shop):
    shop.table("mart.t", "dialect: spark", "select nvl(null, 2) as `a b`")
    shop.run("mart.t")
    assert shop.rows('select "a b" from mart.t') == [(2,)]
    shop.table("mart.t", "dialect: spark", "select reflect('java.util.UUID', 'randomUUID') as a")
    ended = shop.dq("validate")
    assert (ended.code, "t.sql" in ended.err, "reflect" in ended.err.lower()) == (2, True, True)


@pytest.mark.parametrize(("day", "hours"), [("2026-03-29", 23), ("2026-10-25", 25), ("2026-06-01", 24)])
def test_a_zoned_timestamp_belongs_to_its_local_day(shop, day, hours):
    shop.write("dq.yaml", "timezone: Europe/Copenhagen")
    times = pl.datetime_range(pl.datetime(2026, 3, 1), pl.datetime(2026, 11, 1), "1h", time_zone="UTC", eager=True)
    pl.DataFrame({"at": times}).write_parquet(shop.root / "hours.parquet")
    shop.table("raw.t", "load: {path: hours.parquet}\npartition: {column: at, start: 2026-03-02, end: 2026-10-31}")
    assert shop.dq("run", "--partition", day, "--json").json[0]["rows"] == hours
    assert shop.rows('select min(hour("at")), max(hour("at")), count(distinct "at"::date) from raw.t') == [(0, 23, 1)]


@pytest.mark.parametrize(("at", "day"), [("2026-01-01 20:00:00", 1), ("2026-01-01T20:00:00Z", 2)])
def test_only_a_zoned_timestamp_is_converted_to_the_partitions_zone(shop, at, day):
    shop.table(
        "raw.t", 'load: {path: "in/{date}.csv"}\npartition: {column: at, start: 2026-01-01, timezone: Asia/Tokyo}'
    )
    shop.land(day, "at", at)
    assert shop.lights("raw.t", day) == ["green"]


def test_the_partition_column_is_filled_from_the_path(shop):
    shop.table("raw.t", 'load: {path: "in/{date:%d%m%Y}/*.csv"}\n' + DAILY)
    shop.write("in/02012026/a.csv", "n\n1\n")
    shop.run("raw.t", 2)
    assert shop.rows("select * from raw.t") == [(1, "2026-01-02")]


@pytest.mark.parametrize("stray", ["2026-01-02,2", ",2", "soon,2"])
def test_rows_of_no_day_or_another_day_block_unless_they_are_filtered(shop, stray):
    shop.table("raw.t", LOADED)
    shop.land(1, "day,n", "2026-01-01,1", stray)
    [attempt] = shop.run("raw.t", 1)
    assert (attempt.light, result(attempt, "in_partition").failed_rows) == ("red", 1)
    shop.table("raw.t", LOADED.replace("start:", "outside: filter, start:"))
    assert shop.lights("raw.t", 1) == ["green"]
    assert shop.rows("select * from raw.t") == [("2026-01-01", 1)]


def test_rows_of_no_day_are_not_lost_between_the_days_of_one_file(shop):
    shop.table("raw.t", "load: {path: all.csv}\n" + DAILY)
    shop.write("all.csv", "day,n\n2026-01-01,1\n,2\n")
    assert shop.run("raw.t", 1)[0].findings == ("in_partition",)


def test_a_builder_cannot_write_into_another_day(shop):
    shop.table("mart.t", DAILY, "select {{ date }} + 1 as day")
    assert shop.run("mart.t", 1)[0].findings == ("in_partition",)


def test_a_closed_day_with_no_data_is_closed_for_dependants_too(shop):
    shop.table("raw.t", LOADED.replace("start:", "days: mon-fri, holidays: DK, start:") + "checks: [{type: size}]")
    shop.table("mart.t", DAILY + "checks: [{type: size}]", "select * from raw.t")
    shop.land(2, "n", "1")
    shop.land(3, "n", "1")
    shop.land(4, "n")
    ended = shop.dq("run", "--from", jan(1), "--to", jan(4))
    assert ended.code == 0
    assert shop.states("raw.t") == shop.states("mart.t") == {1: "closed", 2: "green", 3: "green", 4: "closed"}


def test_in_its_own_checks_a_table_is_the_staged_partition(shop):
    shop.table("raw.t", LOADED + "checks: [{type: sql, query: 'select * from raw.t where n > 5;'}]")
    shop.land(1, "n", "1")
    shop.run("raw.t", 1)
    shop.land(1, "n", "9")
    shop.land(2, "n", "1")
    assert shop.lights("raw.t", 1, 2) == ["red", "green"]


def test_a_reference_reads_all_that_the_parent_has_published_and_is_gated_by_it(shop):
    shop.table("raw.t", LOADED + "checks: [{type: non_negative, column: n}]")
    shop.table("mart.t", DAILY + "checks: [{type: reference, column: n, to: raw.t}]", "select 1 as n")
    for day, n in ((1, "1"), (2, "2"), (3, "-3")):
        shop.land(day, "n", n)
    shop.run("raw.t", 1, 2, 3)
    assert shop.lights("mart.t", 2, 3) == ["green", "blocked"]


def test_a_missing_source_never_replaces_a_published_partition(shop):
    land_ones(shop, 1)
    (shop.root / "in/2026-01-01.csv").unlink()
    assert shop.lights("raw.t", 1) == ["missing"]
    assert shop.states("raw.t") == {1: "green"}
    assert shop.rows("select n from raw.t") == [(1,)]


@pytest.mark.parametrize("emptied", ["n\n", ""])
def test_going_from_rows_to_none_is_red_unless_it_is_allowed(shop, emptied):
    land_ones(shop, 1)
    shop.table("raw.t", LOADED)
    shop.write("in/2026-01-01.csv", emptied)
    assert shop.run("raw.t", 1)[0].findings == ("not_emptied",)
    shop.table("raw.t", LOADED + "allow_empty: true\nchecks: [{type: non_negative, column: n}]")
    assert shop.lights("raw.t", 1) == ["green"]
    assert shop.rows("select n from raw.t") == []


def test_editing_columns_approves_a_change_that_older_days_survive(shop):
    shop.table("raw.t", LOADED + "columns: {n: int, code: text, old: text}")
    shop.land(1, "n,code,old", "1,007,x")
    shop.run("raw.t", 1)
    shop.table("raw.t", LOADED + "columns: {n: double, code: text, new: date}")
    shop.land(2, "n,code,new", "2.5,8,2026-05-05")
    assert shop.lights("raw.t", 2) == ["green"]
    expected = [(1.0, "007", "x", None), (2.5, "8", None, "2026-05-05")]
    assert shop.rows("select n, code, old, new from raw.t order by day") == expected
    assert pl.read_delta(shop.root / ".dq/lake/raw/t").sort("day")["n"].to_list() == [1.0, 2.5]
    assert shop.states("raw.t") == {1: "green", 2: "green"}

    shop.table("raw.t", LOADED + "columns: {n: double, code: int, new: date}")
    [refused] = shop.run("raw.t", 2)
    assert refused.outcome == "error"
    assert "To rebuild it, move" in refused.message
    assert shop.rows("select n, code, old, new from raw.t order by day") == expected
    (shop.root / ".dq/lake/raw/t").rename(shop.root / "aside")
    shop.land(1, "n,code,new", "1,007,")
    shop.dq("run")
    assert shop.rows("select code from raw.t order by day") == [(7,), (8,)]


def test_a_red_rerun_leaves_the_published_version_readable_but_shuts_the_gate(shop):
    [good] = land_ones(shop, 1)
    shop.table("mart.t", DAILY, "select * from raw.t")
    shop.land(1, "n", "-1")
    shop.run("raw.t", 1)
    [entry] = shop.dq("status", "raw.t", "--json").json
    assert (entry["light"], entry["published"], entry["published_version"]["attempt"]) == ("red", False, good.id)
    assert shop.rows("select n from raw.t") == [(1,)]
    assert shop.lights("mart.t", 1) == ["blocked"]
    land_ones(shop, 1)
    assert shop.lights("mart.t", 1) == ["green"]


def test_status_tells_blocked_from_red_and_names_the_input(shop):
    shop.table("raw.t", LOADED + "checks: [{type: non_negative, column: n}]")
    shop.table("mart.t", DAILY, "select * from raw.t")
    shop.land(1, "n", "-1")
    red, blocked = shop.dq("run", "--partition", jan(1), "--json").json
    assert (red["state"], red["light"], red["failed_checks"]) == ("red", "red", ["non_negative_n"])
    assert (blocked["state"], blocked["light"]) == ("blocked", None)
    assert blocked["blocked_by"] == [{"table": "raw.t", "partition": "2026-01-01"}]
