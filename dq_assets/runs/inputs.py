"""A table's inputs for a range of days: which days may go on, and the rows that each is shown."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta

from dq_assets.checks.subject import CheckData
from dq_assets.clock import now
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.ledger.attempts import Partitions
from dq_assets.ledger.records import PartitionRecord
from dq_assets.partitions import PartitionRef
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.runs.published import PublishedTable
from dq_assets.sql.relation import Relation
from dq_assets.status import gate
from dq_assets.status.state import PartitionState
from dq_assets.status.view import StatusView


def span(table: Table, name: str, days: Sequence[date | None]) -> tuple[date | None, date | None]:
    """The first and last day of an input that these days can need."""
    dated = [day for day in days if day]
    if not dated or name == table.name:
        return None, None
    return min(dated) - timedelta(table.inputs[name].lookback), max(dated)


class Inputs:
    def __init__(self, project: Project, engine: Engine, table: Table, days: Sequence[date | None]) -> None:
        self._project, self._engine, self._table = project, engine, table
        self._published = {
            name: PublishedTable(project, engine, project.tables[name], *span(table, name, days))
            for name in table.inputs
        }
        self._board = StatusView(project)
        self.gate_results = {day: gate.clear(table, day, project.tables, self) for day in days}
        self._histories: dict[str, PublishedTable] = {}
        self._rows: dict[object, Relation] = {}

    def partitions(self, name: str) -> Partitions:
        """The gate judges the very versions that will be read."""
        return self._published[name].partitions

    def condition(self, name: str, day: date | None) -> PartitionState:
        return self._board.judge(self._project.tables[name], day, self.partitions(name).get(day))

    def drift_verdict(self, name: str, partition: PartitionRecord) -> tuple[int, ...] | None:
        return self._board.drift_verdict(name, partition)

    def shown(self, name: str, day: date | None) -> Relation:
        days = self.gate_results[day].shown[name]
        if (key := (name, *days)) not in self._rows:
            self._rows[key] = self._published[name].rows(days)
        return self._rows[key]

    def feeding(self, day: date | None) -> Mapping[str, Relation]:
        return {name: self.shown(name, day) for name, use in self._table.inputs.items() if use.feeds}

    def subject(self, name: str, rows: Relation, day: date | None) -> CheckData:
        """The rows under audit. In a check, their table's name means these rows, never the published ones."""
        source = self._table.file.source if name == self._table.name else None
        return CheckData(
            rows,
            table=lambda other: rows if other.lower() == name else self.shown(other.lower(), day),
            whole=lambda other: rows if other.lower() == name else self._whole(other.lower()),
            earlier=lambda steps: self._earlier(name, day, steps),
            frame=self._engine.frame,
            now=now(),
            sensitive=self._table.sensitive.of(name),
            day=day,
            timezone=self._table.row_timezone,
            dialect=self._table.file.dialect,
            decimal_mark=source.decimal if source else None,
        )

    def confirm(self) -> None:
        for each in (*self._published.values(), *self._histories.values()):
            each.confirm()

    def _whole(self, name: str) -> Relation:
        if name not in self._rows:
            for day in (day for day, partition in self._history(name).partitions.items() if partition.altered):
                raise DqError(f"{PartitionRef(name, day)} was changed in the lake from outside. Fix that first.")
            self._rows[name] = self._history(name).rows()
        return self._rows[name]

    def _history(self, name: str) -> PublishedTable:
        if name not in self._histories:
            self._histories[name] = PublishedTable(self._project, self._engine, self._project.tables[name])
        return self._histories[name]

    def _earlier(self, name: str, day: date | None, steps: Sequence[int] | None) -> list[Relation]:
        history = self._history(name)
        if not history.table.partition:  # Only a lake table's last version is still there, and only before its own run.
            own = name == self._table.name and not history.table.file.external
            return [history.rows([None])] if own and history.readable() else []
        before = [each for each in history.readable() if each and day and each < day]
        chosen = before[-1:] if steps is None else [each for each in before if day and (day - each).days in steps]
        return [history.rows([each]) for each in chosen]
