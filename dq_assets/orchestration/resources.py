"""The resources that our steps use. Their keys start with `dq_`, to keep clear of a team's own."""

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

BATCH = "dq/batch"  # A tag that is the same on all the runs of one command.
ASSET = "dq/asset"  # On the runs of our sensor and schedules.
PROJECT = "dq/project"  # On those, on a command's, and on any other once a step of ours has begun.


def project_tag(project: Project) -> str:
    """The same wherever the ledger's locks tell which runs are alive."""
    settings = project.folder.settings
    shared = bool(settings.ledger and not settings.ledger.startswith("sqlite"))
    return short_hash(str(project.lake.root), shared or str(project.folder.root))[:12]


@lru_cache(maxsize=1)
def resources_of(project: Project) -> dict[str, Any]:
    found: dict[str, Any] = {"dq_duckdb": DuckDBResource(database=":memory:", connection_config=CONFIG)}
    if project.uses_spark:
        with quiet_import():
            lazy = needs("dagster_pyspark", "spark").LazyPySparkResource
        found["dq_spark"] = lazy(spark_config=spark_config(project.folder.settings.spark))
    return found


@contextmanager
def engine_of(context: dg.AssetExecutionContext | dg.OpExecutionContext, project: Project) -> Iterator[DuckDBEngine]:
    def spark() -> Any:
        return started(lambda: context.resources.dq_spark.spark_session)

    with context.resources.dq_duckdb.get_connection() as connection, project.engine(connection, spark) as engine:
        settings = project.folder.settings
        engine.limit_memory(settings.memory, settings.sensors.max_runs)
        yield engine


def run_of(context: dg.AssetExecutionContext | dg.OpExecutionContext) -> Run:
    tags = context.run.tags
    starter = next((tags[key] for key in ("user", "dagster/sensor_name", "dagster/schedule_name") if key in tags), None)
    step = (context if isinstance(context, dg.OpExecutionContext) else context.op_execution_context).op_handle.name
    return Run(
        context.run.run_id,
        context.run.job_name,
        step,
        starter or Run().user,
        context.run.job_snapshot_id or "",
        tags.get("dagster/backfill") or tags.get(BATCH, ""),
    )
