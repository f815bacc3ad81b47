"""The project's tables as a graph: each with its checks and inputs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from functools import cached_property
from pathlib import Path
from zoneinfo import ZoneInfo

from dq_assets.checks.check import Check
from dq_assets.clock import now
from dq_assets.config.table import Partitioning, TableFile
from dq_assets.config.user_code import UserCode
from dq_assets.ledger.records import Attempt, Fingerprint, Run
from dq_assets.partitions import PartitionScheme, days_between
from dq_assets.privacy import Sensitive
from dq_assets.project.fingerprints import versioned
from dq_assets.sql import paths, types
from dq_assets.sql.types import Schema

BUILT_IN_CHECKS = ("schema", "in_partition", "not_emptied", "quarantined_share", "error_cells")
DRIFT_CHECK, ON_TIME_CHECK = "drift", "on_time"


@dataclass(frozen=True)
class Dependency:
    """How a table reads one of its inputs."""

    lookback: int
    block_on: tuple[str, ...]
    input_checks: tuple[Check, ...]
    feeds: bool  # Its rows go into the table, as opposed to being only compared with.
    place: str


@dataclass(frozen=True)
class Table:
    name: str
    path: Path
    file: TableFile
    timezone: str  # The project's.
    engine: str
    storage: Mapping[str, str] = field(repr=False)  # The options for its source.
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

    @cached_property
    def scheme(self) -> PartitionScheme:
        return self.file.scheme(self.timezone)

    @property
    def asset_key(self) -> list[str]:
        """Of its asset in Dagster."""
        return self.file.asset.split("/") if self.file.asset else self.name.split(".")

    @property
    def row_timezone(self) -> str:
        return (self.partition and self.partition.timezone) or self.timezone

    @property
    def input_checks(self) -> list[Check]:
        return [check for use in self.inputs.values() for check in use.input_checks]

    @property
    def finding_names(self) -> list[str]:
        own = (check.name for check in (*self.checks, *self.input_checks))
        return [*BUILT_IN_CHECKS, *own, *([DRIFT_CHECK] if self.file.drift else [])]

    @property
    def quarantines(self) -> bool:
        outside = self.partition and self.partition.outside
        return outside == "quarantine" or any(check.severity == "quarantine" for check in self.checks)

    @property
    def checks_for_lost_rows(self) -> bool:
        """Whether it has the check `not_emptied`. Even a day that may be empty must not shrink as its source ages."""
        return not self.file.allow_empty or bool(self.partition and self.file.source)

    @property
    def runs_in_order(self) -> bool:
        """Each day reads the table's earlier days."""
        return self.name in self.inputs or any(check.looks_back for check in self.checks)

    @property
    def read_whole(self) -> set[str]:
        """The inputs of which a check reads every published day."""
        named = (item for check in (*self.checks, *self.input_checks) for item in check.compared_tables().items())
        return {name.lower() for name, whole in named if whole} - {self.name}

    def covers(self, day: date | None) -> bool:
        return self.partition.covers(day) if self.partition and day else not self.partition and not day

    def fingerprint_on(self, day: date | None) -> Fingerprint:
        """The calendar and the declared waivers count only on the days that they name."""
        waived = {name for each in self.file.waivers for name in each.checks if day and each.covers(day, name)}
        if not waived and not self.is_closed(day):
            return self.fingerprint
        checks = versioned(checks=self.fingerprint.checks, waived=sorted(waived), closed=self.is_closed(day))
        return Fingerprint(self.fingerprint.rows, checks)

    def new_attempt(self, day: date | None, run: Run, lease: str = "") -> Attempt:
        return Attempt(
            self.name,
            day,
            run,
            lease,
            fingerprint=self.fingerprint_on(day),
            partition_zone=self.row_timezone if self.partition else None,
            partition_column=self.partition.column if self.partition else None,
        )

    def is_edited_since(self, attempt: Attempt) -> bool:
        return attempt.fingerprint != self.fingerprint_on(attempt.partition_key)

    def is_repartitioned_since(self, attempt: Attempt) -> bool:
        """The attempt took its day's rows by another column, or at another zone's midnight."""
        if not self.partition or attempt.outcome != "published":
            return False
        if (attempt.partition_column or "").lower() != self.partition.column.lower():
            return True
        column = paths.find(Schema(attempt.schema), self.partition.column)
        # Times in JSON's nested fields stay text, and may name their zones.
        zoned = column is not None and types.kind(column.type) in (("zoned", "text") if column.steps else ("zoned",))
        return zoned and attempt.partition_zone != self.row_timezone

    def end_of(self, day: date) -> datetime:
        return datetime.combine(day + timedelta(1), time(), ZoneInfo(self.row_timezone))

    def is_over(self, day: date | None) -> bool:
        return day is None or self.end_of(day) <= now()

    def was_cut_short(self, attempt: Attempt) -> bool:
        """It ran before its day was over, and now that is."""
        return bool(attempt.partial and attempt.partition_key and self.is_over(attempt.partition_key))

    def today(self) -> date:
        return now().astimezone(ZoneInfo(self.row_timezone)).date()

    def days(self) -> Sequence[date | None]:
        """Its partitions, up to yesterday."""
        if not self.partition:
            return [None]
        return days_between(self.partition.start, min(self.partition.end or date.max, self.today() - timedelta(1)))

    def is_closed(self, day: date | None) -> bool:
        return bool(day and self.partition and self.partition.is_closed(day))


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
    found = set(names)
    for name, table in tables.items():
        if found & table.inputs.keys():
            found.add(name)
    return [name for name in tables if name in found]
