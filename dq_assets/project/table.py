"""A table as the rest of the product sees it: its file, checks, inputs, partition scheme and store."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dq_assets import clock
from dq_assets.checks.check import Check
from dq_assets.config.table import Partitioning, TableFile
from dq_assets.config.user_code import UserCode
from dq_assets.ledger.attempts import Attempts, Partitions
from dq_assets.ledger.records import Attempt, Fingerprint, Run
from dq_assets.partitions import PartitionKey, PartitionScheme
from dq_assets.privacy import Sensitive
from dq_assets.project.fingerprints import versioned
from dq_assets.sources.spec import SourceSpec
from dq_assets.stores.changes import SourceChanges
from dq_assets.stores.store import TableStore

if TYPE_CHECKING:
    from dq_assets.sources.source import Source

BUILT_IN_CHECKS = ("schema", "in_partition", "not_emptied", "quarantined_share", "error_cells")
DRIFT_CHECK, ON_TIME_CHECK = "drift", "on_time"


@dataclass(frozen=True)
class Dependency:
    """How a table reads one of its inputs."""

    lookback: int
    block_on: tuple[str, ...]
    input_checks: tuple[Check, ...]
    feeds: bool  # Its rows go into the table, as opposed to being only compared with.
    location: str  # Where the project's files name it.


@dataclass(frozen=True)
class Table:
    name: str
    path: Path
    file: TableFile
    timezone: str  # The project's.
    engine: str
    store: TableStore[Any] = field(repr=False, compare=False)
    sql: str | None
    python: UserCode | None
    checks: tuple[Check, ...]
    inputs: Mapping[str, Dependency]
    sensitive: Sensitive  # Its own marks and those that it inherits.
    suites: Mapping[str, tuple[str, str | None]]  # For each check from a suite: its name, and where it sends e-mail.
    fingerprint: Fingerprint

    @property
    def partition(self) -> Partitioning | None:
        return self.file.partition

    @property
    def scheme(self) -> PartitionScheme:
        return self.store.scheme

    @property
    def source(self) -> SourceSpec | None:
        return self.store.source

    @property
    def asset_key(self) -> list[str]:
        return self.file.asset.split("/") if self.file.asset else self.name.split(".")

    @property
    def input_checks(self) -> list[Check]:
        return [check for dependency in self.inputs.values() for check in dependency.input_checks]

    @property
    def feeding_inputs(self) -> list[str]:
        return [name for name, dependency in self.inputs.items() if dependency.feeds]

    @property
    def finding_names(self) -> list[str]:
        declared = (check.name for check in (*self.checks, *self.input_checks))
        return [*BUILT_IN_CHECKS, *declared, *([DRIFT_CHECK] if self.file.drift else [])]

    @property
    def quarantines(self) -> bool:
        outside = self.partition and self.partition.outside
        return outside == "quarantine" or any(check.severity == "quarantine" for check in self.checks)

    @property
    def checks_for_lost_rows(self) -> bool:
        """Whether it has `not_emptied`. Even a partition that may be empty must not shrink as its source ages."""
        return not self.file.allow_empty or bool(self.partition and self.source)

    @property
    def reads_itself(self) -> bool:
        return self.name in self.inputs

    @property
    def runs_in_order(self) -> bool:
        """Each partition reads the table's earlier ones."""
        return self.reads_itself or any(check.looks_back for check in self.checks)

    @property
    def read_whole(self) -> set[str]:
        """The inputs of which a check reads every published partition."""
        compared = (item for check in (*self.checks, *self.input_checks) for item in check.compared_tables().items())
        return {name.lower() for name, is_whole in compared if is_whole} - {self.name}

    def covers(self, key: PartitionKey) -> bool:
        return self.scheme.covers(key)

    def is_closed(self, key: PartitionKey) -> bool:
        """By its calendar, no data is expected."""
        return bool(key and self.partition and self.partition.is_closed(key))

    def today(self) -> date:
        return clock.today(self.scheme.timezone)

    def fingerprint_on(self, key: PartitionKey) -> Fingerprint:
        """The calendar and the declared waivers count only for the partitions that they name."""
        waived = {name for waiver in self.file.waivers for name in waiver.checks if key and waiver.covers(key, name)}
        if not waived and not self.is_closed(key):
            return self.fingerprint
        checks = versioned(checks=self.fingerprint.checks, waived=sorted(waived), closed=self.is_closed(key))
        return Fingerprint(self.fingerprint.rows, checks)

    def new_attempt(self, key: PartitionKey, run: Run, lease: str = "") -> Attempt:
        return Attempt(
            self.name,
            key,
            run,
            lease,
            fingerprint=self.fingerprint_on(key),
            partition_zone=self.scheme.timezone if self.partition else None,
            partition_column=self.partition.column if self.partition else None,
        )

    def is_edited_since(self, attempt: Attempt) -> bool:
        return attempt.fingerprint != self.fingerprint_on(attempt.partition_key)

    def was_cut_short(self, attempt: Attempt) -> bool:
        """It ran before its partition was over, and now that is."""
        return bool(attempt.partial and attempt.partition_key and self.scheme.is_over(attempt.partition_key))

    def source_changes(self, source: Source, ledger: Attempts, partitions: Partitions) -> SourceChanges:
        return SourceChanges(self.store, source, ledger, partitions, self.is_edited_since)


@dataclass(frozen=True)
class BrokenTable:
    """A table that cannot be loaded, by its own mistake or an input's."""

    name: str
    path: Path
    error: str
    cause: str  # The table whose file has the mistake.
    audience: TableFile | None = None  # Its owner, routes and `asset`, if that much of the file can be read.
    table: Table | None = None  # If its sensitive columns are known, so that those stay hidden.


def downstream(tables: Mapping[str, Table], names: Iterable[str]) -> list[str]:
    """These tables and all that is built from them, in order."""
    reached = set(names)
    for name, table in tables.items():
        if reached & table.inputs.keys():
            reached.add(name)
    return [name for name in tables if name in reached]
