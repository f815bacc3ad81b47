"""Lets a team's own jobs appear among the volumes."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from dq_assets.config.calendar import as_day
from dq_assets.errors import needs
from dq_assets.ledger.writes import add_write
from dq_assets.project.project import Project


def record_write(
    table: str,
    rows: int,
    bytes: int | None = None,
    files: int | None = None,
    *,
    partition: date | str | None = None,
    seconds: float | None = None,
    project: str | Path | None = None,
) -> None:
    """Records that this script wrote so much to a table, which need not be one of the project's."""
    key, job = as_day(partition), Path(sys.argv[0]).name
    add_write(Project(project).database, key, job, table, rows, bytes, files, seconds)


@contextmanager
def record_spark_writes(
    spark: Any, *, partition: date | None = None, project: str | Path | None = None
) -> Iterator[None]:
    """Records each write of files that the session makes inside, by its table's name or else its path."""
    needs("pyspark.java_gateway", "spark").ensure_callback_server_started(spark.sparkContext._gateway)
    listener = _Listener(partial(add_write, Project(project).database, partition, spark.sparkContext.appName))
    manager = spark._jsparkSession.listenerManager()
    manager.register(listener)
    try:
        yield
    finally:
        spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
        listener.listening = False  # It cannot be taken off: each time that Py4J passes it, Java sees another object.


class _Listener:
    class Java:
        implements = ("org.apache.spark.sql.util.QueryExecutionListener",)

    def __init__(self, record: Callable[..., None]) -> None:
        self._record, self.listening = record, True

    def onSuccess(self, _name: str, execution: Any, nanoseconds: int) -> None:
        try:
            if self.listening and (command := _write_command(execution.executedPlan())):
                rows, size, files = (
                    command.metrics().apply(name).value() for name in ("numOutputRows", "numOutputBytes", "numFiles")
                )
                known = command.catalogTable()
                table = (
                    known.get().identifier().unquotedString().removeprefix("spark_catalog.")
                    if known.isDefined()
                    else command.outputPath().toString()
                )
                self._record(table.removeprefix("file:"), rows, size, files, nanoseconds / 1e9)
        except Exception:  # It must never break someone's job.
            logging.getLogger("dq_assets").exception("A Spark write could not be recorded.")

    def onFailure(self, *_: Any) -> None:
        return


def _write_command(plan: Any) -> Any:
    """After a shuffle, the command lies below the adaptive plan and its last stage."""
    match plan.getClass().getSimpleName():
        case "AdaptiveSparkPlanExec":
            return _write_command(plan.executedPlan())
        case "ResultQueryStageExec":
            return _write_command(plan.plan())
        case "DataWritingCommandExec" if plan.cmd().getClass().getSimpleName() == "InsertIntoHadoopFsRelationCommand":
            return plan.cmd()
    return None
