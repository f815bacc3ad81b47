"""Decides, from the ledger alone, whether a consumer may read its inputs. It fails closed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from dq_assets.ledger.attempts import Partitions
from dq_assets.ledger.records import Blocker, Partition, label
from dq_assets.pipeline.catalog import Table, Use
from dq_assets.project.table import days_between


@dataclass(frozen=True)
class Clearance:
    shown: Mapping[str, Sequence[date | None]]  # The published partitions of each input that the day reads.
    versions: Mapping[str, str]  # The attempt that wrote each of them, by `table day`.
    blockers: tuple[Blocker, ...]
    closed: bool


def refusal(
    table: Table, day: date | None, partition: Partition | None, block_on: Collection[str] = ()
) -> Blocker | None:
    """Why the partition may not be read, if that is so. A closed day may be read, and is empty."""
    if partition is None:
        if day and table.partition and not table.partition.covers(day):
            return Blocker(table.name, day, "is outside the table's days", red=False)
        return None if table.is_closed(day) else Blocker(table.name, day, "has no verdict yet", red=False)
    latest = partition.latest
    match latest.outcome:
        case "closed":
            return None
        case "published" if partition.published:
            refused = [name for name in latest.findings if name in block_on]
            reason = f"has a finding that is not accepted here ({', '.join(refused)})"
            return Blocker(table.name, day, reason, red=True) if refused else None
        case "withheld":
            return Blocker(table.name, day, f"is red ({latest.message})", red=True)
        case "error":
            return Blocker(table.name, day, "is red (it could not be built)", red=True)
        case "blocked":
            return Blocker(table.name, day, "is blocked", red=any(each.red for each in latest.blockers))
        case "missing":
            return Blocker(table.name, day, "has no source yet", red=False)
    return Blocker(table.name, day, "has no verdict yet", red=False)


def window(table: Table, day: date | None, other: Table, use: Use) -> Sequence[date | None] | None:
    """The input's partitions that the day needs; None means all that there are."""
    if not other.partition:
        return [None]
    if day is None:
        return None
    earlier = days_between(max(day - timedelta(use.lookback), other.partition.start), day - timedelta(1))
    return earlier if other is table else [*earlier, day]


def clear(table: Table, day: date | None, tables: Mapping[str, Table], known: Mapping[str, Partitions]) -> Clearance:
    versions: dict[str, str] = {}
    shown, blockers, closed = {}, [], False
    for name, use in table.inputs.items():
        other, partitions = tables[name], known[name]
        needed = window(table, day, other, use)
        days = list(partitions) if needed is None else needed
        refusals = {each: refusal(other, each, partitions.get(each), use.block_on) for each in days}
        published = {each: found.published for each in days if (found := partitions.get(each)) and found.published}
        # A table of all days does without those that have not come, but never without those that are bad.
        blockers += [each for each in refusals.values() if each and (needed is not None or each.red)]
        if needed is None and not published and not blockers:
            blockers.append(Blocker(name, None, "has no verdict yet", red=False))
        shown[name] = list(published)
        versions |= {label(name, each): attempt.id for each, attempt in published.items()}
        closed |= use.feeds and day is not None and day in refusals and not refusals[day] and day not in published
    closed |= (
        table.is_closed(day) and not table.file.source and any(each.day == day and not each.red for each in blockers)
    )
    return Clearance(shown, versions, () if closed else tuple(blockers), closed)
