"""Reads published tables with SQL."""

from typing import Any

from dq_assets.engines.duck import open_engine
from dq_assets.errors import DqError, nearest
from dq_assets.ledger.records import Run
from dq_assets.pipeline.following import STATISTICS, statistics_of
from dq_assets.pipeline.path import audit_if_changed
from dq_assets.pipeline.project import Project
from dq_assets.pipeline.published import Published
from dq_assets.sql import user_sql


def query(project: Project, text: str, limit: int | None = None) -> tuple[list[str], list[dict[str, Any]]]:
    """The columns and the rows."""
    drift_tables = {name + STATISTICS: table for name, table in project.tables.items() if table.file.drift}
    with open_engine(project.timezone) as engine:
        for name in user_sql.tables(user_sql.query(text, None)):
            if name in drift_tables:
                engine.bind(name, statistics_of(project, drift_tables[name]))
            elif name in project.tables:
                audit_if_changed(project, engine, project.tables[name], Run(job="dq query"))
                engine.bind(name, Published(project, engine, project.tables[name]).rows())
            else:
                raise DqError(f"There is no table `{name}`. {nearest(name, [*project.tables, *drift_tables])}")
        rows = engine.from_sql(text, unique_names=False)
        return list(rows.schema), engine.records(rows.select().limit(limit) if limit else rows.select())
