import polars as pl
import pytest

from dq_assets_tests.shop import DAILY, LOADED, result

COLUMNS = 'columns: {id: bigint, net: "decimal(6,2)"}\n'


def test_a_new_column_is_published_yellow_and_a_lost_one_is_red(shop):
    shop.table("raw.t", LOADED + COLUMNS)
    shop.land(1, "ID,net", "1,2.50")
    shop.land(2, "net,id,city", "3,2,Oslo")
    shop.land(3, "id", "3")
    attempts = shop.run("raw.t", 1, 2, 3)
    assert [each.light for each in attempts] == ["green", "yellow", "red"]
    assert "missing: net" in result(attempts[2], "schema").message
    assert shop.rows("select id, net, city from raw.t order by id") == [(1, 2.5, None), (2, 3, "Oslo")]


@pytest.mark.parametrize("row", ["x,1", "1.5,1", "99999999999999999999,1", "1,1.239", "1,12345.6", "1,n/a"])
def test_a_value_that_does_not_fit_is_red_and_kept_as_it_came(shop, row):
    shop.table("raw.t", LOADED + COLUMNS)
    shop.land(1, "id,net", *["7,7.00"] * 3000, row)
    [attempt] = shop.run("raw.t", 1)
    schema = result(attempt, "schema")
    assert (attempt.light, schema.failed_rows, attempt.rows) == ("red", 1, 3001)
    assert schema.samples[0][schema.columns[0]] in row.split(",")


@pytest.mark.parametrize(
    ("value", "light"),
    [("0.1::double + 0.2", "green"), ("7", "green"), ("1 / 3", "red"), ("'7'", "red"), ("null", "green")],
)
def test_a_built_column_takes_its_declared_type_only_if_nothing_is_lost(shop, value, light):
    shop.table("mart.t", COLUMNS, f"select 1 as id, {value} as net")
    assert shop.lights("mart.t") == [light]


def test_with_no_contract_the_day_before_is_the_contract(shop):
    shop.table("raw.t", LOADED)
    shop.land(1, "id,note", "1,")
    shop.land(2, "id,note,extra", "2.5,5,x")
    shop.land(3, "id,note,extra", "3,6,y")
    shop.land(4, "id,note", "4,7")
    shop.land(5, "id,note,extra", "five,6,y")
    assert shop.lights("raw.t", 1, 2, 3, 4, 5) == ["green", "yellow", "green", "red", "red"]
    assert shop.lights("raw.t", 1) == ["green"], "an older day need not have the newer columns"
    table = pl.read_delta(shop.root / ".dq/lake/raw/t").sort("id")
    assert table.select("id", "note").rows() == [(1.0, None), (2.5, 5), (3.0, 6)]


def test_a_misfit_in_a_file_of_many_days_costs_only_its_own_day(shop):
    shop.table("raw.t", "load: {path: all.csv}\n" + DAILY + COLUMNS)
    shop.write("all.csv", "day,id,net\n2026-01-01,1,1\n2026-01-02,x,1\n2026-01-03,3,1\n")
    assert shop.lights("raw.t", 1, 2, 3) == ["green", "red", "green"]
