"""The one path, for days that can be taken together: gate, stage, audit, publish, record."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import date
from typing import Any

from dq_assets.checks import privacy
from dq_assets.checks.built_in import not_emptied
from dq_assets.engines.duck import Engine
from dq_assets.errors import DqError
from dq_assets.lake.delta import Part, Snapshot
from dq_assets.ledger.records import Attempt, Outcome, now
from dq_assets.pipeline.auditing.audit import Audit, Checked, run_audits
from dq_assets.pipeline.catalog import Table
from dq_assets.pipeline.project import Project
from dq_assets.pipeline.running import quarantine, staging, table_audits
from dq_assets.pipeline.running.deadline import deadline
from dq_assets.pipeline.running.inputs import Inputs
from dq_assets.pipeline.running.origin import Origin
from dq_assets.pipeline.running.publishing import publish
from dq_assets.pipeline.running.staging import Staged
from dq_assets.pipeline.running.waivers import Waivers
from dq_assets.pipeline.settle import record, settled
from dq_assets.results import Result, light_of
from dq_assets.sources.conversion import Wanted
from dq_assets.sql.types import Schema

Day = date | None
_CLOSED = "No data is expected on this day."


class Batch:
    def __init__(
        self, project: Project, engine: Engine, table: Table, origin: Origin | None, started: Sequence[Attempt]
    ) -> None:
        self.project, self.engine, self.table, self.origin = project, engine, table, origin
        self.lake = Snapshot() if table.file.external else project.lake.snapshot(table.name)
        self.wanted = Wanted(Schema(table.file.columns), self.lake.schema)
        # A day can depend on the day before: by reading it, or through its types if it is the first.
        alone = table.runs_in_order or not (self.lake.schema or table.file.external)
        self.attempts = {each.day: replace(each, started=now()) for each in (started[:1] if alone else started)}
        self.days = list(self.attempts)
        self.known = project.attempts.partitions(table.name, self.days[0], self.days[-1])
        self.inputs = Inputs(project, engine, table, self.days)
        self.waivers = Waivers(project, table)
        self.staged: dict[Day, Staged] = {}
        self.findings: dict[Day, list[Checked]] = {}

    def run(self, will_retry: bool = False) -> list[Attempt]:
        """The attempts that ended. Days after one that changed the table's schema are left to the next batch."""
        began, table = time.perf_counter(), self.table
        self._stage_and_audit()
        with settled(self.project, table) as snapshot:
            if self._overtaken(snapshot):
                return []
            shared = time.perf_counter() - began - sum(each.seconds for each in self.attempts.values())
            judged = [replace(each, seconds=each.seconds + shared / len(self.days)) for each in self._judged()]
            ended = self._publish(snapshot, judged)
            record(self.project, table, ended, will_retry)
        return ended

    def rehearse(self) -> list[Attempt]:
        """The attempts as they would end. Nothing is kept."""
        try:
            self._stage_and_audit()
            return [
                replace(each, outcome="published") if each.outcome == "running" else each for each in self._judged()
            ]
        finally:
            for each in self.attempts.values():
                self.project.lake.abandon(self.table.name, each.id)

    def _stage_and_audit(self) -> None:
        table, inputs = self.table, self.inputs
        self._each(self._gate)
        self._audit(lambda day: table_audits.demands(table, inputs, day))
        self._each(self._stop_if_red)
        self._each(self._stage)
        if table.quarantines:
            self._audit(
                lambda day: [table_audits.own(self.engine, table, inputs, day, self.staged[day], quarantining=True)]
            )
            self._each(self._quarantine)
        self._audit(
            lambda day: [table_audits.own(self.engine, table, inputs, day, self.staged[day], quarantining=False)]
        )
        try:
            inputs.confirm()
        except DqError as error:
            for day in self._open():
                self._fail(day, error)

    def _open(self) -> list[Day]:
        return [day for day, attempt in self.attempts.items() if attempt.outcome == "running"]

    def _note(self, day: Day, **fields: Any) -> None:
        self.attempts[day] = replace(self.attempts[day], **fields)

    def _add(self, day: Day, *results: Result) -> None:
        found = (*self.attempts[day].results, *self.waivers.applied(self.attempts[day], results))
        self._note(day, waived=any(each.waived for each in found))
        self._note(
            day, results=found, findings=tuple(each.name for each in found if each.failed), light=light_of(found)
        )

    def _end(self, day: Day, outcome: Outcome, message: str, **fields: Any) -> None:
        self._note(day, outcome=outcome, ended=now(), message=message, **fields)
        if outcome != "withheld":
            self.project.lake.abandon(self.table.name, self.attempts[day].id)
            self._note(day, staging=None, quarantined=0)
        if outcome in ("closed", "missing"):
            self._note(day, light=None, results=(), findings=())

    def _fail(self, day: Day, error: Exception) -> None:
        self._end(day, "error", privacy.message_of(error, self.table.sensitive), light="red")

    def _deadline(self, days: Sequence[Day]) -> AbstractContextManager[None]:
        timeout = self.table.file.timeout if days else None
        left = sum(timeout.total_seconds() - self.attempts[day].seconds for day in days) if timeout else 0
        return deadline(self.engine, timeout, left)

    def _each(self, step: Callable[[Day], None]) -> None:
        """Takes each open day through a step. One day's error ends that day alone."""
        for day in self._open():
            began = time.perf_counter()
            try:
                with self._deadline([day]):
                    step(day)
            except (DqError, OSError) as error:
                self._fail(day, error)
            self._note(day, seconds=self.attempts[day].seconds + time.perf_counter() - began)

    def _audit(self, audits_of: Callable[[Day], list[Audit]]) -> None:
        planned: list[tuple[Day, Audit]] = []
        self._each(lambda day: planned.extend((day, each) for each in audits_of(day)))
        try:
            with self._deadline(self._open()):
                audited = run_audits(self.engine, [each for _, each in planned])
        except DqError as error:
            for day in self._open():
                self._fail(day, error)
            return
        for (day, _), findings in zip(planned, audited, strict=True):
            self.findings[day] = findings
            self._add(day, *(each.result for each in findings))

    def _gate(self, day: Day) -> None:
        clearance = self.inputs.clearances[day]
        self._note(day, inputs=clearance.versions, signature=self.origin and self.origin.signature(day))
        if self.origin and not self.origin.is_there(day):
            if self.table.is_closed(day) and not self._had_rows(day):
                self._end(day, "closed", _CLOSED)
            else:
                self._end(day, "missing", f"There is nothing at {self.origin.located(day).path}.")
        elif self.origin and (marker := self.origin.ready_file(day)) and not marker.exists():
            self._end(day, "missing", f"Its files are not ready: there is no {marker}.")
        elif clearance.closed and self._had_rows(day):
            raise DqError("Its inputs are closed on this day, but a version with rows is published. Mend the calendar.")
        elif clearance.closed:
            self._end(day, "closed", _CLOSED)
        elif clearance.blockers:
            self._end(day, "blocked", f"{clearance.blockers[0]}.", blockers=clearance.blockers)

    def _stop_if_red(self, day: Day) -> None:
        if blocking := [each.name for each in self.attempts[day].results if each.blocks]:
            self._end(day, "withheld", ", ".join(blocking))

    def _stage(self, day: Day) -> None:
        table, folder = self.table, self.project.lake.staging(self.table.name, self.attempts[day].id)
        if self.origin is None:
            staged = staging.build(self.engine, table, day, self.inputs.feeding(day), self.wanted, folder)
        elif table.file.external:
            staged = staging.inspect(self.engine, self.origin, day, self.wanted)
        else:
            staged = staging.load(self.engine, self.origin, day, self.wanted, folder)
        privacy.check_spelling(table.file.sensitive, staged.relation.schema)
        self._staged(day, staged)
        self._note(day, staging=str(folder) if staged.files else None, digest=self.origin and self.origin.digest(day))
        may_be_empty = table.is_closed(day) or self.inputs.clearances[day].partly_closed
        if not staged.rows and may_be_empty and not self._had_rows(day):
            self._end(day, "closed", _CLOSED)

    def _staged(self, day: Day, staged: Staged) -> None:
        self.staged[day] = staged
        files = len(self.origin.located(day).files) if self.origin and self.table.file.external else len(staged.files)
        self._note(day, rows=staged.rows, bytes=staged.bytes, files=files, schema=dict(staged.relation.schema))

    def _quarantine(self, day: Day) -> None:
        attempt, before = self.attempts[day], self.staged[day]
        if parted := quarantine.part(before.relation, self.findings[day]):
            bad = self.engine.write(parted.bad, self.project.lake.quarantine(self.table.name, attempt.id))
            self._staged(
                day,
                staging.keep_only(
                    self.engine,
                    self.table,
                    before,
                    parted.good,
                    self.wanted,
                    self.project.lake.staging(self.table.name, attempt.id),
                ),
            )
            moved = {each.result.name for each in self.findings[day] if each.fault}
            results = (
                quarantine.pointing_at(bad.relation, each) if each.name in moved else each for each in attempt.results
            )
            self._note(day, quarantined=bad.rows, results=tuple(results))
        self._add(
            day, quarantine.judge_share(self.attempts[day].quarantined, before.rows, self.table.file.max_quarantined)
        )

    def _had_rows(self, day: Day) -> bool:
        passed = self.known[day].published if day in self.known and self.table.file.external else None
        return bool(passed.rows if passed else self.lake.rows.get(day))

    def _overtaken(self, snapshot: Snapshot) -> bool:
        """Whether another run got in first, with a new schema or with a later look at one of these days."""
        stale_types, self.lake = snapshot.schema != self.lake.schema, snapshot
        self.known = self.project.attempts.partitions(self.table.name, self.days[0], self.days[-1])
        return stale_types or any(
            each.latest.light and each.latest.started > self.attempts[day].started and each.latest.started < now()
            for day, each in self.known.items()
            if day in self.attempts
        )

    def _judged(self) -> list[Attempt]:
        """Adds the checks that look at earlier days, in order, just as if each day had been run alone."""
        first, judged = self.days[0], []
        previous = self.project.attempts.published_before(self.table.name, first) if first else None
        for day in self.days:
            earlier = [
                each.published for key, each in self.known.items() if each.published and day and key and key < day
            ]
            previous = max(filter(None, [previous, *earlier[-1:]]), key=lambda each: str(each.day), default=None)
            if self.attempts[day].outcome == "running":
                self._against_published(day, previous, self.known[day].published if day in self.known else None)
            judged.append(attempt := self.attempts[day])
            if attempt.outcome == "running":
                previous = attempt
                if not self.table.file.external and self.lake.schema.merged(Schema(attempt.schema)) != self.lake.schema:
                    break
        return judged

    def _against_published(self, day: Day, previous: Attempt | None, own: Attempt | None) -> None:
        table, staged = self.table, self.staged[day]
        audit = table_audits.schema(table, self.inputs, day, staged, self.lake.schema, previous, own)
        self._add(day, *(each.result for each in run_audits(self.engine, [audit])[0]))
        if not table.file.allow_empty:
            self._add(day, not_emptied(staged.rows, self._had_rows(day)))
        self._stop_if_red(day)
        nothing_came = self.origin and self.origin.shared and not staged.rows and not table.file.allow_empty
        if nothing_came and self.attempts[day].outcome == "running":
            self._end(day, "missing", "The source has no rows for this day.")

    def _publish(self, snapshot: Snapshot, judged: list[Attempt]) -> list[Attempt]:
        passed = [each for each in judged if each.outcome == "running"]
        if self.table.file.external or not passed:
            done = [replace(each, outcome="published", ended=now()) for each in passed]
        else:
            parts = [(each, Part(each.day, each.id, self.staged[each.day].files)) for each in passed]
            try:
                done = publish(self.project, self.engine, self.table, snapshot, parts)
            except (DqError, OSError) as error:
                message = privacy.message_of(error, self.table.sensitive)
                done = [replace(each, outcome="error", light="red", message=message, ended=now()) for each in passed]
        by_day = {each.day: each for each in done}
        return [by_day.get(each.day, each) for each in judged]
