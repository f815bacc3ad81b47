"""The resources that our steps use. Their keys start with `dq_`, to keep clear of a team's own."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg
from dagster_duckdb import DuckDBResource

from dq_assets.engines.duck import CONFIG, Engine, open_engine
from dq_assets.ledger.records import Run
from dq_assets.pipeline.project import Project

RESOURCES = {"dq_duckdb": DuckDBResource(database=":memory:", connection_config=CONFIG)}


@contextmanager
def engine_of(context: dg.AssetExecutionContext, project: Project) -> Iterator[Engine]:
    with (
        context.resources.dq_duckdb.get_connection() as connection,
        open_engine(project.timezone, connection) as engine,
    ):
        yield engine


def run_of(context: dg.AssetExecutionContext) -> Run:
    tags = context.run.tags
    starter = next((tags[key] for key in ("user", "dagster/sensor_name", "dagster/schedule_name") if key in tags), None)
    step = context.op_execution_context.op_handle.name
    return Run(context.run.run_id, context.run.job_name, step, starter or Run().user)
