"""Mistakes that are easy to make, none of which may end in a green light on wrong data."""

import polars as pl
import pytest

import dq_assets
from dq_assets import DqError
from dq_assets_tests.shop import DAILY, LOADED, jan


def test_a_new_time_zone_cuts_the_published_days_again(shop):
    shop.write("a.csv", "id,at\n1,2026-01-01T10:00Z\n2,2026-01-01T23:30Z\n3,2026-01-02T10:00Z\n")
    shop.table("raw.a", "load: {path: a.csv}\n" + DAILY.replace("day", "at").replace("01-09", "01-02"))
    shop.table("raw.dated", LOADED.replace("01-09", "01-01"))
    shop.land(1, "id", "1")
    shop.dq("run")
    shop.write("dq.yaml", "timezone: Europe/Berlin")
    shop.run("raw.a", 1)
    assert (shop.states("raw.a"), shop.states("raw.dated")) == ({1: "green", 2: "stale"}, {1: "green"})
    assert dq_assets.gate("raw.a", jan(2), project=shop.root).stale
    shop.dq("run")
    assert shop.rows("select id from raw.a order by 1") == [(1,), (2,), (3,)]


def test_another_columns_dot_does_not_settle_the_thousands_of_a_continental_file(shop):
    shop.table("raw.a", LOADED)
    shop.land(1, "amount;version", "1,5;1.2", "2.000,25;3.4")
    shop.land(2, "amount;version", "1.500;1.2", "2.250;3.4")
    assert "Set `decimal`" in shop.run("raw.a", 2)[0].message
    assert shop.lights("raw.a", 1, 2) == ["green", "green"]
    assert shop.rows("select max(amount) from raw.a") == [(2250,)]


@pytest.mark.parametrize("value", ["12E3", "1234567890123456.78"])
def test_what_a_float_would_change_is_not_one(shop, value):
    shop.table("raw.a", LOADED)
    shop.land(1, "x", value)
    shop.run("raw.a", 1)
    assert shop.rows("select x from raw.a")[0][0].rstrip("0") == value


def test_values_that_are_not_quite_a_list():
    def check(values):
        return dq_assets.check(
            pl.DataFrame({"c": ["NO", "SE"]}), [{"type": "exclusion", "column": "c", "values": values}]
        )

    assert (bool(check({"NO", "DK"})), bool(check(pl.Series(["SE"]))), bool(check("DK"))) == (False, False, True)
    with pytest.raises(DqError, match=r"as \[NO, SE\]"):
        check("NO, SE")


def test_columns_that_differ_only_in_case():
    with pytest.raises(DqError, match="Several columns are named `a`"):
        dq_assets.check(pl.DataFrame({"a": [1, 2], "A": [1, 1]}), [{"type": "unique", "column": "A"}])


def test_marking_a_column_hides_it_in_earlier_samples(shop):
    table = LOADED + "checks: [{type: unique, column: id}]\n"
    shop.table("raw.a", table)
    shop.land(1, "id,mail", "1,secret@example.com", "1,secret@example.com")
    shop.run("raw.a", 1)
    assert "secret@" in shop.dq("why", "raw.a", "--partition", jan(1)).out
    shop.table("raw.a", table + "sensitive: [mail]")
    assert "secret@" not in shop.dq("why", "raw.a", "--partition", jan(1), "--json").out


def test_a_rollback_does_not_return_to_another_zones_day(shop):
    shop.write("a.csv", "id,at\n1,2026-01-01T10:00Z\n2,2026-01-01T23:30Z\n")
    shop.table("raw.a", "load: {path: a.csv}\n" + DAILY.replace("day", "at"))
    shop.run("raw.a", 1)
    shop.write("dq.yaml", "timezone: Europe/Berlin")
    shop.run("raw.a", 1, 2)
    assert "another time zone" in shop.dq("rollback", "raw.a", "--partition", jan(1)).err
    assert shop.rows("select id from raw.a order by 1") == [(1,), (2,)]


def test_a_rollback_names_files_that_were_deleted_by_hand(shop):
    shop.table("raw.a", LOADED + "checks: [{type: unique, column: id}]")
    for ids in ("1 2", "1 1"):
        shop.land(1, "id", *ids.split())
        shop.run("raw.a", 1)
    next(shop.root.glob(".dq/lake/raw/a/day=*/*.parquet")).unlink()
    assert "have been removed" in shop.dq("rollback", "raw.a", "--partition", jan(1)).err
