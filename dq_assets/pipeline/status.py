"""Where each partition stands, and why."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, Literal
from zoneinfo import ZoneInfo

from dq_assets.ledger.attempts import Partitions
from dq_assets.ledger.drift_records import Incident
from dq_assets.ledger.records import Attempt, Partition, Run, label
from dq_assets.pipeline import gate
from dq_assets.pipeline.catalog import Table
from dq_assets.pipeline.lateness import overdue
from dq_assets.pipeline.project import Project
from dq_assets.pipeline.settle import settled
from dq_assets.results import Result, plain

State = Literal["green", "yellow", "red", "blocked", "missing", "late", "closed", "stale"]

_REMEMBERED = 100
STOPPED: tuple[State, ...] = ("red", "late", "blocked", "missing")


@dataclass(frozen=True)
class Standing:
    latest: Attempt
    published: Attempt | None
    stale_inputs: tuple[str, ...]  # Input partitions that have changed since the published version read them.
    incidents: tuple[Incident, ...] = ()  # Drift on this day that no one has accepted.
    late: str = ""  # Why it is late, if it is.

    @property
    def state(self) -> State:
        latest = self.latest
        if self.late:
            return "late"
        if latest.outcome in ("blocked", "closed"):
            return latest.outcome
        if latest.light is None or (latest.light != "red" and not self.published):
            return "missing"
        return "stale" if self.stale_inputs and latest.light != "red" else latest.light

    @property
    def reason(self) -> str:
        if self.late:
            return self.late
        if self.state == "stale":
            return f"{self.stale_inputs[0]} changed since this was built."
        if self.state == "missing" and self.latest.outcome == "published":
            return "Its files were changed or removed in the lake from outside. Run it again."
        quarantined = f"; {self.latest.quarantined:,} quarantined" if self.latest.quarantined else ""
        drifted = "".join(f"; drift, incident {each.id}" for each in self.incidents)
        overruled = (
            "; rolled back" if self.latest.restores else "; waived" * (self.latest.waived and self.state != "red")
        )
        return (
            (self.latest.message or ", ".join(self.latest.findings)) + quarantined + overruled + drifted
        ).removeprefix("; ")

    def to_dict(self) -> dict[str, Any]:
        latest, old = self.latest, self.published
        version = old and {
            "attempt": old.id,
            "version": old.version,
            "light": old.light,
            "rows": old.rows,
            "at": old.ended,
        }
        found: dict[str, Any] = plain(
            {
                "table": latest.table,
                "partition": latest.day,
                "state": self.state,
                "light": latest.light,
                "published": latest.outcome == "published" and old is not None,
                "waived": latest.waived and latest.outcome == "published",
                "incidents": [each.id for each in self.incidents],
                "late": bool(self.late),
                "rolled_back": latest.restores is not None,
                "rows": latest.rows,
                "bytes": latest.bytes,
                "quarantined": latest.quarantined,
                "failed_checks": latest.findings,
                "reason": self.reason,
                "attempt": latest.id or None,
                "run_id": latest.run.id or None,
                "ended": latest.ended,
                "staging": latest.staging,
                "published_version": version,
            }
        )
        if latest.blockers:
            found["blocked_by"] = [{"table": each.table, "partition": plain(each.day)} for each in latest.blockers]
        if self.stale_inputs:
            found["stale_inputs"] = list(self.stale_inputs)
        return found


def can_be_stale(table: Table, published: Attempt) -> bool:
    """If not, no history need be read to tell."""
    return bool(table.inputs) or table.cuts_otherwise(published)


class Board:
    """The ledger's view of the project, read a table at a time as it is needed."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._partitions: dict[str, Partitions] = {}
        self._late: dict[str, dict[date | None, str]] = {}
        self._standings: dict[str, dict[date | None, Standing]] = {}
        for name in {
            each.table for each in project.attempts.unreported() if each.outcome == "running"
        } & project.tables.keys():
            with settled(project, project.tables[name]):
                pass

    def partitions(self, name: str) -> Partitions:
        if name not in self._partitions:
            table, tried = self._project.tables[name], self._project.partitions(name)
            self._partitions[name] = {day: each for day, each in tried.items() if table.covers(day)}
        return self._partitions[name]

    def forget(self) -> None:
        """Frees all but the tables that were read last."""
        for kept in (self._partitions, self._late, self._standings):
            for name in list(kept)[:-_REMEMBERED]:
                del kept[name]

    def clearance(self, table: Table, day: date | None) -> gate.Clearance:
        return gate.clear(table, day, self._project.tables, self.partitions)

    def changed_inputs(self, table: Table, attempt: Attempt) -> list[str]:
        """A new version of an unpartitioned input does not count against days that are already published."""
        versions = self.clearance(table, attempt.day).versions
        read = attempt.inputs if attempt.accepted is None else attempt.accepted
        changed = [key for key in {**read, **versions} if read.get(key) != versions.get(key)]
        changed += ["the partition's time zone or column"] * table.cuts_otherwise(attempt)
        return [key for key in changed if " " in key or not table.partition or attempt.outcome != "published"]

    def standings(self, name: str) -> Mapping[date | None, Standing]:
        if name not in self._standings:
            found = self._standings[name] = {}
            incidents = self._project.drift.incidents(name) if self._project.tables[name].file.drift else []
            for day, partition in self.partitions(name).items():
                gone = self._project.tables[name].file.external and partition.latest.outcome != "published"
                found[day] = Standing(
                    partition.latest,
                    None if gone else partition.published,
                    self._stale(name, partition),
                    tuple(
                        each
                        for each in incidents
                        if partition.published and not each.accepted and (each.covers(day) if day else each.open)
                    ),
                )
            if late := self.late(name):
                for day, reason in late.items():
                    untried = Standing(Attempt(name, day, Run("", user=""), "", "", outcome="missing"), None, ())
                    found[day] = replace(found.get(day, untried), late=reason)
                self._standings[name] = dict(sorted(found.items(), key=lambda each: str(each[0])))
        return self._standings[name]

    def late(self, name: str) -> dict[date | None, str]:
        """The late days, with why. One that a red input blocks is blocked, not late."""
        if name in self._late:
            return self._late[name]
        table, found = self._project.tables[name], self._late.setdefault(name, {})
        for day, due in overdue(table, self.partitions(name)).items():
            clearance = self.clearance(table, day)
            if not clearance.closed and not any(each.red for each in clearance.blockers):
                waits = f" {clearance.blockers[0]}." if clearance.blockers else ""
                found[day] = f"It was due at {due.astimezone(ZoneInfo(table.timezone)):%Y-%m-%d %H:%M %Z}.{waits}"
        return found

    def _stale(self, name: str, partition: Partition) -> tuple[str, ...]:
        table, published = self._project.tables[name], partition.published
        if published is None or not can_be_stale(table, published):
            return ()
        inherited = [
            label(other, day)
            for other, days in self.clearance(table, published.day).shown.items()
            for day in days
            if (day or not table.partition) and (each := self.standings(other).get(day)) and each.stale_inputs
        ]
        return tuple(dict.fromkeys([*self.changed_inputs(table, published), *inherited]))


def status(project: Project, names: Sequence[str] = ()) -> list[Standing]:
    board = Board(project)
    return [each for name in names or project.tables for each in board.standings(project.table(name).name).values()]


@dataclass(frozen=True)
class Explanation:
    depth: int
    table: str
    day: date | None
    standing: Standing | None
    failed: Sequence[Result]

    def to_dict(self) -> dict[str, Any]:
        untried = {
            "table": self.table,
            "partition": plain(self.day),
            "state": "missing",
            "reason": "It has not been run.",
        }
        checks = [each.to_dict() for each in self.failed]
        return {**(self.standing.to_dict() if self.standing else untried), "depth": self.depth, "checks": checks}


def why(project: Project, table: Table, day: date | None) -> list[Explanation]:
    """The partition, then whatever blocks or outdates it, and so on back to the first causes."""
    board, seen = Board(project), set()

    def trace(name: str, day: date | None, depth: int) -> Iterator[Explanation]:
        if (name, day) in seen or name not in project.tables:
            return
        seen.add((name, day))
        standing = board.standings(name).get(day)
        results = project.results(standing.latest) if standing else ()
        yield Explanation(depth, name, day, standing, [each for each in results if each.failed])
        blockers = (
            standing.latest.blockers
            if standing and not standing.late
            else board.clearance(project.tables[name], day).blockers
        )
        for blocker in blockers:
            yield from trace(blocker.table, blocker.day, depth + 1)

    return list(trace(table.name, day, 0))
