"""Write-audit-publish for partitions that can be taken together: gate, stage, audit, publish, record."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from dq_assets import privacy
from dq_assets.audit import quarantine
from dq_assets.audit.run import Audit, Checked, run_audits
from dq_assets.checks.built_in import not_emptied
from dq_assets.clock import now
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.ledger.records import Attempt
from dq_assets.partitions import PartitionKey, in_order
from dq_assets.project.project import Project
from dq_assets.project.table import Table, downstream
from dq_assets.results import Result
from dq_assets.runs.audits import input_audits, partition_schema, row_audit, schema_audit
from dq_assets.runs.builders import build
from dq_assets.runs.inputs import Inputs
from dq_assets.runs.progress import Progress
from dq_assets.runs.reaudit import Reaudit
from dq_assets.runs.record import record, refresh_views
from dq_assets.runs.recover import Recovered, recovered
from dq_assets.runs.rejection import rejects, with_same_rows
from dq_assets.runs.styles import published_styles
from dq_assets.runs.waivers import Waivers
from dq_assets.sources.raw import RawRows
from dq_assets.sources.source import Source
from dq_assets.sql.types import Schema
from dq_assets.status.view import StatusView
from dq_assets.stores.ageing import LOOK_BACK, Ageing
from dq_assets.stores.records import KeptRows, Staged

BATCH_SIZE = 100  # Partitions.
CLOSED = "No data is expected on this day."
_NO_ROWS = "The source has no rows for this day."


class Batch:
    """Each partition is built alone. They share the reading of a source, the measuring and the commit."""

    def __init__(
        self,
        project: Project,
        engine: Engine,
        table: Table,
        source: Source | None,
        started: Sequence[Attempt],
        reaudits: Mapping[PartitionKey, Reaudit] | None = None,
    ) -> None:
        """It takes the first of `started`, and as many more as it can. Those in `reaudits` are not loaded or built."""
        self.project, self.engine, self.table, self.source = project, engine, table, source
        self.store, self.ledger, first = table.store, project.attempts, started[0].partition_key
        self.snapshot = self.store.snapshot()
        styles = published_styles(self.ledger, table, source, first) if source else frozenset()
        self.expected = self.store.expected(self._published_schema(first), styles)
        # A partition can depend on the one before: by reading it, or through its types if that is the first.
        is_alone = table.runs_in_order or self.store.is_new(self.snapshot)
        self.progress = Progress(engine, table, started[: 1 if is_alone else BATCH_SIZE])
        self.attempts, self.keys = self.progress.attempts, list(self.progress.attempts)
        self.key_range = table.scheme.shift(first, -LOOK_BACK), self.keys[-1]
        self.partitions = self.store.verify(self.ledger, self.key_range, self.snapshot).partitions
        self.inputs, self.waivers = Inputs(project, engine, table, self.keys), Waivers(self.ledger, table)
        self.reaudits = dict(reaudits or {})
        self.staged: dict[PartitionKey, Staged] = {}
        self.checked: dict[PartitionKey, list[Checked]] = {}  # By the last audit.
        self.losses: dict[PartitionKey, str] = {}  # What a partition would lose, in words.
        self.rejected: dict[str, str] = {}  # Published versions, each with the attempt that found it to fail.

    def run(self, will_retry: bool = False) -> list[Attempt]:
        """The attempts that ended. Those after one that changed the table's schema are left to the next batch."""
        began, table = time.perf_counter(), self.table
        self._stage_and_audit()
        with recovered(self.project, table, self.key_range) as current:
            if self._is_overtaken(current):
                return []
            self.snapshot, self.partitions = current.snapshot, current.partitions
            shared = time.perf_counter() - began - sum(attempt.seconds for attempt in self.attempts.values())
            share = shared / len(self.keys)
            audited = [replace(attempt, seconds=attempt.seconds + share) for attempt in self._audit_in_order()]
            ended = self._publish(audited)
            with self.project.database.connect(write=True):
                self.ledger.amend({id_: {"rejected_by": red_id} for id_, red_id in self.rejected.items()})
                record(self.project, table, ended, will_retry)
        if self.rejected:
            refresh_views(self.project, StatusView(self.project), downstream(self.project.tables, [table.name]))
        return ended

    def dry_run(self) -> list[Attempt]:
        """The attempts as they would end. Nothing is kept."""
        try:
            self._stage_and_audit()
            attempts = self._audit_in_order()
            return [
                replace(attempt, outcome="published") if attempt.outcome == "running" else attempt
                for attempt in attempts
            ]
        finally:
            for attempt in self.attempts.values():
                self.store.discard(attempt.id)

    def _stage_and_audit(self) -> None:
        """All that needs no lock on the table."""
        step = self.progress.run_step
        step(self._gate)
        self._audit(self._input_audits)
        step(self._stop_if_red)
        step(self._stage)
        if self.table.quarantines:
            self._audit(lambda key: self._row_audits(key, quarantining=True))
            step(self._quarantine)
        self._audit(lambda key: self._row_audits(key, quarantining=False))
        step(self._end_if_skipped)
        step(self._recall_quarantine)
        try:
            self.inputs.confirm()
        except DqError as error:
            self.progress.fail(self.progress.running(), error)

    # Gate

    def _gate(self, key: PartitionKey) -> None:
        table, source, gate = self.table, self.source, self.inputs.gate_results[key]
        self.progress.update(key, inputs=gate.versions, partial=gate.partial or not table.scheme.is_over(key))
        if source:
            self.progress.update(key, signature=source.signature(key))
            checks = table.fingerprint_on(key).checks
            if kept := self._ageing(source).rows_to_audit_instead(self.engine, self.snapshot, key, checks):
                self.reaudits[key] = Reaudit(kept, self.partitions[key].latest)
        if key in self.reaudits:
            self.progress.update(key, **self.reaudits[key].fields(table, gate.versions))
        elif source and self._end_if_absent(source, key):
            return
        if gate.closed and self._had_rows(key):
            raise DqError("Its inputs are closed on this day, but a version with rows is published. Fix the calendar.")
        if gate.closed:
            self.progress.end(key, "closed", CLOSED)
        elif gate.blockers:
            self.progress.end(key, "blocked", f"{gate.blockers[0]}.", blockers=gate.blockers)

    def _end_if_absent(self, source: Source, key: PartitionKey) -> bool:
        if not self._has_nothing(source, key):
            if not (marker := source.missing_marker(key)):
                return False
            # With no signature, it counts as changed until the marker comes.
            self.progress.end(key, "missing", f"Its files are not ready: there is no {marker}.", signature=None)
        elif self.table.is_closed(key) and not self._had_rows(key):
            self.progress.end(key, "closed", CLOSED)
        elif source.exists(key):
            self.progress.end(key, "missing", _NO_ROWS, rows=0)
        else:
            self.progress.end(key, "missing", f"There is nothing at {source.location(key)}.")
        return True

    def _has_nothing(self, source: Source, key: PartitionKey) -> bool:
        if not source.exists(key):
            return True
        if self._had_rows(key):
            return self._ageing(source).may_be_empty(key)
        return not self.table.file.allow_empty and source.is_awaited(key)

    # Stage

    def _stage(self, key: PartitionKey) -> None:
        table, source = self.table, None if key in self.reaudits else self.source
        if source:
            self.progress.update(key, **source.identity(key))  # First, so that an error has it too.
            staged = self.store.stage_source(self.engine, source, self.attempts[key], self.expected)
        elif key in self.reaudits:
            staged = self._stage_kept(key, self.reaudits[key].kept)
        else:
            staged = build(self.engine, table, self.attempts[key], self.inputs.feeding(key), self.expected)
        privacy.check_spelling(table.file.sensitive, staged.relation.schema)
        self._note_staged(key, staged)
        if source:
            self._note_source(source, key, staged)
        if not staged.rows and not self._had_rows(key):
            if table.is_closed(key) or self.inputs.gate_results[key].partly_closed:
                self.progress.end(key, "closed", CLOSED)
            elif table.file.days_sharing_files and not table.file.allow_empty:
                self.progress.end(key, "missing", _NO_ROWS)

    def _stage_kept(self, key: PartitionKey, kept: KeptRows) -> Staged:
        """The rows that its version set aside stay in quarantine."""
        if kept.version and kept.version.quarantined:
            self.store.inherit_quarantine(kept.version, self.attempts[key])
            self.progress.update(key, quarantined=kept.version.quarantined)
        if kept.version and self.table.was_cut_short(kept.version):
            self.losses[key] = "they were read before the day was over, so later ones may be lacking"
        if kept.lost_files:
            self.losses[key] = f"{kept.lost_files:,} of its files are lost from the lake"
        with self.engine.scope():
            return self.store.stage(self.engine, RawRows(kept.rows), self.attempts[key], self.expected)

    def _note_staged(self, key: PartitionKey, staged: Staged) -> None:
        self.staged[key] = staged
        volumes = {"rows": staged.rows, "bytes": staged.bytes, "files": staged.file_count}
        self.progress.update(key, **volumes, schema=dict(staged.relation.schema), staging=staged.location)

    def _note_source(self, source: Source, key: PartitionKey, staged: Staged) -> None:
        expected, notes, ageing = self.expected, staged.notes, self._ageing(source)
        self.progress.update(key, styles=tuple(sorted(notes.styles)), left_out=notes.left_out)
        if not source.is_shared:  # Else all partitions were read together.
            types = self.store.types_after(expected.published, staged)
            self.expected = replace(expected, published=types, styles=expected.styles | notes.styles)
        self.losses[key] = ageing.loss(self.engine, self.snapshot, key, staged)
        self.progress.update(key, remainder=ageing.remainder_to_record(key, staged))

    # Audit

    def _input_audits(self, key: PartitionKey) -> list[Audit]:
        is_rollback = key in self.reaudits and self.reaudits[key].is_rollback
        if is_rollback and self.attempts[key].inputs != self.inputs.gate_results[key].versions:
            return []  # Those that its rows were built from have been replaced.
        return input_audits(self.table, self.inputs, key)

    def _row_audits(self, key: PartitionKey, quarantining: bool) -> list[Audit]:
        return [row_audit(self.engine, self.table, self.inputs, key, self.staged[key], quarantining)]

    def _audit(self, audits_of: Callable[[PartitionKey], list[Audit]]) -> None:
        """Measures all running partitions together."""
        planned: list[tuple[PartitionKey, Audit]] = []
        self.progress.run_step(lambda key: planned.extend((key, audit) for audit in audits_of(key)))
        try:
            with self.progress.time_limit(self.progress.running()):
                audited = run_audits(self.engine, [audit for _, audit in planned])
        except DqError as error:
            self.progress.fail(self.progress.running(), error)
            return
        for (key, _), checks in zip(planned, audited, strict=True):
            self.checked[key] = checks
            self._add(key, *(checked.result for checked in checks))

    def _add(self, key: PartitionKey, *results: Result) -> None:
        kept = self.reaudits[key].kept if key in self.reaudits else None
        self.progress.add(key, *self.waivers.applied(self.attempts[key], results, kept))

    def _quarantine(self, key: PartitionKey) -> None:
        attempt, before = self.attempts[key], self.staged[key]
        total = before.rows + attempt.quarantined
        if split := quarantine.split_rows(before.relation, self.checked[key]):
            bad = self.store.quarantine(self.engine, attempt, split.bad)
            # It is typed again, since a column may fit its type once the bad rows are gone.
            notes, expected = before.notes, replace(self.expected, styles=self.expected.styles | before.notes.styles)
            good = RawRows(
                split.good, notes.untyped, left_out=notes.left_out, error_cells=notes.error_cells, styles=notes.styles
            )
            self._note_staged(key, self.store.stage(self.engine, good, attempt, expected, replacing=before))
            moved = {checked.result.name for checked in self.checked[key] if checked.fault}
            results = tuple(
                quarantine.pointing_at(bad, result) if result.name in moved else result for result in attempt.results
            )
            self.progress.update(key, quarantined=attempt.quarantined + (bad.size or 0), results=results)
        self._add(key, quarantine.share_result(self.attempts[key].quarantined, total, self.table.file.max_quarantined))

    def _recall_quarantine(self, key: PartitionKey) -> None:
        """Kept rows pass a check whose bad rows were set aside, but its finding still holds."""
        version, attempt = self.reaudits[key].kept.version if key in self.reaudits else None, self.attempts[key]
        if version and version.quarantined:
            recalled = {
                result.name: result
                for result in self.project.results(version)
                if result.failed and result.severity == "quarantine" and result.name not in attempt.findings
            }
            others = tuple(result for result in attempt.results if result.name not in recalled)
            self.progress.update(key, results=others)
            self._add(key, *recalled.values())

    def _end_if_skipped(self, key: PartitionKey) -> None:
        """A shared source has passed this partition over. Only a check that asks for rows makes that red."""
        is_skipped = self.source and self.source.is_shared and not (self.staged[key].rows or self._had_rows(key))
        is_refused = any(result.blocks and result.status == "fail" for result in self.attempts[key].results)
        if is_skipped and not is_refused and not self.table.file.allow_empty:
            self.progress.end(key, "missing", _NO_ROWS)

    def _stop_if_red(self, key: PartitionKey) -> None:
        red, version = self.attempts[key], self._published(key)
        if not (blocking := [result.name for result in red.results if result.blocks]):
            return
        if version and not version.rejected_by and self.table.is_edited_since(version):
            partition = self.partitions[key]
            kept = None if partition.altered else self.store.current_rows(self.engine, self.snapshot, partition)
            if rejects(self.engine, self.table, self.inputs, self.waivers, red, version, kept):
                self.rejected |= dict.fromkeys(with_same_rows(self.ledger, version), red.id)
        self.progress.end(key, "withheld", ", ".join(blocking))

    def _audit_in_order(self) -> list[Attempt]:
        """Adds the checks that look at earlier partitions, just as if each had been run alone."""
        first, schema, done = self.keys[0], self.snapshot.schema, list[Attempt]()
        older = [] if self.store.is_new(self.snapshot) else self.ledger.published_before(self.table.name, first, 2)
        versions = {key: old.published for key, old in self.partitions.items() if old.published and not old.altered}
        for key in self.keys:
            if self.attempts[key].outcome == "running":
                between = in_order(other for other in versions if first and other and key and first <= other < key)
                earlier = [*older, *(versions[other] for other in between)][-2:]
                self._audit_against_published(key, earlier, versions.get(key))
            attempt = self.attempts[key]
            if attempt.outcome == "running":
                versions[key] = attempt
                if (new_schema := self.store.schema_with(self.snapshot, Schema(attempt.schema))) != schema:
                    # Only published partitions are rewritten in a new type, so those before it are published first.
                    must_wait = any(other.outcome == "running" for other in done)
                    return done if must_wait and schema.stored_differently(new_schema) else [*done, attempt]
            done.append(attempt)
        return done

    def _audit_against_published(self, key: PartitionKey, earlier: Sequence[Attempt], replaced: Attempt | None) -> None:
        table, staged, loss = self.table, self.staged[key], self.losses.get(key, "")
        had_rows = self._had_rows(key) and not table.file.allow_empty
        if key in self.reaudits and self.reaudits[key].is_rollback:  # It is held to its own time, not to what followed.
            earlier, replaced, had_rows = [], self.reaudits[key].kept.version, False
        schema = partition_schema(self.engine, table, staged.relation, self._published_schema(key), earlier, replaced)
        if schema != staged.relation.schema:
            self.progress.update(key, schema=dict(schema))
            staged = replace(staged, relation=staged.relation.conformed(schema))
        audit = schema_audit(table, self.inputs, key, staged, self.snapshot.schema, earlier, replaced)
        self._add(key, *(checked.result for checked in run_audits(self.engine, [audit])[0]))
        if table.checks_for_lost_rows or loss:
            self._add(key, not_emptied(staged.rows, had_rows, loss))
        self._stop_if_red(key)

    # Publish

    def _is_overtaken(self, current: Recovered) -> bool:
        """Whether another run got in first, with a new schema or with a later look at one of these partitions."""
        if current.snapshot.schema != self.snapshot.schema:
            return True
        if any(current.snapshot.files.get(key) != self.snapshot.files.get(key) for key in self.reaudits):
            return True
        others = (current.partitions[key].latest for key in self.keys if key in current.partitions)
        return any(
            other.light and self.attempts[other.partition_key].started < other.started < now() for other in others
        )

    def _publish(self, attempts: list[Attempt]) -> list[Attempt]:
        if not (passed := [attempt for attempt in attempts if attempt.outcome == "running"]):
            return attempts
        try:
            staged = [(attempt, self.staged[attempt.partition_key].files) for attempt in passed]
            ended = self.store.publish(self.engine, self.ledger, self.snapshot, staged)
        except (DqError, OSError) as error:
            message = privacy.message_of(error, self.table.sensitive)
            ended = [replace(attempt, outcome="error", light="red", message=message, ended=now()) for attempt in passed]
        by_id = {attempt.id: attempt for attempt in ended}
        return [by_id.get(attempt.id, attempt) for attempt in attempts]

    def _ageing(self, source: Source) -> Ageing:
        return Ageing(self.store, source, self.ledger, self.partitions)

    def _published(self, key: PartitionKey) -> Attempt | None:
        return self.partitions[key].published if key in self.partitions else None

    def _published_schema(self, key: PartitionKey) -> Schema:
        return self.store.published_schema(self.ledger, self.snapshot, key)

    def _had_rows(self, key: PartitionKey) -> bool:
        version = self._published(key)
        return bool(version.rows if version else self.snapshot.rows.get(key))
