"""One look at every table: what to start, and what is late. A table in which nothing has changed is passed over."""

import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import partial
from typing import Any

from dq_assets import privacy
from dq_assets.alerts.triggers.operational import announce_crash, announce_unreadable, tell_of_late
from dq_assets.clock import now
from dq_assets.errors import DqError
from dq_assets.hashing import short_hash
from dq_assets.ledger.marks import read_marks
from dq_assets.ledger.records import Run
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.runs.execute import record_closed, refuse_blocked
from dq_assets.runs.recover import settle
from dq_assets.scheduler.background import StillRunning, Task
from dq_assets.scheduler.plan import is_due
from dq_assets.scheduler.readiness import Readiness, readiness
from dq_assets.sources.locate import locate
from dq_assets.status.drift import DRIFT, drift_due
from dq_assets.status.lateness import last_due
from dq_assets.status.view import StatusView

Day = date | None
Busy = Mapping[str, Sequence[Day]]  # The days that are being run, by asset.

_RECENT_DAYS = 3  # Their files are looked at every time. Older days' are looked at table by table, in turn.
_TURN_SECONDS, _MOST_SECONDS = 0.5, 30
_DATABASE_SECONDS = 60
_WAIT_SECONDS = 3  # For a source. One that takes longer is left to answer by a later look.
_RARE_TICKS, _TICK_SECONDS = timedelta(seconds=20), 45  # Dagster drops a tick that takes a minute.
_SILENT_SECONDS = 180  # After which it counts as having failed.
_DAYS_A_RUN = 100
_STARTS = 3  # Of runs that die without a verdict, before someone is told.
_AFTER_CRASH = 3600  # Seconds until the next try.


@dataclass
class Seen:
    """What is remembered of a table from one look to the next."""

    quiet: str = ""  # How things stood when there was last nothing to do.
    at: float = 0
    asked_at: float = 0  # When its source was asked, if it has yet to answer.
    failures: int = 0  # Looks in a row that ended in an error.
    dead: dict[str, list[Any]] = field(default_factory=dict)  # Days whose runs kept dying: how things stood, and when.
    arriving: list[str] = field(default_factory=list)
    starts: dict[str, list[Any]] = field(default_factory=dict)  # By asset: what was last started, and how often.


@dataclass
class Look:
    starts: dict[str, list[Day]] = field(default_factory=dict)  # By asset.
    late: dict[str, dict[Day, str]] = field(default_factory=dict)  # Days that have just become late, with why.
    errors: list[str] = field(default_factory=list)


def look(
    project: Project, memory: dict[str, Seen], busy: Busy, reserved: Busy | None = None, held: Collection[str] = ()
) -> Look:
    """Changes `memory` in place. `busy` are the sensor's own runs, `reserved` others', and `held` tables wait."""
    marks, stamps = read_marks(project.database), _stamps(project)
    states = {name: _state(table, marks, stamps.get(name)) for name, table in project.tables.items()}
    changed = [name for name, state in states.items() if memory.setdefault(name, Seen()).quiet != state]
    # Looking at a database makes it add up checksums.
    databases = {name for name, table in project.tables.items() if table.file.source and table.file.source.url}
    resting = {name for name in databases if time.time() - memory[name].at < _DATABASE_SECONDS}
    changed = [
        name for name in changed if not (name in resting and memory[name].failures and not memory[name].asked_at)
    ]
    in_turn = sorted(states.keys() - set(changed) - resting, key=lambda name: memory[name].at)
    watcher = _Watcher(project, busy, reserved or {}, held, marks)
    for names, seconds in ((sorted(changed, key=databases.__contains__), _MOST_SECONDS), (in_turn, _TURN_SECONDS)):
        began = time.monotonic()
        for name in names:
            if time.monotonic() - began > seconds:
                break
            watcher.look_at(project.tables[name], memory[name], states[name])
    return watcher.found


def _stamps(project: Project) -> dict[str, tuple[object, object]]:
    """Of each table's recent files and of its Delta log, in so far as they answer in time."""

    def stamp(table: Table) -> tuple[object, object]:
        source, signatures = table.file.source, []
        if source and source.path:
            for day in (
                [table.today() - timedelta(back + 1) for back in range(_RECENT_DAYS)] if source.by_day else [None]
            ):
                signatures.append(locate(source.path, project.folder.root, day, table.storage).signature)
        return signatures, project.lake.stamp(table.name, all_days=False)

    root, stamps = project.folder.root, {}
    tasks = {name: Task((root, name, "stamp"), None, partial(stamp, table)) for name, table in project.tables.items()}
    deadline = time.monotonic() + _WAIT_SECONDS
    for name, task in tasks.items():
        with suppress(Exception):  # The look at that table will meet the same, and tell of it.
            stamps[name] = task.result(deadline - time.monotonic())
    return stamps


def _state(table: Table, marks: Mapping[str, str], stamps: tuple[object, object] | None) -> str:
    source, lake = stamps or (None, None)
    minute = table.file.schedule and now().strftime("%H:%M")
    # The first half is what a run of the table cannot change itself.
    return (
        short_hash(
            table.fingerprint,
            table.file.partition,
            table.file.drift,
            table.file.waivers,
            source,
            [marks.get(name) for name in table.inputs],
        )[:8]
        + short_hash(table.today(), last_due(table), minute, marks.get(table.name), lake)[:8]
    )


class _Watcher:
    def __init__(
        self, project: Project, busy: Busy, reserved: Busy, held: Collection[str], marks: Mapping[str, str]
    ) -> None:
        self.project, self.view, self.found = project, StatusView(project), Look()
        self.busy, self.reserved, self.marks = dict(busy), reserved, marks
        self.deadline = time.monotonic() + _TICK_SECONDS
        running = [each for each in project.attempts.unreported() if each.outcome == "running"]
        alive = {lease for lease in {each.lease for each in running} if project.database.is_held(lease)}
        # Tables that a person or a command is working on.
        self.held = {*held, *project.claims.claimed_tables(), *(each.table for each in running if each.lease in alive)}

    def look_at(self, table: Table, seen: Seen, state: str) -> None:
        due: Collection[Day] = ()
        seen.quiet, seen.at = "", time.time()
        try:
            if table.name in self.busy or table.name in self.held:
                return
            self.view.pin(table.name, settle(self.project, table))
            with suppress(StillRunning):
                found = Readiness() if table.file.asset else self._ask(table, seen, state)  # Its own job runs that.
                due = found.due
                seen.quiet = state if table.file.asset or self._is_quiet(table, seen, state, found) else ""
                self._recovered(table, seen)
        except Exception as error:  # Whatever is wrong with one table, the others must go on.
            self._failed(table, seen, error)
        if table.file.freshness.due:
            ready = [day for day in due if not self.view.gate_result(table, day).blockers]
            self.found.late[table.name] = tell_of_late(self.project, self.view, table, ready, {*self.busy, *self.held})

    def _ask(self, table: Table, seen: Seen, state: str) -> Readiness:
        work = partial(readiness, self.project, self.view, table, list(seen.arriving))
        if not table.file.source:
            return work()
        asked_at, seen.asked_at = seen.asked_at, 0
        seconds = 0.1 if asked_at else _WAIT_SECONDS
        # Dagster's daemon replaces this process each minute, so with rare ticks no later one would find the answer.
        if asked_at and not self.found.starts and self.project.folder.settings.sensors.interval > _RARE_TICKS:
            seconds = self.deadline - time.monotonic()
        try:
            return Task((self.project.folder.root, table.name), (state[:8], self.marks.get(table.name)), work).result(
                seconds
            )
        except StillRunning:
            seen.asked_at = asked_at or time.time()
            if time.time() - seen.asked_at > _SILENT_SECONDS:
                raise DqError(f"It has not answered for {_SILENT_SECONDS} s.") from None
            raise

    def _is_quiet(self, table: Table, seen: Seen, state: str, found: Readiness) -> bool:
        """Notes what the table needs. It is quiet if that is nothing until something changes."""
        seen.arriving = sorted(set(found.arriving.values()))
        seen.dead = {
            day: each
            for day, each in seen.dead.items()
            if each[0] == state[:8] and time.time() - each[1] < _AFTER_CRASH
        }
        ready, reserved = self._past_the_gate(table, found.due), set(self.reserved.get(table.name, ()))
        free = [day for day in ready if day not in reserved and not self._inputs_are_busy(table, day)]
        alive = [day for day in free if f"{table.name} {day}" not in seen.dead]
        self._start(table, table.name, first_stretch(alive), seen, state)
        # Waiting until the table has no more to run makes one drift run of many.
        drifting = drift_due(self.project, table) if table.file.drift and table.name not in self.busy else []
        if drifting and not (table.name + DRIFT in self.busy or reserved or self.reserved.get(table.name + DRIFT)):
            self._start(table, table.name + DRIFT, list(drifting) if table.partition else [None], seen, state)
        return not (ready or found.arriving or drifting)

    def _past_the_gate(self, table: Table, due: Sequence[Day]) -> list[Day]:
        known, gate_results = self.view.partitions(table.name), {day: self.view.gate_result(table, day) for day in due}
        run = Run(job="dq_sources", user="dq_sources")
        # No run is needed to say that a day is blocked or closed.
        red = [day for day, each in gate_results.items() if any(blocker.red for blocker in each.blockers)]
        if newly := [
            day for day in red if day not in known or known[day].latest.blockers != gate_results[day].blockers
        ]:
            refuse_blocked(self.project, table, newly, run)
        closed = [
            day for day, each in gate_results.items() if each.closed and not (day in known and known[day].published)
        ]
        if newly := [day for day in closed if is_due(self.view, table, day, unattended=True)]:
            record_closed(self.project, table, {day: gate_results[day].versions for day in newly}, run)
        ready: list[Day] = []
        for day, each in gate_results.items():
            # A table that reads its own earlier days takes them in order, in one run.
            waits = [
                blocker
                for blocker in each.blockers
                if not (blocker.table == table.name and blocker.partition_key in ready)
            ]
            if not waits and day not in closed:
                ready.append(day)
        return ready

    def _inputs_are_busy(self, table: Table, day: Day) -> bool:
        """An input that is being run again is about to be replaced."""
        return any(
            day is None or other is None or 0 <= (day - other).days <= use.lookback
            for name, use in table.inputs.items()
            for other in (*self.busy.get(name, ()), *self.reserved.get(name, ()))
        )

    def _start(self, table: Table, asset: str, days: list[Day], seen: Seen, state: str) -> None:
        if not days or len(self.busy) >= self.project.folder.settings.sensors.max_runs:
            return
        if f"{asset} {days[0]}" in seen.dead:
            return
        # A run that died leaves these as they were; one that came to a verdict does not.
        partition = self.view.partitions(table.name).get(days[0])
        verdict = partition.latest.id if partition and partition.latest.outcome != "interrupted" else None
        key = short_hash(state[:8], days[0], verdict if asset == table.name else self.marks.get(table.name))[:12]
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

    def _failed(self, table: Table, seen: Seen, error: Exception) -> None:
        message = privacy.message_of(error, table.sensitive)
        self.found.errors.append(f"{table.name}: {message}")
        seen.failures += 1
        if seen.failures >= _STARTS:
            announce_unreadable(self.project, table, message)

    def _recovered(self, table: Table, seen: Seen) -> None:
        if table.file.source or seen.failures:  # `dq run` may have raised the alert.
            announce_unreadable(self.project, table, None)
        seen.failures = 0


def first_stretch(days: Sequence[Day]) -> list[Day]:
    """A Dagster run takes only days in a row."""
    first = days[0].toordinal() if days and days[0] else 0
    return [day for place, day in enumerate(days[:_DAYS_A_RUN]) if not day or day.toordinal() == first + place]
