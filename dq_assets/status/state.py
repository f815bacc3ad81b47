"""A partition's state, and whether it may be read. Every command, page, sensor and view has it from `state_of`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from dq_assets.ledger.records import Attempt, Blocker, PartitionRecord
from dq_assets.partitions import PartitionKey
from dq_assets.project.table import Table

State = Literal["green", "yellow", "red", "blocked", "missing", "late", "closed", "stale", "partial", "broken"]

STOPPED: tuple[State, ...] = ("broken", "red", "late", "blocked", "missing")


@dataclass(frozen=True)
class PartitionState:
    """`StatusView` goes on to call a readable partition stale, or an absent one late. Neither moves a gate."""

    state: State
    refusal: str = ""  # Why it may not be read, in words that follow its name. Empty if it may.
    red: bool = False  # Something is wrong with it, as opposed to its not being there yet.
    blockers: Sequence[Blocker] = ()  # The inputs that stop it now.


def state_of(
    table: Table, key: PartitionKey, partition: PartitionRecord | None, blockers: Sequence[Blocker] = ()
) -> PartitionState:
    """`blockers` are the inputs that keep it from being built or, once it is published, from being trusted."""
    if not table.covers(key):
        return PartitionState("missing", "is outside the table's days")
    if partition is None:
        return PartitionState("closed") if table.is_closed(key) else PartitionState("missing", "has no verdict yet")
    latest = partition.latest
    if latest.outcome == "withheld":
        return PartitionState("red", f"is red ({latest.message})", red=True)
    if latest.outcome == "error":
        return PartitionState("red", "is red (it could not be built)", red=True)
    if partition.altered:
        return PartitionState("red", f"was changed in the lake from outside ({partition.altered})", red=True)
    if latest.outcome == "blocked" or blockers:
        # Until it is built, an unpartitioned table must not do without a partition that a red input held up.
        red = any(blocker.red for blocker in (*blockers, *latest.blockers))
        return PartitionState("blocked", "is blocked", red, blockers)
    if is_still_closed(table, latest):
        return PartitionState("closed")
    if table.store.has_lost_source(partition):
        return PartitionState("missing", "has lost its source", red=True)
    if latest.outcome != "published" or latest.light is None:
        return PartitionState("missing", "has no source yet" if latest.outcome == "missing" else "has no verdict yet")
    if table.was_cut_short(latest):
        return PartitionState("missing", "was run before it was over, and must run again")
    return PartitionState("partial" if latest.partial else latest.light)


def is_still_closed(table: Table, latest: Attempt) -> bool:
    """A partition that its own calendar closed is expected again once that says so."""
    return latest.outcome == "closed" and (not table.source or table.is_closed(latest.partition_key))
