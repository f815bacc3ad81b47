"""What `dq status` says of each table. Runs and the sensor keep it in a file, so that only changes are read."""

import math
import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from dq_assets.config.dated_paths import any_day
from dq_assets.errors import DqError
from dq_assets.hashing import short_hash
from dq_assets.ledger.marks import read_marks
from dq_assets.project.project import Project
from dq_assets.project.table import Table, downstream
from dq_assets.runs.recover import refresh_views
from dq_assets.sources.locate import locate
from dq_assets.status.lateness import last_due
from dq_assets.status.partition_status import PartitionStatus
from dq_assets.status.state import STOPPED, State
from dq_assets.status.view import StatusView, status_of_broken

MOST_STOPPED = 15


@dataclass(frozen=True)
class Stop:
    table: str
    day: date | None
    state: State
    reason: str


@dataclass(frozen=True)
class Outline:
    table: str
    first: date | None
    last: date | None
    counts: dict[State, int]
    rows: int
    bytes: int
    stops: list[Stop]  # The worst few.
    incidents: list[str]  # The open ones, as sentences.
    outdated: int  # Published partitions that predate an edit.

    @property
    def stopped(self) -> int:
        return sum(self.counts.get(each, 0) for each in STOPPED)


_FILE = TypeAdapter(dict[str, tuple[str, str, Outline | None]])  # By table: its version, data stamp and outline.


def outline_of(statuses: Sequence[PartitionStatus]) -> Outline:
    """Of one table's partitions, in order."""
    first, last = statuses[0].latest, statuses[-1].latest
    published = [each.published for each in statuses if each.published]
    stopped = sorted((each for each in statuses if each.state in STOPPED), key=lambda each: STOPPED.index(each.state))
    incidents = {one.id: one for each in statuses for one in each.incidents if one.open}
    return Outline(
        first.table,
        first.partition_key,
        last.partition_key,
        dict(Counter(each.state for each in statuses)),
        sum(each.rows or 0 for each in published),
        sum(each.bytes or 0 for each in published),
        [Stop(first.table, each.latest.partition_key, each.state, each.reason) for each in stopped[:MOST_STOPPED]],
        [f"{each.table} since {each.first}, incident {each.id}: {each.sentence}" for each in incidents.values()],
        sum(bool(each.predates) for each in statuses),
    )


def versions(project: Project) -> dict[str, str]:
    """For each table, a text that changes with whatever in the ledger or the files could change where it stands."""
    marks, found = read_marks(project.database), dict[str, str]()
    for name, table in project.tables.items():  # Inputs come first, and staleness is inherited from them.
        file, inputs = table.file, [found.get(each) for each in table.inputs]
        calendar = file.partition, file.waivers, file.freshness.due, last_due(table)
        found[name] = short_hash(
            marks.get(name), table.fingerprint, table.sensitive.key, bool(file.drift), calendar, inputs
        )
    return found


def data_stamp(project: Project, table: Table) -> str:
    """Changes with the table's files, in the lake or at its external source. A database has none to look at."""
    try:
        if not (source := table.file.external):
            return project.lake.stamp(table.name)
        return source.path and locate(any_day(source.path), project.folder.root, None, table.storage).signature
    except (DqError, OSError):
        return "unreadable"


def outlines(project: Project) -> list[Outline]:
    """Of the tables that have partitions or are broken. Nothing is written."""
    kept, wanted, tables = _read(project), versions(project), project.tables
    stamps = {name: data_stamp(project, table) for name, table in tables.items()}
    changed = [name for name in tables if not stamps[name] or kept.get(name, ())[:2] != (wanted[name], stamps[name])]
    view, result = StatusView(project, sources_of=tables), {name: kept[name][2] for name in tables if name in kept}
    for name in _inputs_next(tables, downstream(tables, changed)):
        result[name] = _outline(view, name)
    broken = [outline_of([status_of_broken(each)]) for each in project.broken.values()]
    return [*filter(None, map(result.get, tables)), *broken]


def store_outlines(project: Project, names: Collection[str], seconds: float = math.inf) -> None:
    """Brings the file and the SQL views up to date for these tables, for at most so long. No source is looked at."""
    deadline, kept, wanted, view = time.monotonic() + seconds, _read(project), versions(project), StatusView(project)
    behind = [name for name in names if name not in kept or kept[name][0] != wanted[name]]
    for name in _inputs_next(project.tables, behind):
        table = project.tables[name]
        stamp = "" if table.file.external else data_stamp(project, table)
        refresh_views(project, view, [name])
        kept[name] = wanted[name], stamp, _outline(view, name)
        if time.monotonic() > deadline:
            break
    if behind or kept.keys() - wanted.keys():
        with suppress(OSError):  # A file that is cut short or cannot be written costs only time.
            _path(project).write_bytes(_FILE.dump_json({name: kept[name] for name in wanted if name in kept}))


def _outline(view: StatusView, name: str) -> Outline | None:
    statuses = list(view.statuses(name).values())
    view.forget()
    return outline_of(statuses) if statuses else None


def _inputs_next(tables: Mapping[str, Table], names: Sequence[str]) -> Iterator[str]:
    """Each table, and then its inputs, while the board still has them."""
    waiting, left = list(names), set(names)
    while waiting:
        if (name := waiting.pop()) in left:
            left.remove(name)
            waiting += tables[name].inputs
            yield name


def _path(project: Project) -> Path:
    return project.folder.state / "status.json"


def _read(project: Project) -> dict[str, tuple[str, str, Outline | None]]:
    try:
        return _FILE.validate_json(_path(project).read_bytes())
    except (OSError, ValidationError):
        return {}
