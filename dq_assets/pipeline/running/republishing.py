"""Publishes files that were audited before: those of a waived attempt, or of an earlier version."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from dq_assets.engines.duck import Engine
from dq_assets.errors import DqError
from dq_assets.lake.delta import Part, Snapshot
from dq_assets.ledger.records import Attempt, Run, new_id, now
from dq_assets.pipeline.alerting.wording import command
from dq_assets.pipeline.catalog import Table
from dq_assets.pipeline.project import Project
from dq_assets.pipeline.running.publishing import publish
from dq_assets.pipeline.settle import record
from dq_assets.places import link
from dq_assets.sql.relation import Relation, read_parquet
from dq_assets.sql.types import Schema


def publish_again(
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
            rows[str(target)] = engine.count(Relation(read_parquet([str(target)]), Schema()))
            results = tuple(
                replace(each, query=each.query and each.query.replace(str(file), str(target))) for each in results
            )
        for file in lake.quarantine(table.name, old.id).glob("*.parquet"):
            link(file, lake.quarantine(table.name, attempt.id) / file.name)
        if sum(rows.values()) != old.rows:
            raise DqError(
                f"The files no longer hold the rows that were checked. Run `{command('run', table.name, old.day)}`."
            )
        done = publish(
            project, engine, table, snapshot, [(replace(attempt, results=results), Part(old.day, attempt.id, rows))]
        )
    record(project, table, done)
    return done[0]
