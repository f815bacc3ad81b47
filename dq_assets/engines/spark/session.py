"""How Spark is reached. Nothing here imports it until a session is asked for."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dq_assets.errors import DqError, needs

_DEFAULTS = {
    "spark.app.name": "dq-assets",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",  # Errors come back as exceptions.
}
# Without a cluster, Spark's servers would still listen on every interface.
_ALONE = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.driver.memory": "2g",
    "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 2)),
}


@dataclass(frozen=True)
class Cluster:
    session: Callable[[], Any]
    scratch: Path  # A folder that the driver and the executors both reach.


def spark_config(settings: Mapping[str, str]) -> dict[str, str]:
    given = {key if key.startswith("spark.") else f"spark.{key}": value for key, value in settings.items()}
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ or "SPARK_CONF_DIR" in os.environ
    alone = given.get("spark.master", "" if submitted else "local").startswith("local")
    if alone:
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    return {**_DEFAULTS, **(_ALONE if alone else {}), **given}


@contextmanager
def quiet_import() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # PySpark warns about pandas, which we do not hand it.
        yield


def session_of(settings: Mapping[str, str]) -> Any:
    with quiet_import():
        sessions = needs("pyspark.sql", "spark").SparkSession
    return sessions.getActiveSession() or started(sessions.builder.config(map=spark_config(settings)).getOrCreate)


def started(start: Callable[[], Any]) -> Any:
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    try:
        return start()
    except Exception as error:
        raise DqError(
            f"Spark did not start; it needs Java 17 or later, and valid `spark:` settings. {str(error).splitlines()[0]}"
        ) from None
