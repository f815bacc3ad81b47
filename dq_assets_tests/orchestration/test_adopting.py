"""In a Dagster project that a team already has."""

import sys

import dagster as dg
import polars as pl
from dagster._core.storage.db_io_manager import DbTypeHandler
from dagster_duckdb.io_manager import DuckDbClient, build_duckdb_io_manager

import dq_assets
from dq_assets_tests.shop import DAILY, jan

DAYS = dg.DailyPartitionsDefinition(start_date="2026-01-01", end_date="2026-01-10")


class Frames(DbTypeHandler):
    """dagster-duckdb-polars has one too, but it cannot read with DuckDB 2."""

    supported_types = (pl.DataFrame,)

    def handle_output(self, context, table_slice, obj, connection):
        name = f"{table_slice.schema}.{table_slice.table}"
        connection.register("frame", obj)
        connection.execute(f"create table if not exists {name} as from frame limit 0; insert into {name} from frame")

    def load_input(self, context, table_slice, connection):
        return connection.sql(DuckDbClient.get_select_statement(table_slice)).pl()


def test_one_call_guards_an_asset_in_their_own_store(shop, hooks):
    built = []

    @dg.asset(key_prefix="shop", partitions_def=DAYS, metadata={"partition_expr": "day"})
    def orders(context: dg.AssetExecutionContext) -> pl.DataFrame:
        day = context.partition_time_window.start.date()
        return pl.DataFrame({"id": [1, 1 if day == jan(2) else 2], "day": day})

    @dg.asset(partitions_def=DAYS, deps=[orders, dg.AssetKey(["mart", "total"])])
    def report(context: dg.AssetExecutionContext) -> None:
        built.append(context.partition_key)

    shop.write("dq.yaml", hooks.settings)
    shop.table("mart.total", DAILY, "select sum(id) as total from shop.orders")
    store = build_duckdb_io_manager([Frames()]).configured({"database": str(shop.root / "theirs.duckdb")})
    theirs = dg.Definitions([orders, report], resources={"io_manager": store}, jobs=[dg.define_asset_job("all")])
    defs = dq_assets.guard(
        theirs, {"shop/orders": {"checks": [{"type": "unique", "column": "id"}], "drift": {}}}, shop.root
    )
    results = [
        defs.resolve_job_def("all").execute_in_process(partition_key=str(jan(day)), raise_on_error=False)
        for day in (1, 2)
    ]
    assert ([each.success for each in results], built) == ([True, False], ["2026-01-01"])
    assert [
        (each.check_name, each.partition) for each in results[1].get_asset_check_evaluations() if not each.passed
    ] == [("unique_id", "2026-01-02"), ("drift", "2026-01-02")]
    assert (shop.states("shop.orders"), shop.rows("select total from mart.total")) == ({1: "green", 2: "red"}, [(3,)])
    assert shop.rows("select value from shop.orders__statistics where monitor = 'row_count'") == [(2,)]
    assert hooks.titles() == ["shop.orders is red and was withheld on 2026-01-02: unique_id"]
    assert shop.lights("mart.total", 2) == ["blocked"]


def test_a_component_loads_a_project(shop, tmp_path, monkeypatch):
    shop.table("mart.one", "", "select 1 as n")
    (folder := tmp_path / "their_package/defs/quality").mkdir(parents=True)
    for each in (folder.parent, folder.parent.parent):
        (each / "__init__.py").touch()
    (folder / "defs.yaml").write_text("type: dq_assets.DqProject\nattributes: {project: ../../../shop}\n")
    monkeypatch.syspath_prepend(tmp_path)
    __import__("their_package.defs")
    defs = dg.ComponentTree(defs_module=sys.modules["their_package.defs"], project_root=tmp_path).build_defs()
    assert [each.key.path for each in defs.resolve_all_asset_specs()] == [["mart", "one"]]
