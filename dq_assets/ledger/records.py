"""What the ledger holds, as plain data."""

import getpass
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from dq_assets.clock import now
from dq_assets.partitions import PartitionKey, PartitionRef
from dq_assets.redaction import redact
from dq_assets.results import Light, Result

Outcome = Literal["running", "published", "withheld", "blocked", "missing", "closed", "error", "interrupted"]


def new_id() -> str:
    """Ids sort by the time at which they were made."""
    return f"{time.time_ns() // 1000:013x}{secrets.token_hex(4)}"


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"


@dataclass(frozen=True)
class Run:
    id: str = field(default_factory=new_id)
    job: str = ""
    step: str = ""
    user: str = field(default_factory=_user)
    job_id: str = ""
    batch: str = ""  # The same for all the runs of one backfill or command.


class Fingerprint(NamedTuple):
    """Of the settings that an attempt ran under."""

    rows: str = ""  # Those that make the rows.
    checks: str = ""  # Those that judge them.


@dataclass(frozen=True)
class Blocker:
    """An input partition that a consumer may not read."""

    table: str
    partition_key: PartitionKey
    reason: str
    red: bool  # Something is wrong with it, as opposed to its not being there yet.

    def __str__(self) -> str:
        return f"{PartitionRef(self.table, self.partition_key)} {self.reason}"


@dataclass(frozen=True)
class Attempt:
    table: str
    partition_key: PartitionKey
    run: Run
    lease: str  # A lock that is held for as long as the attempt's process works on it.
    id: str = field(default_factory=new_id)
    started: datetime = field(default_factory=now)
    ended: datetime | None = None
    outcome: Outcome = "running"
    light: Light | None = None
    message: str = ""
    findings: tuple[str, ...] = ()  # The names of the checks that failed.
    version: int | None = None
    rows: int | None = None
    bytes: int | None = None
    files: int | None = None
    quarantined: int = 0
    seconds: float = 0  # Its own work, and its share of what a range did together.
    schema: Mapping[str, str] = field(default_factory=dict)
    inputs: Mapping[PartitionRef, str] = field(
        default_factory=dict
    )  # The attempt that wrote each input partition it read.
    blockers: tuple[Blocker, ...] = ()
    signature: str | None = None  # Changes whenever the source may have.
    digest: str | None = None  # Changes only when its content for the day has.
    source_files: Mapping[str, int] | None = None  # The size of each, where the day has a folder or glob of its own.
    remainder: str | None = None  # Once its source has been seen to age out: a digest of what was left, or empty.
    # Each column's decimal mark or order of dates, where the source showed it. Ledger format 0002 did not record them.
    styles: tuple[tuple[str, str], ...] | None = ()
    left_out: tuple[str, ...] = ()  # What the source held besides its rows, in words.
    lake_signature: str | None = None  # Of the published files.
    fingerprint: Fingerprint = field(default_factory=Fingerprint)
    partition_zone: str | None = None
    partition_column: str | None = None
    partial: bool = False  # Its day was not over.
    rejected_by: str | None = None  # The later attempt that found its published rows to fail a new check.
    staging: str | None = None
    waived: bool = False
    restores: str | None = None  # For a rollback, the attempt whose files it published again.
    accepted: Mapping[PartitionRef, str] | None = (
        None  # And the versions of its inputs then, which do not make it stale.
    )
    results: tuple[Result, ...] = ()  # Stored apart, and read only on request.

    def __post_init__(self) -> None:
        object.__setattr__(self, "message", redact(self.message))


@dataclass(frozen=True)
class PartitionRecord:
    latest: Attempt
    published: Attempt | None  # For an external table, the last that passed; its data may be gone.
    altered: str | None = None  # How its files in the lake differ from those that were audited.


@dataclass(frozen=True)
class Waiver:
    table: str
    partition_key: PartitionKey
    attempt: str  # The red one that was reviewed.
    checks: tuple[str, ...]
    reason: str
    by: str
    at: datetime = field(default_factory=now)
