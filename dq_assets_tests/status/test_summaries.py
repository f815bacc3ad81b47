import json
from dataclasses import replace

import pytest

from dq_assets.ledger.records import Run
from dq_assets.portal.context import Portal
from dq_assets.runs.summaries import store_summaries
from dq_assets.status.summaries import SummaryCache, project_summaries
from dq_assets.status.view import StatusView
from dq_assets_tests.shop import DAILY, LOADED, jan


def test_status_follows_every_change_though_it_keeps_what_it_read(shop):
    shop.table("raw.a", LOADED + "checks: [{type: size, threshold: 2}]")
    shop.table("mart.b", DAILY, "select count(*) as n from raw.a")
    shop.land(1, "id", "1", "2")
    shop.run("raw.a", 1), shop.run("mart.b", 1)
    first = shop.dq("status")
    assert (first.code, first.out.count("1 green")) == (0, 2)
    assert shop.dq("status") == first

    shop.land(1, "id", "1", "2", "3")
    shop.run("raw.a", 1)
    assert "1 stale" in shop.dq("status").out

    shop.table("raw.a", LOADED + "checks: [{type: size, threshold: 2}]\nfreshness: {due: '06:00'}")
    late = shop.dq("status")
    assert (late.code, "8 late" in late.out) == (1, True)

    shop.write(".dq/status.json", '{"raw.a": [')
    assert shop.dq("status") == late


@pytest.fixture
def built(shop):
    shop.table("raw.a", LOADED)
    shop.table("mart.b", DAILY, "select count(*) as n from raw.a")
    shop.land(1, "id", "1", "2")
    shop.run("raw.a", 1), shop.run("mart.b", 1)
    store_summaries(shop.project, ["raw.a", "mart.b"])
    return shop


def test_status_reads_no_history_of_a_table_that_has_not_changed(built, monkeypatch):
    monkeypatch.delattr(StatusView, "statuses")
    assert built.dq("status").out.count("1 green") == 2


def test_a_change_from_outside_reaches_the_command_and_the_portal(built):
    portal = Portal(built.root, patience=60)
    assert [summary.state for summary in portal.summaries()[0].values()] == ["green", "green"]
    for file in (built.root / ".dq/lake/raw/a").rglob("*.parquet"):
        file.unlink()
    expected = [built.states("mart.b")[1], "red"]
    assert [summary.state for summary in portal.summaries()[0].values()] == expected
    assert [summary.state for summary in reversed(project_summaries(built.project))] == expected


def test_a_partial_day_is_missing_once_it_is_over(shop, clock):
    clock("2026-01-01 12:00")
    shop.table("raw.a", LOADED)
    shop.table("mart.b", "", "select count(*) as n from raw.a")
    shop.land(1, "id", "1")
    shop.run("raw.a", 1), shop.run("mart.b")
    store_summaries(shop.project, ["raw.a", "mart.b"])
    portal = Portal(shop.root, patience=60)
    assert (shop.dq("status").code, portal.summaries()[0]["raw.a"].state) == (0, "partial")
    clock("2026-01-02 00:01")
    assert [summary.state for summary in portal.summaries()[0].values()] == ["blocked", "missing"]
    assert [summary.state for summary in project_summaries(shop.project)] == ["missing", "blocked"]


def test_a_day_is_missing_once_its_run_has_died(built):
    project = built.project
    with project.database.lease() as lease:
        project.attempts.start([replace(project.table("raw.a").new_attempt(jan(2), Run()), lease=lease)])
        store_summaries(project, ["raw.a", "mart.b"])
        assert built.dq("status").code == 0
    assert "1 green, 1 missing" in built.dq("status").out


def test_the_file_of_an_earlier_release_is_ignored_and_replaced(built):
    expected, file = built.dq("status"), built.root / ".dq/status.json"
    saved = json.loads(file.read_text())
    outline = {"first": None, "last": None, "counts": {"red": 9}, "rows": 0, "bytes": 0, "stops": [], "incidents": []}
    old = {name: [entry["version"], entry["data_stamp"], {"table": name, **outline}] for name, entry in saved.items()}
    file.write_text(json.dumps(old))
    assert built.dq("status") == expected
    store_summaries(built.project, ["raw.a", "mart.b"])
    assert json.loads(file.read_text()) == saved


def test_a_cache_that_has_no_time_still_gets_through_all_tables(built):
    cache = SummaryCache(with_details=True)
    pending = [cache.refresh(built.project, (), seconds=0)[1] for _ in range(5)]
    assert (pending[0], pending[-1]) == (1, 0)
