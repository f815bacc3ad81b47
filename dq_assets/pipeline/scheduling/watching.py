"""One look at every table: what to start, and what is late. A table in which nothing has changed is passed over."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

from dq_assets.checks import privacy
from dq_assets.engines.duck import Engine
from dq_assets.errors import DqError
from dq_assets.ledger.marks import read_marks
from dq_assets.ledger.records import now
from dq_assets.pipeline.alerting.troubles import announce_crash, announce_unreadable, tell_of_late
from dq_assets.pipeline.catalog import Table, fingerprint
from dq_assets.pipeline.following.due import DRIFT, drift_due
from dq_assets.pipeline.lateness import last_due
from dq_assets.pipeline.project import Project
from dq_assets.pipeline.scheduling.readiness import readiness
from dq_assets.pipeline.status import Board
from dq_assets.sources.locate import locate

Day = date | None
Busy = Mapping[str, Sequence[Day]]  # The days that are being run, by asset.

_RECENT_DAYS = 3  # Their files are looked at every time. Older days' are looked at table by table, in turn.
_TURN_SECONDS, _MOST_SECONDS = 0.5, 30
_DATABASE_SECONDS = 60
_DAYS_A_RUN = 100
_STARTS = 3  # Of runs that die without a verdict, before someone is told.
_AFTER_CRASH = 3600  # Seconds until the next try.


@dataclass
class Seen:
    """What is remembered of a table from one look to the next."""

    quiet: str = ""  # How things stood when there was last nothing to do.
    at: float = 0
    failures: int = 0  # Looks in a row that ended in an error.
    dead: dict[str, list[Any]] = field(default_factory=dict)  # Days whose runs kept dying: how things stood, and when.
    arriving: list[str] = field(default_factory=list)
    starts: dict[str, list[Any]] = field(default_factory=dict)  # By asset: what was last started, and how often.


@dataclass
class Look:
    starts: dict[str, list[Day]] = field(default_factory=dict)  # By asset.
    late: dict[str, dict[Day, str]] = field(default_factory=dict)  # Days that have just become late, with why.
    errors: list[str] = field(default_factory=list)


def look(project: Project, memory: dict[str, Seen], busy: Busy) -> Look:
    """Changes `memory` in place."""
    marks = read_marks(project.database)
    states = {name: _state(project, table, marks) for name, table in project.tables.items()}
    changed = [name for name, state in states.items() if memory.setdefault(name, Seen()).quiet != state]
    # Looking at a database makes it add up checksums.
    resting = {
        name
        for name, table in project.tables.items()
        if table.file.source and table.file.source.url and time.time() - memory[name].at < _DATABASE_SECONDS
    }
    changed = [name for name in changed if not (name in resting and memory[name].failures)]
    in_turn = sorted(states.keys() - set(changed) - resting, key=lambda name: memory[name].at)
    with project.engine() as engine:
        watcher = _Watcher(project, engine, busy, marks)
        for names, seconds in ((changed, _MOST_SECONDS), (in_turn, _TURN_SECONDS)):
            began = time.monotonic()
            for name in names:
                if time.monotonic() - began > seconds:
                    break
                seen = memory[name]
                try:
                    seen.quiet = states[name] if watcher.is_quiet(project.tables[name], seen, states[name]) else ""
                    watcher.recovered(project.tables[name], seen)
                except Exception as error:  # Whatever is wrong with one table, the others must go on.
                    watcher.failed(project.tables[name], seen, error)
                seen.at = time.time()
    return watcher.found


def _state(project: Project, table: Table, marks: Mapping[str, str]) -> str:
    signatures, source, today = [], table.file.source, table.today()
    if source and source.path:
        for day in [today - timedelta(back + 1) for back in range(_RECENT_DAYS)] if source.by_day else [None]:
            with suppress(DqError, OSError):
                signatures.append(locate(source.path, project.folder.root, day, table.storage).signature)
    ledger = [marks.get(name) for name in (table.name, *table.inputs)]
    minute = table.file.schedule and now().strftime("%H:%M")
    # The first half is what a run of the table cannot change itself.
    return (
        fingerprint(table.config, table.file.drift, signatures, ledger[1:])[:8]
        + fingerprint(today, last_due(table), minute, ledger[0])[:8]
    )


class _Watcher:
    def __init__(self, project: Project, engine: Engine, busy: Busy, marks: Mapping[str, str]) -> None:
        self.marks = marks
        self.project, self.engine, self.board, self.found = project, engine, Board(project), Look()
        self.busy = dict(busy)
        # Tables that a person is running. The board has ended the attempts whose process died.
        self.elsewhere = {each.table for each in project.attempts.unreported() if each.outcome == "running"}

    def is_quiet(self, table: Table, seen: Seen, state: str) -> bool:
        """Notes what the table needs. It is quiet if that is nothing until something changes."""
        if table.name in self.busy or table.name in self.elsewhere:
            return False
        if table.file.asset:  # Its own team's job runs it.
            tell_of_late(self.project, self.board, table)
            return True
        found = readiness(self.project, self.engine, self.board, table, seen.arriving)
        seen.arriving = sorted(set(found.arriving.values()))
        seen.dead = {
            day: each
            for day, each in seen.dead.items()
            if each[0] == state[:8] and time.time() - each[1] < _AFTER_CRASH
        }
        ready = [day for day in found.ready if not self._inputs_are_busy(table, day)]
        self._start(
            table,
            table.name,
            first_stretch([day for day in ready if f"{table.name} {day}" not in seen.dead]),
            seen,
            state,
        )
        # Waiting until the table has no more to run makes one drift run of many.
        drifting = drift_due(self.project, table) if table.file.drift and table.name not in self.busy else []
        if drifting and table.name + DRIFT not in self.busy:
            self._start(table, table.name + DRIFT, list(drifting) if table.partition else [None], seen, state)
        if table.file.freshness.due:
            self.found.late[table.name] = tell_of_late(self.project, self.board, table, found.ready, self.busy)
        return not (found.ready or found.arriving or drifting)

    def _inputs_are_busy(self, table: Table, day: Day) -> bool:
        """An input that is being run again is about to be replaced."""
        return any(
            day is None or other is None or 0 <= (day - other).days <= use.lookback
            for name, use in table.inputs.items()
            for other in self.busy.get(name, ())
        )

    def _start(self, table: Table, asset: str, days: list[Day], seen: Seen, state: str) -> None:
        if not days or len(self.busy) >= self.project.folder.settings.sensors.max_runs:
            return
        if f"{asset} {days[0]}" in seen.dead:
            return
        # A run that died leaves these as they were; one that came to a verdict does not.
        partition = self.board.partitions(table.name).get(days[0])
        verdict = partition.latest.id if partition and partition.latest.outcome != "interrupted" else None
        key = fingerprint(state[:8], days[0], verdict if asset == table.name else self.marks.get(table.name))[:12]
        last, times = seen.starts.get(asset, (None, 0))
        times = times if last == key else 0
        if times >= _STARTS:
            announce_crash(
                self.project,
                table,
                asset,
                days[:1],
                f"{_STARTS} runs in a row ended without a verdict. See their logs in Dagster.",
            )
            seen.dead[f"{asset} {days[0]}"], seen.starts[asset] = [state[:8], time.time()], [key, _STARTS - 1]
            return
        seen.starts[asset] = [key, times + 1]
        # Alone, the day that kills its run takes no others with it.
        self.busy[asset] = self.found.starts[asset] = days[:1] if times else days

    def failed(self, table: Table, seen: Seen, error: Exception) -> None:
        message = privacy.message_of(error, table.sensitive)
        self.found.errors.append(f"{table.name}: {message}")
        seen.quiet, seen.failures = "", seen.failures + 1
        if seen.failures >= _STARTS:
            announce_unreadable(self.project, table, message)
        if table.file.freshness.due:
            self.found.late[table.name] = tell_of_late(self.project, self.board, table)

    def recovered(self, table: Table, seen: Seen) -> None:
        if seen.failures >= _STARTS:
            announce_unreadable(self.project, table, None)
        seen.failures = 0


def first_stretch(days: Sequence[Day]) -> list[Day]:
    """A Dagster run takes only days in a row."""
    first = days[0].toordinal() if days and days[0] else 0
    return [day for place, day in enumerate(days[:_DAYS_A_RUN]) if not day or day.toordinal() == first + place]
