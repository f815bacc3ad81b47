"""The one path, for days that can be taken together: gate, stage, audit, publish, record."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

from dq_assets.checks import contract
from dq_assets.checks.built_in import InPartition, not_emptied
from dq_assets.checks.check import Check
from dq_assets.engines.duck import Engine
from dq_assets.errors import DqError
from dq_assets.lake.delta import Part, Snapshot
from dq_assets.ledger.records import Attempt, Outcome, now
from dq_assets.pipeline import staging
from dq_assets.pipeline.audit import Audit, run_audits
from dq_assets.pipeline.catalog import Table
from dq_assets.pipeline.evidence import with_evidence
from dq_assets.pipeline.inputs import Inputs
from dq_assets.pipeline.origin import Origin
from dq_assets.pipeline.project import Project
from dq_assets.pipeline.publishing import publish
from dq_assets.pipeline.settle import record, settled
from dq_assets.pipeline.staging import Staged
from dq_assets.project.source import ReadOptions
from dq_assets.results import Result, light_of
from dq_assets.sources.conversion import Wanted
from dq_assets.sources.days import day_of
from dq_assets.sql import trees
from dq_assets.sql.types import Schema


class Batch:
    def __init__(
        self, project: Project, engine: Engine, table: Table, origin: Origin | None, started: Sequence[Attempt]
    ) -> None:
        self.project, self.engine, self.table, self.origin = project, engine, table, origin
        self.schema = Schema() if table.file.external else project.lake.snapshot(table.name).schema
        # A day's rows can depend on the day before: through its types if it is the first, or by reading it.
        alone = table.name in table.inputs or not (self.schema or table.file.external)
        self.attempts = {each.day: replace(each, started=now()) for each in (started[:1] if alone else started)}
        days = list(self.attempts)
        self.known = project.attempts.partitions(table.name, days[0], days[-1])
        self.inputs = Inputs(project, engine, table, days)
        self.staged: dict[date | None, Staged] = {}

    def run(self) -> list[Attempt]:
        """The attempts that ended. Days after one that changed the table's schema are left to the next batch."""
        began = time.perf_counter()
        self._each(self._gate)
        self._audit(self._demands)
        self._each(self._stop_if_red)
        self._each(self._stage)
        self._audit(self._own_checks)
        try:
            self.inputs.confirm()
        except DqError as error:
            for day in self._open():
                self._end(day, "error", light="red", message=str(error))
        with settled(self.project, self.table) as snapshot:
            if snapshot.schema != self.schema:
                return []  # Another run changed the schema meanwhile, so these rows may have the wrong types.
            share = (time.perf_counter() - began - sum(each.seconds for each in self.attempts.values())) / len(
                self.attempts
            )
            ended = self._publish(snapshot, [replace(each, seconds=each.seconds + share) for each in self._judged()])
            record(self.project, self.table, ended)
        return ended

    def _open(self) -> list[date | None]:
        return [day for day, attempt in self.attempts.items() if attempt.outcome == "running"]

    def _note(self, day: date | None, **fields: Any) -> None:
        self.attempts[day] = replace(self.attempts[day], **fields)

    def _end(self, day: date | None, outcome: Outcome, **fields: Any) -> None:
        self._note(day, outcome=outcome, ended=now(), **fields)
        if outcome != "withheld":
            self.project.lake.discard(self.table.name, self.attempts[day].id)
            self._note(day, staging=None)

    def _each(self, step: Callable[[date | None], None]) -> None:
        """Takes each open day through a step. One day's error ends that day alone."""
        for day in self._open():
            began = time.perf_counter()
            try:
                step(day)
            except (DqError, OSError) as error:
                self._end(day, "error", light="red", message=str(error))
            self._note(day, seconds=self.attempts[day].seconds + time.perf_counter() - began)

    def _audit(self, audits_of: Callable[[date | None], list[Audit]]) -> None:
        planned: list[tuple[date | None, Audit]] = []
        self._each(lambda day: planned.extend((day, each) for each in audits_of(day)))
        for (day, _), results in zip(planned, run_audits(self.engine, [each for _, each in planned]), strict=True):
            self._add(day, *results)

    def _add(self, day: date | None, *results: Result) -> None:
        found = (*self.attempts[day].results, *results)
        findings = tuple(each.name for each in found if each.failed)
        self._note(day, results=found, findings=findings, light=light_of(found))

    def _gate(self, day: date | None) -> None:
        clearance = self.inputs.clearances[day]
        self._note(day, inputs=clearance.versions, signature=self.origin and self.origin.signature(day))
        if self.origin and not self.origin.located(day).files:
            if self.table.is_closed(day) and not self._had_rows(day):
                self._end(day, "closed", message="No data is expected on this day.")
            else:
                self._end(day, "missing", message=f"There is nothing at {self.origin.located(day).path}.")
        elif clearance.closed:
            self._end(day, "closed", message="No data is expected on this day.")
        elif clearance.blockers:
            self._end(day, "blocked", blockers=clearance.blockers, message=f"{clearance.blockers[0]}.")

    def _demands(self, day: date | None) -> list[Audit]:
        return [
            Audit(
                self.inputs.subject(name, self.inputs.shown(name, day), day), use.demands, self.table.file.allow_empty
            )
            for name, use in self.table.inputs.items()
            if use.demands and self.inputs.clearances[day].shown[name]
        ]

    def _stop_if_red(self, day: date | None) -> None:
        if self.attempts[day].light == "red":
            blocking = [each.name for each in self.attempts[day].results if each.failed and each.severity == "block"]
            self._end(day, "withheld", message=", ".join(blocking))

    def _stage(self, day: date | None) -> None:
        table, wanted = self.table, Wanted(Schema(self.table.file.columns), self.schema)
        folder = self.project.lake.staging(table.name, self.attempts[day].id)
        if self.origin is None:
            staged = staging.build(self.engine, table, day, self.inputs.feeding(day), wanted, folder)
        elif table.file.external:
            staged = staging.inspect(self.engine, self.origin, day, wanted)
        else:
            staged = staging.load(self.engine, self.origin, day, wanted, folder)
        self.staged[day] = staged
        files = len(self.origin.located(day).files) if self.origin and table.file.external else len(staged.files)
        self._note(day, rows=staged.rows, bytes=staged.bytes, files=files, schema=dict(staged.relation.schema))
        self._note(day, staging=str(folder) if staged.files else None, digest=self.origin and self.origin.digest(day))
        if not staged.rows and table.is_closed(day) and not self._had_rows(day):
            self._end(day, "closed", light=None, results=(), findings=(), message="No data is expected on this day.")

    def _own_checks(self, day: date | None) -> list[Audit]:
        table, rows = self.table, self.staged[day].relation
        built_in: list[Check] = []
        if table.partition:
            own = day_of(
                self.engine, rows, table.partition.column, table.row_timezone, table.file.source or ReadOptions()
            )
            built_in.append(InPartition(column=table.partition.column, day_of_row=own))
        return [Audit(self.inputs.subject(table.name, rows, day), [*built_in, *table.checks], table.file.allow_empty)]

    def _had_rows(self, day: date | None) -> bool:
        partition = self.known.get(day)
        # An external table keeps no published version once it is red, so staying empty keeps it red.
        emptied = partition and "not_emptied" in partition.latest.findings
        return bool(emptied or (partition and partition.published and partition.published.rows))

    def _judged(self) -> list[Attempt]:
        """Adds the checks that look at earlier days, in order, just as if each day had been run alone."""
        first, judged = next(iter(self.attempts)), []
        previous = self.project.attempts.published_before(self.table.name, first) if first else None
        for day in self.attempts:
            earlier = [
                each.published for key, each in self.known.items() if each.published and day and key and key < day
            ]
            previous = max(filter(None, [previous, *earlier[-1:]]), key=lambda each: str(each.day), default=None)
            own = self.known[day].published if day in self.known else None
            if day in self._open():
                self._add(day, *self._against_published(day, previous or own))
                self._stop_if_red(day)
            judged.append(attempt := self.attempts[day])
            if attempt.outcome == "running":
                previous = attempt
                if not self.table.file.external and self.schema.merged(Schema(attempt.schema)) != self.schema:
                    break
        return judged

    def _against_published(self, day: date | None, previous: Attempt | None) -> list[Result]:
        staged, table = self.staged[day], self.table
        before, implied = (
            Schema(previous.schema if previous else {}),
            table.partition.column if table.partition else None,
        )
        result = contract.judge_schema(staged.relation.schema, Schema(table.file.columns), before, self.schema, implied)
        if misfits := [each for name, each in staged.misfits.items() if name in result.columns]:
            result = with_evidence(self.engine, result, staged.relation.select(where=trees.any_of(misfits)))
        return [result] if table.file.allow_empty else [result, not_emptied(staged.rows, self._had_rows(day))]

    def _publish(self, snapshot: Snapshot, judged: list[Attempt]) -> list[Attempt]:
        passed = [each for each in judged if each.outcome == "running"]
        if self.table.file.external or not passed:
            done = [replace(each, outcome="published", ended=now()) for each in passed]
        else:
            parts = [(each, Part(each.day, each.id, self.staged[each.day].files)) for each in passed]
            try:
                done = publish(self.project, self.engine, self.table, snapshot, parts)
            except (DqError, OSError) as error:
                done = [replace(each, outcome="error", light="red", message=str(error), ended=now()) for each in passed]
        by_day = {each.day: each for each in done}
        return [by_day.get(each.day, each) for each in judged]
