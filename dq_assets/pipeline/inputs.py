"""A table's inputs for a range of days: which days may go on, and the rows that each is shown."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta

from dq_assets.checks.subject import Subject
from dq_assets.engines.duck import Engine
from dq_assets.pipeline import gate
from dq_assets.pipeline.catalog import Table
from dq_assets.pipeline.project import Project
from dq_assets.pipeline.published import Published
from dq_assets.sql.relation import Relation


def span(table: Table, name: str, days: Sequence[date | None]) -> tuple[date | None, date | None]:
    """The first and last day of an input that these days can need."""
    dated = [day for day in days if day]
    return (min(dated) - timedelta(table.inputs[name].lookback), max(dated)) if dated else (None, None)


class Inputs:
    def __init__(self, project: Project, engine: Engine, table: Table, days: Sequence[date | None]) -> None:
        self._table = table
        self._published = {
            name: Published(project, engine, project.tables[name], *span(table, name, days)) for name in table.inputs
        }
        known = {name: each.partitions for name, each in self._published.items()}
        self.clearances = {day: gate.clear(table, day, project.tables, known) for day in days}
        self._rows: dict[object, Relation] = {}

    def shown(self, name: str, day: date | None) -> Relation:
        days = self.clearances[day].shown[name]
        if (key := (name, *days)) not in self._rows:
            self._rows[key] = self._published[name].rows(days)
        return self._rows[key]

    def feeding(self, day: date | None) -> Mapping[str, Relation]:
        return {name: self.shown(name, day) for name, use in self._table.inputs.items() if use.feeds}

    def whole(self, name: str) -> Relation:
        if name not in self._rows:
            self._rows[name] = self._published[name].rows()
        return self._rows[name]

    def subject(self, name: str, rows: Relation, day: date | None) -> Subject:
        """The rows under audit. In a check, their table's name means these rows, never the published ones."""
        return Subject(
            rows,
            table=lambda other: rows if other == name else self.shown(other, day),
            whole=lambda other: rows if other.lower() == name else self.whole(other.lower()),
            day=day,
            timezone=self._table.timezone,
            dialect=self._table.file.dialect,
        )

    def confirm(self) -> None:
        for each in self._published.values():
            each.confirm()
