"""Dagster's own staleness beside ours."""

import dagster as dg
import pytest
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.loader import LoadingContextForTest

from dq_assets import build_definitions
from dq_assets.orchestration.instance import open_instance
from dq_assets_tests.shop import DAILY, LOADED, jan

TOTAL = "select count(*) as n from raw.orders"


@pytest.fixture
def shop(shop):
    shop.table("raw.orders", LOADED + "checks: [{type: unique, column: id}]")
    shop.table("mart.total", DAILY, TOTAL)
    for day in (1, 2):
        shop.land(day, "id", "1")
    return shop


def run(shop, *tables, first=1, last=2):
    return shop.dq("run", *tables, "--from", jan(first), "--to", jan(last)).code


def stale(shop, table="mart.total", days=(1, 2)):
    """Why Dagster calls each day stale. Days that it calls fresh are left out."""
    graph, asset, causes = build_definitions(shop.root).resolve_asset_graph(), dg.AssetKey(table.split(".")), {}
    with open_instance(shop.project) as instance:
        resolver = CachingStaleStatusResolver(instance, graph, LoadingContextForTest(instance))
        for day in days:
            key = day and str(jan(day))
            assert resolver.get_status(asset, key).name != "MISSING"
            causes[day] = "+".join(sorted({cause.category.name for cause in resolver.get_stale_causes(asset, key)}))
    return {day: cause for day, cause in causes.items() if cause}


def test_a_republished_input_makes_its_day_stale_until_that_is_rebuilt(shop):
    run(shop)
    assert stale(shop) == {}
    shop.land(2, "id", "1", "2")
    run(shop, "raw.orders", first=2)
    assert (stale(shop), shop.states("mart.total")) == ({2: "DATA"}, {1: "green", 2: "stale"})
    run(shop, "mart.total", first=2)
    assert stale(shop) == {}


def test_an_edit_of_the_sql_changes_the_code_and_a_comment_does_not(shop):
    run(shop)
    shop.table("mart.total", DAILY, f"-- All orders.\n{TOTAL}")
    assert stale(shop) == {}
    shop.table("mart.total", DAILY, f"{TOTAL} where id > 0")
    run(shop, "mart.total", first=2)
    assert stale(shop) == {1: "CODE"}
    assert shop.dq("rollback", "mart.total", "--partition", jan(2)).code == 0
    run(shop, "raw.orders", first=3, last=3)
    assert stale(shop) == {1: "CODE", 2: "CODE"}


def test_a_red_rerun_makes_nothing_stale_and_its_waiver_leaves_nothing_stale(shop):
    run(shop)
    shop.land(2, "id", "1", "1")
    run(shop, "raw.orders")
    assert stale(shop) == {1: "DATA"}  # The range published its good day again.
    assert shop.dq("waive", "raw.orders", "--partition", jan(2), "--reason", "Twins").code == 0
    run(shop, "mart.total", last=1)
    assert (stale(shop), shop.states("mart.total")) == ({}, {1: "green", 2: "green"})


def test_what_is_rebuilt_after_a_rollback_is_fresh(shop):
    run(shop)
    shop.land(1, "id", "1", "2")
    run(shop, last=1)
    assert shop.dq("rollback", "raw.orders", "--partition", jan(1)).code == 0
    run(shop, "mart.total", last=1)
    assert (stale(shop), shop.rows("select n from mart.total")) == ({}, [(1,), (1,)])


def test_attempts_that_are_reported_late_keep_the_versions_that_they_read(shop):
    shop.run("raw.orders", 1, 2)
    shop.run("mart.total", 1, 2)
    shop.run("raw.orders", 2)
    run(shop, "raw.orders", first=3, last=3)
    assert (stale(shop), shop.states("mart.total")) == ({2: "DATA"}, {1: "green", 2: "stale"})


def test_a_table_that_reads_itself_is_fresh_after_a_range(shop):
    settings = DAILY + "columns: {n: bigint}\ninputs: {mart.total: {lookback: 1}}"
    shop.table("mart.total", settings, "select count(*) + (select count(*) from mart.total) as n from raw.orders")
    assert (run(shop), stale(shop)) == (0, {})
    run(shop, "mart.total", last=1)
    assert stale(shop) == {2: "DATA"}


def test_unpartitioned_tables(shop):
    shop.table("raw.orders", "load: {path: in/2026-01-01.csv}")
    shop.table("mart.total", "", TOTAL)
    shop.dq("run")
    assert stale(shop, days=[None]) == {}
    shop.land(1, "id", "2")
    shop.dq("run", "raw.orders")
    assert (stale(shop, days=[None]), shop.states("mart.total")) == ({None: "DATA"}, {None: "stale"})


def test_recomputed_drift_makes_no_consumer_stale(shop):
    shop.table("raw.orders", LOADED + "drift: {}")
    shop.table("mart.total", DAILY + "inputs: {raw.orders: {block_on: [drift]}}", TOTAL)
    run(shop)
    shop.table("raw.orders", LOADED + "drift: {sensitivity: high}")
    assert stale(shop, "raw.orders__drift") == {1: "CODE", 2: "CODE"}
    run(shop, "raw.orders", first=3, last=3)
    definitions = build_definitions(shop.root)
    with open_instance(shop.project) as instance:
        job = definitions.resolve_implicit_global_asset_job_def()
        drift = [dg.AssetKey(["raw", "orders__drift"])]
        job.execute_in_process(instance=instance, partition_key=str(jan(1)), asset_selection=drift)
    assert (stale(shop, "raw.orders__drift"), stale(shop)) == ({2: "CODE"}, {})


def test_one_run_of_several_tables_and_days(shop):
    job = build_definitions(shop.root).resolve_implicit_global_asset_job_def()
    tags = {"dagster/asset_partition_range_start": str(jan(1)), "dagster/asset_partition_range_end": str(jan(2))}
    with open_instance(shop.project) as instance:
        job.execute_in_process(instance=instance, tags=tags)
        assert stale(shop) == {}
        job.execute_in_process(instance=instance, tags=tags, asset_selection=[dg.AssetKey(["raw", "orders"])])
    assert stale(shop) == {1: "DATA", 2: "DATA"}
