"""Runs a range of one table's partitions. Every run comes through here, however it was started."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from dq_assets.clock import now
from dq_assets.engines.engine import Engine
from dq_assets.ledger.attempts import Partitions
from dq_assets.ledger.records import Attempt, Run
from dq_assets.partitions import ALL_KEYS, KeyRange, PartitionKey, PartitionRef, in_order
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.runs.batch import CLOSED, Batch
from dq_assets.runs.inputs import needed_range
from dq_assets.runs.record import record
from dq_assets.runs.recover import recovered
from dq_assets.sources.registry import open_source
from dq_assets.sources.source import Source
from dq_assets.status.view import StatusView

_FIRST_RETRY, _LONGEST_RETRY = 2, 60  # Seconds. Each wait is twice the one before.


def run_table(
    project: Project,
    engine: Engine,
    table: Table,
    keys: Sequence[PartitionKey],
    run: Run,
    lease: str,
    on_progress: Callable[[int], None] = lambda partitions: None,
) -> list[Attempt]:
    """One attempt a partition, in order. `lease` must be held until they have been reported."""
    for other in map(project.tables.__getitem__, table.inputs):
        needed = ALL_KEYS if other.name in table.read_whole else needed_range(table, other, keys)
        audit_if_changed(project, engine, other, run, needed)
    ended: list[Attempt] = []
    engine = engine.named(table.engine)
    with engine.scope():
        for attempts in _run_batches(project, engine, table, in_order(keys), run, lease, table.file.retries):
            ended += attempts
            on_progress(len(attempts))
    return ended


def _run_batches(
    project: Project, engine: Engine, table: Table, keys: Sequence[PartitionKey], run: Run, lease: str, retries: int
) -> Iterator[list[Attempt]]:
    pending = [table.new_attempt(key, run, lease) for key in keys]
    project.attempts.start(pending)
    source = None
    while pending:
        if table.source and not source:
            source = open_source(engine, table.source, keys)
        ended = Batch(project, engine, table, source, pending).run(will_retry=retries > 0)
        if not ended:  # Another run got in first, so the source must be looked at anew.
            source = None
        del pending[: len(ended)]
        if retries and (failed := [attempt for attempt in ended if attempt.outcome == "error"]):
            project.attempts.mark_reported(failed)
            time.sleep(min(_FIRST_RETRY * 2 ** (table.file.retries - retries), _LONGEST_RETRY))
            failed_keys = [attempt.partition_key for attempt in failed]
            again = _run_batches(project, engine, table, failed_keys, run, lease, retries - 1)
            retried = {attempt.partition_key: attempt for attempts in again for attempt in attempts}
            ended = [retried.get(attempt.partition_key, attempt) for attempt in ended]
        yield ended


def audit_if_changed(project: Project, engine: Engine, table: Table, run: Run, keys: KeyRange = ALL_KEYS) -> None:
    """Where a table's source is live, a light holds only for the data that it was given on."""
    if not table.store.live_source:
        return
    partitions = project.attempts.partitions(table.name, *keys)
    with engine.scope():
        source = open_source(engine, table.store.live_source)
        changed = table.source_changes(source, project.attempts, partitions).changed(partitions)
        changed += disproven_keys(project, engine, table, source, partitions)
        # A closed partition may be read with no light, but only while it is empty.
        untried = [key for key in table.scheme.between(*keys) if key not in partitions] if all(keys) else []
        changed += [key for key in untried if table.is_closed(key) and table.covers(key) and source.has_rows(key)]
    if changed:
        with project.database.lease() as lease:
            run_table(project, engine, table, changed, run, lease)


def disproven_keys(
    project: Project, engine: Engine, table: Table, source: Source, partitions: Partitions
) -> list[PartitionKey]:
    """Each audit that `is_unproven` gets one dry run. If that ends the same it holds, and nothing is rebuilt."""
    changes, disproven = table.source_changes(source, project.attempts, partitions), []
    for key, partition in partitions.items():
        old = partition.latest
        if old.light and table.covers(key) and changes.is_unproven(old) and not table.is_edited_since(old):
            batch = Batch(project, engine.named(table.engine), table, source, [table.new_attempt(key, old.run)])
            [new] = batch.dry_run()
            if (new.outcome, new.rows, new.findings) == (old.outcome, old.rows, old.findings):
                project.attempts.amend({old.id: source.identity(key)})
            else:
                disproven.append(key)
    return disproven


def record_blocked(project: Project, table: Table, keys: Sequence[PartitionKey], run: Run) -> list[PartitionKey]:
    """Records those of the partitions that are blocked, for a run that will not reach their step, and returns them."""
    view = StatusView(project)
    blocked = [
        Attempt(table.name, key, run, "", outcome="blocked", blockers=blockers, message=f"{blockers[0]}.")
        for key in (keys if table.partition else [None])
        if table.covers(key) and (blockers := view.gate_result(table, key).blockers)
    ]
    if blocked:
        record_without_running(project, table, blocked)
    return [attempt.partition_key for attempt in blocked]


def record_closed(
    project: Project, table: Table, inputs: Mapping[PartitionKey, Mapping[PartitionRef, str]], run: Run
) -> None:
    """For partitions whose inputs are closed, each with the versions that it would read. No run is needed."""
    closed = [
        replace(table.new_attempt(key, run), outcome="closed", message=CLOSED, inputs=versions)
        for key, versions in inputs.items()
    ]
    record_without_running(project, table, closed)


def record_without_running(project: Project, table: Table, attempts: Sequence[Attempt]) -> None:
    ended = [replace(attempt, ended=now()) for attempt in attempts]
    with recovered(project, table):
        project.attempts.start(ended, reported=True)
        record(project, table, ended)
