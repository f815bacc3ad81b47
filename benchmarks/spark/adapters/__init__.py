"""As `benchmarks.checks.adapters`, on the session that the worker has started."""

from pathlib import Path

from pyspark.sql import DataFrame, SparkSession

from benchmarks.checks.adapters import needed_columns


def read(path: Path, checks: list[dict]) -> DataFrame:
    spark = SparkSession.active()
    spark.catalog.clearCache()  # Or a tool that caches would be spared reading the file after its first run.
    return spark.read.parquet(str(path)).select(needed_columns(checks))
