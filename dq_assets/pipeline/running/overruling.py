"""What a person can do about a bad day besides mending it: waive it, or roll it back."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from pathlib import Path

from sqlglot import exp

from dq_assets.engines.duck import Engine
from dq_assets.errors import DqError
from dq_assets.lake.delta import Part, Snapshot
from dq_assets.ledger.records import Attempt, Partition, Run, Waiver, label, new_id, now
from dq_assets.pipeline import gate
from dq_assets.pipeline.alerting.wording import command
from dq_assets.pipeline.catalog import Table
from dq_assets.pipeline.project import Project
from dq_assets.pipeline.running.excuses import signed
from dq_assets.pipeline.running.origins import origin_of
from dq_assets.pipeline.running.path import audit_if_changed, run_table
from dq_assets.pipeline.running.publishing import publish
from dq_assets.pipeline.settle import record, settled
from dq_assets.places import link
from dq_assets.results import light_of
from dq_assets.sql import trees
from dq_assets.sql.relation import read_parquet
from dq_assets.sql.types import BLANK, Schema


def waive(
    project: Project, engine: Engine, table: Table, day: date | None, reason: str, run: Run, reviewed: str | None = None
) -> Attempt:
    """Publishes the day's red attempt. `reviewed` is the attempt that the person looked at, if that is known."""
    if not reason.strip():
        raise DqError("A waiver needs a reason. Say why the data is right.")
    before = project.attempts.partitions(table.name, day, day).get(day)
    audit_if_changed(project, engine, table, Run(job="dq run"), day, day)
    with project.database.lease() as lease:
        with settled(project, table) as snapshot:
            red = _waivable(project, table, day, reviewed or (before.latest.id if before else None), snapshot)
            waiver = Waiver(
                table.name,
                day,
                red.id,
                tuple(each.name for each in red.results if each.blocks),
                reason.strip(),
                run.user,
            )
            if red.rows is not None:
                results = tuple(replace(each, waived=signed(waiver)) if each.blocks else each for each in red.results)
                waived = replace(red, results=results, light=light_of(results), waived=True)
                files = sorted(project.lake.staging(table.name, red.id).glob("*.parquet")) if red.staging else []
                if len(files) != red.files and not table.file.external:
                    raise DqError(
                        f"The withheld files are gone from staging. Run `{command('run', table, day)}` again."
                    )
                done = _publish_again(project, engine, table, snapshot, waived, files, run, lease)
                project.attempts.waive(waiver)
                project.lake.discard(table.name, red.id)
                return done
            project.attempts.waive(waiver)
        # A demand on an input failed, so nothing was built. The build now finds the waiver, and its own checks run.
        return run_table(project, engine, table, [day], run, lease)[0]


def _waivable(project: Project, table: Table, day: date | None, reviewed: str | None, snapshot: Snapshot) -> Attempt:
    name, partition = label(table.name, day), project.attempts.partitions(table.name, day, day).get(day)
    look = f"`{command('why', table, day)}`"
    if partition and reviewed and partition.latest.id != reviewed:
        raise DqError(f"A later attempt has replaced {reviewed}. Review that one with {look}.")
    if not partition or partition.latest.outcome != "withheld":
        state = (
            {"error": "could not be built", "published": "is published already"}.get(
                partition.latest.outcome, f"is {partition.latest.outcome}"
            )
            if partition
            else "has not been run"
        )
        raise DqError(f"{name} {state}, so it has no red attempt to waive. See {look}.")
    [red] = project.attempts.with_results([partition.latest])
    if red.config != table.config:
        raise DqError(f"{table.name} has been edited since then. Run `{command('run', table, day)}` again.")
    clearance = gate.clear(table, day, project.tables, project.partitions)
    if clearance.blockers or dict(clearance.versions) != dict(red.inputs):
        raise DqError(
            f"The inputs of {name} have changed since it was built. Run `{command('run', table, day)}` again."
        )
    failed, wanted = (
        {each.name: each for each in red.results if each.blocks},
        snapshot.schema.merged(Schema(table.file.columns)),
    )
    if "in_partition" in failed:
        raise DqError("Rows of another day would be misfiled. Mend them, or set `partition.outside`.", table.path)
    if any(each.type == "schema" for each in failed.values()) and _retyped(Schema(red.schema), wanted):
        raise DqError(
            "A changed type cannot be waived. Mend the data, or approve the change in `columns:`.", table.path
        )
    if any(each.status == "error" for each in failed.values()):
        raise DqError(
            "A check that could not run has judged nothing, so it cannot be waived. Mend it or the data.", table.path
        )
    return red


def roll_back(project: Project, engine: Engine, table: Table, day: date | None, run: Run) -> Attempt:
    """Publishes the day's previous version again. If its latest attempt is red, that is the version it still has."""
    name = label(table.name, day)
    if table.file.external:
        raise DqError(f"{table.name} is external, so there is no earlier version here to return to.")
    with project.database.lease() as lease, settled(project, table) as snapshot:
        partition = project.attempts.partitions(table.name, day, day).get(day)
        if not partition or not (earlier := _previous(project, table, partition)):
            raise DqError(f"{name} has no earlier published version to return to.")
        old = snapshot if earlier == partition.published else project.lake.snapshot(table.name, earlier.version)
        files = list(map(project.lake.file, old.files.get(day, ())))
        if not files or not all(each.exists() for each in files):
            raise DqError(f"The files of the earlier version of {name} have been removed from the lake.")
        if changed := _retyped(old.schema, snapshot.schema):
            raise DqError(
                f"`{changed[0]}` has changed its type since the earlier version, so {name} cannot return to it."
            )
        clearance = gate.clear(table, day, project.tables, project.partitions)
        if clearance.blockers:
            raise DqError(f"{clearance.blockers[0]}. Mend that first: {name} would still be blocked by it.")
        # With the source as it is now, so that nothing loads the day again until that changes.
        origin = origin_of(engine, table, project.folder.root) if table.file.source else None
        [attempt] = project.attempts.with_results([earlier])
        attempt = replace(
            attempt,
            schema={
                column: old.schema[column] if type_ != BLANK else type_ for column, type_ in attempt.schema.items()
            },
            restores=earlier.restores or earlier.id,
            accepted=clearance.versions,
            config=table.config,
            signature=origin.signature(day) if origin else None,
            digest=partition.latest.digest,
        )
        return _publish_again(project, engine, table, snapshot, attempt, files, run, lease)


def _previous(project: Project, table: Table, partition: Partition) -> Attempt | None:
    current = partition.published
    if current is None or partition.latest.id != current.id:
        return current
    history = project.attempts.history(table.name, current.day)
    return next(
        (
            each
            for each in reversed(history)
            if each.outcome == "published" and each.id < (current.restores or current.id)
        ),
        None,
    )


def _retyped(found: Schema, wanted: Schema) -> list[str]:
    return [
        name for name, type_ in found.items() if BLANK not in (type_, wanted.get(name, BLANK)) and type_ != wanted[name]
    ]


def _publish_again(
    project: Project,
    engine: Engine,
    table: Table,
    snapshot: Snapshot,
    old: Attempt,
    files: Iterable[Path],
    run: Run,
    lease: str,
) -> Attempt:
    """A new attempt with the same files. They are linked, not moved, so that a crash leaves the old ones whole."""
    attempt = replace(
        old,
        id=new_id(),
        run=run,
        lease=lease,
        started=now(),
        ended=None,
        outcome="running",
        message="",
        version=None,
        staging=None,
        seconds=0,
    )
    project.attempts.start([attempt])
    if table.file.external:
        done = [replace(attempt, outcome="published", ended=now())]
    else:
        lake, rows, results = project.lake, {}, attempt.results
        for place, file in enumerate(files):
            target = link(file, lake.staging(table.name, attempt.id) / f"part-{place}.parquet")
            [(rows[str(target)],)] = engine.rows(
                trees.select([exp.Count(this=exp.Star())], read_parquet([str(target)]))
            )
            results = tuple(
                replace(each, query=each.query and each.query.replace(str(file), str(target))) for each in results
            )
        for file in lake.quarantine(table.name, old.id).glob("*.parquet"):
            link(file, lake.quarantine(table.name, attempt.id) / file.name)
        if sum(rows.values()) != old.rows:
            raise DqError(
                f"The files no longer hold the rows that were checked. Run `{command('run', table, old.day)}`."
            )
        done = publish(
            project, engine, table, snapshot, [(replace(attempt, results=results), Part(old.day, attempt.id, rows))]
        )
    record(project, table, done)
    return done[0]
