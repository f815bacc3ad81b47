import polars as pl
import pytest

from dq_assets.stores.delta.store import DeltaStore
from dq_assets_tests.shop import DAILY, LOADED, jan

TWO_DAYS = DAILY.replace("01-09", "01-02")


def test_a_red_external_table_stays_red_when_it_is_run_again(shop):
    shop.table("ext.t", "external: {path: a.parquet}")
    pl.DataFrame({"n": [1], "m": [1]}).write_parquet(shop.root / "a.parquet")
    shop.run("ext.t")
    pl.DataFrame({"n": [1]}).write_parquet(shop.root / "a.parquet")
    assert shop.lights("ext.t") == shop.lights("ext.t") == ["red"]
    assert shop.rows("select * from ext.t") == []


def test_swapped_column_names_count_as_a_change(shop):
    shop.table("ext.t", DAILY + "external: {path: a.parquet}\nchecks: [{type: non_negative, column: net}]")
    shop.table("mart.t", DAILY, "select net from ext.t")
    frame = pl.DataFrame({"day": [jan(1)], "net": [5], "delta": [-9]})
    frame.write_parquet(shop.root / "a.parquet")
    shop.run("ext.t", 1)
    frame.rename({"net": "delta", "delta": "net"}).write_parquet(shop.root / "a.parquet")
    assert shop.lights("mart.t", 1) == ["blocked"]


@pytest.mark.parametrize("allow_empty", ["", "allow_empty: true"])
def test_days_that_roll_out_of_an_export_stay_published(shop, allow_empty):
    shop.table("raw.t", TWO_DAYS + "load: {path: a.csv}\n" + allow_empty)
    shop.write("a.csv", "day,n\n2026-01-01,1\n")
    shop.dq("run")
    assert shop.states("raw.t")[2] == ("green" if allow_empty else "missing")
    shop.write("a.csv", "day,n\n2026-01-02,2\n")
    assert shop.dq("run").code == 0
    assert shop.rows("select n from raw.t order by n") == [(1,), (2,)]


def test_a_day_in_a_folder_has_the_columns_of_its_own_file(shop):
    shop.table("raw.t", DAILY + "load: {path: in}\ncolumns: {id: int, net: int}")
    shop.land(1, "day,id,net", "2026-01-01,1,1")
    shop.land(2, "day,id", "2026-01-02,1")
    assert shop.lights("raw.t", 1, 2) == ["green", "red"]


def test_a_rerun_cannot_lose_a_column_that_the_day_had(shop):
    shop.table("raw.t", LOADED)
    shop.land(1, "n", "1")
    shop.land(2, "n,x", "1,1")
    shop.run("raw.t", 1, 2)
    shop.land(2, "n", "1")
    assert shop.lights("raw.t", 2) == ["red"]


def test_a_dropped_column_fails_the_sql_that_still_reads_it(shop):
    shop.table("mart.t", DAILY, "select sum(net) as net from raw.t")
    for day, name in ((1, "net"), (2, "amount")):
        shop.table("raw.t", LOADED + f"columns: {{{name}: int}}")
        shop.land(day, name, "1")
        shop.run("raw.t", day)
    assert shop.lights("mart.t", 1, 2) == ["green", "red"]


def test_a_balance_is_carried_over_closed_days(shop):
    shop.table("raw.t", LOADED.replace("start:", "days: mon-fri, start:"))
    sql = "select (select sum(n) from raw.t) + coalesce((select total from mart.balance), 0) as total"
    shop.table("mart.balance", DAILY + "columns: {total: bigint}\ninputs: {mart.balance: {lookback: 1}}", sql)
    for day in (1, 2, 5):
        shop.land(day, "n", "10")
    shop.run("raw.t", 1, 2, 3, 4, 5)
    shop.run("mart.balance", 1, 2, 3, 4, 5)
    assert shop.rows("select total from mart.balance order by day") == [(10,), (20,), (30,)]


def test_one_closed_input_does_not_hide_anothers_rows(shop):
    shop.table("raw.shop", LOADED.replace("start:", "days: mon-fri, start:"))
    shop.table("raw.web", DAILY, "select 7 as n")
    shop.table("mart.both", DAILY, "select n from raw.shop union all select n from raw.web")
    shop.table("mart.joined", DAILY, "select n from raw.shop join raw.web using (n)")
    shop.land(2, "n", "1")
    shop.run("raw.shop", 2, 3)
    shop.run("raw.web", 3)
    assert (shop.lights("mart.both", 3), shop.lights("mart.joined", 3)) == (["green"], ["closed"])


def test_a_total_is_refused_once_the_day_that_it_did_without_turns_out_red(shop):
    shop.table("raw.t", LOADED + "checks: [{type: non_negative, column: n}]")
    shop.table("mart.daily", DAILY, "select * from raw.t")
    shop.table("mart.total", "", "select sum(n) as n from mart.daily")
    shop.land(1, "n", "1")
    shop.run("raw.t", 1, 2)
    shop.run("mart.daily", 1, 2)
    assert shop.lights("mart.total") == ["green"]
    shop.land(2, "n", "-1")
    shop.run("raw.t", 2)
    assert shop.lights("mart.total") == ["blocked"]


def test_an_older_look_at_a_day_does_not_overwrite_a_newer_one(shop, monkeypatch):
    shop.table("raw.t", LOADED)
    shop.land(1, "n", "1")
    shop.run("raw.t", 1)
    load = DeltaStore.stage_source

    def overtaken(*arguments):
        staged = load(*arguments)
        monkeypatch.setattr(DeltaStore, "stage_source", load)
        shop.land(1, "n", "22")
        shop.run("raw.t", 1)
        return staged

    monkeypatch.setattr(DeltaStore, "stage_source", overtaken)
    shop.run("raw.t", 1)
    assert shop.rows("select n from raw.t") == [(22,)]
