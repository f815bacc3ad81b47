"""Tells a source that is ageing out, by archived files or a rolling window, from one that was corrected."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from dq_assets.engines.engine import Engine
from dq_assets.ledger.attempts import Attempts, Partitions
from dq_assets.ledger.records import Attempt
from dq_assets.partitions import PartitionKey
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation, has_rows, read_parquet
from dq_assets.sql.types import BLANK, TEXT, Schema
from dq_assets.stores.records import KeptRows, Snapshot, Staged
from dq_assets.stores.store import TableStore

if TYPE_CHECKING:
    from dq_assets.sources.source import Source

LOOK_BACK = 14  # Partitions, for the one before that has rows.


@dataclass(frozen=True)
class Ageing:
    store: TableStore[Any]
    source: Source
    ledger: Attempts
    partitions: Partitions

    def has_left(self, key: PartitionKey) -> bool:
        """Nothing of the partition is in the source. Rows that a new zone or column puts elsewhere have not left."""
        if not self.source.is_gone(key):
            return False
        version = self.partitions[key].published if key in self.partitions else None
        return not (version and self.source.is_shared and self._source_as_of(version).has_rows(key))

    def is_archived(self, key: PartitionKey) -> bool:
        """The source has dropped the partition, and the store still has it, so a run could add nothing."""
        return self.store.keeps_rows and self.has_left(key)

    def may_be_empty(self, key: PartitionKey) -> bool:
        """Its rows have left the source, and that loses nothing. In other cases `not_emptied` will tell."""
        return self.has_left(key) and (self.store.keeps_rows or bool(self.source.config.rolling))

    def remainder(self, key: PartitionKey) -> str:
        """Identifies what is left of the partition in its source."""
        if self.source.is_gone(key):
            return ""
        return (self.source.is_shared and self.source.digest(key)) or self.source.signature(key)

    def has_only_aged(self, key: PartitionKey) -> bool:
        """A `rolling` source has lost some of the partition's rows, and has none for it that the store lacks."""
        store, engine = self.store, self.source.engine
        if not (store.keeps_rows and self.source.config.rolling and (version := self._baseline(key))):
            return False
        if store.is_repartitioned_since(version) or not self._may_have_aged(version):
            return False
        snapshot = store.snapshot()
        if not (kept := self._kept_rows(engine, snapshot, key, version)) or not kept.is_intact:
            return False
        if version.remainder == self.remainder(key):
            return True
        expected = store.expected(snapshot.schema, frozenset(version.styles or ()))
        left = self.source.typed_rows(engine, key, expected).relation
        with self.source.reading(key):
            if engine.count(left) >= _rows_read(version):
                return False
        new_columns = [trees.column(name) for name in left.schema if name not in kept.rows.schema]
        has_new_value = [trees.template(":x IS NOT NULL", x=column) for column in new_columns]
        if has_new_value and has_rows(engine, left.where(trees.any_of(has_new_value))):
            return False
        quarantined = [Relation(read_parquet([str(f)]), kept.rows.schema) for f in store.quarantined_files(version)]
        return not _count_lacking(engine, left, [kept.rows, *quarantined], left.schema)

    def rows_to_audit_instead(
        self, engine: Engine, snapshot: Snapshot, key: PartitionKey, checks_fingerprint: str
    ) -> KeptRows | None:
        """The store's rows, if the source has aged out in part or, where they need a new audit, altogether."""
        if not self.store.keeps_rows or not (partition := self.partitions.get(key)):
            return None
        latest = partition.latest
        if self.source.is_gone(key):
            is_edited = latest.fingerprint.checks != checks_fingerprint
            if not ((partition.altered or is_edited or latest.outcome == "blocked") and self.has_left(key)):
                return None
        elif not self.has_only_aged(key):
            return None
        return self._kept_rows(engine, snapshot, key, self._baseline(key) or latest)

    def remainder_to_record(self, key: PartitionKey, staged: Staged) -> str | None:
        """Rows that are read in place may shrink as a `rolling` source ages, but what is built from them must not."""
        if not (self._shrinks_in_place and (version := self._baseline(key))):
            return None
        return self.remainder(key) if staged.rows < _rows_read(version) and self._may_have_aged(version) else None

    def loss(self, engine: Engine, snapshot: Snapshot, key: PartitionKey, staged: Staged) -> str:
        """What publishing the staged rows would lose because their source has aged, in words."""
        if self._shrinks_in_place or self.source.config.rolling is False or not (version := self._baseline(key)):
            return ""
        if not (lost := self._count_lost(engine, snapshot, version, staged.relation)):
            return ""
        if self.source.config.rolling:
            return (
                f"{lost:,} that it had have aged out of the source, and the day has changed besides. Put them back "
                "and run it; or roll it back, to do without the change; or waive this, to do without them"
            )
        return (
            f"the source has lost {lost:,} that are published, as if they had aged out. If they have, set "
            "`rolling: true` on the source, and roll the day back. If they were deleted, waive this, or set "
            "`rolling: false` and run it"
        )

    @property
    def _shrinks_in_place(self) -> bool:
        return not self.store.keeps_rows and bool(self.source.config.rolling)

    def _count_lost(self, engine: Engine, snapshot: Snapshot, version: Attempt, new: Relation) -> int:
        has_aged = self._has_aged(version)
        if not (has_aged or self._has_thinned(version)):
            return 0
        if self.source.is_shared and self.store.is_repartitioned_since(version):
            return self._rows_short(version)  # Its other rows may now be another partition's.
        fewer = max((version.rows or 0) - engine.count(new), 0)
        partition, kept = self.partitions[version.partition_key], None
        # Rows that were withheld are there to be corrected, so only their number counts.
        if version.outcome == "published" and not partition.altered:
            kept = self.store.current_rows(engine, snapshot, partition)
        lost = _count_lacking(engine, kept.rows, [new], new.schema) if kept else fewer
        return lost if has_aged or lost == fewer else 0

    def _kept_rows(self, engine: Engine, snapshot: Snapshot, key: PartitionKey, version: Attempt) -> KeptRows | None:
        """The partition's rows in the store or, if it has never been published, those that `version` withheld."""
        partition = self.partitions[key]
        if partition.published or partition.altered:
            return self.store.current_rows(engine, snapshot, partition)
        return self.store.withheld_rows(version)

    def _baseline(self, key: PartitionKey) -> Attempt | None:
        """The attempt that ageing is measured from: the published one, unless another saw more of the source."""
        if not key or key not in self.partitions:
            return None
        version = self.partitions[key].published
        if not version:  # A red partition must not pass because its bad rows aged out.
            history = self._newest_first(key) if self.source.config.rolling else []
            withheld = [attempt for attempt in history if attempt.outcome == "withheld" and attempt.rows]
            return max(withheld, key=_rows_read, default=None)
        if not self.store.keeps_rows and version.remainder is not None:
            published = (attempt for attempt in self._newest_first(key) if attempt.outcome == "published")
            return next((attempt for attempt in published if attempt.remainder is None), version)
        if version.restores:  # The source still holds the rows that were rolled back.
            read = next((other for other in self._newest_first(key) if other.rows and not other.restores), version)
            return replace(version, quarantined=max(_rows_read(read), _rows_read(version)) - (version.rows or 0))
        return version

    def _newest_first(self, key: PartitionKey) -> list[Attempt]:
        return self.ledger.history(self.store.name, key)[::-1]

    def _may_have_aged(self, version: Attempt) -> bool:
        return self._has_aged(version) or self._has_thinned(version)

    def _has_aged(self, version: Attempt) -> bool:
        """Whether what the source has lost since the version, if anything, may have aged out. No rows are compared."""
        key, source = version.partition_key, self.source
        if not (key and version.rows):
            return False
        is_expected = source.config.rolling or version.remainder is not None
        if not source.is_shared:
            had, has = version.source_files, source.file_sizes(key) or {}
            if had is None:  # Ledger format 0002 did not keep the files' names.
                return bool(has) and version.digest is None and version.signature != source.signature(key)
            # Otherwise a new delivery replaces all of a partition's files, and a correction rewrites one.
            return bool(had.keys() - has.keys() and (is_expected or any(has.get(name) == had[name] for name in had)))
        if version.remainder is not None:
            return True
        if not (is_expected or self._rows_short(version)):
            return False
        # A window loses its oldest rows first, so it has not reached this partition while the one before is whole.
        before = self._published_before(key)
        return before is None or before.remainder is not None or bool(self._rows_short(before))

    def _has_thinned(self, version: Attempt) -> bool:
        return self.source.shares_a_folder() and bool(self._rows_short(version))

    def _rows_short(self, version: Attempt) -> int:
        return max(_rows_read(version) - self._source_as_of(version).count(version.partition_key), 0)

    def _source_as_of(self, version: Attempt) -> Source:
        if not self.store.is_repartitioned_since(version):
            return self.source
        return self.source.partitioned_by(
            version.partition_column, version.partition_zone or self.store.project_timezone
        )

    def _published_before(self, key: PartitionKey) -> Attempt | None:
        earlier = (self.store.scheme.shift(key, -steps) for steps in range(1, LOOK_BACK + 1))
        versions = (self.partitions[other].published for other in earlier if other in self.partitions)
        return next((version for version in versions if version and version.rows), None)


def _rows_read(version: Attempt) -> int:
    return (version.rows or 0) + version.quarantined


def _count_lacking(engine: Engine, rows: Relation, others: Sequence[Relation], types: Schema) -> int:
    """Of the rows, those that none of the others has. They are compared in the source's `types`."""
    shared = [name for name in rows.schema if name in others[0].schema]
    columns = [trees.try_cast(trees.column(name), TEXT if types[name] == BLANK else types[name]) for name in shared]
    lacking: exp.Query = rows.select(*columns)
    for other in others:
        lacking = exp.Except(this=lacking, expression=other.select(*columns), distinct=False)
    return engine.count(Relation.of(lacking, Schema()))
