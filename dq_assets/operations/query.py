"""Reads published tables with SQL."""

from collections.abc import Callable
from functools import partial
from typing import Any

from dq_assets.audit.quarantine import QUARANTINE
from dq_assets.config.source import ReadOptions
from dq_assets.engines.duckdb import DuckDBEngine
from dq_assets.errors import DqError, did_you_mean
from dq_assets.ledger.records import Run
from dq_assets.project.drift import STATISTICS
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.results import FAILED_CHECKS
from dq_assets.runs.execute import audit_if_changed
from dq_assets.runs.published import PublishedTable
from dq_assets.sources import fields
from dq_assets.sources.fields import Field, TypedValue
from dq_assets.sources.locate import FileListing
from dq_assets.sources.reader import read
from dq_assets.sql import trees, types, user_sql
from dq_assets.sql.relation import Relation, parquet_as
from dq_assets.sql.types import TIMES, Schema


def query(project: Project, text: str, limit: int | None = None) -> tuple[list[str], list[dict[str, Any]]]:
    """The columns and the rows."""
    with project.engine() as engine:
        readers: dict[str, Callable[[], Relation]] = {}
        for name, table in project.tables.items():
            readers[name] = partial(_published, project, engine, table)
            readers[name + QUARANTINE] = partial(_quarantined, project, engine, table)
            if table.file.drift:
                readers[name + STATISTICS] = partial(_statistics, project, engine, table)
        for name in user_sql.tables(user_sql.query(text, None)):
            if broken := project.broken.get(name.partition("__")[0]):
                raise DqError(broken.error)
            if name not in readers:
                raise DqError(
                    f"There is no table `{name}`. {did_you_mean(name, readers if '__' in name else project.tables)}"
                )
            engine.bind(name, readers[name]())
        rows = fields.with_leaves(engine.from_sql(text, unique_names=False), _for_python)
        return list(rows.schema), engine.records(rows.select().limit(limit) if limit else rows.select())


def _for_python(leaf: Field) -> TypedValue | None:
    """A time as text where Python's own would cut its nanoseconds, or take infinity for the year 9999."""
    if types.kind(leaf.type) not in TIMES:
        return None
    text, either = fields.as_text(leaf), f'UNION("text" TEXT, "time" {leaf.type})'
    if types.has_nanoseconds(leaf.type):
        return text
    members = {"x": leaf.value, "endless": trees.cast(text[0], either), "finite": trees.cast(leaf.value, either)}
    return trees.template("CASE WHEN ISINF(:x) THEN :endless ELSE :finite END", **members), either


def _published(project: Project, engine: DuckDBEngine, table: Table) -> Relation:
    audit_if_changed(project, engine, table, Run(job="dq query"))
    return PublishedTable(project, engine, table).rows()


def _statistics(project: Project, engine: DuckDBEngine, table: Table) -> Relation:
    from dq_assets.status.statistics import Statistics

    return Statistics(project, engine, table.name).rows()


def _quarantined(project: Project, engine: DuckDBEngine, table: Table) -> Relation:
    """The bad rows of each partition's published version or, if it has none, of its latest attempt."""
    partitions = PublishedTable(project, engine, table).partitions.values()
    attempts = [partition.published or partition.latest for partition in partitions]
    files = tuple(
        file for attempt in attempts if attempt.quarantined for file in table.store.quarantined_files(attempt)
    )
    raw = read(engine, FileListing(table.name, project.lake.root, files), ReadOptions(), engine.scratch)
    none = Schema({**table.store.snapshot().schema, FAILED_CHECKS: "TEXT[]"})
    return raw.relation if raw else parquet_as(none, [])
