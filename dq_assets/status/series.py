"""Reads series out of the statistics table, for tables of breaches and for charts."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from sqlglot import exp

from dq_assets.drift.series import Series
from dq_assets.drift.statistics import KEY
from dq_assets.engines.engine import Engine
from dq_assets.project.masking.statistics import VisibleStatistics
from dq_assets.project.project import Project
from dq_assets.sql import trees

_BREACHES_FIRST = """
    status = 'breach' DESC, status = 'ok' DESC, monitor = 'row_count' DESC,
    ABS(value - expected) / NULLIF(upper - lower, 0) DESC NULLS LAST, series
"""


class Statistics:
    def __init__(self, project: Project, engine: Engine, table: str) -> None:
        self._engine, self._stored = engine, VisibleStatistics(project, engine, table)

    @property
    def days(self) -> list[date]:
        return sorted(day for day in self._stored.snapshot.files if day)

    def worst(self, day: date, limit: int, offset: int = 0, **filters: object) -> list[dict[str, Any]]:
        """The day's series: those in breach, then those nearest to their limits. `filters` filters by columns."""
        tests = (
            trees.template(":x = :value", x=trees.column(name), value=value)
            for name, value in filters.items()
            if value is not None
        )
        query = self._stored.rows([day]).select(where=trees.all_of(*tests)).offset(offset, copy=False)
        return self._engine.records(
            query.order_by(_BREACHES_FIRST, dialect="duckdb", copy=False).limit(limit, copy=False)
        )

    def segments(self, day: date) -> list[dict[str, Any]]:
        """The day's segments, the largest first, with how many series each has in each state."""
        counts = [
            trees.template(f"COUNT(*) FILTER (WHERE status = '{status}') AS {status}")
            for status in ("breach", "muted", "learning")
        ]
        sizes = trees.template("COUNT(*) AS series"), trees.template("MAX(rows) AS size")
        query = self._stored.rows([day]).select(trees.column("segment"), *sizes, *counts).group_by("1", copy=False)
        return self._engine.records(
            query.order_by("segment = '{}' DESC, size DESC, segment", dialect="duckdb", copy=False)
        )

    def histories(self, ids: Sequence[int], first: date, last: date) -> dict[int, list[dict[str, Any]]]:
        """Each of these series, day by day."""
        by_series: dict[int, list[dict[str, Any]]] = {id_: [] for id_ in ids}
        among = exp.In(this=trees.column("series"), expressions=list(map(trees.literal, ids or [0])))
        rows = self._stored.rows([day for day in self.days if first <= day <= last])
        columns = (trees.column(name) for name in rows.schema if name not in KEY)
        for row in self._engine.records(rows.select(*columns, where=among).order_by("day", copy=False)):
            by_series[row["series"]].append(row)
        return by_series


def series_of(row: dict[str, Any]) -> Series:
    return Series(*(row[name] for name in KEY))
