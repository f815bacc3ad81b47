"""A check's evaluation of its measured values, before it becomes a `Result`."""

from dataclasses import dataclass
from typing import Any

from dq_assets.results import Status


@dataclass(frozen=True)
class CheckOutcome:
    status: Status
    detail: str  # What follows "Expected …;".
    value: Any = None
    failed_rows: int | None = None
    only_warns: bool = False
    badness: float = 0  # Ranks the groups of a check with `by`.
    excused: bool = False  # It has no data, and that is not a failure.
    columns: tuple[str, ...] = ()  # The failing ones, where the check does not name them.
    bad_frame: Any = None  # The bad rows as a Polars frame, where Python found them.
    computed: tuple[str, ...] = ()  # That frame's columns that hold other values than the table's own.
