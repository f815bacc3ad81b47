"""The sensor beside other people's runs, slow sources and Dagster's own retries."""

import re
import threading
import time
from contextlib import contextmanager
from datetime import timedelta

import dagster as dg
import pytest
import sqlalchemy as sa
from dagster._core.execution.backfill import PartitionBackfill

from dq_assets import build_definitions
from dq_assets.orchestration import other_runs
from dq_assets.orchestration.instance import dagster_home, open_instance
from dq_assets.orchestration.resources import project_tag
from dq_assets.scheduler.readiness import readiness
from dq_assets.scheduler.resume import to_resume
from dq_assets.scheduler.tick import run_tick
from dq_assets.sql.connecting import address_of
from dq_assets_tests.orchestration.test_sensors import tick
from dq_assets_tests.servers import execute
from dq_assets_tests.shop import DAILY, LOADED, jan, wait_until

ORDERS = dg.AssetKey(["raw", "orders"])


@pytest.fixture
def shop(shop):
    shop.write("dq.yaml", "sensors: {settle: 0s}")
    shop.table("raw.orders", LOADED + "checks: [{type: unique, column: id}]")
    for day in (1, 2):
        shop.land(day, "id", "1")
    return shop


@pytest.fixture
def instance(shop):
    (dagster_home(shop.project) / "dagster.yaml").write_text(
        "telemetry: {enabled: false}\nrun_retries: {enabled: true, max_retries: 2}"
    )
    with open_instance(shop.project) as opened:
        yield opened


def started(shop, instance):
    requests = tick(build_definitions(shop.root), "dq_sources", instance).run_requests
    return [(each.tags["dq/asset"], each.partition_key or "a range") for each in requests]


def a_run(shop, instance, tags, *events):
    job = build_definitions(shop.root).resolve_implicit_global_asset_job_def()
    run = instance.create_run_for_job(job, tags={"dagster/partition": "2026-01-01", **tags}, asset_selection={ORDERS})
    for event in events:
        instance.report_dagster_event(
            dg.DagsterEvent(event, run.job_name, step_key="raw__orders" if "STEP" in event else None), run.run_id
        )
    return run.run_id


def test_it_leaves_alone_the_days_of_a_backfill(shop, instance):
    graph = build_definitions(shop.root).resolve_asset_graph()
    backfill = PartitionBackfill.from_asset_partitions(
        "b", graph, ["2026-01-01"], [ORDERS], time.time(), {}, instance, False, None, None, None
    )
    instance.add_backfill(backfill)
    assert started(shop, instance) == [("raw.orders", "2026-01-02")]


def test_and_those_of_a_persons_run_but_not_of_another_projects(shop, instance):
    a_run(shop, instance, {"dq/asset": "raw.orders", "dq/project": "another"})
    assert started(shop, instance) == [("raw.orders", "a range")]
    a_run(shop, instance, {})
    assert started(shop, instance) == [("raw.orders", "2026-01-02")]


def test_and_what_a_waiver_is_resuming_until_its_process_has_died(shop, instance, monkeypatch):
    shop.table("mart.total", DAILY, "select count(*) as n from raw.orders")
    shop.run("raw.orders", 1, 2)
    monkeypatch.setattr("dq_assets.ledger.claims._HANDOVER", timedelta(0))
    with to_resume(shop.project, shop.project.table("raw.orders"), jan(1)):
        assert started(shop, instance) == []
    assert started(shop, instance) == [("mart.total", "a range")]


@pytest.mark.parametrize(
    ("own", "events", "status"),
    [
        (True, ["PIPELINE_STARTING"], "STARTING"),
        (True, ["PIPELINE_START"], "STARTED"),
        (False, ["PIPELINE_START", "STEP_START"], "STARTED"),
        (True, ["PIPELINE_START", "STEP_START"], "FAILURE"),
    ],
)
def test_only_its_own_run_whose_step_has_died_is_failed(shop, instance, monkeypatch, own, events, status):
    monkeypatch.setattr(other_runs, "_STEP_SILENCE", -1)
    tags = {"dq/asset": "raw.orders", "dq/project": project_tag(shop.project) if own else "another"}
    run_id = a_run(shop, instance, tags, *events)
    started(shop, instance)
    assert instance.get_run_by_id(run_id).status.name == status


@pytest.mark.parametrize(("crashes", "retried"), [(False, "false"), (True, "true")])
def test_dagster_retries_a_crash_but_not_a_red_day(shop, instance, monkeypatch, crashes, retried):
    shop.land(1, "id", "1", "1")
    if crashes:
        monkeypatch.setattr("dq_assets.orchestration.table_assets.run_table", lambda *_: 1 / 0)
    job = build_definitions(shop.root).resolve_implicit_global_asset_job_def()
    result = job.execute_in_process(instance=instance, partition_key="2026-01-01", raise_on_error=False)
    assert instance.get_run_by_id(result.run_id).tags["dagster/will_retry"] == retried


def test_runs_share_the_machines_memory(shop):
    shop.table("mart.m", "", "select parse_formatted_bytes(current_setting('memory_limit')) as bytes")
    limits = []
    for settings in ("sensors: {max_runs: 1}", "sensors: {max_runs: 2}", "memory: 1GiB"):
        shop.write("dq.yaml", settings)
        shop.dq("run", "mart.m", "--partition", jan(1))
        limits += [int(limit) for (limit,) in shop.rows("select bytes from mart.m")]
    assert (limits[1] == pytest.approx(limits[0] / 2, rel=0.1), limits[2]) == (True, 2**30)


def test_a_source_that_hangs_delays_no_other_and_is_collected_later(shop, monkeypatch):
    shop.table("raw.a", "load: {path: a.csv}")
    shop.write("a.csv", "id\n1\n")
    answers, memory = threading.Event(), {}

    def hanging(project, view, table, seen):
        return (table.name != "raw.a" or answers.wait()) and readiness(project, view, table, seen)

    monkeypatch.setattr("dq_assets.scheduler.tick.readiness", hanging)
    wait_until(lambda: list(run_tick(shop.project, memory, {}).starts) == ["raw.orders"], "the other table")
    memory["raw.a"].asked_at -= 1000
    for _ in range(3):
        run_tick(shop.project, memory, {"raw.orders": [jan(1)]})
    assert shop.open_alerts() == ["The source of raw.a cannot be read"]
    answers.set()
    wait_until(lambda: "raw.a" in run_tick(shop.project, memory, {"raw.orders": [jan(1)]}).starts, "its answer")
    assert shop.open_alerts() == []


@contextmanager
def locked(url):
    with sa.create_engine(address_of(url, "url"), poolclass=sa.NullPool).connect() as connection:
        connection.exec_driver_sql("lock table t" if url.startswith("postgres") else "lock tables t write")
        yield


def test_a_locked_or_slow_database_times_out(shop, database):
    execute(database, "create table t (id int)")
    slow = (
        "select 1 as id from pg_sleep(60)"
        if database.startswith("postgres")
        else "select sum(crc32(seq)) as id from seq_1_to_9000000000"
    )
    shop.table("raw.a", f"load: {{url: '{database}', table: t}}\ntimeout: 1s")
    shop.table("raw.b", f"load: {{url: '{database}', query: '{slow}'}}\ntimeout: 1s")
    with locked(database):
        ended = shop.dq("run")
    assert (ended.code, shop.states("raw.orders")[1]) == (2, "green")
    for name in ("raw.a", "raw.b"):
        assert re.search("timeout|time exceeded", shop.dq("status", name, "--json").json[0]["reason"])
