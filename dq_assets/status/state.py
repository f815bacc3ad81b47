"""A partition's state, and whether it may be read. Every command, page, sensor and view has it from `condition_of`."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

from dq_assets.ledger.records import Attempt, Blocker, PartitionRecord
from dq_assets.project.table import Table

State = Literal["green", "yellow", "red", "blocked", "missing", "late", "closed", "stale", "partial", "broken"]

STOPPED: tuple[State, ...] = ("broken", "red", "late", "blocked", "missing")


@dataclass(frozen=True)
class PartitionState:
    """`StatusView` goes on to call a readable partition stale, or an absent one late. Neither opens or shuts a gate."""

    state: State
    refusal: str = ""  # Why it may not be read, in words that follow its name. Empty if it may.
    red: bool = False  # Something is wrong with it, as opposed to its not being there yet.
    blockers: Sequence[Blocker] = ()  # The inputs that stop it now.


def condition_of(
    table: Table, day: date | None, partition: PartitionRecord | None, blockers: Sequence[Blocker] = ()
) -> PartitionState:
    """`blockers` are the inputs that keep it from being built or, once it is published, from being trusted."""
    if not table.covers(day):
        return PartitionState("missing", "is outside the table's days")
    if partition is None:
        return PartitionState("closed") if table.is_closed(day) else PartitionState("missing", "has no verdict yet")
    latest = partition.latest
    if latest.outcome == "withheld":
        return PartitionState("red", f"is red ({latest.message})", red=True)
    if latest.outcome == "error":
        return PartitionState("red", "is red (it could not be built)", red=True)
    if partition.altered:
        return PartitionState("red", f"was changed in the lake from outside ({partition.altered})", red=True)
    if latest.outcome == "blocked" or blockers:
        # Until it is built, a table of all days must not do without a day that a red input held up.
        red = any(each.red for each in (*blockers, *latest.blockers))
        return PartitionState("blocked", "is blocked", red, blockers)
    if is_closed(table, latest):
        return PartitionState("closed")
    if latest.outcome == "missing" and has_lost_source(table, partition):
        return PartitionState("missing", "has lost its source", red=True)
    if latest.outcome != "published" or latest.light is None:
        return PartitionState("missing", "has no source yet" if latest.outcome == "missing" else "has no verdict yet")
    if table.was_cut_short(latest):
        return PartitionState("missing", "was run before it was over, and must run again")
    return PartitionState("partial" if latest.partial else latest.light)


def is_closed(table: Table, latest: Attempt) -> bool:
    """A day that its own calendar closed is expected again once that says so."""
    return latest.outcome == "closed" and (not table.file.source or table.is_closed(latest.partition_key))


def has_lost_source(table: Table, partition: PartitionRecord) -> bool:
    """An external day's data is gone, and was not expected to age out."""
    source = table.file.external
    return bool(source and not source.rolling and partition.published and partition.latest.outcome == "missing")


def version_of(table: Table, partition: PartitionRecord) -> Attempt | None:
    """The published version, if its rows are still there. Someone else's data has no earlier one to fall back on."""
    gone = partition.latest.outcome != "published" if table.file.external else partition.altered
    return None if gone else partition.published
