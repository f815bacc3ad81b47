import dagster as dg
import pytest

from dq_assets import build_definitions
from dq_assets.orchestration.instance import open_instance
from dq_assets_tests.shop import DAILY, LOADED


@pytest.fixture
def instance(shop):
    with open_instance(shop.project) as opened:
        yield opened


def tick(definitions, name, instance, cursor=None):
    context = dg.build_sensor_context(instance=instance, cursor=cursor, definitions=definitions)
    return definitions.resolve_sensor_def(name).evaluate_tick(context)


def latest_check(instance, table, name):
    key = dg.AssetCheckKey(dg.AssetKey(table.split(".")), name)
    return instance.event_log_storage.get_asset_check_execution_history(key, limit=1)[
        0
    ].event.dagster_event.asset_check_evaluation_data


def test_failed_checks_of_the_teams_own_assets_alert_once(shop, hooks, instance):
    passes = [False]

    @dg.asset
    def theirs():
        return None

    @dg.asset_check(asset=theirs)
    def has_rows():
        return dg.AssetCheckResult(passed=passes[0], description="It is empty.", severity=dg.AssetCheckSeverity.WARN)

    shop.write("dq.yaml", hooks.settings)
    definitions, cursor = build_definitions(shop.root), None
    for passes[0] in (False, False, True):
        dg.materialize([theirs, has_rows], instance=instance)
        for _ in range(2):
            cursor = tick(definitions, "dq_alerts", instance, cursor).cursor
    assert hooks.titles("routine") == ["theirs failed its check has_rows", "Resolved: theirs failed its check has_rows"]


def test_sensors_are_on_and_a_late_day_is_a_failed_check(shop, instance):
    shop.table(
        "raw.orders",
        "load: {path: 'in/{date}.csv'}\npartition: {column: day, start: 2026-01-01, end: 2026-01-01}\nfreshness: {due: '06:00'}",
    )
    definitions = build_definitions(shop.root)
    assert {sensor.default_status for sensor in definitions.sensors} == {dg.DefaultSensorStatus.RUNNING}
    tick(definitions, "dq_sources", instance)
    late = latest_check(instance, "raw.orders", "on_time")
    assert (late.passed, late.partition) == (False, "2026-01-01")
    shop.land(1, "id", "1")
    shop.dq("run")
    assert latest_check(instance, "raw.orders", "on_time").passed


def test_a_schedule_runs_the_day_before(shop, instance):
    from datetime import UTC, datetime

    shop.table("mart.one", DAILY + "schedule: 0 5 * * *", "select 1 as n")
    definitions = build_definitions(shop.root)
    context = dg.build_schedule_context(
        instance, datetime(2026, 1, 4, 5, tzinfo=UTC), repository_def=definitions.get_repository_def()
    )
    [request] = definitions.resolve_schedule_def("dq_mart__one").evaluate_tick(context).run_requests
    assert request.partition_key == "2026-01-03"


def test_the_waive_job_publishes_and_shows_the_check_as_waived(shop, instance):
    shop.table("raw.orders", LOADED + "checks: [{type: size, threshold: 5}]")
    shop.table("mart.total", DAILY, "select count(*) as n from raw.orders")
    shop.land(1, "id", "1")
    shop.dq("run", "--partition", "2026-01-01")
    config = {"table": "raw.orders", "partition": "2026-01-01", "reason": "Holiday", "by": "on-call"}
    job = build_definitions(shop.root).resolve_job_def("dq_waive")
    assert job.execute_in_process({"ops": {"dq_waive_partition": {"config": config}}}, instance=instance).success
    check = latest_check(instance, "raw.orders", "size")
    assert (check.passed, check.metadata["waived"].value[:17]) == (True, "Holiday (on-call,")
    assert shop.rows("select n from mart.total") == [(1,)]
