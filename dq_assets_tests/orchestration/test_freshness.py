"""The freshness policy, as Dagster's own evaluator sees it."""

import asyncio
from datetime import datetime

import dagster as dg
import pytest
from dagster._core.definitions.freshness_evaluator import CronFreshnessPolicyEvaluator
from dagster._core.loader import LoadingContextForTest
from dagster._core.test_utils import freeze_time

from dq_assets import build_definitions

TOTAL = dg.AssetKey(["mart", "total"])


def asset(shop, partition="", upstream=""):
    """`partition=None` makes it unpartitioned."""
    shop.write("dq.yaml", "timezone: Europe/Berlin")
    shop.table("raw.orders", f"load: {{path: in.csv}}\npartition: {{column: day, start: 2026-01-01, {upstream}}}")
    daily = "" if partition is None else f"partition: {{column: day, start: 2026-01-01, {partition}}}\n"
    shop.table("mart.total", daily + "freshness: {due: '06:00'}", "select count(*) as n from raw.orders")
    return build_definitions(shop.root).resolve_asset_graph().get(TOTAL)


@pytest.mark.parametrize(
    ("settings", "materialized", "now", "state"),
    [
        ({}, "01-06 00:10+01", "01-07 05:59+01", "PASS"),
        ({}, "01-06 00:10+01", "01-07 06:01+01", "FAIL"),
        ({}, "01-06 09:00+01", "01-07 06:01+01", "FAIL"),
        ({}, "10-25 00:10+02", "10-25 06:01+01", "PASS"),  # The clocks go back.
        ({"partition": "days: mon-fri"}, "01-10 05:00+01", "01-13 05:59+01", "PASS"),  # From Saturday to Tuesday.
        ({"partition": "days: mon-fri"}, "01-10 05:00+01", "01-13 06:01+01", "FAIL"),
        ({"partition": "days: mon-fri"}, "01-09 05:00+01", "01-10 06:01+01", "FAIL"),
        ({"upstream": "days: mon-fri"}, "01-10 05:00+01", "01-13 05:59+01", "PASS"),
        ({"partition": None}, "01-06 09:00+01", "01-07 06:01+01", "PASS"),
        ({"partition": None}, "01-06 05:00+01", "01-07 06:01+01", "FAIL"),
    ],
)
def test_it_fails_only_once_data_is_overdue(shop, monkeypatch, settings, materialized, now, state):
    node = asset(shop, **settings)
    with dg.DagsterInstance.ephemeral() as instance:
        with monkeypatch.context() as patch:
            patch.setattr("time.time", datetime.fromisoformat(f"2026-{materialized}").timestamp)
            instance.report_runless_asset_event(dg.AssetMaterialization(TOTAL))
        with freeze_time(datetime.fromisoformat(f"2026-{now}")):
            evaluation = CronFreshnessPolicyEvaluator().evaluate_freshness(LoadingContextForTest(instance), node)
            assert asyncio.run(evaluation).name == state


@pytest.mark.parametrize(
    "settings",
    [
        {"partition": "end: 2026-02-01"},
        {"partition": "holidays: DE"},
        {"upstream": "holidays: DE"},
        {"partition": "timezone: Asia/Tokyo", "upstream": "timezone: Asia/Tokyo"},
    ],
)
def test_there_is_none_where_cron_cannot_say_when_data_is_due(shop, settings):
    assert asset(shop, **settings).freshness_policy is None
