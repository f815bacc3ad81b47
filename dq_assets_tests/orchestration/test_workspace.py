from pathlib import Path

import dagster as dg
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._core.workspace.load_target import WorkspaceFileTarget

from dq_assets_tests.shop import DAILY, LOADED

WORKSPACE = Path(__file__).parents[2] / "workspace.yaml"
INSTANCE = """\
telemetry: {enabled: false}
code_servers: {wait_for_local_processes_on_shutdown: true}
"""


def test_the_workspace_loads_the_project_at_dq_project(shop, tmp_path, monkeypatch):
    shop.table("raw.orders", LOADED)
    shop.table("mart.total", DAILY, "select count(*) as n from raw.orders")
    (tmp_path / "dagster.yaml").write_text(INSTANCE)
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path))
    monkeypatch.setenv("DQ_PROJECT", str(shop.root))

    with (
        dg.DagsterInstance.get() as instance,
        WorkspaceProcessContext(instance, WorkspaceFileTarget(paths=[str(WORKSPACE)])) as workspace,
    ):
        context = workspace.create_request_context()
        (location,) = context.get_code_location_entries().values()
        assert location.load_error is None
        assert {key.to_user_string() for key in context.asset_graph.get_all_asset_keys()} == {
            "raw/orders",
            "mart/total",
        }
