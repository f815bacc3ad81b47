"""`dq rollback`: returns a partition to its previous published version."""

from dataclasses import replace
from datetime import date

from dq_assets.engines.duck import Engine
from dq_assets.errors import DqError
from dq_assets.ledger.records import Attempt, Partition, Run, label
from dq_assets.pipeline import gate
from dq_assets.pipeline.catalog import Table
from dq_assets.pipeline.project import Project
from dq_assets.pipeline.running.origins import origin_of
from dq_assets.pipeline.running.republishing import publish_again
from dq_assets.pipeline.settle import settled
from dq_assets.sql.types import BLANK, Schema


def roll_back(project: Project, engine: Engine, table: Table, day: date | None, run: Run) -> Attempt:
    """Publishes the day's previous version again. If its latest attempt is red, that is the version it still has."""
    name = label(table.name, day)
    if table.file.external:
        raise DqError(f"{table.name} is external, so there is no earlier version here to return to.")
    with project.database.lease() as lease, settled(project, table) as snapshot:
        partition = project.attempts.partitions(table.name, day, day).get(day)
        if not partition or not (earlier := _previous(project, table, partition)):
            raise DqError(f"{name} has no earlier published version to return to.")
        if earlier == partition.published:  # Its files may have been rewritten since, in a new type.
            files, types = list(map(project.lake.file, snapshot.files.get(day, ()))), snapshot.schema
        else:
            files, types = project.lake.files_of(table.name, snapshot, day, earlier.id), Schema(earlier.schema)
        if not files or not all(each.exists() for each in files):
            raise DqError(f"The files of the earlier version of {name} have been removed from the lake.")
        if changed := types.retyped(snapshot.schema):
            raise DqError(
                f"`{changed[0]}` has changed its type since the earlier version, so {name} cannot return to it."
            )
        if table.cuts_otherwise(earlier):
            raise DqError(
                f"The earlier version of {name} was cut by another time zone or column, so returning to it would "
                "lose or double rows. Mend the source, and run the day again."
            )
        clearance = gate.clear(table, day, project.tables, project.partitions)
        if clearance.blockers:
            raise DqError(f"{clearance.blockers[0]}. Mend that first: {name} would still be blocked by it.")
        # With the source as it is now, so that nothing loads the day again until that changes.
        origin = origin_of(engine, table, project.folder.root) if table.file.source else None
        [attempt] = project.attempts.with_results([earlier])
        attempt = replace(
            attempt,
            schema={column: types[column] if type_ != BLANK else type_ for column, type_ in attempt.schema.items()},
            restores=earlier.restores or earlier.id,
            accepted=clearance.versions,
            config=table.config,
            signature=origin.signature(day) if origin else None,
            digest=partition.latest.digest,
        )
        return publish_again(project, engine, table, snapshot, attempt, files, run, lease)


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
