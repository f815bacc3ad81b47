"""What stores hand to the rest of the product, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from dq_assets.ledger.attempts import Partitions
from dq_assets.ledger.records import Attempt
from dq_assets.partitions import PartitionKey
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import Schema

if TYPE_CHECKING:
    from dq_assets.sources.conversion.convert import ReadNotes

# The ways in which a partition's rows can differ from those that were audited, as the ledger stores them.
LOST = "files were lost"
CHANGED = "rows were changed"
ADDED = "rows were added"
ANOTHER_LEDGER = "a project with another ledger published it"
UNREADABLE = "its Delta log cannot be read"


@dataclass(frozen=True)
class Snapshot:
    """What a store holds of a table at one moment. It is empty for a store that keeps no rows."""

    version: int | None = None
    schema: Schema = field(default_factory=Schema)
    files: Mapping[PartitionKey, Sequence[str]] = field(default_factory=dict)  # They change whenever its rows do.
    rows: Mapping[PartitionKey, int | None] = field(default_factory=dict)  # None where a writer kept no count.


@dataclass(frozen=True)
class Verified:
    """The ledger's partitions, held against the store."""

    stored: Partitions  # As the ledger has them.
    partitions: Partitions
    signatures: Mapping[str, str] = field(default_factory=dict)  # By attempt, where intact files have new names.


@dataclass(frozen=True)
class Staged:
    """One partition's rows, ready to be audited."""

    relation: Relation
    rows: int
    bytes: int
    notes: ReadNotes
    file_count: int = 0
    files: Mapping[str, int] = field(default_factory=dict)  # The rows in each file that the store has written.
    location: str | None = None  # Where those stay for review if the partition is withheld.


@dataclass(frozen=True)
class KeptRows:
    """Rows that a store has already, and that can be audited again with no source."""

    rows: Relation
    version: Attempt | None  # The attempt that wrote them, if one did.
    is_intact: bool = True  # They are just the rows that `version` audited.
    lost_files: int = 0
