"""`dq rollback` returns a partition to its previous version, and `dq audit` audits it again where it lies."""

from dataclasses import replace
from datetime import date

from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.ledger.records import Attempt, PartitionRecord, Run
from dq_assets.partitions import PartitionRef
from dq_assets.project.commands import command
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.runs import stored_rows
from dq_assets.runs.batch import Batch
from dq_assets.runs.recover import Recovered, recovered
from dq_assets.runs.stored_rows import StoredRows
from dq_assets.sql.types import Schema
from dq_assets.status.view import StatusView
from dq_assets.stores.delta.integrity import Inspection, has_paths, were_overwritten
from dq_assets.stores.delta.lake import Snapshot


def roll_back(project: Project, engine: Engine, table: Table, day: date | None, run: Run) -> Attempt:
    """Publishes the day's previous version again. If its latest attempt is red, that is the version it still has."""
    if table.file.external:
        raise DqError(f"{table.name} is external, so there is no earlier version here to return to.")
    with recovered(project, table, day, day) as current:
        rows = _earlier_version(project, engine, table, day, current)
    engine = engine.named(table.engine)
    with engine.scope():
        [would] = Batch(project, engine, table, None, [table.new_attempt(day, run)], {day: rows}).rehearse()
    if would.outcome != "published":
        failures = " ".join(f"{result.name}: {result.message}" for result in would.results if result.blocks)
        raise DqError(
            f"The earlier version of {PartitionRef(table.name, day)} does not pass today's checks, so nothing was changed. "
            f"{failures or would.message}"
        )
    return _publish(project, engine, table, current.partitions[day], rows, run)


def audit_in_place(project: Project, engine: Engine, table: Table, day: date | None, run: Run) -> Attempt:
    """Runs today's checks on the day's rows in the lake. If they pass, those are its new version."""
    name = PartitionRef(table.name, day)
    if table.file.external:
        raise DqError(f"{table.name} is external, so `{command('run', table.name, day)}` audits it where it lies.")
    with recovered(project, table, day, day) as current:
        partition = current.partitions.get(day)
        if not partition or not (partition.published or partition.altered):
            raise DqError(f"{name} has no rows in the lake. Run `{command('run', table.name, day)}`.")
        rows = stored_rows.in_place(project, engine, table, current.snapshot, partition)
    _refuse_if_stopped(project, table, day, partition.published)
    return _publish(project, engine.named(table.engine), table, partition, rows, run)


def _publish(
    project: Project, engine: Engine, table: Table, seen: PartitionRecord, rows: StoredRows, run: Run
) -> Attempt:
    day = seen.latest.partition_key
    with project.database.lease() as lease, engine.scope():
        project.attempts.start([attempt := table.new_attempt(day, run, lease)])
        batch = Batch(project, engine, table, None, [attempt], {day: rows})
        if batch.known[day].latest.id != seen.latest.id or not (ended := batch.run()):
            raise DqError(
                f"Another run of {PartitionRef(table.name, day)} got in first, so nothing was changed. Look again."
            )
    return ended[0]


def _earlier_version(
    project: Project, engine: Engine, table: Table, day: date | None, current: Recovered
) -> StoredRows:
    name, partition = PartitionRef(table.name, day), current.partitions.get(day)
    if not partition or not (earlier := _previous(project, table, partition)):
        raise DqError(f"{name} has no earlier published version to return to.")
    if table.is_repartitioned_since(earlier):
        raise DqError(
            f"The earlier version of {name} was partitioned in another time zone or by another column, so returning "
            "to it would lose or double rows. Fix the source, and run the day again."
        )
    if earlier == partition.published and not partition.altered:  # Its files may have been compacted since.
        rows = stored_rows.in_place(project, engine, table, current.snapshot, partition).rows
    else:
        files = _files_of(project, table, current.snapshot, earlier)
        rows = replace(current.snapshot, schema=Schema(earlier.schema), files={day: files}, unreadable=()).relation()
    _refuse_if_stopped(project, table, day, earlier)
    history = project.attempts.history(table.name, day)
    seen = next((each for each in reversed(history) if each.light and each.ended), partition.latest)
    return stored_rows.for_rollback(table, rows, earlier, seen)


def _files_of(project: Project, table: Table, snapshot: Snapshot, version: Attempt) -> list[str]:
    """As it published them or, if those were compacted and vacuumed, as they were when it was replaced."""
    day, folder = version.partition_key, project.lake.folder(table.name)
    files = list(map(str, project.lake.files_of(table.name, snapshot, day, version.id)))
    if len(files) != version.files:
        later = [each.version for each in project.attempts.history(table.name, day) if each.id > version.id]
        replaced = (Inspection(folder, snapshot).replaced_by(commit, day) for commit in later if commit)
        files = next((paths for paths in replaced if has_paths(folder, paths, version.lake_signature)), [])
    name = f"The files of the earlier version of {PartitionRef(table.name, day)}"
    if not files or not all(project.lake.file(file).exists() for file in files):
        raise DqError(f"{name} have been removed from the lake.")
    if were_overwritten(folder, files, version.lake_signature):
        raise DqError(f"{name} have been changed in the lake.")
    return files


def _refuse_if_stopped(project: Project, table: Table, day: date | None, version: Attempt | None) -> None:
    name, view = PartitionRef(table.name, day), StatusView(project)
    if blockers := view.gate_result(table, day).blockers:
        raise DqError(f"{blockers[0]}. Fix that first: {name} would still be blocked by it.")
    rejected = view.rejections.of(table.name).get(version.id) if version else None
    if rejected and (rejected.table, rejected.partition_key) != (table.name, day):
        raise DqError(f"{rejected}. Run `{command('run', table.name, day)}` instead.")


def _previous(project: Project, table: Table, partition: PartitionRecord) -> Attempt | None:
    current = partition.published
    if current is None or partition.latest.id != current.id or partition.altered:
        return current
    history = project.attempts.history(table.name, current.partition_key)
    older = [each for each in history if each.outcome == "published" and each.id < (current.restores or current.id)]
    return older[-1] if older else None
