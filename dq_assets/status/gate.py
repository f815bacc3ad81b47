"""Decides whether a consumer may read its inputs. It fails closed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from dq_assets.ledger.attempts import Partitions
from dq_assets.ledger.records import Attempt, Blocker, PartitionRecord
from dq_assets.partitions import PartitionKey, PartitionRef
from dq_assets.project.table import DRIFT_CHECK, Table
from dq_assets.status.state import PartitionState


class GateView(Protocol):
    """What the gate needs to know of the tables."""

    def partitions(self, name: str) -> Partitions: ...

    def state(self, name: str, key: PartitionKey) -> PartitionState: ...

    def incident_ids(self, name: str, partition: PartitionRecord) -> tuple[int, ...] | None: ...


@dataclass(frozen=True)
class GateResult:
    shown: Mapping[str, Sequence[PartitionKey]]  # The published partitions of each input that are read.
    versions: Mapping[PartitionRef, str]  # The attempt that wrote each of them.
    blockers: tuple[Blocker, ...]
    closed: bool  # Every partitioned input is closed, so there is nothing to build from.
    partly_closed: bool  # Some are, so a build may rightly have no rows.
    partial: bool  # It reads a partition that was not over when it was run.


def blocker_of(view: GateView, name: str, key: PartitionKey, block_on: Collection[str] = ()) -> Blocker | None:
    """Why the partition may not be read, if that is so. A closed one may be read, and is empty."""
    state = view.state(name, key)
    if state.refusal:
        return Blocker(name, key, state.refusal, state.red)
    if not block_on or state.state == "closed":
        return None
    partition = view.partitions(name)[key]
    if refused := [finding for finding in partition.latest.findings if finding in block_on]:
        return Blocker(name, key, f"has a finding that is not accepted here ({', '.join(refused)})", red=True)
    incidents = view.incident_ids(name, partition) if DRIFT_CHECK in block_on else ()
    if incidents is None:
        return Blocker(name, key, "has no drift verdict yet", red=False)
    if incidents:
        return Blocker(name, key, f"has drifted (incident {', '.join(map(str, incidents))})", red=True)
    return None


def check_inputs(table: Table, key: PartitionKey, tables: Mapping[str, Table], view: GateView) -> GateResult:
    versions: dict[PartitionRef, str] = {}
    shown, blockers, closed, partial = {}, list[Blocker](), list[bool](), False
    for name, dependency in table.inputs.items():
        other = tables[name]
        if other.partition and key is None:
            published, stoppers = _all_partitions(table, other, view)
            if not (published or stoppers or blockers):
                stoppers = [Blocker(name, None, "has no verdict yet", red=False)]
        else:
            published, stoppers = _needed_partitions(table, key, other, view)
        shown[name] = list(published)
        versions |= {PartitionRef(name, read): version.id for read, version in published.items()}
        blockers += stoppers
        if dependency.feeds and key is None:
            partial |= any(version.partial for version in published.values())
        elif dependency.feeds and other.partition and other is not table:
            matching = other.scheme.matching(table.scheme, key)
            closed += [read not in published and all(b.partition_key != read for b in stoppers) for read in matching]
            partial |= any(published[read].partial for read in matching if read in published)
    # A built table's own calendar excuses inputs that have not come.
    is_excused = blockers and not table.source and table.is_closed(key)
    is_excused = is_excused and all(not blocker.red and blocker.partition_key == key for blocker in blockers)
    if (closed and all(closed)) or is_excused:
        return GateResult(shown, versions, (), closed=True, partly_closed=True, partial=partial)
    return GateResult(shown, versions, tuple(blockers), closed=False, partly_closed=any(closed), partial=partial)


_Read = tuple[dict[PartitionKey, Attempt], list[Blocker]]  # The versions of an input that are read, and its blockers.


def _needed_partitions(table: Table, key: PartitionKey, other: Table, view: GateView) -> _Read:
    dependency, partitions = table.inputs[other.name], view.partitions(other.name)
    keys = _needed_keys(table, key, other, partitions)
    blockers = {read: blocker_of(view, other.name, read, dependency.block_on) for read in keys}
    published = {read: version for read in keys if read in partitions and (version := partitions[read].published)}
    ageing = [
        Blocker(other.name, read, "has partly aged out of its source", red=False)
        for read in published
        if dependency.feeds and key and not blockers[read] and other.store.is_ageing(partitions[read])
    ]
    return published, [*filter(None, blockers.values()), *ageing]


def _all_partitions(table: Table, other: Table, view: GateView) -> _Read:
    """An unpartitioned table does without those that have not come, but never without bad or partial ones."""
    partitions = {key: record for key, record in view.partitions(other.name).items() if other.covers(key)}
    published = {
        key: record.published
        for key, record in partitions.items()
        if record.published and not other.store.has_aged_out(record)
    }
    blockers = []
    for key in partitions:
        blocker = blocker_of(view, other.name, key, table.inputs[other.name].block_on)
        if blocker and (blocker.red or (key in published and published[key].partial)):
            blockers.append(blocker)
    return published, blockers


def _needed_keys(table: Table, key: PartitionKey, other: Table, partitions: Partitions) -> list[PartitionKey]:
    """The input's partitions that overlap this one, after those of its `lookback`."""
    matching = other.scheme.matching(table.scheme, key)
    keys, steps = [] if other is table else matching, table.inputs[other.name].lookback
    for earlier in other.scheme.earlier(matching[0]) if steps else ():
        keys = [earlier, *keys]
        record = partitions.get(earlier)
        is_closed = record.latest.outcome == "closed" if record else other.is_closed(earlier)
        # A table that carries its own rows forward must reach over closed partitions, or a balance would start again.
        if not (other is table and is_closed):
            steps -= 1
        if not steps:
            break
    return keys
