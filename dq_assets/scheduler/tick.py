"""One tick of the sensor: what to start, and what is late. A table in which nothing has changed is passed over."""

import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple

from dq_assets import privacy
from dq_assets.alerts.triggers.operational import alert_on_crash, alert_on_late, alert_on_unreadable
from dq_assets.clock import now
from dq_assets.errors import DqError
from dq_assets.hashing import short_hash
from dq_assets.ledger.records import Run
from dq_assets.ledger.stamps import read_stamps
from dq_assets.partitions import PartitionKey
from dq_assets.project.drift import DRIFT
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.runs.execute import record_blocked, record_closed
from dq_assets.runs.inputs import needed_range
from dq_assets.runs.recover import recover
from dq_assets.scheduler.background import StillRunning, Task
from dq_assets.scheduler.plan import is_due
from dq_assets.scheduler.readiness import Readiness, is_slow_to_poll, readiness
from dq_assets.sources.registry import source_type
from dq_assets.status.drift import drift_due
from dq_assets.status.lateness import last_due
from dq_assets.status.view import StatusView

Running = Mapping[str, Sequence[PartitionKey]]  # The partitions that are being run, by asset.

KEYS_A_RUN = 100
_RECENT = 3  # Partitions whose files are looked at on every tick. Older ones are looked at table by table, in turn.
_TURN_SECONDS, _MOST_SECONDS = 0.5, 30
_DATABASE_SECONDS = 60  # Between polls of a source that is slow to poll.
_WAIT_SECONDS = 3  # For a source. One that takes longer is left to answer by a later tick.
_RARE_TICKS, _TICK_SECONDS = timedelta(seconds=20), 45  # Dagster drops a tick that takes a minute.
_SILENT_SECONDS = 180  # After which a source counts as having failed.
_TRIES = 3  # Runs that die with no result, or polls that fail, before someone is told.
_AFTER_CRASH = 3600  # Seconds until the next try.


@dataclass
class TableCursor:
    """What is remembered of a table from one tick to the next. Dagster stores it as JSON, by these names."""

    quiet: str = ""  # Its `_Stamp` when there was last nothing to do.
    at: float = 0
    asked_at: float = 0  # When its source was asked, if it has yet to answer.
    failures: int = 0  # Ticks in a row that ended in an error.
    dead: dict[str, list[Any]] = field(default_factory=dict)  # Partitions whose runs kept dying: the stamp, and when.
    arriving: list[str] = field(default_factory=list)
    starts: dict[str, list[Any]] = field(default_factory=dict)  # By asset: what was last started, and how often.


@dataclass
class TickResult:
    starts: dict[str, list[PartitionKey]] = field(default_factory=dict)  # By asset.
    late: dict[str, dict[PartitionKey, str]] = field(default_factory=dict)  # Those that have just become late, and why.
    errors: list[str] = field(default_factory=list)


class _Stamp(NamedTuple):
    """Changes whenever a table may have something to do."""

    causes: str  # Its settings, source and inputs, which a run of the table cannot change.
    effects: str  # Its own records, and the time.

    @property
    def text(self) -> str:
        return self.causes + self.effects


def run_tick(
    project: Project,
    cursors: dict[str, TableCursor],
    busy: Running,
    reserved: Running | None = None,
    held: Collection[str] = (),
) -> TickResult:
    """Changes `cursors` in place. `busy` are the sensor's own runs, `reserved` others', and `held` tables wait."""
    ledger_stamps, tables = read_stamps(project.database), project.tables
    stamps, slow = _stamps(project, ledger_stamps), {name for name, table in tables.items() if is_slow_to_poll(table)}
    changed, in_turn = [], []
    for name in tables:
        cursor = cursors.setdefault(name, TableCursor())
        is_resting = name in slow and time.time() - cursor.at < _DATABASE_SECONDS
        is_backing_off = is_resting and cursor.failures and not cursor.asked_at
        if cursor.quiet != stamps[name].text and not is_backing_off:
            changed.append(name)
        elif not is_resting:
            in_turn.append(name)
    changed.sort(key=lambda name: name in slow)
    in_turn.sort(key=lambda name: cursors[name].at)
    tick = _Tick(project, busy, reserved or {}, held, ledger_stamps)
    for names, seconds in ((changed, _MOST_SECONDS), (in_turn, _TURN_SECONDS)):
        deadline = time.monotonic() + seconds
        for name in names:
            if time.monotonic() > deadline:
                break
            tick.visit(tables[name], cursors[name], stamps[name])
    return tick.result


def _stamps(project: Project, ledger_stamps: Mapping[str, str]) -> dict[str, _Stamp]:
    def of_data(table: Table) -> tuple[str | None, str]:
        recent = [table.scheme.shift(table.scheme.last_over(), -steps) for steps in range(_RECENT)]
        source = source_type(table.source).stamp(table.source, recent) if table.source else None
        return source, table.store.stamp(commits_only=True)

    root, tables, stamps = project.folder.root, project.tables, {}
    tasks = {name: Task((root, name, "stamp"), None, partial(of_data, table)) for name, table in tables.items()}
    deadline = time.monotonic() + _WAIT_SECONDS
    for name, table in tables.items():
        file, source, store = table.file, None, None
        with suppress(Exception):  # The visit to that table will meet the same, and tell of it.
            source, store = tasks[name].result(deadline - time.monotonic())
        inputs, minute = [ledger_stamps.get(other) for other in table.inputs], file.schedule and now().strftime("%H:%M")
        causes = short_hash(table.fingerprint, file.partition, file.drift, file.waivers, source, inputs)
        effects = short_hash(table.today(), last_due(table), minute, ledger_stamps.get(name), store)
        stamps[name] = _Stamp(causes[:8], effects[:8])
    return stamps


class _Tick:
    def __init__(
        self,
        project: Project,
        busy: Running,
        reserved: Running,
        held: Collection[str],
        ledger_stamps: Mapping[str, str],
    ) -> None:
        self.project, self.view, self.result = project, StatusView(project), TickResult()
        self.busy, self.reserved, self.ledger_stamps = dict(busy), reserved, ledger_stamps
        self.deadline = time.monotonic() + _TICK_SECONDS
        running = [attempt for attempt in project.attempts.unreported() if attempt.outcome == "running"]
        dead = project.database.released(attempt.lease for attempt in running)
        # Tables that a person or a command is working on.
        self.held = {*held, *project.claims.claimed_tables()}
        self.held.update(attempt.table for attempt in running if attempt.lease not in dead)

    def visit(self, table: Table, cursor: TableCursor, stamp: _Stamp) -> None:
        polled = Readiness()
        cursor.quiet, cursor.at = "", time.time()
        if table.name in self.busy or table.name in self.held:
            return
        try:
            self.view.pin(table.name, recover(self.project, table))
            with suppress(StillRunning):
                if not table.file.asset:  # Its own job runs that.
                    polled = self._poll(table, cursor, stamp)
                if table.file.asset or not self._start_due(table, cursor, stamp, polled):
                    cursor.quiet = stamp.text
                if table.source or cursor.failures:  # `dq run` may have raised the alert.
                    alert_on_unreadable(self.project, table, None)
                cursor.failures = 0
        except Exception as error:  # Whatever is wrong with one table, the others must go on.
            self._failed(table, cursor, error)
        if table.file.freshness.due:
            ready = [key for key in polled.due if not self.view.gate_result(table, key).blockers]
            self.result.late[table.name] = alert_on_late(
                self.project, self.view, table, ready, {*self.busy, *self.held}
            )

    def _poll(self, table: Table, cursor: TableCursor, stamp: _Stamp) -> Readiness:
        work = partial(readiness, self.project, self.view, table, list(cursor.arriving))
        if not table.source:
            return work()
        asked_at, cursor.asked_at = cursor.asked_at, 0
        seconds = 0.1 if asked_at else _WAIT_SECONDS
        # Dagster's daemon replaces this process each minute, so with rare ticks no later one would find the answer.
        if asked_at and not self.result.starts and self.project.folder.settings.sensors.interval > _RARE_TICKS:
            seconds = self.deadline - time.monotonic()
        task = Task((self.project.folder.root, table.name), (stamp.causes, self.ledger_stamps.get(table.name)), work)
        try:
            return task.result(seconds)
        except StillRunning:
            cursor.asked_at = asked_at or time.time()
            if time.time() - cursor.asked_at > _SILENT_SECONDS:
                raise DqError(f"It has not answered for {_SILENT_SECONDS} s.") from None
            raise

    def _start_due(self, table: Table, cursor: TableCursor, stamp: _Stamp, polled: Readiness) -> bool:
        """Starts what the table needs. Returns False if that is nothing until something changes."""
        name, drift_asset = table.name, table.name + DRIFT
        cursor.arriving = sorted(set(polled.arriving.values()))
        cursor.dead = {
            partition: [causes, died_at]
            for partition, (causes, died_at) in cursor.dead.items()
            if causes == stamp.causes and time.time() - died_at < _AFTER_CRASH
        }
        ready, reserved = self._past_the_gate(table, polled.due), set(self.reserved.get(name, ()))
        free = [key for key in ready if key not in reserved and not self._inputs_are_busy(table, key)]
        if alive := [key for key in free if f"{name} {key}" not in cursor.dead]:
            # A Dagster run takes only partitions in a row.
            self._start(table, name, table.scheme.consecutive(alive, KEYS_A_RUN)[0], cursor, stamp)
        # Waiting until the table has no more to run makes one drift run of many.
        drifting = drift_due(self.project, table) if table.file.drift and name not in self.busy else []
        if drifting and not (drift_asset in self.busy or reserved or self.reserved.get(drift_asset)):
            self._start(table, drift_asset, list(drifting) if table.partition else [None], cursor, stamp)
        return bool(ready or polled.arriving or drifting)

    def _past_the_gate(self, table: Table, due: Sequence[PartitionKey]) -> list[PartitionKey]:
        """No run is needed to say that a partition is blocked or closed, so those are recorded here."""
        partitions, run = self.view.partitions(table.name), Run(job="dq_sources", user="dq_sources")
        gates = {key: self.view.gate_result(table, key) for key in due}
        red = [key for key, gate in gates.items() if any(blocker.red for blocker in gate.blockers)]
        recorded = {key: partitions[key].latest.blockers for key in red if key in partitions}
        if newly_blocked := [key for key in red if recorded.get(key) != gates[key].blockers]:
            record_blocked(self.project, table, newly_blocked, run)
        closed = [key for key in due if gates[key].closed and not (key in partitions and partitions[key].published)]
        if newly_closed := [key for key in closed if is_due(self.view, table, key, unattended=True)]:
            record_closed(self.project, table, {key: gates[key].versions for key in newly_closed}, run)
        ready: list[PartitionKey] = []
        for key, gate in gates.items():
            # A table that reads its own earlier partitions takes them in order, in one run.
            is_open = all(blocker.table == table.name and blocker.partition_key in ready for blocker in gate.blockers)
            if is_open and key not in closed:
                ready.append(key)
        return ready

    def _inputs_are_busy(self, table: Table, key: PartitionKey) -> bool:
        """An input that is being run again is about to be replaced."""
        for name in table.inputs:
            first, last = needed_range(table, self.project.tables[name], [key])
            for running in (*self.busy.get(name, ()), *self.reserved.get(name, ())):
                if not (first and last and running) or first <= running <= last:
                    return True
        return False

    def _start(self, table: Table, asset: str, keys: list[PartitionKey], cursor: TableCursor, stamp: _Stamp) -> None:
        first = f"{asset} {keys[0]}"
        if first in cursor.dead or len(self.busy) >= self.project.folder.settings.sensors.max_runs:
            return
        # A run that died leaves these as they were; one that came to a result does not.
        partition = self.view.partitions(table.name).get(keys[0])
        last_result = partition.latest.id if partition and partition.latest.outcome != "interrupted" else None
        start = short_hash(
            stamp.causes, keys[0], last_result if asset == table.name else self.ledger_stamps.get(table.name)
        )[:12]
        last_start, tries = cursor.starts.get(asset, (None, 0))
        tries = tries if last_start == start else 0
        if tries >= _TRIES:
            why = f"{_TRIES} runs in a row ended without a verdict. See their logs in Dagster."
            alert_on_crash(self.project, table, asset, keys[:1], why)
            cursor.dead[first], cursor.starts[asset] = [stamp.causes, time.time()], [start, _TRIES - 1]
            return
        cursor.starts[asset] = [start, tries + 1]
        # Alone, the partition that kills its run takes no others with it.
        self.busy[asset] = self.result.starts[asset] = keys[:1] if tries else keys

    def _failed(self, table: Table, cursor: TableCursor, error: Exception) -> None:
        message = privacy.message_of(error, table.sensitive)
        self.result.errors.append(f"{table.name}: {message}")
        cursor.failures += 1
        if cursor.failures >= _TRIES:
            alert_on_unreadable(self.project, table, message)
