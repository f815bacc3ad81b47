"""Decides whether a consumer may read its inputs. It fails closed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Protocol

from dq_assets.ledger.attempts import Partitions
from dq_assets.ledger.records import Blocker, PartitionRecord
from dq_assets.partitions import PartitionRef
from dq_assets.project.table import DRIFT_CHECK, Dependency, Table
from dq_assets.status.state import PartitionState


class Known(Protocol):
    """What the gate needs to know of the tables."""

    def partitions(self, name: str) -> Partitions: ...

    def condition(self, name: str, day: date | None) -> PartitionState: ...

    def drift_verdict(self, name: str, partition: PartitionRecord) -> tuple[int, ...] | None: ...


@dataclass(frozen=True)
class GateResult:
    shown: Mapping[str, Sequence[date | None]]  # The published partitions of each input that the day reads.
    versions: Mapping[PartitionRef, str]  # The attempt that wrote each of them, by `table day`.
    blockers: tuple[Blocker, ...]
    closed: bool  # Every daily input is closed, so there is nothing to build from.
    partly_closed: bool  # Some are, so a build may rightly have no rows.
    partial: bool  # It reads a day that was not over when it was run.


def refusal(known: Known, name: str, day: date | None, block_on: Collection[str] = ()) -> Blocker | None:
    """Why the partition may not be read, if that is so. A closed day may be read, and is empty."""
    condition = known.condition(name, day)
    if condition.refusal:
        return Blocker(name, day, condition.refusal, condition.red)
    if not block_on or condition.state == "closed":
        return None
    partition = known.partitions(name)[day]
    if refused := [finding for finding in partition.latest.findings if finding in block_on]:
        return Blocker(name, day, f"has a finding that is not accepted here ({', '.join(refused)})", red=True)
    if DRIFT_CHECK not in block_on or (incidents := known.drift_verdict(name, partition)) == ():
        return None
    if incidents is None:
        return Blocker(name, day, "has no drift verdict yet", red=False)
    return Blocker(name, day, f"has drifted (incident {', '.join(map(str, incidents))})", red=True)


def window(
    table: Table, day: date | None, other: Table, use: Dependency, partitions: Partitions
) -> Sequence[date | None] | None:
    """The input's partitions that the day needs; None means all that there are."""
    if not other.partition:
        return [None]
    if day is None:
        return None
    days, wanted, earlier = [] if other is table else [day], use.lookback, day
    while wanted and (earlier := earlier - timedelta(1)) >= other.partition.start:
        days.insert(0, earlier)
        closed = partitions[earlier].latest.outcome == "closed" if earlier in partitions else other.is_closed(earlier)
        # A table that carries its own rows forward must reach over closed days, or a balance would start again.
        if not (other is table and closed):
            wanted -= 1
    return days


def clear(table: Table, day: date | None, tables: Mapping[str, Table], known: Known) -> GateResult:
    versions: dict[PartitionRef, str] = {}
    shown, blockers, closed, partial = {}, [], [], False
    for name, use in table.inputs.items():
        other, partitions = tables[name], known.partitions(name)
        needed = window(table, day, other, use, partitions)
        days = [each for each in partitions if other.covers(each)] if needed is None else needed
        refusals = {each: refusal(known, name, each, use.block_on) for each in days}
        published = {
            each: partition.published
            for each in days
            if (partition := partitions.get(each)) and partition.published
            if needed is not None or not _has_aged_out(other, partition)
        }
        # A table of all days does without those that have not come, but never without those that are bad or cut short.
        blockers += [
            blocker
            for each, blocker in refusals.items()
            if blocker and (needed is not None or blocker.red or (each in published and published[each].partial))
        ]
        if use.feeds and day:
            aged = (each for each in published if not refusals[each] and is_ageing(other, partitions[each]))
            blockers += [Blocker(name, each, "has partly aged out of its source", red=False) for each in aged]
        if needed is None and not published and not blockers:
            blockers.append(Blocker(name, None, "has no verdict yet", red=False))
        shown[name] = list(published)
        versions |= {PartitionRef(name, each): attempt.id for each, attempt in published.items()}
        if use.feeds and not day:
            partial = partial or any(version.partial for version in published.values())
        if use.feeds and day and day in refusals:
            closed.append(not refusals[day] and day not in published)
            partial = partial or (day in published and published[day].partial)
    expected = [
        each
        for each in blockers
        if each.red or each.partition_key != day or table.file.source or not table.is_closed(day)
    ]
    if (closed and all(closed)) or (blockers and not expected):
        return GateResult(shown, versions, (), True, True, partial)
    return GateResult(shown, versions, tuple(blockers), False, any(closed), partial)


def is_ageing(table: Table, partition: PartitionRecord | None) -> bool:
    """An external day has lost rows that it was expected to. A day that is built from it again would lose them too."""
    if not (partition and table.file.external and table.file.external.rolling):
        return False
    return _has_aged_out(table, partition) or partition.latest.remainder is not None


def _has_aged_out(table: Table, partition: PartitionRecord) -> bool:
    return bool(table.file.external and table.file.external.rolling and partition.latest.outcome == "missing")
