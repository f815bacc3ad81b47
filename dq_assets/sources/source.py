"""The source seam: is a partition's data there, has it changed, and what are its rows. `registry.py` lists them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import timedelta
from pathlib import Path
from typing import Any, ClassVar

from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.partitions import PartitionKey
from dq_assets.sources.conversion.convert import Typed, convert
from dq_assets.sources.expected import Expected
from dq_assets.sources.raw import RawRows
from dq_assets.sources.spec import SourceSpec


class Source(ABC):
    """A table's outside data, as it was when it was first looked at. Open it again for a fresh look."""

    is_cheap_to_poll: ClassVar[bool]  # A signature costs a listing, not a scan.

    def __init__(
        self, engine: Engine, spec: SourceSpec, keys: Sequence[PartitionKey] = (), timeout: float | None = None
    ) -> None:
        """`keys` are the partitions that will be asked for, if known. `timeout` is in seconds, for each query."""
        self.engine, self.spec, self.config, self.is_shared = engine.local, spec, spec.config, spec.is_shared
        self._keys, self._timeout, self._read_in_process = [key for key in keys if key], timeout, engine.in_process
        self._repartitioned: dict[tuple[str | None, str], Source] = {}

    @abstractmethod
    def location(self, key: PartitionKey) -> str:
        """Where the partition's data is expected, for messages. It holds no password."""

    # Is it there?

    @abstractmethod
    def exists(self, key: PartitionKey) -> bool:
        """Whether the files or the database are there, with rows or not."""

    @abstractmethod
    def has_rows(self, key: PartitionKey) -> bool:
        """Whether anything has come for the partition: its own files, or its rows in a shared source."""

    @abstractmethod
    def is_complete(self, key: PartitionKey, is_first: bool, seen: Collection[str], settle: timedelta) -> bool:
        """Whether its writer seems to be done. `seen` has the signatures that were still changing at the last look."""

    @abstractmethod
    def check_present(self, was_published: bool) -> None:
        """Raises if the source as a whole is missing, and no partition's state would tell of that."""

    def missing_marker(self, key: PartitionKey) -> Path | None:
        """The `ready_file`, if the table waits for one and it is not there."""
        return None

    def is_gone(self, key: PartitionKey) -> bool:
        """Nothing is there for the partition, and that does not mean that its rows were deleted."""
        if self.has_rows(key):
            return False
        if not self.exists(key):
            return True
        return not self._deletes_rows if self.config.rolling is None else self.config.rolling

    def is_awaited(self, key: PartitionKey) -> bool:
        """A shared source has not reached this partition. If no row has a key, a check will say why."""
        if not (self.is_shared and key) or list(self._counts) == [None]:
            return False
        return not any(other and other >= key for other in self._counts)

    # Has it changed?

    @classmethod
    def stamp(cls, spec: SourceSpec, keys: Sequence[PartitionKey] | None = None) -> str:
        """Changes with these partitions, or with any, and needs no engine. It is empty where that cannot be told."""
        return ""

    @abstractmethod
    def signature(self, key: PartitionKey) -> str:
        """Changes whenever the partition's data may have."""

    @abstractmethod
    def has_changed(self, key: PartitionKey) -> bool:
        """Looks again, and compares with `signature`."""

    def digest(self, key: PartitionKey) -> str | None:
        """Changes only when the partition's content has. None where the signature says as much."""
        return None

    def file_sizes(self, key: PartitionKey) -> dict[str, int] | None:
        """By name, where the partition has a folder or a glob of its own."""
        return None

    def shares_a_folder(self) -> bool:
        """The partitions are mixed in several files, any of which may be archived."""
        return False

    def identity(self, key: PartitionKey) -> dict[str, Any]:
        """The fields in which an attempt records its source."""
        return {"signature": self.signature(key), "digest": self.digest(key), "source_files": self.file_sizes(key)}

    # Its rows

    @abstractmethod
    def rows(self, key: PartitionKey, expected: Expected) -> RawRows:
        """Those that came for the partition. In a shared source, rows with no key come with each partition."""

    @abstractmethod
    def reading(self, key: PartitionKey) -> AbstractContextManager[None]:
        """Names the source in errors from the engine, which reads it only when its rows are needed."""

    @abstractmethod
    def bytes(self, key: PartitionKey, rows: int) -> int:
        """The size of the rows that were read."""

    def file_count(self, key: PartitionKey) -> int:
        return 0

    def prepare(self, expected: Expected) -> None:
        """Reads what all partitions share, so that it outlives the scope in which one of them is read."""
        return

    def typed_rows(self, engine: Engine, key: PartitionKey, expected: Expected) -> Typed:
        with self.reading(key):
            return convert(engine, self.rows(key, expected), expected, self.config)

    def count(self, key: PartitionKey) -> int:
        """The partition's rows in a shared source."""
        strays = self._counts.get(None, 0) if self.spec.keeps_stray_rows else 0
        return self._counts.get(key, 0) + strays

    def partitioned_by(self, column: str | None, timezone: str) -> Source:
        """The same source, split as an earlier version of the table was, if it still can be."""
        if (column, timezone) not in self._repartitioned:
            earlier = type(self)(self.engine, self.spec.partitioned_by(column, timezone), timeout=self._timeout)
            try:
                earlier.count(None)
            except DqError:  # The column has gone.
                earlier = self
            self._repartitioned[column, timezone] = earlier
        return self._repartitioned[column, timezone]

    @property
    @abstractmethod
    def _counts(self) -> Mapping[PartitionKey, int]:
        """The rows of each partition that a shared source has any of."""

    @property
    @abstractmethod
    def _deletes_rows(self) -> bool:
        """Rows leave it one by one, not with a file."""
