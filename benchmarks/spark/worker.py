"""Starts Spark, then runs one tool warm and prints JSON: `worker SETTINGS TOOL DATA CHECKS`."""

import json
import os
import sys
import warnings

from benchmarks.checks import worker


def main(settings: str, tool: str, data: str, suite: str) -> None:
    os.environ["PYSPARK_PYTHON"] = sys.executable
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    from pyspark.sql import SparkSession

    with SparkSession.builder.config(map=json.loads(settings)).getOrCreate():
        worker.main(tool, data, suite, "warm", "benchmarks.spark.adapters")


if __name__ == "__main__":
    main(*sys.argv[1:])
