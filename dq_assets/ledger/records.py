"""What the ledger holds of attempts, drift and alerts, as plain data. `tables.py` has a column for each field."""

import getpass
import json
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, Literal, NamedTuple, TypedDict

from dq_assets.clock import now
from dq_assets.partitions import PartitionKey, PartitionRef
from dq_assets.redaction import redact
from dq_assets.results import Light, Result, plain

Outcome = Literal["running", "published", "withheld", "blocked", "missing", "closed", "error", "interrupted"]
Feedback = Literal["real", "expected", "false-alarm"]


def new_id() -> str:
    """Ids sort by the time at which they were made."""
    return f"{time.time_ns() // 1000:013x}{secrets.token_hex(4)}"


def _user() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:  # A container's user may have no name.
        return "unknown"


@dataclass(frozen=True)
class Run:
    """The Dagster run or the command that made an attempt."""

    id: str = field(default_factory=new_id)
    job: str = ""
    step: str = ""
    user: str = field(default_factory=_user)
    job_id: str = ""
    invocation: str = ""  # The same for all the runs of one backfill or command.


class Fingerprint(NamedTuple):
    """Hashes of the settings that an attempt ran under."""

    rows: str = ""  # Those that make the rows.
    checks: str = ""  # Those that check them.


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
    """One try at building, auditing and publishing one partition."""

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
    inputs: Mapping[PartitionRef, str] = field(default_factory=dict)  # The attempt that wrote each one that it read.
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
    accepted: Mapping[PartitionRef, str] | None = None  # And its inputs' versions then, which do not make it stale.
    results: tuple[Result, ...] = ()  # Stored apart, and read only on request.

    def __post_init__(self) -> None:
        object.__setattr__(self, "message", redact(self.message))


@dataclass(frozen=True)
class PartitionRecord:
    """The attempts that currently count for a partition."""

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

    def to_dict(self) -> dict[str, Any]:
        return {"day" if name == "partition_key" else name: plain(value) for name, value in vars(self).items()}


@dataclass
class BreachInterval:
    """One series' run of days outside its limits. It is stored as JSON, so its field names must not change."""

    series: tuple[Any, ...]
    first: date
    last: date
    value: float  # On the last of those days.
    expected: float
    # The limits are frozen while it lasts: expected, lower and upper for each weekday, from Monday.
    held: list[list[float]]
    ended: date | None = None  # The day on which it was back.
    lasting: bool = False  # It was still open when someone said that it was expected.


@dataclass
class Incident:
    """Breaches that have one likely cause."""

    id: int  # In a project, the ledger gives it another when it is first saved.
    first: date
    series: tuple[Any, ...]  # The one that explains it best.
    sentence: str
    intervals: list[BreachInterval] = field(default_factory=list)
    table: str = ""
    found_at: datetime | None = None
    closed_at: datetime | None = None
    withdrawn: bool = False  # Its days were evaluated again, on corrected data or other limits, and it was gone.
    feedback: Feedback | None = None
    feedback_by: str | None = None

    @property
    def last(self) -> date:
        return max((interval.last for interval in self.intervals), default=self.first)

    @property
    def accepted(self) -> bool:
        return self.feedback in ("expected", "false-alarm")

    @property
    def open(self) -> bool:
        return not (self.withdrawn or self.accepted) and any(interval.ended is None for interval in self.intervals)

    @property
    def status(self) -> str:
        if self.withdrawn:
            return "withdrawn"
        return "open" if self.open else "closed"

    @property
    def columns(self) -> list[str]:
        columns = [self.series[0], *(interval.series[0] for interval in self.intervals)]
        return list(dict.fromkeys(filter(None, columns)))

    def to_dict(self) -> dict[str, Any]:
        column, monitor, segment, _ = self.series
        fields: dict[str, Any] = plain(
            {
                "id": self.id,
                **({"table": self.table, "feedback": self.feedback, "found_at": self.found_at} if self.table else {}),
                "first_date": self.first,
                "last_date": self.last,
                "status": self.status,
                "column": column,
                "columns": self.columns,
                "monitor": monitor,
                "segment": json.loads(segment),
                "sentence": self.sentence,
            }
        )
        return fields

    def covers(self, day: date) -> bool:
        return not self.withdrawn and any(interval.first <= day <= interval.last for interval in self.intervals)


@dataclass(frozen=True)
class DriftDay:
    """A day of the statistics table: what it was made from, and how many of its series were in each state."""

    day: date
    attempt: str  # The published version that was measured.
    values_config: str
    limits_config: str  # Empty for a day that only serves as history.
    series: int = 0
    evaluated: int = 0
    muted: int = 0
    breaches: int = 0
    notes: tuple[str, ...] = ()

    @property
    def verdict(self) -> str:
        if self.breaches:
            return "drift"
        return "steady" if self.evaluated else "learning"


@dataclass(frozen=True)
class Recompute:
    """Days that wait to be evaluated again."""

    id: int
    table: str
    first: date
    last: date


Kind = Literal["red", "late", "crashed", "yellow", "drift", "blocked", "check", "warning"]
# Apprise's message types, and "close": it resolves an on-call incident, and is sent to no other service.
Tone = Literal["info", "warning", "failure", "success", "close"]


class Sighting(TypedDict):
    """When one cause of an alert was last seen, and on which partitions."""

    at: str
    days: list[str]


@dataclass
class Alert:
    """One problem, however many partitions it affects."""

    subject: str  # A table, or the key of another asset.
    kind: Kind
    causes: list[str]  # Such as the names of checks.
    days: list[str]  # The partitions that still have it.
    invocation: str = ""  # The backfill or command that last touched it.
    title: str = ""
    body: str = ""
    audience: list[list[str]] = field(default_factory=list)  # Each route's name, and the hash of its URL.
    opened_at: datetime = field(default_factory=now)
    touched_at: datetime = field(default_factory=now)
    closed_at: datetime | None = None
    called_off: bool = False  # The last that its audience heard was that it is over.
    sightings: dict[str, Sighting] = field(default_factory=dict)  # By cause.
    id: int | None = None


@dataclass
class Message:
    """One notification of an alert, on one route."""

    alert_id: int | None
    route: str
    url_hash: str
    tone: Tone
    title: str
    body: str
    not_before: datetime
    tries: int = 0
    last_error: str | None = None
    ended_at: datetime | None = None
    recipients: dict[str, list[str]] = field(default_factory=dict)  # A hash of each, with its status and the reason.
    destination: str | None = None  # Once tried, a hash of the on-call account that it went to, or empty.
    rejected_since: datetime | None = None
    id: int | None = None

    @property
    def is_recovery(self) -> bool:
        return self.tone in ("success", "close")
