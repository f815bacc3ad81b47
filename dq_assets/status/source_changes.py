"""Tells which days' sources have changed since their verdict."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from itertools import islice
from typing import Any

from dq_assets.errors import DqError
from dq_assets.ledger.attempts import Partitions
from dq_assets.ledger.records import Attempt
from dq_assets.project.project import Project
from dq_assets.sources.file_source import Origin
from dq_assets.status.ageing import has_only_aged, remainder_of

Day = date | None
_SAVED_TOGETHER = 50  # Days. Comparing can read every file, so a look that is cut short keeps what it has learned.


@dataclass
class Comparison:
    changed: list[Day] = field(default_factory=list)
    unreadable: list[Day] = field(default_factory=list)  # Loaded days that are no worse for that.
    # By attempt: how the source looks now, where its content for the day is the same.
    same: dict[str, dict[str, Any]] = field(default_factory=dict)
    aged: dict[str, dict[str, Any]] = field(default_factory=dict)  # And what is left of it, where it has aged out.


def compare(project: Project, origin: Origin, partitions: Partitions, days: Iterable[Day]) -> Comparison:
    """Writes nothing."""
    table, comparison = origin.table, Comparison()
    for day in days:
        latest = partitions[day].latest
        if latest.outcome == "blocked" or not table.covers(day):
            continue
        if table.file.external and latest.outcome != "missing" and table.is_edited_since(latest):
            comparison.changed.append(day)
        elif latest.signature != origin.signature(day) and not is_unproven(origin, latest):
            try:
                _compare_day(project, origin, partitions, day, comparison)
            except (DqError, OSError):
                kept = table.file.load and latest.outcome == "published"
                (comparison.unreadable if kept else comparison.changed).append(day)
    return comparison


def changed_days(project: Project, origin: Origin, partitions: Partitions, days: Iterable[Day]) -> list[Day]:
    """Also records the days that only seemed to change, so that their content need not be compared again."""
    changed, unreadable, waiting = list[Day](), list[Day](), iter(days)
    while some := list(islice(waiting, _SAVED_TOGETHER)):
        comparison = compare(project, origin, partitions, some)
        project.attempts.amend(comparison.same)
        project.attempts.amend(comparison.aged)
        changed += comparison.changed
        unreadable += comparison.unreadable
    return changed or unreadable[-1:]  # One day is enough to tell of a broken file.


def is_unproven(origin: Origin, attempt: Attempt) -> bool:
    """An external verdict of ledger format 0002, which kept too little to tell whether the data is the same."""
    return bool(origin.table.file.external and not attempt.digest and _matches_format_0002(origin, attempt))


def _matches_format_0002(origin: Origin, attempt: Attempt) -> bool:
    return origin.signature(attempt.partition_key).startswith(f"{attempt.signature}.")


def _compare_day(project: Project, origin: Origin, partitions: Partitions, day: Day, found: Comparison) -> None:
    latest, version, load = partitions[day].latest, partitions[day].published, origin.table.file.load
    last_left = version.remainder if version and load and origin.source.rolling else None
    if last_left and last_left == remainder_of(origin, day):  # It has not aged any further.
        return
    is_same = latest.outcome != "error" and origin.is_there(day) and _has_same_content(origin, latest)
    if is_same and origin.has_rows(day):
        # After a rollback, the source is the one that was rolled back from, and not that of its rows.
        own = {"source_files": latest.source_files or origin.files(day), "remainder": latest.remainder}
        found.same[latest.id] = {
            **origin.identity(day),
            "remainder": None,
            **(own if latest.restores or not load else {}),
        }
    elif load and (origin.is_gone(day) or has_only_aged(project, origin, partitions, day)):
        if version and version.remainder != (remainder := remainder_of(origin, day)):
            found.aged[version.id] = {"remainder": remainder}
    elif not is_same and (origin.has_rows(day) or latest.outcome not in ("missing", "closed")):
        found.changed.append(day)


def _has_same_content(origin: Origin, attempt: Attempt) -> bool:
    if attempt.digest is None:
        return _matches_format_0002(origin, attempt)
    return attempt.digest == origin.digest(attempt.partition_key)
