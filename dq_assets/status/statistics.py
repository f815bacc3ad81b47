"""Reads a table's statistics, without the series that hold hidden values."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from sqlglot import exp

from dq_assets.drift.monitors import MONITORS
from dq_assets.drift.series import Series
from dq_assets.drift.statistics import KEY, stored
from dq_assets.engines.engine import Engine
from dq_assets.project.drift import STATISTICS
from dq_assets.project.masking.series import HiddenSeries
from dq_assets.project.project import Project
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation
from dq_assets.stores.delta.lake import DeltaSnapshot

_BREACHES_FIRST = """
    status = 'breach' DESC, status = 'ok' DESC, monitor = 'row_count' DESC,
    ABS(value - expected) / NULLIF(upper - lower, 0) DESC NULLS LAST, series
"""


class Statistics:
    """Every reader of the statistics table goes through this."""

    def __init__(self, project: Project, engine: Engine, table: str) -> None:
        self._engine = engine
        self.snapshot, mask = project.lake.snapshot(table + STATISTICS), project.mask.pending(table)
        self._hidden = hidden_rows(engine, self.snapshot, mask.series) if mask else None

    def rows(self, days: Sequence[date] | None = None) -> Relation:
        return stored(self.snapshot, days).where(None if self._hidden is None else trees.negated(self._hidden))

    @property
    def days(self) -> list[date]:
        return sorted(day for day in self.snapshot.files if day)

    def worst(self, day: date, limit: int, offset: int = 0, **filters: object) -> list[dict[str, Any]]:
        """The day's series: those in breach, then those nearest to their limits. `filters` filters by columns."""
        tests = (
            trees.template(":x = :value", x=trees.column(name), value=value)
            for name, value in filters.items()
            if value is not None
        )
        query = self.rows([day]).select(where=trees.all_of(*tests)).offset(offset, copy=False)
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
        query = self.rows([day]).select(trees.column("segment"), *sizes, *counts).group_by("1", copy=False)
        return self._engine.records(
            query.order_by("segment = '{}' DESC, size DESC, segment", dialect="duckdb", copy=False)
        )

    def histories(self, ids: Sequence[int], first: date, last: date) -> dict[int, list[dict[str, Any]]]:
        """Each of these series, day by day."""
        by_series: dict[int, list[dict[str, Any]]] = {id_: [] for id_ in ids}
        among = exp.In(this=trees.column("series"), expressions=list(map(trees.literal, ids or [0])))
        rows = self.rows([day for day in self.days if first <= day <= last])
        columns = (trees.column(name) for name in rows.schema if name not in KEY)
        for row in self._engine.records(rows.select(*columns, where=among).order_by("day", copy=False)):
            by_series[row["series"]].append(row)
        return by_series


def series_of(row: dict[str, Any]) -> Series:
    return Series(*(row[name] for name in KEY))


def hidden_rows(engine: Engine, snapshot: DeltaSnapshot, hidden: HiddenSeries) -> exp.Expr | None:
    """A condition that is never NULL, or None if no row is hidden."""
    if not snapshot.files or not hidden.table.sensitive.hides_any:
        return None
    rows, column, monitor, segment = stored(snapshot), *map(trees.column, ("column", "monitor", "segment"))
    pairs = engine.rows(rows.select(column, monitor).distinct())
    segments = [text for (text,) in engine.rows(rows.select(segment).distinct()) if hidden.of_segment(text)]
    conditions = [_among(segment, segments)] if segments else []
    for name in sorted({name for _, name in pairs}):
        same = trees.template(":x = :name", x=monitor, name=name)
        if columns := [pair[0] or "" for pair in pairs if pair[1] == name and hidden.of_monitor(*pair)]:
            conditions.append(trees.both(same, _among(trees.template("COALESCE(:x, '')", x=column), columns)))
        if name not in MONITORS and hidden.outdated:
            conditions.append(trees.both(same, _among(trees.column("day"), sorted(hidden.outdated))))
    return trees.any_of(conditions) if conditions else None


def _among(value: exp.Expr, choices: Sequence[object]) -> exp.Expr:
    return exp.In(this=value, expressions=list(map(trees.literal, choices)))
