"""A table or a query in a SQL database, as a source."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import timedelta
from functools import cached_property

from dq_assets.clock import now
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.hashing import short_hash
from dq_assets.partitions import PartitionKey
from dq_assets.sources.databases.query import SqlSource
from dq_assets.sources.expected import Expected
from dq_assets.sources.formats.text_file import scratch_file
from dq_assets.sources.locate import FileListing
from dq_assets.sources.raw import RawRows
from dq_assets.sources.reader import reading
from dq_assets.sources.source import Source
from dq_assets.sources.spec import SourceSpec
from dq_assets.sql import trees

_Checksums = Mapping[PartitionKey, tuple[int, int]]  # Each partition's number of rows, and their checksum.
_QUERY_SECONDS = 3600


class DatabaseSource(Source):
    """A partition's signature is the checksum of its rows, so it needs no digest."""

    is_cheap_to_poll = False

    def __init__(
        self, engine: Engine, spec: SourceSpec, keys: Sequence[PartitionKey] = (), timeout: float | None = None
    ) -> None:
        super().__init__(engine, spec, keys, timeout)
        seconds = timeout or (spec.file.timeout.total_seconds() if spec.file.timeout else _QUERY_SECONDS)
        columns, timezone = list(spec.file.columns), spec.scheme.timezone
        self._database = SqlSource(spec.config, spec.root, columns, spec.partition_column, timezone, seconds)
        self._bytes: dict[PartitionKey, int] = {}

    def location(self, key: PartitionKey) -> str:
        return self._database.name

    def exists(self, key: PartitionKey) -> bool:
        return self._database.is_there

    def has_rows(self, key: PartitionKey) -> bool:
        return self.exists(key) and (key is None or key in self._checksums)

    def is_complete(self, key: PartitionKey, is_first: bool, seen: Collection[str], settle: timedelta) -> bool:
        """Rows can come in many transactions, so they must be the same at two looks."""
        return not self.has_rows(key) or self.signature(key) in seen

    def check_present(self, was_published: bool) -> None:
        # Partitions that have no copy tell of it themselves, as a lost source.
        if not self._database.is_there and (self.spec.is_copied or not was_published):
            raise DqError("There is no such file. Check the source's `url`.", self._database.name)

    def signature(self, key: PartitionKey) -> str:
        return self._signature_in(self._checksums, key)

    def has_changed(self, key: PartitionKey) -> bool:
        return self._signature_in(self._database.contents(key, key), key) != self.signature(key)

    def rows(self, key: PartitionKey, expected: Expected) -> RawRows:
        file = scratch_file(self.engine.scratch)
        raw = RawRows(self._database.fetch(self.engine, key, expected.type, file))
        self._bytes[key] = file.stat().st_size
        file.unlink()
        if self.spec.partition_column and not self.spec.keeps_stray_rows:
            has_key = trees.template(":x IS NOT NULL", x=trees.column(self.spec.partition_column))
            return replace(raw, relation=raw.relation.where(has_key))
        return raw

    def reading(self, key: PartitionKey) -> AbstractContextManager[None]:
        return reading(FileListing(self._database.name, self.spec.root, ()))

    def bytes(self, key: PartitionKey, rows: int) -> int:
        """As Parquet, since a database does not say what a partition takes."""
        return self._bytes[key]

    def count(self, key: PartitionKey) -> int:
        if key and self._keys and key < min(self._keys):  # Only the partitions being run have been asked for.
            return sum(count for count, _ in self._database.contents(key, key).values())
        return super().count(key)

    @cached_property
    def _counts(self) -> Mapping[PartitionKey, int]:
        return {key: count for key, (count, _) in self._checksums.items()}

    @property
    def _deletes_rows(self) -> bool:
        return True

    @property
    def _checksums(self) -> _Checksums:
        if isinstance(self._answer, DqError):
            raise self._answer
        return self._answer

    @cached_property
    def _answer(self) -> _Checksums | DqError:
        """An error is kept too, or each partition of a range would wait for its own time-out."""
        partition = self.spec.file.partition
        first = min(self._keys, default=partition.start if partition else None)
        try:
            return self._database.contents(first, max(self._keys) if self._keys else self.spec.scheme.key_at(now()))
        except DqError as error:
            return error

    def _signature_in(self, checksums: _Checksums, key: PartitionKey) -> str:
        parts = checksums.get(key), checksums.get(None) if self.spec.keeps_stray_rows else None
        if self._database.sums_itself:
            return short_hash(*parts)
        # The first half is of the counts alone, as in ledger format 0002.
        counts = (part and (part[0], 0) for part in parts)
        return f"{short_hash(*counts)}.{short_hash(*parts)[:16]}"
