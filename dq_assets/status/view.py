"""The status of every partition now. Nothing here writes."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import cached_property
from zoneinfo import ZoneInfo

from dq_assets.errors import DqError
from dq_assets.ledger.attempts import Partitions
from dq_assets.ledger.records import Attempt, Blocker, DriftDay, Incident, PartitionRecord, Run
from dq_assets.partitions import ALL_KEYS, PartitionKey, PartitionRef, in_order
from dq_assets.project.commands import command
from dq_assets.project.project import Project
from dq_assets.project.table import BrokenTable, Table
from dq_assets.sources.registry import open_source
from dq_assets.status.abandoned import abandoned
from dq_assets.status.gate import GateResult, check_inputs
from dq_assets.status.lateness import overdue
from dq_assets.status.partition_status import PartitionStatus
from dq_assets.status.rejections import Rejections
from dq_assets.status.state import PartitionState, state_of

_REMEMBERED = 100  # Tables.
_SOURCE_SECONDS = 5  # For a database to say whether a live source has changed.
_NO_RUN = Run("", user="")
_REPARTITIONED = PartitionRef("the partition's time zone or column", None)  # Reported like an input that changed.


class StatusView:
    """The ledger and the stores at one moment, read a table at a time as it is needed."""

    def __init__(self, project: Project, sources_of: Collection[str] = ()) -> None:
        """Of the tables in `sources_of` it also looks at a live source, which can be slow."""
        self._project, self._tables, self._sources_of = project, project.tables, sources_of
        self.rejections = Rejections(project)
        self._partitions: dict[str, Partitions] = {}
        self._states: dict[str, dict[PartitionKey, PartitionState]] = {}
        self._drift: dict[str, tuple[Mapping[date, DriftDay], Sequence[Incident]]] = {}
        self._changed: dict[str, Collection[PartitionKey]] = {}
        self._late: dict[str, dict[PartitionKey, str]] = {}
        self._statuses: dict[str, dict[PartitionKey, PartitionStatus]] = {}

    def partitions(self, name: str) -> Partitions:
        if name not in self._partitions:
            interrupted = (attempt for attempt in self._abandoned if attempt.table == name)
            records = {attempt.partition_key: PartitionRecord(attempt, None) for attempt in interrupted}
            records |= self._tables[name].store.verify(self._project.attempts, ALL_KEYS).partitions
            self.pin(name, {key: records[key] for key in in_order(records)})
        return self._partitions[name]

    @cached_property
    def _abandoned(self) -> list[Attempt]:
        return abandoned(self._project)

    def pin(self, name: str, partitions: Partitions) -> None:
        """For a caller that has just read them."""
        covers = self._tables[name].scheme.covers
        self._partitions[name] = {key: partition for key, partition in partitions.items() if covers(key)}
        self._states.pop(name, None)

    def forget(self) -> None:
        """Frees all but the tables that were read last."""
        for cache in (self._partitions, self._states, self._drift, self._late, self._statuses):
            for name in list(cache)[:-_REMEMBERED]:
                del cache[name]

    def state(self, name: str, key: PartitionKey) -> PartitionState:
        table, partitions = self._tables[name], self.partitions(name)
        if name not in self._states:
            self._states[name] = {}
            if table.reads_itself:
                for earlier in partitions:  # In order, so that none recurses far.
                    self.state(name, earlier)
        states = self._states[name]
        if key not in states:
            states[key] = self.state_with(table, key, partitions.get(key))
        return states[key]

    def state_with(self, table: Table, key: PartitionKey, partition: PartitionRecord | None) -> PartitionState:
        """For a record that the caller has read itself."""
        return state_of(table, key, partition, self._blockers(table, partition.latest) if partition else ())

    def _blockers(self, table: Table, latest: Attempt) -> Sequence[Blocker]:
        if latest.outcome == "blocked":
            return self.gate_result(table, latest.partition_key).blockers
        if latest.outcome == "closed" and not table.source:
            return self._reopened_by(table, latest)
        if latest.outcome != "published":
            return ()
        if rejected := self.rejections.of(table.name).get(latest.id):
            return [rejected]
        if table.partition:
            return ()
        # An unpartitioned table vouches for every partition that it read, also those that are no longer as they were.
        partitioned = [self._tables[name] for name in table.feeding_inputs if self._tables[name].partition]
        return [
            Blocker(other.name, key, self.state(other.name, key).refusal, red=bool(record.altered))
            for other in partitioned
            for key, record in self.partitions(other.name).items()
            if record.altered or (latest.partial and other.was_cut_short(record.latest))
        ]

    def _reopened_by(self, table: Table, closed: Attempt) -> Sequence[Blocker]:
        """A built partition is closed only for as long as its inputs are as they were."""
        gate = self.gate_result(table, closed.partition_key)
        if gate.closed or gate.blockers:
            return gate.blockers
        reason = "has changed since this day was closed"
        return [Blocker(name, key, reason, red=False) for name, key in self.changed_inputs(table, closed)]

    def gate_result(self, table: Table, key: PartitionKey) -> GateResult:
        return check_inputs(table, key, self._tables, self)

    def incident_ids(self, name: str, partition: PartitionRecord) -> tuple[int, ...] | None:
        """Those against the published version, or None if its drift has not been evaluated."""
        records, incidents = self._drift_of(name)
        record = records.get(partition.latest.partition_key or max(records, default=date.min))
        if not (record and record.limits_config and partition.published and record.attempt == partition.published.id):
            return None
        return tuple(incident.id for incident in incidents if incident.covers(record.day))

    def _drift_of(self, name: str) -> tuple[Mapping[date, DriftDay], Sequence[Incident]]:
        if name not in self._drift:
            ledger = self._project.drift
            unaccepted = [incident for incident in ledger.incidents(name) if not incident.accepted]
            self._drift[name] = ledger.days(name), unaccepted
        return self._drift[name]

    def changed_inputs(self, table: Table, attempt: Attempt) -> list[PartitionRef]:
        """What has changed since the attempt read it, in so far as that is a reason to run it again."""
        changed = []
        if table.inputs or attempt.inputs:
            current = self.gate_result(table, attempt.partition_key).versions
            read = attempt.inputs if attempt.accepted is None else attempt.accepted
            differing = (ref for ref in {**read, **current} if read.get(ref) != current.get(ref))
            changed = [ref for ref in differing if self._calls_for_a_run(table, attempt, ref)]
        return [*changed, _REPARTITIONED] if table.store.is_repartitioned_since(attempt) else changed

    def _calls_for_a_run(self, table: Table, attempt: Attempt, changed: PartitionRef) -> bool:
        dependency = table.inputs.get(changed.table)
        if attempt.restores and dependency and not dependency.feeds:
            return False  # A table that a check compares with does not end a rollback.
        if not (table.partition and attempt.outcome == "published"):
            return True
        record = self.partitions(changed.table).get(changed.key) if dependency else None
        if record and self._tables[changed.table].store.is_ageing(record):
            return False
        # A new version of an unpartitioned input does not count against partitions that are already published.
        return changed.key is not None

    def late(self, name: str) -> dict[PartitionKey, str]:
        """The late partitions, with why. One that a red input blocks is blocked, not late."""
        if name not in self._late:
            table, late = self._tables[name], {}
            for key, due in overdue(table, self.partitions(name)).items():
                gate = self.gate_result(table, key)
                if not (gate.closed or self.state(name, key).red or any(blocker.red for blocker in gate.blockers)):
                    waits = f" {gate.blockers[0]}." if gate.blockers else ""
                    late[key] = f"It was due at {due.astimezone(ZoneInfo(table.timezone)):%Y-%m-%d %H:%M %Z}.{waits}"
            self._late[name] = late
        return self._late[name]

    def statuses(self, name: str) -> Mapping[PartitionKey, PartitionStatus]:
        """Of the partitions that were tried or are late, in order."""
        if name not in self._statuses:
            table, late = self._tables[name], self.late(name)
            statuses = self._statuses[name] = {}  # A table that reads itself needs its earlier partitions.
            changed = self.changed_at_source(table)
            for key in in_order({*self.partitions(name), *late}):
                status = self._status(table, key, key in changed)
                if key in late:
                    waits_for = self.gate_result(table, key).blockers
                    status = replace(status, state="late", cause=late[key], blockers=waits_for)
                statuses[key] = status
        return self._statuses[name]

    def _status(self, table: Table, key: PartitionKey, source_changed: bool) -> PartitionStatus:
        if (partition := self.partitions(table.name).get(key)) is None:
            return PartitionStatus(Attempt(table.name, key, _NO_RUN, "", "", outcome="missing"), "missing")
        state, version = self.state(table.name, key), table.store.current_version(partition)
        if not version:
            return _explained(table, PartitionStatus(partition.latest, state.state, blockers=state.blockers), partition)
        incidents = self._drift_of(table.name)[1] if table.file.drift else ()
        status = PartitionStatus(
            partition.latest,
            state.state,
            version,
            blockers=state.blockers,
            stale_inputs=("The source",) if source_changed else self._stale_inputs(table, version),
            predates=self._edits_since(table, version) if version.id == partition.latest.id else "",
            incidents=tuple(incident for incident in incidents if (incident.covers(key) if key else incident.open)),
        )
        return _explained(table, status, partition)

    def _edits_since(self, table: Table, version: Attempt) -> str:
        if not version.fingerprint.checks:  # Ledger format 0002 had one hash for both.
            return "its files"
        # A rollback has the rows of an earlier version, whose inputs today's input checks may not have seen.
        [built] = self._project.attempts.get([version.restores]) if version.restores else [version]
        current, audited = table.fingerprint_on(version.partition_key), [version]
        if table.input_checks:
            audited.append(built)
        edits = []
        if built.fingerprint.rows != current.rows:
            edits.append(f"its {'SQL' if table.sql else 'code' if table.python else 'settings'} or columns")
        if any(attempt.fingerprint.checks != current.checks for attempt in audited):
            edits.append("its checks")
        return " and ".join(edits)

    def _stale_inputs(self, table: Table, version: Attempt) -> tuple[str, ...]:
        stale = self.changed_inputs(table, version)
        for read in self.gate_result(table, version.partition_key).versions if table.inputs else ():
            status = self.statuses(read.table).get(read.key) if read.key or not table.partition else None
            if status and status.stale_inputs:  # Staleness is inherited.
                stale.append(read)
        return tuple(map(str, dict.fromkeys(stale)))

    def changed_at_source(self, table: Table) -> Collection[PartitionKey]:
        """The partitions whose live source has changed since their audit, if the table is one of `sources_of`."""
        if not (table.store.live_source and table.name in self._sources_of):
            return ()
        if table.name not in self._changed:
            partitions, self._changed[table.name] = self.partitions(table.name), ()
            # A source that does not answer has not been seen to change. The sensor alerts on that.
            with suppress(DqError, OSError), self._project.engine() as engine:
                source = open_source(engine, table.store.live_source, timeout=_SOURCE_SECONDS)
                changes = table.source_changes(source, self._project.attempts, partitions)
                self._changed[table.name] = set(changes.compare(partitions).changed)
        return self._changed[table.name]


def _explained(table: Table, status: PartitionStatus, partition: PartitionRecord) -> PartitionStatus:
    """With its cause and the command that builds it, where its latest attempt does not tell those."""
    latest = status.latest
    run = command("run", table.name, latest.partition_key)
    if partition.altered and latest.outcome not in ("withheld", "error"):
        cause = f"It was changed in the lake from outside ({partition.altered})."
        return replace(status, cause=cause, next_=run, may_be_audited=True)
    if status.state == "blocked":
        cause = f"{status.blockers[0]}." if status.blockers else f"Its inputs are ready now: `{run}` builds it."
        return replace(status, cause=cause, next_=run)
    if status.state in ("partial", "missing") and latest.partial and status.published == latest:
        subject = "It was run before its day" if latest.partition_key else "It was built before an input's day"
        return replace(status, cause=f"{subject} was over, and runs again after that.", next_=run)
    if status.stale_inputs and status.state in ("green", "yellow"):
        cause = f"{status.stale_inputs[0]} changed since this was {'built' if table.store.keeps_rows else 'audited'}."
        return replace(status, state="stale", cause=cause, next_=run)
    if status.predates:
        return replace(status, next_=run, may_be_audited="checks" in status.predates and table.store.keeps_rows)
    return status


def status_of_broken(broken: BrokenTable) -> PartitionStatus:
    return PartitionStatus(Attempt(broken.name, None, _NO_RUN, "", "", outcome="error"), "broken", cause=broken.error)


def status(project: Project, names: Sequence[str] = ()) -> list[PartitionStatus]:
    """Of these tables, or of all, those that cannot be loaded too."""
    view = StatusView(project, sources_of=project.tables)
    tables = [project.table(name).name for name in names] or project.tables
    statuses = [status for name in tables for status in view.statuses(name).values()]
    return statuses if names else [*statuses, *map(status_of_broken, project.broken.values())]
