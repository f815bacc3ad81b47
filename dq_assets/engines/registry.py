"""Opens engines by name."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import duckdb

from dq_assets import storage
from dq_assets.engines.duckdb import CONFIG, DuckDBEngine
from dq_assets.engines.engine import Engine
from dq_assets.engines.spark.session import Cluster, session_of


def engine_name_for(data: object, configured: str) -> str:
    """A Spark frame can be read only by Spark."""
    return "spark" if type(data).__module__.startswith("pyspark") else configured


@contextmanager
def open_engine(
    timezone: str = "UTC",
    connection: duckdb.DuckDBPyConnection | None = None,
    storage_options: storage.Options | None = None,
    cluster: Cluster | None = None,
) -> Iterator[DuckDBEngine]:
    """DuckDB. Its `named` gives any other engine, which is started when it is first asked for."""

    @cache
    def named(name: str) -> Engine:
        if name == "spark":
            from dq_assets.engines.spark.engine import SparkEngine

            return SparkEngine(local, cluster or Cluster(partial(session_of, {}), local.scratch))
        return local

    with tempfile.TemporaryDirectory(prefix="dq-") as scratch, connection or duckdb.connect(config=CONFIG) as opened:
        local = DuckDBEngine(opened, timezone, Path(scratch), storage_options or {}, named)
        if cluster:
            local.register_filesystem(cluster.scratch)  # The lake's object store.
        with local.scope():
            yield local
