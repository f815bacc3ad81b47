"""`dq rollback` returns a partition to its previous version, and `dq audit` audits it again in place."""

from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.ledger.records import Attempt, PartitionRecord, Run
from dq_assets.partitions import PartitionKey, PartitionRef
from dq_assets.project.commands import command
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.runs.batch import Batch
from dq_assets.runs.reaudit import Reaudit
from dq_assets.runs.recover import Recovered, recovered
from dq_assets.status.view import StatusView
from dq_assets.stores.records import KeptRows


def roll_back(project: Project, engine: Engine, table: Table, key: PartitionKey, run: Run) -> Attempt:
    """Publishes the previous version again. If the latest attempt is red, that is the version it still has."""
    table.store.require_rows("there is no earlier version here to return to")
    with recovered(project, table, (key, key)) as current:
        reaudit = _earlier_version(project, engine, table, key, current)
    engine = engine.named(table.engine)
    with engine.scope():
        [trial] = Batch(project, engine, table, None, [table.new_attempt(key, run)], {key: reaudit}).dry_run()
    if trial.outcome != "published":
        failures = " ".join(f"{result.name}: {result.message}" for result in trial.results if result.blocks)
        raise DqError(
            f"The earlier version of {PartitionRef(table.name, key)} does not pass today's checks, "
            f"so nothing was changed. {failures or trial.message}"
        )
    return _publish(project, engine, table, current.partitions[key].latest, reaudit, run)


def audit_in_place(project: Project, engine: Engine, table: Table, key: PartitionKey, run: Run) -> Attempt:
    """Runs today's checks on the partition's stored rows. If they pass, those are its new version."""
    rerun = command("run", table.name, key)
    table.store.require_rows(f"`{rerun}` audits it where it is")
    with recovered(project, table, (key, key)) as current:
        partition = current.partitions.get(key)
        if not partition or not (partition.published or partition.altered):
            raise DqError(f"{PartitionRef(table.name, key)} has no rows in the lake. Run `{rerun}`.")
        kept = table.store.current_rows(engine, current.snapshot, partition)
    assert kept
    _refuse_if_stopped(project, table, key, partition.published)
    return _publish(project, engine.named(table.engine), table, partition.latest, Reaudit(kept, partition.latest), run)


def _publish(project: Project, engine: Engine, table: Table, latest: Attempt, reaudit: Reaudit, run: Run) -> Attempt:
    key = latest.partition_key
    with project.database.lease() as lease, engine.scope():
        attempt = table.new_attempt(key, run, lease)
        project.attempts.start([attempt])
        batch = Batch(project, engine, table, None, [attempt], {key: reaudit})
        if batch.partitions[key].latest.id != latest.id or not (ended := batch.run()):
            name = PartitionRef(table.name, key)
            raise DqError(f"Another run of {name} got in first, so nothing was changed. Look again.")
    return ended[0]


def _earlier_version(project: Project, engine: Engine, table: Table, key: PartitionKey, current: Recovered) -> Reaudit:
    name, partition, store = PartitionRef(table.name, key), current.partitions.get(key), table.store
    history = project.attempts.history(table.name, key)
    if not partition or not (earlier := _previous(partition, history)):
        raise DqError(f"{name} has no earlier published version to return to.")
    if store.is_repartitioned_since(earlier):
        raise DqError(
            f"The earlier version of {name} was partitioned in another time zone or by another column, so returning "
            "to it would lose or double rows. Fix the source, and run the day again."
        )
    kept = None
    if earlier == partition.published and not partition.altered:  # Its files may have been compacted since.
        kept = store.current_rows(engine, current.snapshot, partition)
    rows = kept.rows if kept else store.earlier_rows(project.attempts, current.snapshot, earlier)
    _refuse_if_stopped(project, table, key, earlier)
    latest = next((attempt for attempt in reversed(history) if attempt.light and attempt.ended), partition.latest)
    return Reaudit(KeptRows(rows, earlier), latest, is_rollback=True)


def _refuse_if_stopped(project: Project, table: Table, key: PartitionKey, version: Attempt | None) -> None:
    name, view = PartitionRef(table.name, key), StatusView(project)
    if blockers := view.gate_result(table, key).blockers:
        raise DqError(f"{blockers[0]}. Fix that first: {name} would still be blocked by it.")
    rejected = view.rejections.of(table.name).get(version.id) if version else None
    if rejected and (rejected.table, rejected.partition_key) != name:
        raise DqError(f"{rejected}. Run `{command('run', table.name, key)}` instead.")


def _previous(partition: PartitionRecord, history: list[Attempt]) -> Attempt | None:
    current = partition.published
    if current is None or partition.latest.id != current.id or partition.altered:
        return current
    older = [old for old in history if old.outcome == "published" and old.id < (current.restores or current.id)]
    return older[-1] if older else None
