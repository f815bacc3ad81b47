"""The store seam: stage, publish, read, restore, discard and clean one table's rows. `registry.py` lists the stores."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Protocol

from dq_assets.config.project import ProjectFolder
from dq_assets.config.table import TableFile
from dq_assets.config.timing import Retention
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.ledger.attempts import Attempts, Partitions
from dq_assets.ledger.records import Attempt, PartitionRecord
from dq_assets.partitions import KeyRange, PartitionKey
from dq_assets.sources.expected import Expected, Styles
from dq_assets.sources.raw import RawRows
from dq_assets.sources.spec import SourceSpec
from dq_assets.sql import paths, types
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import Schema
from dq_assets.stores.records import KeptRows, Snapshot, Staged, Verified

if TYPE_CHECKING:
    from dq_assets.sources.source import Source

Passed = Sequence[tuple[Attempt, Mapping[str, int]]]  # Attempts to publish, each with its `Staged.files`.


class Reader(Protocol):
    """Reads published partitions as they were when it was made."""

    @property
    def unpinned(self) -> Collection[PartitionKey]:
        """Those that it has read, and that someone else could have changed meanwhile."""

    def rows(self, keys: Sequence[PartitionKey] | None) -> Relation:
        """Of these partitions, or of all."""


class TableStore[S: Snapshot](ABC):
    """It holds no connection or state, so that it can be made while a project's files are read."""

    keeps_rows: ClassVar[bool]  # It has its own copy of the rows, and so can have versions and a quarantine.
    source_kind: ClassVar[str]  # What the portal calls a table that has a source.
    technology: ClassVar[str | None] = None  # As the Dagster UI names it.

    def __init__(self, name: str, path: Path, file: TableFile, folder: ProjectFolder) -> None:
        self.name, self.path, self.file = name, path, file
        self.project_timezone = folder.settings.timezone
        self.scheme = file.scheme(self.project_timezone)
        self.source = None
        if config := file.source:
            options = folder.settings.storage_options if config.storage_options is None else config.storage_options
            self.source = SourceSpec(config, file, self.scheme, folder.root, options, is_copied=self.keeps_rows)

    # What is published

    @abstractmethod
    def snapshot(self) -> S: ...

    @abstractmethod
    def stamp(self, commits_only: bool = False) -> str:
        """Changes with the table's rows, at far less cost than a snapshot. It is empty where that cannot be told."""

    @abstractmethod
    def verify(self, ledger: Attempts, keys: KeyRange, snapshot: S | None = None) -> Verified:
        """Finds commits that the ledger has missed, and rows that were changed from outside. It writes nothing."""

    @abstractmethod
    def current_version(self, partition: PartitionRecord) -> Attempt | None:
        """The published version, if its rows are still there."""

    @abstractmethod
    def reader(self, engine: Engine, ledger: Attempts, snapshot: S, partitions: Partitions) -> Reader: ...

    @abstractmethod
    def describe_version(self, attempt: Attempt) -> tuple[str | int | None, str | None]:
        """What another tool would call the attempt's version, and the table's URI."""

    @property
    def live_source(self) -> SourceSpec | None:
        """The source, if a change there changes the published rows, and so voids their audit."""
        return None

    def has_lost_source(self, partition: PartitionRecord) -> bool:
        """The published rows have gone with their source, and were not expected to age out."""
        return False

    def has_aged_out(self, partition: PartitionRecord) -> bool:
        """The published rows have gone with their source, as they were expected to."""
        return False

    def is_ageing(self, partition: PartitionRecord) -> bool:
        """Some or all of the published rows have aged out. A table that is built from it again would lose them too."""
        return False

    def is_repartitioned_since(self, attempt: Attempt) -> bool:
        """The attempt took its rows by another column, or at another zone's midnight."""
        if not self.file.partition or attempt.outcome != "published":
            return False
        if (attempt.partition_column or "").lower() != self.file.partition.column.lower():
            return True
        if (column := paths.find(Schema(attempt.schema), self.file.partition.column)) is None:
            return False
        # Times in JSON's nested fields stay text, and may name their zones.
        zoned_kinds = ("zoned", "text") if column.steps else ("zoned",)
        return types.kind(column.type) in zoned_kinds and attempt.partition_zone != self.scheme.timezone

    # Column types

    @abstractmethod
    def published_schema(self, ledger: Attempts, snapshot: S, key: PartitionKey) -> Schema:
        """The types that a new version of the partition is held to."""

    @abstractmethod
    def schema_with(self, snapshot: S, schema: Schema) -> Schema:
        """The snapshot's schema once rows of this one are published."""

    @abstractmethod
    def is_new(self, snapshot: S) -> bool:
        """The next publication creates the table, and fixes its types."""

    def expected(self, published: Schema, styles: Styles) -> Expected:
        """What new rows are read by."""
        column = self.file.partition.column if self.file.partition else None
        declared, is_built = Schema(self.file.columns), not self.source
        return Expected(declared, published, self.file.sensitive, column, styles, is_built=is_built)

    def types_after(self, published: Schema, staged: Staged) -> Schema:
        """The types that the next partition of the same batch is read by."""
        return published

    # Stage and publish

    @abstractmethod
    def stage_source(self, engine: Engine, source: Source, attempt: Attempt, expected: Expected) -> Staged: ...

    @abstractmethod
    def has_staged(self, withheld: Attempt) -> bool:
        """Whether the rows that were withheld are all still there."""

    @abstractmethod
    def restage(self, engine: Engine, withheld: Attempt, attempt: Attempt) -> tuple[Attempt, Mapping[str, int]]:
        """Stages the withheld rows for a new attempt, and leaves the old ones whole. The pair can be published."""

    @abstractmethod
    def publish(self, engine: Engine, ledger: Attempts, snapshot: S, passed: Passed) -> list[Attempt]:
        """All or none, in place of their partitions' rows. Call it inside `recovered`, and `record` what it returns."""

    def discard(self, attempt_id: str, with_quarantine: bool = True) -> None:
        """Removes what was staged for the attempt."""
        return

    @abstractmethod
    def clean(self, ledger: Attempts, retention: Retention, dry_run: bool) -> Mapping[str, int]:
        """Removes what has been replaced for longer than its retention. Returns how many of each kind."""

    # Only for a store that keeps rows

    def require_rows(self, consequence: str) -> None:
        if not self.keeps_rows:
            raise DqError(f"{self.name} is external, so {consequence}.")

    def stage(
        self, engine: Engine, raw: RawRows, attempt: Attempt, expected: Expected, replacing: Staged | None = None
    ) -> Staged:
        """Rows that were built or kept; or, with `replacing`, those of it that are not quarantined."""
        raise NotImplementedError

    def quarantine(self, engine: Engine, attempt: Attempt, rows: Relation) -> Relation:
        """Sets bad rows aside. They become the partition's quarantine when the attempt is published."""
        raise NotImplementedError

    def inherit_quarantine(self, earlier: Attempt, attempt: Attempt) -> None:
        raise NotImplementedError

    def earlier_rows(self, ledger: Attempts, snapshot: S, version: Attempt) -> Relation:
        """Those of a version that has been replaced. Raises if they are gone or changed."""
        raise NotImplementedError

    def quarantined_files(self, attempt: Attempt) -> list[Path]:
        return []

    def current_rows(self, engine: Engine, snapshot: S, partition: PartitionRecord) -> KeptRows | None:
        """The partition as it is stored now, whoever wrote it."""
        return None

    def withheld_rows(self, withheld: Attempt) -> KeptRows | None:
        return None
