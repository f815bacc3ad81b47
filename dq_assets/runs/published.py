"""One table's published partitions, pinned at one moment, as rows to read."""

from collections.abc import Sequence

from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.partitions import ALL_KEYS, KeyRange, PartitionKey
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.runs.recover import recovered
from dq_assets.sources.registry import open_source
from dq_assets.sql.relation import Relation


class PublishedTable:
    def __init__(self, project: Project, engine: Engine, table: Table, keys: KeyRange = ALL_KEYS) -> None:
        self._ledger, self._engine, self.table = project.attempts, engine, table
        with recovered(project, table, keys) as current:
            self.partitions = current.partitions
        self._reader = table.store.reader(engine, self._ledger, current.snapshot, self.partitions)

    def readable(self) -> list[PartitionKey]:
        """The partitions that are whole, and as they were audited."""
        versions = {key: self.table.store.current_version(record) for key, record in self.partitions.items()}
        return [key for key, version in versions.items() if version and not version.partial]

    def rows(self, keys: Sequence[PartitionKey] | None = None) -> Relation:
        """The rows of these published partitions, or of all."""
        return self._reader.rows(keys)

    def confirm(self) -> None:
        """Someone else's data can change at any time, so what was read must still be what was audited."""
        keys = [key for key in self._reader.unpinned if key in self.partitions]
        if keys and self.table.source:
            with self._engine.scope():
                source = open_source(self._engine, self.table.source)
                changed = self.table.source_changes(source, self._ledger, self.partitions).changed(keys)
            if changed:
                raise DqError(f"{self.table.name} changed while it was being read. Run the day again.")
