"""A day has just its own rows, and ends in its own time zone."""

import pytest

import dq_assets
from dq_assets.status.drift import drift_due
from dq_assets.status.lateness import due_at
from dq_assets_tests.shop import DAILY, LOADED, jan

OPEN = "partition: {column: day, start: 2026-01-01}\n"


@pytest.mark.parametrize(
    ("path", "refusal"),
    [
        ("{date:%Y-%m}.csv", "2026-01-01 and 2026-01-02"),
        ("{date:%m%d}.csv", "2026-01-01 and 2027-01-01"),
        ("{date:%a}.csv", "2026-01-01 and 2026-01-08"),
        ("{date:%Y%-m%-d}.csv", "2026-01-11 and 2026-11-01"),
        ("{date:%Y-%m-%-d}*.csv", "2026-01-01 and 2026-01-10"),
        ("{date:%Y-%m-%dT%H}.csv", "a time of day"),
        ("{date:%Y}/{date:%j}.csv", None),
        ("{date:%Y/%m}/{date:%d}_*.csv", None),
        ("{date:%d%b%y}.csv", None),
    ],
)
def test_a_path_must_name_exactly_one_day(shop, path, refusal):
    shop.table("raw.t", f'load: {{path: "{path}"}}\n{OPEN}')
    ended = shop.dq("validate")
    assert (ended.code, (refusal or "") in ended.err) == (2 if refusal else 0, True)


def test_a_months_file_is_split_by_its_rows_days(shop):
    shop.table("raw.t", 'load: {path: "{date:%Y-%m}.csv"}\n' + OPEN.replace("}", ", outside: filter}"))
    shop.write("2026-01.csv", "n\n100\n")
    assert "each day would get all their rows" in shop.run("raw.t", 1)[0].message
    shop.write("2026-01.csv", "day,n\n2026-01-01,1\n2026-01-02,2\n")
    assert shop.lights("raw.t", 1, 2, 3) == ["green", "green", "missing"]
    assert shop.rows("select sum(n) from raw.t") == [(3,)]


@pytest.mark.parametrize(("zone", "days"), [("Asia/Tokyo", 2), ("UTC", 1), ("America/Los_Angeles", 1)])
def test_a_day_ends_in_its_own_zone(shop, clock, zone, days):
    shop.table("raw.t", LOADED.replace("start:", f"timezone: {zone}, start:") + "freshness: {due: '06:00'}")
    shop.table("mart.t", DAILY + "inputs: {raw.t: {lookback: 1}}", "select count(*) as n from raw.t")
    clock("2026-01-02 16:00")
    table = shop.project.table("raw.t")
    assert (len(table.scheme.keys()), due_at(table, jan(1)) >= table.scheme.window(jan(1)).end) == (days, True)
    clock("2026-01-02 07:00")
    assert len(table.scheme.keys()) == (zone != "America/Los_Angeles")
    dq_assets.build_definitions(shop.root).get_repository_def().load_all_definitions()


def test_a_day_that_is_not_over_is_partial_and_runs_again(shop, clock):
    shop.table("raw.t", LOADED + "drift:")
    shop.table("mart.t", DAILY, "select count(*) as n from raw.t")
    shop.table("mart.all", "", "select sum(n) as n from mart.t")
    shop.land(1, "id", "1")
    clock("2026-01-01 12:00")
    shop.run("raw.t", 1), shop.run("mart.t", 1)
    assert (shop.states("raw.t"), drift_due(shop.project, shop.project.table("raw.t"))) == ({1: "partial"}, [])
    assert dq_assets.gate("mart.t", jan(1), project=shop.root).partial
    assert not dq_assets.gate("mart.t", jan(1), block_on=["partial"], project=shop.root)
    clock("2026-01-02 00:01")
    assert (shop.dq("gate", "raw.t", "--partition", jan(1)).code, shop.lights("mart.all")) == (1, ["blocked"])
    assert shop.dq("run").code == 0
    assert shop.view() == {"raw.t": {1: "green"}, "mart.t": {1: "green"}, "mart.all": {None: "green"}}


def test_part_of_a_day_does_not_become_the_whole_by_a_rollback_or_an_audit(shop, clock):
    shop.table("raw.t", LOADED)
    for day, moment in ((1, "2026-01-01 12:00"), (1, "2026-01-02 11:00"), (2, "2026-01-02 12:00")):
        clock(moment)
        shop.land(day, "id", "1")
        shop.run("raw.t", day)
    clock("2026-01-03 12:00")
    assert "before the day was over" in shop.dq("rollback", "raw.t", "--partition", jan(1)).err
    assert (shop.dq("audit", "raw.t", "--partition", jan(2)).code, shop.states("raw.t")) == (1, {1: "green", 2: "red"})


@pytest.mark.parametrize("daily", [True, False])
def test_a_column_that_came_once_is_not_required_afterwards(shop, daily):
    shop.table("raw.t", LOADED if daily else "load: {path: t.csv}")
    lights = []
    for day, header in enumerate(["a,b", "a,b,debug", "a,b", "a,b", "a"], 1):
        shop.write(f"in/{jan(day)}.csv" if daily else "t.csv", f"{header}\n{','.join('1' * len(header.split(',')))}\n")
        lights += shop.lights("raw.t", *[day] * daily)
    assert lights == ["green", "yellow", "green", "green", "red"]
