"""A table's drift asset: measures the published days that need it, evaluates them in order, and stores the results."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from datetime import date
from functools import reduce
from itertools import groupby

import polars as pl
from sqlglot import exp

from dq_assets import privacy
from dq_assets.alerts.dedup import Deduplicator
from dq_assets.alerts.triggers.quality import alert_on_incidents
from dq_assets.drift import statistics
from dq_assets.drift.detect import diagnosis
from dq_assets.drift.detect.detectors import detector_of
from dq_assets.drift.detect.incidents import DayResult, IncidentTracker
from dq_assets.drift.measure import plan
from dq_assets.drift.measure.layers import followed_columns
from dq_assets.drift.measure.measurer import Measurer, day_ranges
from dq_assets.drift.measure.plan import DATE
from dq_assets.drift.measure.profile import Profile
from dq_assets.drift.series import HISTORY_DAYS, Catalogue, History
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.ledger.records import DriftDay, new_id
from dq_assets.partitions import add_days
from dq_assets.project.column_usage import usage_of
from dq_assets.project.drift import DRIFT, STATISTICS, DriftFingerprint
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.runs.published import PublishedTable
from dq_assets.sql import paths, trees
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import Schema
from dq_assets.status.drift import is_measured
from dq_assets.status.statistics import Statistics
from dq_assets.stores.delta.lake import Part


def update_drift(project: Project, engine: Engine, table: Table, days: Sequence[date]) -> None:
    """Evaluates these published days, and again every later one that has a result, since each rests on those before."""
    with project.database.lock(table.name + STATISTICS):
        try:
            _DriftRun(project, engine, table).run(days)
        except DqError as error:
            message = privacy.message_of(error, table.sensitive)
            raise DqError(f"`drift`: {message}", table.path) from None


class _DriftRun:
    def __init__(self, project: Project, engine: Engine, table: Table) -> None:
        assert table.file.drift
        self.project, self.engine, self.table, self.drift = project, engine, table, table.file.drift
        self.name, self.fingerprint = table.name + STATISTICS, DriftFingerprint.of(table)
        self.source = PublishedTable(project, engine, table)
        self.stored = Statistics(project, engine, table.name)
        self.snapshot = self.stored.snapshot
        self.records = {
            day: record for day, record in project.drift.days(table.name).items() if day in self.snapshot.files
        }
        versions = {key: self.source.partitions[key].published for key in self.source.readable() if table.covers(key)}
        self.published = {key or table.today(): version for key, version in versions.items() if version}
        self.versions = {day: version.id for day, version in self.published.items()}
        self.history = History(Catalogue(plan.renamed(self.drift)))
        self.profile = Profile(project.drift.profile(table.name))

    def run(self, days: Sequence[date]) -> None:
        requests = [request for request in self.project.drift.requests() if request.table == self.table.name]
        if not (asked := {day for day in days if day in self.versions or day in self.records}):
            return
        first = min(asked)
        evaluated = asked | {day for day, record in self.records.items() if day > first and record.limits_config}
        needed = sorted(
            day for day in {*self.versions, *self.records} if add_days(first, -HISTORY_DAYS) <= day <= max(evaluated)
        )
        scanned = {
            day
            for day in needed
            if day in self.versions and not is_measured(self.records.get(day), self.versions[day], self.fingerprint)
        }
        schema = Schema(next((version.schema for version in reversed(self.published.values())), {}))
        schemas = dict.fromkeys(Schema(version.schema) for version in self.published.values())
        seen = reduce(Schema.merged, schemas, Schema())
        for name in self.drift.named_columns() if seen else ():
            paths.resolve(seen, name)  # One that no day has had is a typo.
        if self.drift.top is not None:
            used = usage_of(self.project, self.table.name).top(followed_columns(self.drift, schema), self.drift.top)
            unused = (name for name in seen if name not in Schema(dict.fromkeys(used, "")))
            self.drift = self.drift.model_copy(update={"exclude": (*self.drift.exclude, *unused)})
        detector = detector_of(self.drift, self.table.path.parent)
        tracker = IncidentTracker(self.history, self.drift, detector, plan.fixed_limits(self.drift, schema))
        before = self.project.drift.incidents(self.table.name)
        tracker.resume(deepcopy(before), first)
        write_id, frames, parts, records = new_id(), statistics.Frames(self.history.catalogue), [], []
        try:
            for day in self._fill(needed, scanned):
                old = self.records.get(day)
                record = DriftDay(day, self.versions[day], self.fingerprint.values, "") if day in scanned else old
                assert record
                if day in evaluated:
                    step = tracker.step(day)
                    frame, record = frames.evaluated(step), _with_result(record, step, self.fingerprint.limits)
                elif day in scanned:
                    frame = frames.history(day, *self.history.of_day(day))
                else:
                    continue
                parts.append(self._staged(write_id, day, frame))
                records.append(record)
            self.source.confirm()
            self.project.lake.publish(self.name, self.snapshot, parts, statistics.SCHEMA, "day", [])
        finally:
            self.project.lake.discard(self.name, write_id)
        changed = [incident for incident in tracker.incidents if incident not in before]
        new, waiting = [incident for incident in changed if not incident.table], self.versions.keys() - evaluated
        with self.project.database.connect(write=True):
            self.project.drift.save(self.table.name, changed, records, self.profile.profiles)
            self.project.drift.answered(
                [request for request in requests if not any(request.first <= day <= request.last for day in waiting)]
            )
            alert_on_incidents(self.project, self.table, new, changed)
            alerts = Deduplicator(self.project, self.table.name + DRIFT)
            for alert in alerts.open_alerts("crashed"):
                alerts.resolve(alert, None, "It has run again.")

    def _fill(self, days: Sequence[date], scanned: set[date]) -> Iterator[date]:
        """Brings each day into the history, from the statistics table or else from the table's rows."""
        for scan, run in groupby(days, scanned.__contains__):
            if not scan:
                for part in day_ranges(dict.fromkeys(run, 1), columns=1, most_days=15):
                    with self.engine.scope():
                        added = statistics.add_stored(self.engine, self.history, self.stored.rows(part))
                    yield from added
                continue
            records, table = self.history.catalogue.series, self.table
            measurer = Measurer(
                self.engine.named(table.engine),
                self.drift,
                self._compared_rows,
                self.profile,
                records,
                table.sensitive,
                table.file.dialect,
            )
            # Each day has only the columns and fields that it was published with: a dropped one is not NULL.
            for columns, alike in groupby(run, lambda day: Schema(self.published[day].schema)):
                sizes = {day: self.published[day].rows or 0 for day in alike}
                for part in day_ranges(sizes, len(paths.leaves(columns))):
                    rows = replace(dated(self.source, part, columns), size=sum(sizes[day] for day in part))
                    yield from statistics.add_days(self.history, measurer.measure(rows, part))

    def _compared_rows(self, name: str, days: Sequence[date] | None) -> Relation:
        other = PublishedTable(self.project, self.engine, self.project.table(name))
        if days is None or not other.table.partition:
            return other.rows()
        return dated(other, [day for day in days if day in other.readable()], None)

    def _staged(self, write_id: str, day: date, frame: pl.DataFrame) -> Part:
        with self.engine.scope():
            written = self.engine.write(
                self.engine.from_frame(frame), self.project.lake.staging(self.name, write_id), str(day)
            )
        return Part(day, write_id, written.files)


def _with_result(record: DriftDay, result: DayResult, limits_config: str) -> DriftDay:
    evaluation = result.evaluation
    return replace(
        record,
        limits_config=limits_config,
        series=int(evaluation.live.sum()),
        evaluated=int(evaluation.evaluated.sum()),
        muted=int((evaluation.live & (evaluation.reason > diagnosis.LEARNING)).sum()),
        breaches=int(evaluation.breach.sum()),
        notes=tuple(result.notes),
    )


def dated(source: PublishedTable, days: Sequence[date], columns: Schema | None) -> Relation:
    """The days' rows, each with its day."""
    parts = []
    for day in days or [date.min]:
        rows = source.rows([day if source.table.partition else None] if days else [])
        schema = rows.schema.within(columns or rows.schema)
        parts.append(rows.select(*map(trees.column, schema), trees.named(trees.literal(day), DATE)))
    return Relation(exp.Subquery(this=trees.stacked(parts)), Schema({**schema, DATE: "DATE"}))
