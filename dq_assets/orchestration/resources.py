"""The resources that our steps use. Their keys start with `dq_`, to keep clear of a team's own."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg
from dagster_duckdb import DuckDBResource

from dq_assets.engines.duck import CONFIG, Engine, open_engine
from dq_assets.ledger.records import Run
from dq_assets.pipeline.project import Project

BATCH = "dq/batch"  # A tag that is the same on all the runs of one command.
RESOURCES = {"dq_duckdb": DuckDBResource(database=":memory:", connection_config=CONFIG)}


@contextmanager
def engine_of(context: dg.AssetExecutionContext | dg.OpExecutionContext, project: Project) -> Iterator[Engine]:
    with (
        context.resources.dq_duckdb.get_connection() as connection,
        open_engine(project.timezone, connection) as engine,
    ):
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
