"""A table's inputs for a batch: the gate's result for each partition, and the rows that each is shown."""

from collections.abc import Mapping, Sequence

from dq_assets.checks.data import CheckData
from dq_assets.clock import now
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.ledger.attempts import Partitions
from dq_assets.ledger.records import PartitionRecord
from dq_assets.partitions import ALL_KEYS, KeyRange, PartitionKey, PartitionRef, key_range
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.runs.published import PublishedTable
from dq_assets.sql.relation import Relation
from dq_assets.status.gate import check_inputs
from dq_assets.status.state import PartitionState
from dq_assets.status.view import StatusView


def needed_range(table: Table, other: Table, keys: Sequence[PartitionKey]) -> KeyRange:
    """The first and last partition of an input that these can need."""
    if not (table.partition and other.partition and keys):
        return ALL_KEYS
    first, last = (other.scheme.matching(table.scheme, key) for key in key_range(keys))
    return other.scheme.shift(first[0], -table.inputs[other.name].lookback), last[-1]


class Inputs:
    def __init__(self, project: Project, engine: Engine, table: Table, keys: Sequence[PartitionKey]) -> None:
        self._project, self._engine, self._table = project, engine, table
        self._published = {
            # A table that reads itself reaches back over any number of closed partitions.
            other.name: PublishedTable(
                project, engine, other, ALL_KEYS if other.name == table.name else needed_range(table, other, keys)
            )
            for other in map(project.tables.__getitem__, table.inputs)
        }
        self._view = StatusView(project)
        self.gate_results = {key: check_inputs(table, key, project.tables, self) for key in keys}
        self._histories: dict[str, PublishedTable] = {}
        self._rows: dict[object, Relation] = {}

    # A `GateView` of the very versions that will be read.

    def partitions(self, name: str) -> Partitions:
        return self._published[name].partitions

    def state(self, name: str, key: PartitionKey) -> PartitionState:
        return self._view.state_with(self._project.tables[name], key, self.partitions(name).get(key))

    def incident_ids(self, name: str, partition: PartitionRecord) -> tuple[int, ...] | None:
        return self._view.incident_ids(name, partition)

    def shown(self, name: str, key: PartitionKey) -> Relation:
        keys = tuple(self.gate_results[key].shown[name])
        if (name, keys) not in self._rows:
            self._rows[name, keys] = self._published[name].rows(keys)
        return self._rows[name, keys]

    def feeding(self, key: PartitionKey) -> Mapping[str, Relation]:
        return {name: self.shown(name, key) for name in self._table.feeding_inputs}

    def check_data(self, name: str, rows: Relation, key: PartitionKey) -> CheckData:
        """The rows under audit. In a check, their table's name means these rows, never the published ones."""
        source = self._table.file.source if name == self._table.name else None
        return CheckData(
            rows,
            table=lambda other: rows if other.lower() == name else self.shown(other.lower(), key),
            whole=lambda other: rows if other.lower() == name else self._whole(other.lower()),
            earlier=lambda steps: self._earlier(name, key, steps),
            frame=self._engine.frame,
            now=now(),
            sensitive=self._table.sensitive.of(name),
            day=key,
            timezone=self._table.scheme.timezone,
            dialect=self._table.file.dialect,
            decimal_mark=source.decimal if source else None,
        )

    def confirm(self) -> None:
        for published in (*self._published.values(), *self._histories.values()):
            published.confirm()

    def _whole(self, name: str) -> Relation:
        if name not in self._rows:
            for key, partition in self._history(name).partitions.items():
                if partition.altered:
                    raise DqError(f"{PartitionRef(name, key)} was changed in the lake from outside. Fix that first.")
            self._rows[name] = self._history(name).rows()
        return self._rows[name]

    def _history(self, name: str) -> PublishedTable:
        if name not in self._histories:
            self._histories[name] = PublishedTable(self._project, self._engine, self._project.tables[name])
        return self._histories[name]

    def _earlier(self, name: str, key: PartitionKey, steps: Sequence[int] | None) -> list[Relation]:
        """The partitions that are so many steps before this one or, with none, the last that is published."""
        history = self._history(name)
        if not history.table.partition:  # Its last version is still there only if it is kept, and until its own run.
            is_there = name == self._table.name and history.table.store.keeps_rows and history.readable()
            return [history.rows([None])] if is_there else []
        before = [other for other in history.readable() if other and key and other < key]
        if steps is None:
            return [history.rows([other]) for other in before[-1:]]
        asked = {history.table.scheme.shift(key, -step) for step in steps}
        return [history.rows([other]) for other in before if other in asked]
