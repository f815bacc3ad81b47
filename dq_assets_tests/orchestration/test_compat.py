"""Holds Dagster to what `compat.py` assumes of its private, beta and preview APIs."""

import ast
import importlib.util
import time
import warnings
from pathlib import Path

import dagster as dg
import pytest
from dagster._core.execution.backfill import BulkActionStatus, PartitionBackfill

import dq_assets
from dq_assets.orchestration import compat
from dq_assets_tests.shop import DAILY, LOADED, jan

DAYS = dg.DailyPartitionsDefinition("2026-01-01", "2026-01-04")
ORDERS = dg.AssetKey("orders")


@dg.asset(partitions_def=DAYS)
def orders() -> None: ...


@pytest.fixture
def instance(tmp_path):
    (tmp_path / "dagster.yaml").write_text("telemetry: {enabled: false}")
    with compat.instance_at(tmp_path) as opened:
        yield opened


def names_in(node):
    """The dotted names that the node imports or spells out."""
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [f"{node.module}.{alias.name}" for alias in node.names]
    if isinstance(node, ast.Attribute):
        return [ast.unparse(node)]
    return [node.value] if isinstance(node, ast.Constant) and isinstance(node.value, str) else []


def test_no_other_module_uses_a_private_name_or_hides_a_warning():
    uses = [
        f"{path}: {name}"
        for path in Path(dq_assets.__file__).parent.rglob("*.py")
        if path != Path(compat.__file__) and "dagster" in (text := path.read_text(encoding="utf-8"))
        for node in ast.walk(ast.parse(text))
        for name in names_in(node)
        if name.startswith(("dagster_shared", "dg.BetaWarning", "dg.PreviewWarning"))
        or (name.startswith(("dagster", "dg.", "instance.", "context.")) and "._" in name)
    ]
    assert uses == []


def test_no_other_module_uses_a_beta_or_preview_api(shop, recwarn):
    warnings.simplefilter("always")
    shop.table("raw.orders", LOADED + "drift: {}\nfreshness: {due: '06:00'}\nschedule: 0 5 * * *\nowner: data")
    shop.table("mart.total", DAILY, "select sum(id) as n from raw.orders")
    shop.table("mart.all", "freshness: {due: '06:00'}", "select * from mart.total")
    shop.land(1, "id", "1")
    dg.Definitions.validate_loadable(dq_assets.guard(dg.Definitions([orders]), {"orders": {}}, shop.root))
    assert shop.dq("run", "raw.orders", "mart.total", "--partition", jan(1)).code == 0
    unstable = [warning for warning in recwarn if warning.category in (dg.BetaWarning, dg.PreviewWarning)]
    ours = str(Path(dq_assets.__file__).parent)  # Dagster also warns of its own uses.
    assert [str(warning.message) for warning in unstable if warning.filename.startswith(ours)] == []


def test_a_checks_partition_keeps_its_status_and_its_target(instance):
    spec = compat.check_spec("rows", DAYS, asset=ORDERS)

    @dg.multi_asset(specs=[dg.AssetSpec(ORDERS, partitions_def=DAYS)], check_specs=[spec])
    def step(context):
        yield dg.MaterializeResult(asset_key=ORDERS)
        [target] = instance.fetch_materializations(ORDERS, 1).records
        yield compat.check_evaluation("2026-01-02", target, asset_key=ORDERS, check_name="rows", passed=True)
        yield dg.Output(None, "orders_rows")

    dg.materialize([step], instance=instance, partition_key="2026-01-02")
    [info] = instance.event_log_storage.get_asset_check_partition_info([spec.key])
    assert (info.partition_key, info.latest_execution_status.name) == ("2026-01-02", "SUCCEEDED")
    assert info.latest_target_materialization_storage_id == info.latest_materialization_storage_id is not None


def test_a_window_may_reach_before_the_upstream_assets_start():
    earlier = dg.DailyPartitionsDefinition("2025-12-30")
    subset = earlier.subset_with_partition_keys(["2025-12-31", "2026-01-01"])
    mapped = compat.window_mapping(-1, 0).get_upstream_mapped_partitions_result_for_partitions(subset, earlier, DAYS)
    assert (list(mapped.partitions_subset.get_partition_keys()), mapped.required_but_nonexistent_partition_keys) == (
        ["2026-01-01"],
        [],
    )


def test_version_tags_are_those_that_dagster_writes_itself(instance):
    @dg.asset(deps=[ORDERS, "never"], code_version="code")
    def total():
        return dg.MaterializeResult(data_version=dg.DataVersion("data"))

    instance.report_runless_asset_event(dg.AssetMaterialization(ORDERS, tags=compat.version_tags("first", "", {})))
    [event] = dg.materialize([total], instance=instance).get_asset_materialization_events()
    parents = {ORDERS: instance.fetch_materializations(ORDERS, 1).records[0], dg.AssetKey("never"): None}
    assert compat.version_tags("data", "code", parents).items() <= event.materialization.tags.items()
    assert (
        compat.outdated_tags(ORDERS).keys() <= event.materialization.tags.keys()
    )  # test_versions.py has their effect.


def test_only_active_backfills_have_partitions_left(instance):
    graph = dg.Definitions([orders]).resolve_asset_graph()
    backfill = PartitionBackfill.from_asset_partitions(
        "b", graph, ["2026-01-01"], [ORDERS], time.time(), {}, instance, False, None, None, None
    )
    instance.add_backfill(backfill)
    assert list(compat.backfill_partitions(instance)) == [(ORDERS, "2026-01-01")]
    instance.update_backfill(backfill.with_status(BulkActionStatus.CANCELED))
    assert list(compat.backfill_partitions(instance)) == []


def test_dagster_reads_the_pooled_log_and_no_file_names_its_class(instance, tmp_path):
    assert isinstance(instance.event_log_storage, compat.PooledEventLog)
    runs = [dg.materialize([orders], instance=instance, partition_key=str(jan(day))).run_id for day in (1, 2)]
    with dg.DagsterInstance.from_config(str(tmp_path)) as plain:
        assert plain.get_materialized_partitions(ORDERS) == {"2026-01-01", "2026-01-02"}
        assert [len(plain.all_logs(run)) for run in runs] == [len(instance.all_logs(run)) for run in runs]
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"PooledEventLog" in path.read_bytes()]


def test_a_teams_own_storage_is_left_alone(tmp_path):
    (tmp_path / "dagster.yaml").write_text(
        f"telemetry: {{enabled: false}}\nstorage: {{sqlite: {{base_dir: {tmp_path}}}}}"
    )
    with compat.instance_at(tmp_path) as instance:
        assert not isinstance(instance.event_log_storage, compat.PooledEventLog)


def test_the_daemon_can_be_run_as_a_module():
    assert importlib.util.find_spec(f"{compat.DAEMON_MODULE}.__main__")
