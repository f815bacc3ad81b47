"""Which days a sensor should start: those that are new, changed or stale, and whose inputs are all ready."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from datetime import time as clock
from zoneinfo import ZoneInfo

from dq_assets.engines.duck import Engine
from dq_assets.errors import DqError
from dq_assets.ledger.records import Attempt, Partition, Run, now
from dq_assets.pipeline.catalog import Table
from dq_assets.pipeline.project import Project
from dq_assets.pipeline.running.changes import changed_days
from dq_assets.pipeline.running.origin import Origin
from dq_assets.pipeline.running.origins import origin_of
from dq_assets.pipeline.running.path import refuse_blocked
from dq_assets.pipeline.scheduling.due import worth_another_try
from dq_assets.pipeline.status import Board
from dq_assets.places import is_remote
from dq_assets.project.timing import last_tick

Day = date | None
_MARKER_LEAD = 60  # Seconds.
_SCHEDULE_GRACE = timedelta(minutes=2)  # The schedule itself starts the run. The sensor makes up for missed ones.


@dataclass
class Readiness:
    ready: list[Day] = field(default_factory=list)
    arriving: dict[Day, str] = field(
        default_factory=dict
    )  # Days whose files are still changing, with their signatures.


def readiness(project: Project, engine: Engine, board: Board, table: Table, seen: Collection[str]) -> Readiness:
    """`seen` holds the signatures that were arriving at the last look."""
    known, days = board.partitions(table.name), table.days()
    wanted = [day for day in days if _is_wanted(board, table, day, known.get(day))]
    found = Readiness(wanted)
    if table.file.source:
        with engine.tidy():
            origin = origin_of(engine, table, project.folder.root)
            found = _of_source(
                project, engine, origin, wanted, [each.latest for day, each in known.items() if day not in wanted], seen
            )
    clearances = {day: board.clearance(table, day) for day in found.ready}
    # No run is needed to say that a day is blocked.
    newly = [day for day, each in clearances.items() if any(one.red for one in each.blockers)]
    if newly := [day for day in newly if day not in known or known[day].latest.blockers != clearances[day].blockers]:
        refuse_blocked(project, table, newly, Run(job="dq_sources", user="dq_sources"))
    ready: list[Day] = []
    for day, each in clearances.items():
        # A table that reads its own earlier days takes them in order, in one run.
        waits = [one for one in each.blockers if not (one.table == table.name and one.day in ready and not one.red)]
        if not waits and not (each.closed and (day not in known or known[day].latest.outcome == "closed")):
            ready.append(day)
    return Readiness(sorted(ready, key=str), found.arriving)


def is_arriving(project: Project, engine: Engine, table: Table, day: Day) -> bool:
    """Whether the day's files are still being written."""
    if not (table.file.source and table.file.source.path):
        return False
    origin = origin_of(engine, table, project.folder.root)
    return origin.is_there(day) and not _is_whole(project, origin, day, True, [origin.signature(day)])


def _is_wanted(board: Board, table: Table, day: Day, partition: Partition | None) -> bool:
    if partition is None or partition.latest.outcome == "interrupted":
        return (
            not table.file.schedule
            or day is None
            or _scheduled_since(table, datetime.combine(day + timedelta(1), clock(), ZoneInfo(table.timezone)))
        )
    latest = partition.latest
    if table.file.schedule and day is None and _scheduled_since(table, latest.started):
        return True
    if latest.outcome == "error":  # It has had its retries.
        return latest.config != table.config or bool(board.changed_inputs(table, latest))
    return (latest.outcome == "missing" and not partition.published) or worth_another_try(board, table, partition)


def _scheduled_since(table: Table, moment: datetime) -> bool:
    return last_tick(table.file.schedule or "", now() - _SCHEDULE_GRACE, table.timezone) >= moment


def _of_source(
    project: Project,
    engine: Engine,
    origin: Origin,
    wanted: Sequence[Day],
    others: Sequence[Attempt],
    seen: Collection[str],
) -> Readiness:
    table, found = origin.table, Readiness()
    differing = [
        each
        for each in others
        if each.signature != origin.signature(each.day) or (table.file.external and each.config != table.config)
    ]
    for day, first in [*((day, True) for day in wanted), *((each.day, False) for each in differing)]:
        if origin.is_there(day) and not _is_whole(project, origin, day, first, seen):
            found.arriving[day] = origin.signature(day)
    # Rows are read only from files that have come to rest.
    found.ready = changed_days(project, engine, table, [each for each in differing if each.day not in found.arriving])
    for day in (each for each in wanted if each not in found.arriving):
        try:
            found.ready += [day] if origin.has_rows(day) else []
        except DqError:  # One run is enough to tell of a broken file.
            told = any(each.outcome == "error" and each.signature == origin.signature(day) for each in others)
            found.ready += [] if told else [day]
            break
    return found


def _is_whole(project: Project, origin: Origin, day: Day, first: bool, seen: Collection[str]) -> bool:
    located, marker = origin.located(day), origin.ready_file(day)
    if origin.source.url:  # Rows can come in many transactions, so they must be the same at two looks.
        return not origin.has_rows(day) or origin.signature(day) in seen
    try:
        stats = [file.stat() for file in located.files]
        written, touched = (
            max(each.st_mtime for each in stats),
            max(each.st_mtime if is_remote(located.root) else each.st_ctime for each in stats),
        )
        if marker and (lead := written - marker.stat().st_mtime) <= 0:
            return True
        # A marker that is much older than the files is an earlier delivery's. But a copy can bring it a little early,
        # and a correction often comes without one.
        if marker and first and lead > _MARKER_LEAD:
            return False
    except FileNotFoundError:
        return False
    if located.kind != "files":  # A commit is whole.
        return True
    settle = origin.table.file.freshness.settle
    rest = time.time() - (project.folder.settings.sensors.settle if settle is None else settle).total_seconds()
    same = origin.signature(day) in seen
    # A copy can keep its original's time, and another machine's clock can be ahead.
    still = (touched <= rest and (written <= rest or same)) or (written <= rest and same)
    return still and not (located.root / "_temporary").exists()  # Where Spark and Hadoop write.
