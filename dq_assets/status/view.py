"""Where every partition stands now. Nothing here writes."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import cached_property
from zoneinfo import ZoneInfo

from dq_assets.errors import DqError
from dq_assets.ledger.attempts import Partitions
from dq_assets.ledger.drift_records import DriftDay, Incident
from dq_assets.ledger.records import Attempt, Blocker, PartitionRecord, Run
from dq_assets.partitions import PartitionRef
from dq_assets.project.commands import command
from dq_assets.project.project import Project
from dq_assets.project.table import BrokenTable, Table
from dq_assets.status import gate
from dq_assets.status.lateness import overdue
from dq_assets.status.observe import abandoned, observe
from dq_assets.status.partition_status import PartitionStatus
from dq_assets.status.rejections import Rejections
from dq_assets.status.state import PartitionState, condition_of, version_of

Day = date | None
_REMEMBERED = 100  # Tables.
_GLANCE_SECONDS = 5  # For a database to say whether an external table has changed.
_NO_RUN = Run("", user="")


class StatusView:
    """The ledger and the lake at one moment, read a table at a time as it is needed."""

    def __init__(self, project: Project, sources_of: Collection[str] = ()) -> None:
        """Of the external tables in `sources_of` it also looks at the source, which can be slow."""
        self._project, self._sources_of, self.rejections = project, sources_of, Rejections(project)
        self._partitions: dict[str, Partitions] = {}
        self._conditions: dict[str, dict[Day, PartitionState]] = {}
        self._drift: dict[str, tuple[Mapping[date, DriftDay], Sequence[Incident]]] = {}
        self._changed: dict[str, Collection[Day]] = {}
        self._late: dict[str, dict[Day, str]] = {}
        self._standings: dict[str, dict[Day, PartitionStatus]] = {}

    def partitions(self, name: str) -> Partitions:
        if name not in self._partitions:
            stopped = {
                each.partition_key: PartitionRecord(each, None) for each in self._abandoned if each.table == name
            }
            partitions = stopped | dict(observe(self._project, self._project.tables[name]).partitions)
            self.pin(name, dict(sorted(partitions.items(), key=lambda item: str(item[0]))) if stopped else partitions)
        return self._partitions[name]

    @cached_property
    def _abandoned(self) -> list[Attempt]:
        return abandoned(self._project)

    def pin(self, name: str, partitions: Partitions) -> None:
        """For a caller that has just read them."""
        table = self._project.tables[name]
        self._partitions[name] = {day: partition for day, partition in partitions.items() if table.covers(day)}
        self._conditions.pop(name, None)

    def forget(self) -> None:
        """Frees all but the tables that were read last."""
        for kept in (self._partitions, self._conditions, self._drift, self._late, self._standings):
            for name in list(kept)[:-_REMEMBERED]:
                del kept[name]

    def condition(self, name: str, day: Day) -> PartitionState:
        table, partitions = self._project.tables[name], self.partitions(name)
        if name not in self._conditions:
            self._conditions[name] = {}
            for earlier in partitions if name in table.inputs else ():  # In order, so that none recurses far.
                self.condition(name, earlier)
        known = self._conditions[name]
        if day not in known:
            known[day] = self.judge(table, day, partitions.get(day))
        return known[day]

    def judge(self, table: Table, day: Day, partition: PartitionRecord | None) -> PartitionState:
        return condition_of(table, day, partition, self._blockers(table, partition) if partition else ())

    def _blockers(self, table: Table, partition: PartitionRecord) -> Sequence[Blocker]:
        latest = partition.latest
        if latest.outcome == "blocked":
            return self.gate_result(table, latest.partition_key).blockers
        if latest.outcome == "closed" and not table.file.source:
            return self._reopened_by(table, latest)
        if latest.outcome != "published":
            return ()
        if rejected := self.rejections.of(table.name).get(latest.id):
            return [rejected]
        # A table of all days stands for every one of them, also for those that are no longer as it read them.
        feeding = [name for name, use in table.inputs.items() if use.feeds] if not table.partition else []
        daily = [name for name in feeding if self._project.tables[name].partition]
        return [
            Blocker(name, day, self.condition(name, day).refusal, red=bool(each.altered))
            for name in daily
            for day, each in self.partitions(name).items()
            if each.altered or (latest.partial and self._project.tables[name].was_cut_short(each.latest))
        ]

    def _reopened_by(self, table: Table, closed: Attempt) -> Sequence[Blocker]:
        """A built day is closed only for as long as its inputs are as they were."""
        gate_result = self.gate_result(table, closed.partition_key)
        if gate_result.closed or gate_result.blockers:
            return gate_result.blockers
        changed = (PartitionRef.parse(key) for key in self.changed_inputs(table, closed))
        return [Blocker(name, day, "has changed since this day was closed", False) for name, day in changed]

    def gate_result(self, table: Table, day: Day) -> gate.GateResult:
        return gate.clear(table, day, self._project.tables, self)

    def drift_verdict(self, name: str, partition: PartitionRecord) -> tuple[int, ...] | None:
        """The incidents that stand against the published version, or None if it has not been judged."""
        records, incidents = self._drift_of(name)
        record = records.get(partition.latest.partition_key or max(records, default=date.min))
        if not (record and record.limits_config and partition.published and record.attempt == partition.published.id):
            return None
        return tuple(incident.id for incident in incidents if incident.covers(record.day))

    def _drift_of(self, name: str) -> tuple[Mapping[date, DriftDay], Sequence[Incident]]:
        if name not in self._drift:
            drift = self._project.drift
            self._drift[name] = drift.days(name), [each for each in drift.incidents(name) if not each.accepted]
        return self._drift[name]

    def changed_inputs(self, table: Table, attempt: Attempt) -> list[str]:
        """What has changed since the attempt read it, in so far as that is a reason to run it again."""
        if not table.inputs and not attempt.inputs and not table.is_repartitioned_since(attempt):
            return []
        versions = self.gate_result(table, attempt.partition_key).versions
        read = attempt.inputs if attempt.accepted is None else attempt.accepted

        def counts(key: PartitionRef) -> bool:
            name, day = key
            if attempt.restores and name in table.inputs and not table.inputs[name].feeds:
                return False  # A table that a check compares with does not end a rollback.
            if attempt.partition_key and attempt.outcome == "published" and name in table.inputs:
                other = self._project.tables[name]
                if gate.is_ageing(other, self.partitions(name).get(day)):
                    return False
            # A new version of an unpartitioned input does not count against days that are already published.
            return bool(day) or not table.partition or attempt.outcome != "published"

        changed = [str(key) for key in {**read, **versions} if read.get(key) != versions.get(key) and counts(key)]
        return [*changed, "the partition's time zone or column"] if table.is_repartitioned_since(attempt) else changed

    def late(self, name: str) -> dict[Day, str]:
        """The late days, with why. One that a red input blocks is blocked, not late."""
        if name not in self._late:
            table, late = self._project.tables[name], {}
            for day, due in overdue(table, self.partitions(name)).items():
                gate_result = self.gate_result(table, day)
                if not (
                    gate_result.closed or self.condition(name, day).red or any(b.red for b in gate_result.blockers)
                ):
                    waits = f" {gate_result.blockers[0]}." if gate_result.blockers else ""
                    late[day] = f"It was due at {due.astimezone(ZoneInfo(table.timezone)):%Y-%m-%d %H:%M %Z}.{waits}"
            self._late[name] = late
        return self._late[name]

    def statuses(self, name: str) -> Mapping[Day, PartitionStatus]:
        """Of the partitions that were tried or are late, in order."""
        if name not in self._standings:
            table, late = self._project.tables[name], self.late(name)
            statuses = self._standings[name] = {}  # A table that reads itself needs its earlier days.
            changed = self.changed_at_source(table)
            for day in sorted({*self.partitions(name), *late}, key=str):
                standing = self._standing(table, day, day in changed)
                if day in late:
                    waits = self.gate_result(table, day).blockers
                    standing = replace(standing, state="late", cause=late[day], blockers=waits)
                statuses[day] = standing
        return self._standings[name]

    def _standing(self, table: Table, day: Day, source_changed: bool) -> PartitionStatus:
        if (partition := self.partitions(table.name).get(day)) is None:
            return PartitionStatus(Attempt(table.name, day, _NO_RUN, "", "", outcome="missing"), "missing")
        condition, version = self.condition(table.name, day), version_of(table, partition)
        incidents = self._drift_of(table.name)[1] if version and table.file.drift else ()
        stale = ("The source",) if source_changed and version else self._stale(table, version) if version else ()
        standing = PartitionStatus(
            partition.latest,
            condition.state,
            version,
            blockers=condition.blockers,
            stale_inputs=stale,
            predates=self._edits_since(table, version) if version and version.id == partition.latest.id else "",
            incidents=tuple(each for each in incidents if (each.covers(day) if day else each.open)),
        )
        return _explained(table, standing, partition)

    def _edits_since(self, table: Table, version: Attempt) -> str:
        if not version.fingerprint.checks:  # Ledger format 0002 had one hash for both.
            return "its files"
        # A rollback has the rows of an earlier version, whose inputs today's demands may not have seen.
        [made] = self._project.attempts.get([version.restores]) if version.restores else [version]
        today, judged = table.fingerprint_on(version.partition_key), [version, *([made] if table.input_checks else [])]
        made_by = "its SQL" if table.sql else "its code" if table.python else "its settings"
        edited = {
            f"{made_by} or columns": made.fingerprint.rows != today.rows,
            "its checks": any(each.fingerprint.checks != today.checks for each in judged),
        }
        return " and ".join(part for part, differs in edited.items() if differs)

    def _stale(self, table: Table, version: Attempt) -> tuple[str, ...]:
        inherited = [
            str(PartitionRef(name, day))
            for name, days in (self.gate_result(table, version.partition_key).shown.items() if table.inputs else ())
            for day in days
            if (day or not table.partition) and (input_ := self.statuses(name).get(day)) and input_.stale_inputs
        ]
        return tuple(dict.fromkeys([*self.changed_inputs(table, version), *inherited]))

    def changed_at_source(self, table: Table) -> Collection[Day]:
        """An external table's days that have changed since their audit, if it is one of `sources_of`."""
        if not (table.file.external and table.name in self._sources_of):
            return ()
        if table.name not in self._changed:
            from dq_assets.sources.database_source import origin_of
            from dq_assets.status.source_changes import compare  # Only then is the engine needed.

            partitions, self._changed[table.name] = self.partitions(table.name), ()
            # A source that does not answer has not been seen to change. The sensor alerts on that.
            with suppress(DqError, OSError), self._project.engine() as engine:
                origin = origin_of(engine, table, self._project.folder.root, timeout=_GLANCE_SECONDS)
                self._changed[table.name] = set(compare(self._project, origin, partitions, partitions).changed)
        return self._changed[table.name]


def _explained(table: Table, standing: PartitionStatus, partition: PartitionRecord) -> PartitionStatus:
    """With its cause and the command that builds it, where its latest attempt does not tell those."""
    day = standing.latest.partition_key
    run = command("run", table.name, day)
    if partition.altered and standing.latest.outcome not in ("withheld", "error"):
        cause = f"It was changed in the lake from outside ({partition.altered})."
        return replace(standing, cause=cause, next_=run, may_be_audited=True)
    if standing.state == "blocked":
        cause = f"{standing.blockers[0]}." if standing.blockers else f"Its inputs are ready now: `{run}` builds it."
        return replace(standing, cause=cause, next_=run)
    if standing.state in ("partial", "missing") and standing.latest.partial and standing.published == standing.latest:
        subject = "It was run before its day" if day else "It was built before an input's day"
        return replace(standing, cause=f"{subject} was over, and runs again after that.", next_=run)
    if standing.stale_inputs and standing.state in ("green", "yellow"):
        cause = f"{standing.stale_inputs[0]} changed since this was {'audited' if table.file.external else 'built'}."
        return replace(standing, state="stale", cause=cause, next_=run)
    if standing.predates:
        return replace(standing, next_=run, may_be_audited="checks" in standing.predates and not table.file.external)
    return standing


def status_of_broken(broken: BrokenTable) -> PartitionStatus:
    return PartitionStatus(Attempt(broken.name, None, _NO_RUN, "", "", outcome="error"), "broken", cause=broken.error)


def status(project: Project, names: Sequence[str] = ()) -> list[PartitionStatus]:
    """Of these tables, or of all, those that cannot be loaded too."""
    view = StatusView(project, sources_of=project.tables)
    statuses = [each for name in names or project.tables for each in view.statuses(project.table(name).name).values()]
    return statuses if names else [*statuses, *map(status_of_broken, project.broken.values())]
