"""Lists the engines, and opens them. Importing this loads none of them."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from dq_assets import storage
from dq_assets.engines.engine import Engine
from dq_assets.engines.spark.session import Cluster, session_of
from dq_assets.partitions import PartitionKey
from dq_assets.sql import user_sql

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from dq_assets.engines.duckdb import DuckDBEngine


class EngineType(NamedTuple):
    start: Callable[[DuckDBEngine, Cluster], Engine]
    check_syntax: Callable[[str, PartitionKey, str], object]  # Raises for a table's SQL, given a key and its dialect.
    builder_kind: str  # How Dagster labels a table that Python builds on it.
    needs_cluster: bool = False
    private_dialect: str | None = None  # It runs this as it was written, so DuckDB need not understand it.


def _start_spark(local: DuckDBEngine, cluster: Cluster) -> Engine:
    from dq_assets.engines.spark.engine import SparkEngine

    return SparkEngine(local, cluster)


ENGINES = {
    "duckdb": EngineType(lambda local, _: local, user_sql.as_duckdb, "polars"),
    "spark": EngineType(_start_spark, user_sql.query, "spark", needs_cluster=True, private_dialect="spark"),
}


def engine_name_for(data: object, configured: str) -> str:
    """A Spark frame can be read only by Spark."""
    return "spark" if type(data).__module__.startswith("pyspark") else configured


@contextmanager
def open_engine(
    timezone: str = "UTC",
    connection: DuckDBPyConnection | None = None,
    storage_options: storage.Options | None = None,
    cluster: Cluster | None = None,
) -> Iterator[DuckDBEngine]:
    """DuckDB. Its `named` gives any other engine, which is started when it is first asked for."""
    import duckdb

    from dq_assets.engines.duckdb import CONFIG, DuckDBEngine

    @cache
    def named(name: str) -> Engine:
        return ENGINES[name].start(local, cluster or Cluster(partial(session_of, {}), local.scratch))

    with tempfile.TemporaryDirectory(prefix="dq-") as scratch, connection or duckdb.connect(config=CONFIG) as opened:
        local = DuckDBEngine(opened, timezone, Path(scratch), storage_options or {}, named)
        if cluster:
            local.register_filesystem(cluster.scratch)  # The lake's object store.
        with local.scope():
            yield local
