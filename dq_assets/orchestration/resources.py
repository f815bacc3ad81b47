"""The resources and run tags that our steps use. Their names start with `dq`, to keep clear of a team's own."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import dagster as dg
from dagster_duckdb import DuckDBResource

from dq_assets.engines.duckdb import CONFIG, DuckDBEngine
from dq_assets.engines.spark.session import quiet_import, spark_config, started
from dq_assets.errors import needs
from dq_assets.hashing import short_hash
from dq_assets.ledger.records import Run
from dq_assets.project.project import Project

INVOCATION_TAG = "dq/batch"  # The same on all the runs of one command.
ASSET_TAG = "dq/asset"  # On the runs of our sensor and schedules.
PROJECT_TAG = "dq/project"  # On those, on a command's, and on any other once a step of ours has begun.
ALL_DUE_TAG = "dq/all_due"  # A range is consecutive, but with this a drift run takes every other day that is due, too.


def project_tag(project: Project) -> str:
    """Identifies the project. It is the same wherever the ledger's locks show which runs are alive."""
    settings = project.folder.settings
    shared = bool(settings.ledger and not settings.ledger.startswith("sqlite"))
    return short_hash(str(project.lake.root), shared or str(project.folder.root))[:12]


@lru_cache(maxsize=1)
def resources_of(project: Project) -> dict[str, Any]:
    resources: dict[str, Any] = {"dq_duckdb": DuckDBResource(database=":memory:", connection_config=CONFIG)}
    if project.needs_cluster:
        with quiet_import():
            lazy = needs("dagster_pyspark", "spark").LazyPySparkResource
        resources["dq_spark"] = lazy(spark_config=spark_config(project.folder.settings.spark))
    return resources


@contextmanager
def engine_of(context: dg.AssetExecutionContext | dg.OpExecutionContext, project: Project) -> Iterator[DuckDBEngine]:
    def spark() -> Any:
        return started(lambda: context.resources.dq_spark.spark_session)

    with context.resources.dq_duckdb.get_connection() as connection, project.engine(connection, spark) as engine:
        settings = project.folder.settings
        engine.limit_memory(settings.memory, settings.sensors.max_runs)
        yield engine


def run_of(context: dg.AssetExecutionContext | dg.OpExecutionContext) -> Run:
    run, tags = context.run, context.run.tags
    starter = next((tags[tag] for tag in ("user", "dagster/sensor_name", "dagster/schedule_name") if tag in tags), None)
    invocation = tags.get("dagster/backfill") or tags.get(INVOCATION_TAG, "")
    return Run(
        run.run_id, run.job_name, context.op_def.name, starter or Run().user, run.job_snapshot_id or "", invocation
    )
