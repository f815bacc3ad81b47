"""Decides, from the ledger alone, whether a consumer may read its inputs. It fails closed."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from dq_assets.ledger.attempts import Partitions
from dq_assets.ledger.records import Blocker, Partition, label
from dq_assets.pipeline.catalog import DRIFT_CHECK, Table, Use

Known = Callable[[str], Partitions]


@dataclass(frozen=True)
class Clearance:
    shown: Mapping[str, Sequence[date | None]]  # The published partitions of each input that the day reads.
    versions: Mapping[str, str]  # The attempt that wrote each of them, by `table day`.
    blockers: tuple[Blocker, ...]
    closed: bool  # Every daily input is closed, so there is nothing to build from.
    partly_closed: bool  # Some are, so a build may rightly have no rows.


def refusal(
    table: Table, day: date | None, partition: Partition | None, block_on: Collection[str] = ()
) -> Blocker | None:
    """Why the partition may not be read, if that is so. A closed day may be read, and is empty."""
    if not table.covers(day):
        return Blocker(table.name, day, "is outside the table's days", red=False)
    if partition is None:
        return None if table.is_closed(day) else Blocker(table.name, day, "has no verdict yet", red=False)
    latest = partition.latest
    match latest.outcome:
        case "closed":
            return None
        case "published" if partition.published:
            refused = [name for name in latest.findings if name in block_on]
            reason = f"has a finding that is not accepted here ({', '.join(refused)})"
            if refused:
                return Blocker(table.name, day, reason, red=True)
            if DRIFT_CHECK not in block_on or partition.drift == ():
                return None
            if partition.drift is None:
                return Blocker(table.name, day, "has no drift verdict yet", red=False)
            return Blocker(table.name, day, f"has drifted (incident {', '.join(map(str, partition.drift))})", red=True)
        case "published":
            return Blocker(table.name, day, "was changed in the lake from outside, and must be run again", red=False)
        case "withheld":
            return Blocker(table.name, day, f"is red ({latest.message})", red=True)
        case "error":
            return Blocker(table.name, day, "is red (it could not be built)", red=True)
        case "blocked":
            return Blocker(table.name, day, "is blocked", red=any(each.red for each in latest.blockers))
        case "missing" if partition.published:
            return Blocker(table.name, day, "has lost its source", red=True)
        case "missing":
            return Blocker(table.name, day, "has no source yet", red=False)
    return Blocker(table.name, day, "has no verdict yet", red=False)


def window(
    table: Table, day: date | None, other: Table, use: Use, partitions: Partitions
) -> Sequence[date | None] | None:
    """The input's partitions that the day needs; None means all that there are."""
    if not other.partition:
        return [None]
    if day is None:
        return None
    days, wanted, each = [] if other is table else [day], use.lookback, day
    while wanted and (each := each - timedelta(1)) >= other.partition.start:
        days.insert(0, each)
        # A table that carries its own rows forward must reach over closed days, or a balance would start again.
        closed = partitions[each].latest.outcome == "closed" if each in partitions else other.is_closed(each)
        wanted -= not (other is table and closed)
    return days


def clear(table: Table, day: date | None, tables: Mapping[str, Table], known: Known) -> Clearance:
    versions: dict[str, str] = {}
    shown, blockers, closed = {}, [], []
    for name, use in table.inputs.items():
        other, partitions = tables[name], known(name)
        needed = window(table, day, other, use, partitions)
        days = [each for each in partitions if other.covers(each)] if needed is None else needed
        refusals = {each: refusal(other, each, partitions.get(each), use.block_on) for each in days}
        published = {each: found.published for each in days if (found := partitions.get(each)) and found.published}
        # A table of all days does without those that have not come, but never without those that are bad.
        blockers += [
            each for each in refusals.values() if each and (needed is not None or _is_bad(each, tables, known))
        ]
        if needed is None and not published and not blockers:
            blockers.append(Blocker(name, None, "has no verdict yet", red=False))
        shown[name] = list(published)
        versions |= {label(name, each): attempt.id for each, attempt in published.items()}
        if use.feeds and day and day in refusals:
            closed.append(not refusals[day] and day not in published)
    expected = [
        each for each in blockers if each.red or each.day != day or table.file.source or not table.is_closed(day)
    ]
    if (closed and all(closed)) or (blockers and not expected):
        return Clearance(shown, versions, (), True, True)
    return Clearance(shown, versions, tuple(blockers), False, any(closed))


def _is_bad(blocker: Blocker, tables: Mapping[str, Table], known: Known) -> bool:
    """A day that was blocked while its input had not come is bad once that input has come and is red."""
    partition = known(blocker.table).get(blocker.day)
    if blocker.red or not partition or partition.latest.outcome != "blocked":
        return blocker.red
    return any(
        _is_bad(each, tables, known) for each in clear(tables[blocker.table], blocker.day, tables, known).blockers
    )
