"""What the sensor finds at a table's source: the days that are due, and those whose data is still arriving."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date

from dq_assets.engines.engine import Engine
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.scheduler.plan import due_days, is_due
from dq_assets.sources.database_source import origin_of
from dq_assets.sources.file_source import Origin
from dq_assets.status.view import StatusView
from dq_assets.storage import is_remote

Day = date | None
LOOK_SECONDS = 30  # For a database to answer, unless the table has a `timeout`.
_MARKER_LEAD = 60  # Seconds.


@dataclass
class Readiness:
    due: list[Day] = field(default_factory=list)
    arriving: dict[Day, str] = field(default_factory=dict)  # Days whose data is still changing, with its signature.


def readiness(project: Project, view: StatusView, table: Table, seen: Collection[str]) -> Readiness:
    """`seen` holds the signatures that were arriving at the last look. It can take as long as the source does."""
    if not table.file.source:
        return Readiness(due_days(project, view, table, None, table.days(), unattended=True))
    with project.engine() as engine:
        origin, known, arriving = _origin(project, engine, table), view.partitions(table.name), {}
        origin.check_present(known)
        for day in table.days():
            latest = known[day].latest if day in known else None
            differs = not latest or latest.signature != origin.signature(day)
            if (differs or is_due(view, table, day, unattended=True)) and origin.is_there(day):
                first = not (latest and latest.light)
                if not _is_whole(project, origin, day, first, seen):
                    arriving[day] = origin.signature(day)
        at_rest = [day for day in table.days() if day not in arriving]  # Rows are read only from those.
        return Readiness(due_days(project, view, table, origin, at_rest, unattended=True), arriving)


def is_arriving(project: Project, engine: Engine, table: Table, day: Day) -> bool:
    """Whether the day's files are still being written."""
    if not (table.file.source and table.file.source.path):
        return False
    origin = _origin(project, engine, table)
    return origin.is_there(day) and not _is_whole(project, origin, day, True, [origin.signature(day)])


def _origin(project: Project, engine: Engine, table: Table) -> Origin:
    seconds = table.file.timeout.total_seconds() if table.file.timeout else LOOK_SECONDS
    return origin_of(engine, table, project.folder.root, timeout=seconds)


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
