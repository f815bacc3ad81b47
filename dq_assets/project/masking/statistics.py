"""The statistics table without the series that hold hidden values."""

from collections.abc import Sequence
from datetime import date

from sqlglot import exp

from dq_assets.drift.monitors import MONITORS
from dq_assets.drift.statistics import SCHEMA, stored
from dq_assets.engines.engine import Engine
from dq_assets.ledger.records import new_id
from dq_assets.project.drift import STATISTICS
from dq_assets.project.masking.series import HiddenSeries
from dq_assets.project.project import Project
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation
from dq_assets.stores.delta.lake import Part, Snapshot


class VisibleStatistics:
    """Every reader of the statistics table goes through this."""

    def __init__(self, project: Project, engine: Engine, table: str) -> None:
        self.snapshot, mask = project.lake.snapshot(table + STATISTICS), project.mask.pending(table)
        self._hidden = _hidden_rows(engine, self.snapshot, mask.series) if mask else None

    def rows(self, days: Sequence[date] | None = None) -> Relation:
        return stored(self.snapshot, days).where(None if self._hidden is None else trees.negated(self._hidden))


def erase_series(project: Project, hidden: HiddenSeries) -> list[date]:
    """Writes the days that hold such series again, and deletes every other version. Returns those days."""
    lake, name = project.lake, hidden.table.name + STATISTICS
    snapshot, write_id, parts = lake.snapshot(name), new_id(), []
    if snapshot.version is None:
        return []
    with project.engine() as engine:
        if (condition := _hidden_rows(engine, snapshot, hidden)) is not None:
            for (day,) in engine.rows(stored(snapshot).select(trees.column("day"), where=condition).distinct()):
                rows = stored(snapshot, [day]).where(trees.negated(condition))
                parts.append(Part(day, write_id, engine.write(rows, lake.staging(name, write_id), str(day)).files))
    if parts:
        lake.publish(name, snapshot, parts, SCHEMA, "day", [])
    lake.discard(name, "")  # With whatever a killed run left there.
    current = {file.rpartition("/")[2] for files in lake.snapshot(name).files.values() for file in files}
    for file in list(lake.folder(name).glob("day=*/*.parquet")):
        if file.name not in current:
            file.unlink(missing_ok=True)
    return [part.key for part in parts if part.key]


def _hidden_rows(engine: Engine, snapshot: Snapshot, hidden: HiddenSeries) -> exp.Expr | None:
    """A condition that is never NULL, or None if no row is hidden."""
    if not snapshot.files or not hidden.table.sensitive.hides_any:
        return None
    rows, column, monitor, segment = stored(snapshot), *map(trees.column, ("column", "monitor", "segment"))
    pairs = engine.rows(rows.select(column, monitor).distinct())
    segments = [text for (text,) in engine.rows(rows.select(segment).distinct()) if hidden.of_segment(text)]
    conditions = [_among(segment, segments)] if segments else []
    for name in sorted({name for _, name in pairs}):
        same = trees.template(":x = :name", x=monitor, name=name)
        if columns := [of or "" for of, other in pairs if other == name and hidden.of_monitor(of, name)]:
            conditions.append(trees.both(same, _among(trees.template("COALESCE(:x, '')", x=column), columns)))
        if name not in MONITORS and hidden.outdated:
            conditions.append(trees.both(same, _among(trees.column("day"), sorted(hidden.outdated))))
    return trees.any_of(conditions) if conditions else None


def _among(value: exp.Expr, choices: Sequence[object]) -> exp.Expr:
    return exp.In(this=value, expressions=list(map(trees.literal, choices)))
