"""Someone else's data, which is audited and read where it is. Publishing only records that it passed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from dq_assets.clock import now
from dq_assets.config.project import ProjectFolder
from dq_assets.config.table import TableFile
from dq_assets.config.timing import Retention
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.ledger.attempts import Attempts, Partitions
from dq_assets.ledger.records import Attempt, PartitionRecord
from dq_assets.partitions import KeyRange, PartitionKey
from dq_assets.sources.expected import Expected
from dq_assets.sources.registry import open_source, source_type
from dq_assets.sources.spec import SourceSpec
from dq_assets.sql.relation import Relation, parquet_as
from dq_assets.sql.types import TEXT, Schema
from dq_assets.stores.delta.clean import Cleaner
from dq_assets.stores.delta.lake import Lake
from dq_assets.stores.records import Snapshot, Staged, Verified
from dq_assets.stores.store import Passed, Reader, TableStore

if TYPE_CHECKING:
    from dq_assets.sources.source import Source


class ExternalStore(TableStore[Snapshot]):
    keeps_rows = False
    source_kind = "external"

    def __init__(self, name: str, path: Path, file: TableFile, folder: ProjectFolder, lake: Lake) -> None:
        super().__init__(name, path, file, folder)
        self._lake = lake

    @property
    def live_source(self) -> SourceSpec:
        assert self.source
        return self.source

    def snapshot(self) -> Snapshot:
        return Snapshot()

    def stamp(self, commits_only: bool = False) -> str:
        return "" if commits_only else source_type(self.live_source).stamp(self.live_source)

    def verify(self, ledger: Attempts, keys: KeyRange, snapshot: Snapshot | None = None) -> Verified:
        stored = ledger.partitions(self.name, *keys)
        return Verified(stored, stored)

    def current_version(self, partition: PartitionRecord) -> Attempt | None:
        """There is no earlier version to fall back on."""
        return partition.published if partition.latest.outcome == "published" else None

    def reader(self, engine: Engine, ledger: Attempts, snapshot: Snapshot, partitions: Partitions) -> Reader:
        return _SourceReader(self, engine, ledger, partitions)

    def describe_version(self, attempt: Attempt) -> tuple[str | None, None]:
        return attempt.signature, None

    def has_lost_source(self, partition: PartitionRecord) -> bool:
        return not self._is_rolling and bool(partition.published) and partition.latest.outcome == "missing"

    def has_aged_out(self, partition: PartitionRecord) -> bool:
        return self._is_rolling and partition.latest.outcome == "missing"

    def is_ageing(self, partition: PartitionRecord) -> bool:
        return self.has_aged_out(partition) or (self._is_rolling and partition.latest.remainder is not None)

    def published_schema(self, ledger: Attempts, snapshot: Snapshot, key: PartitionKey) -> Schema:
        """That of the last version before it."""
        versions = ledger.published_before(self.name, key, 1)
        return Schema(versions[0].schema if versions else {})

    def schema_with(self, snapshot: Snapshot, schema: Schema) -> Schema:
        return snapshot.schema

    def is_new(self, snapshot: Snapshot) -> bool:
        return False

    def types_after(self, published: Schema, staged: Staged) -> Schema:
        """New types end no batch here, so they are carried along, unless a misfit made them text."""
        schema = staged.relation.schema
        return published if any(schema.get(name) == TEXT for name in staged.notes.misfits) else published.merged(schema)

    def stage_source(self, engine: Engine, source: Source, attempt: Attempt, expected: Expected) -> Staged:
        key = attempt.partition_key
        typed = source.typed_rows(engine, key, expected)
        with source.reading(key):
            rows = engine.count(typed.relation)
            return Staged(typed.relation, rows, source.bytes(key, rows), typed.notes, source.file_count(key))

    def has_staged(self, withheld: Attempt) -> bool:
        return True

    def restage(self, engine: Engine, withheld: Attempt, attempt: Attempt) -> tuple[Attempt, Mapping[str, int]]:
        return attempt, {}

    def publish(self, engine: Engine, ledger: Attempts, snapshot: Snapshot, passed: Passed) -> list[Attempt]:
        return [replace(attempt, outcome="published", ended=now()) for attempt, _ in passed]

    def clean(self, ledger: Attempts, retention: Retention, dry_run: bool) -> Mapping[str, int]:
        """A table that used to be loaded may have left withheld rows in the lake."""
        return Cleaner(self._lake, ledger, self.name, retention, dry_run).folders()

    @property
    def _is_rolling(self) -> bool:
        return bool(self.live_source.config.rolling)


class _SourceReader:
    def __init__(self, store: ExternalStore, engine: Engine, ledger: Attempts, partitions: Partitions) -> None:
        self._store, self._engine, self._ledger, self._partitions = store, engine, ledger, partitions
        self._source = open_source(engine, store.live_source)
        self.unpinned: set[PartitionKey] = set()

    def rows(self, keys: Sequence[PartitionKey] | None) -> Relation:
        from dq_assets.sources.conversion.union import combined

        name = self._store.name
        partitions = self._ledger.partitions(name) if keys is None else self._partitions
        versions = {key: partition.published for key, partition in partitions.items() if partition.published}
        if keys is None:
            keys = [key for key, partition in partitions.items() if self._store.current_version(partition)]
        self.unpinned.update(keys)
        if keys:
            return combined(self._engine, [self._as_audited(key, versions) for key in keys])
        if not versions:
            raise DqError(f"No partition of {name} has passed its checks. Run `dq run {name}`.")
        return parquet_as(Schema(list(versions.values())[-1].schema), [])

    def _as_audited(self, key: PartitionKey, versions: Mapping[PartitionKey, Attempt]) -> Relation:
        """In the types and styles that it was audited in. Partitions that share a source share its styles."""
        read_together = [version for other, version in versions.items() if other == key or self._source.is_shared]
        styles = frozenset(style for version in read_together for style in version.styles or ())
        published = Schema(versions[key].schema if key in versions else {})
        expected = Expected(Schema(self._store.file.columns), published, styles=styles)
        return self._source.typed_rows(self._engine, key, expected).relation
