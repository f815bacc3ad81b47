"""Columns that are marked after their values were stored."""

from dataclasses import replace
from unittest.mock import patch

import polars as pl
import pytest

from dq_assets.alerts.triggers.operational import alert_on_crash, alert_on_mistakes
from dq_assets.ledger.records import Run
from dq_assets.operations.erase import erase_marked
from dq_assets.runs.drift import update_drift
from dq_assets.runs.execute import run_table
from dq_assets.status.drift import drift_due
from dq_assets_tests.drift.days import day
from dq_assets_tests.privacy.searching import leaks, outputs, stores
from dq_assets_tests.shop import LOADED

DAYS = [day(number) for number in range(18)]
DAILY = f"partition: {{column: day, start: {DAYS[0]}, end: {DAYS[-1]}}}\n"
CHECKS = """\
checks:
  - {type: complete, column: city, severity: warn}
  - {type: complete, column: city, by: [team], severity: warn}
  - {type: max, column: pay, max: 1, severity: warn}
  - {type: rule, condition: 'team::int > 0', severity: warn}
  - {type: sql, query: select team as label from raw.p, severity: warn}
"""
BEFORE = "drift: {dimensions: [team], monitors: [{name: top, sql: max(pay)}]}\n"
AFTER = "sensitive: [team, pay]\ndrift: {monitors: [{name: top, sql: count(pay)}]}\n"


def describe(shop, more):
    shop.table("raw.p", "load: {path: 'in/{date}.parquet'}\n" + DAILY + CHECKS + more)


def land(shop):
    for each in DAYS:
        teams = ["zq1x"] * 40 + ["zq2x" if each < DAYS[-1] else "zq3x"] * 160
        cities = [None] * 40 + ["Rome"] * 160
        rows = pl.DataFrame({"day": each, "team": teams, "city": cities, "pay": 9876543.0, "n": range(200)})
        rows.write_parquet(shop.write(f"in/{each}.parquet", b""))


def run(shop, name, days=DAYS):
    project = shop.project
    with project.engine() as engine, project.database.lease() as lease:
        run_table(project, engine, project.table(name), days, Run(), lease)
        if project.table(name).file.drift:
            update_drift(project, engine, project.table(name), days)


def erase(shop):
    project = shop.project
    for table in project.tables.values():
        erase_marked(project, table)


def series(shop):
    return shop.rows('select distinct "column", monitor from raw.p__statistics order by all')


@pytest.fixture
def marked_later(shop):
    shop.write("dq.yaml", "alerts: {urgent: ['json://127.0.0.1:1/'], routine: ['json://127.0.0.1:1/']}")
    land(shop)
    describe(shop, BEFORE)
    shop.table("mart.copy", DAILY + "checks: [{type: unique, column: squad}]", "select day, team as squad from raw.p")
    shop.table("mart.cast", DAILY, "select day, team::int as number from raw.p")
    run(shop, "raw.p")
    for name in ("mart.copy", "mart.cast"):
        run(shop, name, DAYS[-1:])
    assert leaks({"incidents": shop.dq("incidents").out})
    assert leaks({"alerts": shop.dq("alerts", "--json").out})
    shop.dq("status")
    describe(shop, AFTER)
    return shop


def test_values_are_masked_at_once_and_then_erased_from_every_store(marked_later):
    shop = marked_later
    assert leaks(outputs(shop, DAYS[-1]) | {"outbox": str(shop.project.alerts.waiting())}) == {}
    assert leaks(stores(shop))
    visible = series(shop)
    erase(shop)
    assert leaks(stores(shop) | outputs(shop, DAYS[-1])) == {}
    assert series(shop) == visible
    assert {("n", "mean"), ("pay", "null_rate")} <= set(visible)
    assert "city=NULL" in shop.dq("why", "raw.p", "--partition", DAYS[-1]).out
    with patch("dq_assets.operations.erase._erase") as again:
        erase(shop)
    assert not again.called


def test_drift_that_runs_before_the_erasure_stores_no_old_value_again(marked_later):
    run(marked_later, "raw.p", DAYS[-1:])
    assert leaks(outputs(marked_later, DAYS[-1])) == {}
    erase(marked_later)
    assert leaks(stores(marked_later)) == {}


def test_an_erasure_that_is_cut_short_is_finished_by_the_next(marked_later):
    for step in ("stores.delta.lake.Lake.publish", "stores.delta.lake.Lake.discard", "ledger.erasure.compact"):
        with patch(f"dq_assets.{step}", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
            erase(marked_later)
    erase(marked_later)
    assert leaks(stores(marked_later)) == {}


def test_marks_that_were_there_all_along_lose_nothing(shop):
    land(shop)
    describe(shop, AFTER)
    run(shop, "raw.p")
    project = shop.project
    # The first released format hashed the marks in another way.
    project.drift.save("raw.p", [], [replace(each, values_config="0") for each in project.drift.days("raw.p").values()])

    def everything():
        why = shop.dq("why", "raw.p", "--partition", DAYS[-1], "--json").json
        return why, shop.dq("alerts", "--json").json, shop.rows("from raw.p__statistics order by all")

    stored = stores(shop).keys(), everything()
    erase(shop)
    assert everything() == stored[1]
    assert {file for file in stored[0] if file.suffix == ".parquet"} <= stores(shop).keys()
    assert drift_due(shop.project, shop.project.table("raw.p")) == []


def test_a_lifted_mark_brings_the_series_back(shop):
    land(shop)
    describe(shop, "drift: {}")
    run(shop, "raw.p")
    describe(shop, "drift: {}\nsensitive: [n]")
    erase(shop)
    assert (("n", "mean") in series(shop), drift_due(shop.project, shop.project.table("raw.p"))) == (False, [])
    describe(shop, "drift: {}")
    project = shop.project
    with project.engine() as engine:
        update_drift(project, engine, project.table("raw.p"), drift_due(project, project.table("raw.p")))
    assert ("n", "mean") in series(shop)


def test_a_row_that_was_taken_for_a_header_is_erased(shop):
    shop.table("raw.p", LOADED)
    shop.land(1, "email,city", "a,b")
    shop.land(2, "zq1x@a.org,Rome", "zq2x@a.org,Oslo")
    assert shop.lights("raw.p", 1, 2) == ["green", "red"]
    shop.table("raw.p", LOADED + "sensitive: [email]")
    assert leaks(outputs(shop, "2026-01-02")) == {}
    erase(shop)
    assert leaks(stores(shop)) == {}


def test_an_alert_loses_only_the_text_of_its_error(shop):
    shop.table("raw.p", "load: {path: p.csv}\nchekcs: []")
    alert_on_mistakes(shop.project)
    shop.table("raw.p", "load: {path: p.csv}")
    alert_on_crash(shop.project, shop.project.table("raw.p"), "raw.p", [None], "KeyError: zq1x\n\nzq2x")
    shop.table("raw.p", "load: {path: p.csv}\nsensitive: [email]")
    erase(shop)
    crash, mistake = (alert.body for alert in shop.project.alerts.alerts())
    assert [line[:9] for line in crash.splitlines()] == ["Look: htt", "Next: dq ", "", "An error:", "", "Blocked d"]
    assert "`chekcs` is not a known key" in mistake
