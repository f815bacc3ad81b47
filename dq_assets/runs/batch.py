"""The one path, for days that can be taken together: gate, stage, audit, publish, record."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from pathlib import Path

from dq_assets import privacy
from dq_assets.audit import quarantine
from dq_assets.audit.run import Audit, Checked, run_audits
from dq_assets.checks.built_in import not_emptied
from dq_assets.clock import now
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.ledger.records import Attempt
from dq_assets.project.project import Project
from dq_assets.project.table import Table, downstream
from dq_assets.results import Result
from dq_assets.runs import audits, staging
from dq_assets.runs.inputs import Inputs
from dq_assets.runs.progress import Progress
from dq_assets.runs.recover import Recovered, record, recovered, refresh_views
from dq_assets.runs.rejection import rejects, with_same_rows
from dq_assets.runs.staging import Staged
from dq_assets.runs.stored_rows import StoredRows, in_place
from dq_assets.runs.styles import settled_styles
from dq_assets.runs.waivers import Waivers
from dq_assets.sources.file_source import Origin
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import Schema
from dq_assets.status import ageing
from dq_assets.status.observe import observe
from dq_assets.status.view import StatusView
from dq_assets.storage import link
from dq_assets.stores.delta.lake import Part, Snapshot
from dq_assets.stores.delta.publish import publish

Day = date | None
CLOSED = "No data is expected on this day."
_NO_ROWS = "The source has no rows for this day."


class Batch:
    def __init__(
        self,
        project: Project,
        engine: Engine,
        table: Table,
        origin: Origin | None,
        started: Sequence[Attempt],
        stored: Mapping[Day, StoredRows] | None = None,
    ) -> None:
        """A day in `stored` takes those rows, and is neither loaded nor built."""
        self.project, self.engine, self.table, self.origin = project, engine, table, origin
        self.lake = Snapshot() if table.file.external else project.lake.snapshot(table.name)
        self.wanted = staging.wanted_by(
            table,
            self._types(started[0].partition_key),
            settled_styles(project, table, origin, started[0].partition_key),
        )
        # A day can depend on the day before: by reading it, or through its types if it is the first.
        alone = table.runs_in_order or not (self.lake.schema or table.file.external)
        self.progress = Progress(project, engine, table, started[:1] if alone else started)
        self.attempts = self.progress.attempts
        self.days, self.stored = list(self.attempts), dict(stored or {})
        self.span = self.days[0] and self.days[0] - timedelta(ageing.LOOK_BACK), self.days[-1]
        self.known = observe(project, table, *self.span, self.lake).partitions
        self.inputs = Inputs(project, engine, table, self.days)
        self.waivers = Waivers(project, table)
        self.staged: dict[Day, Staged] = {}
        self.findings: dict[Day, list[Checked]] = {}
        self.losses: dict[Day, str] = {}  # What a day would lose, in words.
        self.rejected: dict[str, str] = {}  # Published versions, each with the attempt that found it to fail.

    def run(self, will_retry: bool = False) -> list[Attempt]:
        """The attempts that ended. Days after one that changed the table's schema are left to the next batch."""
        began, table = time.perf_counter(), self.table
        self._stage_and_audit()
        with recovered(self.project, table, *self.span) as current:
            if self._overtaken(current):
                return []
            shared = time.perf_counter() - began - sum(each.seconds for each in self.attempts.values())
            judged = [replace(each, seconds=each.seconds + shared / len(self.days)) for each in self._judged()]
            ended = self._publish(current.snapshot, judged)
            with self.project.database.connect(write=True):
                self.project.attempts.amend({id_: {"rejected_by": by} for id_, by in self.rejected.items()})
                record(self.project, table, ended, will_retry)
        if self.rejected:
            refresh_views(self.project, StatusView(self.project), downstream(self.project.tables, [table.name]))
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

    def _types(self, day: Day) -> Schema:
        """Those that the table has published. An external one has no lake, so its last day stands for it."""
        if not self.table.file.external:
            return self.lake.schema
        versions = self.project.attempts.published_before(self.table.name, day, 1)
        return Schema(versions[0].schema if versions else {})

    def _stage_and_audit(self) -> None:
        table, inputs = self.table, self.inputs
        self.progress.each(self._gate)
        self._audit(lambda day: audits.input_checks(table, inputs, day) if self._has_its_inputs(day) else [])
        self.progress.each(self._stop_if_red)
        self.progress.each(self._stage)
        if table.quarantines:
            self._audit(lambda day: [audits.own(self.engine, table, inputs, day, self.staged[day], quarantining=True)])
            self.progress.each(self._quarantine)
        self._audit(lambda day: [audits.own(self.engine, table, inputs, day, self.staged[day], quarantining=False)])
        self.progress.each(self._end_if_skipped)
        self.progress.each(self._recall_quarantine)
        try:
            inputs.confirm()
        except DqError as error:
            for day in self.progress.running():
                self.progress.fail(day, error)

    def _has_its_inputs(self, day: Day) -> bool:
        """Those that a rollback's rows were built from may have been replaced."""
        stored = self.stored.get(day)
        return (
            not (stored and stored.is_rollback) or self.attempts[day].inputs == self.inputs.gate_results[day].versions
        )

    def _add(self, day: Day, *results: Result) -> None:
        self.progress.add(day, *self.waivers.applied(self.attempts[day], results, self.stored.get(day)))

    def _audit(self, audits_of: Callable[[Day], list[Audit]]) -> None:
        planned: list[tuple[Day, Audit]] = []
        self.progress.each(lambda day: planned.extend((day, each) for each in audits_of(day)))
        try:
            with self.progress.time_limit(self.progress.running()):
                audited = run_audits(self.engine, [each for _, each in planned])
        except DqError as error:
            for day in self.progress.running():
                self.progress.fail(day, error)
            return
        for (day, _), findings in zip(planned, audited, strict=True):
            self.findings[day] = findings
            self._add(day, *(each.result for each in findings))

    def _gate(self, day: Day) -> None:
        table, origin, gate_result = self.table, self.origin, self.inputs.gate_results[day]
        self.progress.note(day, inputs=gate_result.versions, partial=gate_result.partial or not table.is_over(day))
        if origin:
            self.progress.note(day, signature=origin.signature(day))
            if kept := ageing.kept_instead(self.project, self.engine, origin, self.lake, self.known, day):
                self.stored[day] = kept
        if day in self.stored:
            self.progress.note(day, **self.stored[day].fields(table, gate_result.versions))
        elif origin and self._has_nothing(origin, day):
            if table.is_closed(day) and not self._had_rows(day):
                return self.progress.end(day, "closed", CLOSED)
            if origin.is_there(day):
                return self.progress.end(day, "missing", _NO_ROWS, rows=0)
            return self.progress.end(day, "missing", f"There is nothing at {origin.located(day).path}.")
        elif origin and (marker := origin.ready_file(day)) and not marker.exists():
            # With no signature, it counts as changed until the marker comes.
            return self.progress.end(day, "missing", f"Its files are not ready: there is no {marker}.", signature=None)
        if gate_result.closed and self._had_rows(day):
            raise DqError("Its inputs are closed on this day, but a version with rows is published. Fix the calendar.")
        if gate_result.closed:
            self.progress.end(day, "closed", CLOSED)
        elif gate_result.blockers:
            self.progress.end(day, "blocked", f"{gate_result.blockers[0]}.", blockers=gate_result.blockers)
        return None

    def _has_nothing(self, origin: Origin, day: Day) -> bool:
        if not origin.is_there(day):
            return True
        if self._had_rows(day):  # If its rows have left an external table, or were deleted, `not_emptied` will tell.
            version = self.known[day].published if day in self.known else None
            return ageing.has_left(origin, version, day) and bool(self.table.file.load or origin.source.rolling)
        return not self.table.file.allow_empty and origin.is_awaited(day)

    def _end_if_skipped(self, day: Day) -> None:
        """A source of many days has passed this one over. Only a check that asks for rows makes that red."""
        skipped = self.origin and self.origin.shared and not (self.staged[day].rows or self._had_rows(day))
        refused = any(result.blocks and result.status == "fail" for result in self.attempts[day].results)
        if skipped and not refused and not self.table.file.allow_empty:
            self.progress.end(day, "missing", _NO_ROWS)

    def _stop_if_red(self, day: Day) -> None:
        if blocking := [each.name for each in self.attempts[day].results if each.blocks]:
            red, version = self.attempts[day], self.known[day].published if day in self.known else None
            if version and not version.rejected_by and self.table.is_edited_since(version):
                rows = self._published_rows(day)
                if rejects(self.engine, self.table, self.inputs, self.waivers, red, version, rows):
                    self.rejected |= dict.fromkeys(with_same_rows(self.project, version), red.id)
            self.progress.end(day, "withheld", ", ".join(blocking))

    def _stage(self, day: Day) -> None:
        table, folder = self.table, self.project.lake.staging(self.table.name, self.attempts[day].id)
        origin = None if day in self.stored else self.origin
        if day in self.stored:
            staged = self._stage_stored(day, self.stored[day], folder)
        elif origin is None:
            staged = staging.build(self.engine, table, day, self.inputs.feeding(day), self.wanted, folder)
        else:
            self.progress.note(day, **origin.identity(day))  # First, so that an error has it too.
            if table.file.external:
                staged = staging.inspect(self.engine, origin, day, self.wanted)
            else:
                staged = staging.load(self.engine, origin, day, self.wanted, folder)
        privacy.check_spelling(table.file.sensitive, staged.relation.schema)
        self._staged(day, staged)
        self.progress.note(day, staging=str(folder) if staged.files else None)
        if origin:
            self.progress.note(day, styles=tuple(sorted(staged.remarks.styles)), left_out=staged.remarks.left_out)
            if not origin.shared:  # Else all days were read together.
                self.wanted = staging.wanted_after(table, self.wanted, staged)
        if origin and (whole := ageing.whole_version(self.project, origin, self.known.get(day))):
            self._look_for_ageing(origin, whole, staged)
        if not staged.rows and not self._had_rows(day):
            if table.is_closed(day) or self.inputs.gate_results[day].partly_closed:
                self.progress.end(day, "closed", CLOSED)
            elif table.file.days_sharing_files and not table.file.allow_empty:
                self.progress.end(day, "missing", _NO_ROWS)

    def _look_for_ageing(self, origin: Origin, whole: Attempt, staged: Staged) -> None:
        day = whole.partition_key
        if not (self.table.file.external and origin.source.rolling):
            rows = partial(self._published_rows, day)
            self.losses[day] = ageing.loss_by_ageing(self.engine, origin, self.known, whole, staged.relation, rows)
        elif ageing.has_shrunk(origin, self.known, whole, staged.rows):  # It may, but what is built from it must not.
            self.progress.note(day, remainder=ageing.remainder_of(origin, day))

    def _stage_stored(self, day: Day, stored: StoredRows, folder: Path) -> Staged:
        """The rows that its version set aside stay in quarantine."""
        lake, name, version = self.project.lake, self.table.name, stored.version
        if version and version.quarantined:
            for index, file in enumerate(lake.quarantined_files(name, version.id)):
                link(file, lake.quarantine(name, self.attempts[day].id) / f"earlier-{index}.parquet")
            self.progress.note(day, quarantined=version.quarantined)
        if version and self.table.was_cut_short(version):
            self.losses[day] = "they were read before the day was over, so later ones may be lacking"
        if stored.lost_files:
            self.losses[day] = f"{stored.lost_files:,} of its files are lost from the lake"
        return staging.copy(self.engine, stored.rows, self.wanted, folder)

    def _recall_quarantine(self, day: Day) -> None:
        """Stored rows pass a check whose bad rows were set aside, but what it found still stands."""
        if (stored := self.stored.get(day)) and stored.version and stored.version.quarantined:
            [version], attempt = self.project.attempts.with_results([stored.version]), self.attempts[day]
            found = [each for each in version.results if each.failed and each.severity == "quarantine"]
            recalled = {each.name: each for each in found if each.name not in attempt.findings}
            self.progress.note(day, results=tuple(each for each in attempt.results if each.name not in recalled))
            self._add(day, *recalled.values())

    def _published_rows(self, day: Day) -> Relation | None:
        if self.table.file.external or self.known[day].altered:
            return None
        return in_place(self.project, self.engine, self.table, self.lake, self.known[day]).rows

    def _staged(self, day: Day, staged: Staged) -> None:
        self.staged[day] = staged
        files = len(self.origin.located(day).files) if self.origin and self.table.file.external else len(staged.files)
        self.progress.note(day, rows=staged.rows, bytes=staged.bytes, files=files, schema=dict(staged.relation.schema))

    def _quarantine(self, day: Day) -> None:
        attempt, before = self.attempts[day], self.staged[day]
        total = before.rows + attempt.quarantined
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
            self.progress.note(day, quarantined=attempt.quarantined + bad.rows, results=tuple(results))
        self._add(day, quarantine.judge_share(self.attempts[day].quarantined, total, self.table.file.max_quarantined))

    def _had_rows(self, day: Day) -> bool:
        version = self.known[day].published if day in self.known else None
        return bool(version.rows if version else self.lake.rows.get(day))

    def _overtaken(self, current: Recovered) -> bool:
        """Whether another run got in first, with a new schema or with a later look at one of these days."""
        rewritten = any(current.snapshot.files.get(day) != self.lake.files.get(day) for day in self.stored)
        stale_types = current.snapshot.schema != self.lake.schema
        self.lake, self.known = current.snapshot, current.partitions
        looks = ((self.attempts[day], each.latest) for day, each in self.known.items() if day in self.attempts)
        return stale_types or rewritten or any(new.light and own.started < new.started < now() for own, new in looks)

    def _judged(self) -> list[Attempt]:
        """Adds the checks that look at earlier days, in order, just as if each day had been run alone."""
        table, first, judged = self.table, self.days[0], []
        rebuilding = not table.file.external and self.lake.version is None
        older = [] if rebuilding else self.project.attempts.published_before(table.name, first, 2)
        versions = {day: each.published for day, each in self.known.items() if each.published and not each.altered}
        for day in self.days:
            between = sorted(key for key in versions if key and first and day and first <= key < day)
            if self.attempts[day].outcome == "running":
                self._against_published(day, [*older, *(versions[key] for key in between)][-2:], versions.get(day))
            judged.append(attempt := self.attempts[day])
            if attempt.outcome == "running":
                versions[day] = attempt
                schema = self.lake.schema.merged(Schema(attempt.schema))
                if not table.file.external and schema != self.lake.schema:
                    # Only published days are rewritten in a new type, so those before it are published first.
                    others = any(other.outcome == "running" for other in judged[:-1])
                    return judged[:-1] if others and self.lake.schema.stored_differently(schema) else judged
        return judged

    def _against_published(self, day: Day, earlier: Sequence[Attempt], own: Attempt | None) -> None:
        table, staged, stored = self.table, self.staged[day], self.stored.get(day)
        had_rows, loss = self._had_rows(day) and not table.file.allow_empty, self.losses.get(day, "")
        if stored and stored.is_rollback:  # It is held to its own time, not to what has replaced it.
            earlier, own, had_rows = [], stored.version, False
        columns = audits.own_columns(self.engine, table, staged.relation, self._types(day), earlier, own)
        if columns != staged.relation.schema:
            self.progress.note(day, schema=dict(columns))
            staged = replace(staged, relation=staged.relation.conformed(columns))
        audit = audits.schema(table, self.inputs, day, staged, self.lake.schema, earlier, own)
        self._add(day, *(each.result for each in run_audits(self.engine, [audit])[0]))
        if table.checks_for_lost_rows or loss:
            self._add(day, not_emptied(staged.rows, had_rows, loss))
        self._stop_if_red(day)

    def _publish(self, snapshot: Snapshot, judged: list[Attempt]) -> list[Attempt]:
        passed = [each for each in judged if each.outcome == "running"]
        if self.table.file.external or not passed:
            done = [replace(each, outcome="published", ended=now()) for each in passed]
        else:
            parts = [
                (each, Part(each.partition_key, each.id, self.staged[each.partition_key].files)) for each in passed
            ]
            try:
                done = publish(self.project, self.engine, self.table, snapshot, parts)
            except (DqError, OSError) as error:
                message = privacy.message_of(error, self.table.sensitive)
                done = [replace(each, outcome="error", light="red", message=message, ended=now()) for each in passed]
        by_day = {each.partition_key: each for each in done}
        return [by_day.get(each.partition_key, each) for each in judged]
