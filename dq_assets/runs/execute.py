"""Runs a range of one table's partitions. Every run comes through here, however it was started."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date

from dq_assets.clock import now
from dq_assets.engines.engine import Engine
from dq_assets.ledger.attempts import Partitions
from dq_assets.ledger.records import Attempt, Run
from dq_assets.partitions import PartitionRef, days_between
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.runs.batch import CLOSED, Batch
from dq_assets.runs.inputs import span
from dq_assets.runs.recover import record, recovered
from dq_assets.sources.database_source import origin_of
from dq_assets.sources.file_source import Origin
from dq_assets.status.source_changes import changed_days, is_unproven
from dq_assets.status.view import StatusView

_BATCH_DAYS = 100
_FIRST_RETRY = 2  # Seconds. Each wait is twice the one before, up to a minute.


def run_table(
    project: Project,
    engine: Engine,
    table: Table,
    days: Sequence[date | None],
    run: Run,
    lease: str,
    on_progress: Callable[[int], None] = lambda days: None,
) -> list[Attempt]:
    """One attempt a day, in order. `lease` must be held until they have been reported."""
    for name in table.inputs:
        audit_if_changed(
            project, engine, project.tables[name], run, *(() if name in table.read_whole else span(table, name, days))
        )
    ended: list[Attempt] = []
    engine = engine.named(table.engine)
    with engine.scope():
        for done in _batches(project, engine, table, sorted(days, key=str), run, lease, table.file.retries):
            ended += done
            on_progress(len(done))
    return ended


def _batches(
    project: Project, engine: Engine, table: Table, days: Sequence[date | None], run: Run, lease: str, retries: int
) -> Iterator[list[Attempt]]:
    pending = [table.new_attempt(day, run, lease) for day in days]
    project.attempts.start(pending)
    origin = None
    while pending:
        origin = origin or (origin_of(engine, table, project.folder.root, days) if table.file.source else None)
        done = Batch(project, engine, table, origin, pending[:_BATCH_DAYS]).run(will_retry=retries > 0)
        if not done:  # Another run got in first, so the source must be looked at anew.
            origin = None
        del pending[: len(done)]
        if retries and (failed := [each for each in done if each.outcome == "error"]):
            project.attempts.mark_reported(failed)
            time.sleep(min(_FIRST_RETRY * 2 ** (table.file.retries - retries), 60))
            again = _batches(project, engine, table, [each.partition_key for each in failed], run, lease, retries - 1)
            later = {each.partition_key: each for batch in again for each in batch}
            done = [later.get(each.partition_key, each) for each in done]
        yield done


def audit_if_changed(
    project: Project, engine: Engine, table: Table, run: Run, first: date | None = None, last: date | None = None
) -> None:
    """An external table's verdict holds only for the files that it was given on."""
    if not table.file.external:
        return
    known = project.attempts.partitions(table.name, *((first, last) if table.partition else ()))
    with engine.scope():
        origin = origin_of(engine, table, project.folder.root)
        changed = [*changed_days(project, origin, known, known), *disproven_days(project, engine, origin, known)]
        # A closed day may be read with no verdict, but only while it is empty.
        unseen = (day for day in (days_between(first, last) if first and last else ()) if day not in known)
        changed += [day for day in unseen if table.is_closed(day) and table.covers(day) and origin.has_rows(day)]
    if changed:
        with project.database.lease() as lease:
            run_table(project, engine, table, changed, run, lease)


def disproven_days(project: Project, engine: Engine, origin: Origin, known: Partitions) -> list[date | None]:
    """Verdicts that `is_unproven` are rehearsed once. One that comes out the same stands, and nothing is rebuilt."""

    def verdict(attempt: Attempt) -> object:
        return attempt.outcome, attempt.rows, attempt.findings

    table, days = origin.table, []
    for old in (
        each.latest for each in known.values() if each.latest.light and table.covers(each.latest.partition_key)
    ):
        if is_unproven(origin, old) and not table.is_edited_since(old):
            attempt = table.new_attempt(old.partition_key, old.run)
            [would] = Batch(project, engine.named(table.engine), table, origin, [attempt]).rehearse()
            if verdict(would) == verdict(old):
                project.attempts.amend({old.id: origin.identity(old.partition_key)})
            else:
                days.append(old.partition_key)
    return days


def refuse_blocked(project: Project, table: Table, days: Sequence[date | None], run: Run) -> list[date | None]:
    """Records those of the days that are blocked, for a run that will not reach their step, and returns them."""
    view = StatusView(project)
    blocked = [
        Attempt(table.name, day, run, "", outcome="blocked", blockers=blockers, message=f"{blockers[0]}.")
        for day in (days if table.partition else [None])
        if table.covers(day) and (blockers := view.gate_result(table, day).blockers)
    ]
    if blocked:
        record_without_running(project, table, blocked)
    return [each.partition_key for each in blocked]


def record_closed(
    project: Project, table: Table, read: Mapping[date | None, Mapping[PartitionRef, str]], run: Run
) -> None:
    """For days whose inputs are closed, each with the versions that it would read. No run is needed to say so."""
    closed = [
        replace(table.new_attempt(day, run), outcome="closed", message=CLOSED, inputs=versions)
        for day, versions in read.items()
    ]
    record_without_running(project, table, closed)


def record_without_running(project: Project, table: Table, attempts: Sequence[Attempt]) -> None:
    ended = [replace(each, ended=now()) for each in attempts]
    with recovered(project, table):
        project.attempts.start(ended, reported=True)
        record(project, table, ended)
