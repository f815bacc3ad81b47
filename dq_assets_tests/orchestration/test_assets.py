"""These also hold Dagster to what we assume of its preview of partitioned checks."""

import dagster as dg
import pytest

from dq_assets import build_definitions
from dq_assets.orchestration.instance import dagster_home
from dq_assets_tests.shop import DAILY, LOADED, jan

ORDERS, TOTAL = dg.AssetKey(["raw", "orders"]), dg.AssetKey(["mart", "total"])


@pytest.fixture
def shop(shop):
    checks = "checks: [{type: unique, column: id}, {name: is small, type: max, column: id, max: 3, severity: warn}]"
    shop.table("raw.orders", LOADED + checks)
    shop.table("mart.total", DAILY, "select count(*) as n from raw.orders")
    shop.table("mart.other", DAILY, "select 1 as n")
    shop.land(1, "id,note", "1,a", "2,b")
    shop.land(2, "id,note", "3,![x](http://example.com/x)", "3,<b>")
    shop.land(3, "id,note", "4,c")
    return shop


@pytest.fixture
def instance(shop):
    with dg.DagsterInstance.from_config(str(dagster_home(shop.project))) as opened:
        yield opened


def materialize(shop, instance, day, selection=None):
    defs = build_definitions(shop.root)
    return dg.materialize(
        defs.assets,
        resources=defs.resources,
        selection=selection,
        partition_key=str(jan(day)),
        instance=instance,
        raise_on_error=False,
    )


def evaluations(instance, name):
    history = instance.event_log_storage.get_asset_check_execution_history(dg.AssetCheckKey(ORDERS, name), 100)
    return {each.partition: each.event.dagster_event.event_specific_data for each in history}


@pytest.mark.parametrize("days", [(1, 3), (3, 4)], ids=["with a red day", "all published"])
def test_a_range_run_gives_each_published_day_its_own_metadata(shop, instance, days):
    shop.land(4, "id,note", "1,a", "2,b")
    shop.dq("run", "raw.orders", "--from", jan(days[0]), "--to", jan(days[1]))
    found = {
        each.partition_key: each.asset_materialization.metadata
        for each in instance.fetch_materializations(ORDERS, 9).records
    }
    green = str(jan(1 if days[0] == 1 else 4))
    assert {day: (each["light"].value, each["rows"].value) for day, each in found.items()} == {
        green: ("green", 2),
        "2026-01-03": ("yellow", 1),
    }
    assert {"bytes", "version", "duration_seconds", "dagster/column_schema", "dagster/partition_row_count"} <= set(
        found[green]
    )
    assert len(instance.get_runs()) == 1


def test_each_day_has_its_own_check_evaluation_with_evidence(shop, instance):
    shop.dq("run", "raw.orders", "--from", jan(1), "--to", jan(3))
    unique = evaluations(instance, "unique_id")
    assert {day: each.passed for day, each in unique.items()} == {
        "2026-01-01": True,
        "2026-01-02": False,
        "2026-01-03": True,
    }
    assert unique["2026-01-01"].target_materialization_data is not None
    failed = unique["2026-01-02"]
    assert (failed.severity, failed.blocking) == (dg.AssetCheckSeverity.ERROR, True)
    assert (failed.metadata["value"].value, failed.metadata["limit"].value, failed.metadata["failed_rows"].value) == (
        0,
        "at least 100%",
        2,
    )
    assert r"\!\[x\](http\://example.com/x)" in failed.metadata["samples"].value
    assert len(shop.rows(failed.metadata["query"].value)) == 2


def test_red_stops_its_dependants_in_the_same_run_and_no_others(shop, instance):
    result = materialize(shop, instance, 2)
    assert [each.asset_key.to_user_string() for each in result.get_asset_materialization_events()] == ["mart/other"]
    assert shop.states("mart.total") == {2: "blocked"}


def test_yellow_lets_its_dependants_run(shop, instance):
    result = materialize(shop, instance, 3)
    assert result.success
    assert [each.severity for each in result.get_asset_check_evaluations() if not each.passed] == [
        dg.AssetCheckSeverity.WARN
    ]
    assert shop.project.attempts.history("mart.total", jan(3))[0].run.id == result.run_id


@pytest.mark.parametrize("audited", [True, False])
def test_a_later_run_of_the_dependant_alone_is_refused(shop, instance, audited):
    if audited:
        materialize(shop, instance, 2, [ORDERS])
    assert not materialize(shop, instance, 2, [TOTAL]).success
    assert instance.get_materialized_partitions(TOTAL) == set()


def test_the_checks_cannot_be_left_out(shop):
    defs = build_definitions(shop.root)
    job = dg.define_asset_job("bare", dg.AssetSelection.assets(ORDERS).without_checks())
    merged = dg.Definitions.merge(defs, dg.Definitions(jobs=[job]))
    with pytest.raises(dg.DagsterInvalidDefinitionError) as refusal:
        merged.resolve_job_def("bare")
    assert "does not support subsetting" in str(refusal.value.__cause__)


def test_the_definitions_merge_with_a_teams_own(shop, instance):
    @dg.asset(deps=[TOTAL])
    def report():
        return 1

    merged = dg.Definitions.merge(
        build_definitions(shop.root), dg.Definitions(assets=[report], resources={"duckdb": object()})
    )
    dg.Definitions.validate_loadable(merged)
    graph = merged.resolve_asset_graph()
    assert graph.get(TOTAL).parent_keys == {ORDERS}
    assert graph.get(TOTAL).child_keys == {report.key}


def test_attempts_made_outside_a_step_reach_dagster_with_the_next_run(shop, instance):
    shop.run("raw.orders", 1, 2)
    shop.dq("run", "mart.other", "--partition", jan(1))
    assert instance.get_materialized_partitions(ORDERS) == {"2026-01-01"}
    assert not evaluations(instance, "unique_id")["2026-01-02"].passed
