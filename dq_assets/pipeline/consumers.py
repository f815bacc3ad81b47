"""The gate for jobs outside the project."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from dq_assets.errors import DqError, nearest
from dq_assets.ledger.records import Partition, Run, label
from dq_assets.pipeline.catalog import DRIFT_CHECK, Table
from dq_assets.pipeline.gate import refusal
from dq_assets.pipeline.project import Project
from dq_assets.pipeline.settle import settled
from dq_assets.pipeline.status import Board, can_be_stale
from dq_assets.project.calendar import as_day
from dq_assets.project.model import listed
from dq_assets.results import Light, plain
from dq_assets.sql.types import Schema


@dataclass(frozen=True)
class Decision:
    """True if the partition may be read."""

    table: str
    partition: date | None
    open: bool
    reason: str
    light: Light | None = None
    stale: bool = False  # An input has been published again since it was built.
    version: int | None = None  # Read this version of the Delta table to get just what was judged.

    def __bool__(self) -> bool:
        return self.open

    def to_dict(self) -> dict[str, Any]:
        found: dict[str, Any] = plain(vars(self))
        return found


def gate(
    table: str,
    partition: date | str | None = None,
    *,
    columns: Sequence[str] = (),
    block_on: Sequence[str] = (),
    project: str | Path | None = None,
) -> Decision:
    """Whether a consumer may read a partition. It fails closed: anything that is not known to be good is refused.

    `block_on` names yellow findings, or `drift`, that the consumer does not accept. With `columns` it accepts no
    finding or drift incident about those columns, or about the rows as a whole.
    """
    day = as_day(partition)
    opened = Project(project, only=table)
    return decide(opened, opened.table(table), day, listed(columns), listed(block_on))


def decide(
    project: Project, table: Table, day: date | None, columns: Sequence[str], block_on: Sequence[str]
) -> Decision:
    if table.partition and day is None:
        raise DqError(f"{table.name} is daily. Name a day, as in `--partition {table.partition.start}`.")
    day = day if table.partition else None
    for name in (each for each in block_on if each not in (*table.finding_names, "stale")):
        raise DqError(f"{table.name} has no check `{name}`. {nearest(name, table.finding_names)}")
    if table.file.external:
        from dq_assets.pipeline.running.path import audit_if_changed  # Only then is the engine needed.

        with project.engine() as engine:
            audit_if_changed(project, engine, table, Run(job="dq gate"), day, day)
    with settled(project, table) as snapshot:
        partition = project.partitions(table.name, day, day, drift=bool(table.file.drift)).get(day)
    blocker, name = refusal(table, day, partition, block_on), label(table.name, day)
    if not blocker and partition and partition.latest.outcome == "published" and columns:
        blocker = refusal(table, day, partition, _about(project, table, partition, columns))
    light = partition.latest.light if partition else None
    if blocker or not partition or not partition.published:
        return Decision(
            table.name, day, not blocker, f"{blocker}." if blocker else f"{name} is closed, and has no rows.", light
        )
    if stale := can_be_stale(table, partition.published) and Board(project).standings(table.name)[day].stale_inputs:
        reason = f"{name} is {light}, but stale: {stale[0]} has changed since it was built."
        return Decision(table.name, day, "stale" not in block_on, reason, light, True, snapshot.version)
    return Decision(table.name, day, True, f"{name} is {light}.", light, False, snapshot.version)


def _about(project: Project, table: Table, partition: Partition, columns: Sequence[str]) -> list[str]:
    """The findings that bear on these columns. A waived one has been reviewed."""
    [attempt] = project.attempts.with_results([partition.latest])
    read = {Schema(attempt.schema).name(name).lower() for name in columns}

    def bears(named: Sequence[str]) -> bool:
        return not named or bool(read & {name.lower() for name in named})

    found = [each.name for each in attempt.results if each.failed and not each.waived and bears(each.columns)]
    incidents = (each for id_ in partition.drift or () for each in project.drift.incidents(id_=id_))
    unjudged = bool(table.file.drift) and partition.drift is None
    return found + [DRIFT_CHECK] * (unjudged or any(not each.series[0] or bears(each.columns) for each in incidents))
