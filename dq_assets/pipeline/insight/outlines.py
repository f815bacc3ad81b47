"""What `dq status` says of each table. It is kept in a file, so that only tables that changed are read again."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from pydantic import TypeAdapter, ValidationError

from dq_assets.ledger.marks import read_marks
from dq_assets.pipeline.catalog import fingerprint
from dq_assets.pipeline.lateness import last_due
from dq_assets.pipeline.project import Project
from dq_assets.pipeline.status import STOPPED, Board, Standing, State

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

    @property
    def stopped(self) -> int:
        return sum(self.counts.get(each, 0) for each in STOPPED)


_FILE = TypeAdapter(dict[str, tuple[str, Outline | None]])


def outline_of(standings: Sequence[Standing]) -> Outline:
    """Of one table's partitions, in order."""
    first, last = standings[0].latest, standings[-1].latest
    published = [each.published for each in standings if each.published]
    stopped = sorted((each for each in standings if each.state in STOPPED), key=lambda each: STOPPED.index(each.state))
    incidents = {one.id: one for each in standings for one in each.incidents if one.open}
    return Outline(
        first.table,
        first.day,
        last.day,
        dict(Counter(each.state for each in standings)),
        sum(each.rows or 0 for each in published),
        sum(each.bytes or 0 for each in published),
        [Stop(first.table, each.latest.day, each.state, each.reason) for each in stopped[:MOST_STOPPED]],
        [f"{each.table} since {each.first}, incident {each.id}: {each.sentence}" for each in incidents.values()],
    )


def versions(project: Project) -> dict[str, str]:
    """For each table, a text that changes with anything that could change where its partitions stand."""
    marks, found = read_marks(project.database), dict[str, str]()
    for name, table in project.tables.items():  # Inputs come first, and staleness is inherited from them.
        inputs = [found.get(each) for each in table.inputs]
        timing = table.file.freshness.due, table.timezone, last_due(table)
        found[name] = fingerprint(marks.get(name), table.config, bool(table.file.drift), timing, inputs)
    return found


def outlines(project: Project, seconds: float = math.inf) -> list[Outline]:
    """Of the tables that have partitions. With `seconds`, those that were not reached in that time are left out."""
    deadline, path, kept = time.monotonic() + seconds, project.folder.state / "status.json", {}
    with suppress(OSError, ValidationError):
        kept = _FILE.validate_json(path.read_bytes())
    board, wanted = Board(project), versions(project)
    fresh = {name: kept[name] for name in wanted if name in kept and kept[name][0] == wanted[name]}
    behind = [name for name in wanted if name not in fresh]
    waiting = list(behind)
    while waiting and time.monotonic() < deadline:
        if (name := waiting.pop()) not in fresh:
            standings = list(board.standings(name).values())
            fresh[name] = wanted[name], outline_of(standings) if standings else None
            waiting += project.tables[name].inputs  # The board has just read those.
            board.forget()
    if behind:
        with suppress(OSError):  # A file that is cut short or cannot be written costs only time.
            path.write_bytes(_FILE.dump_json(fresh))
    return [each for name in wanted if name in fresh and (each := fresh[name][1])]
