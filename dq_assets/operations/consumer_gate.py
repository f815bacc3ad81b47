"""The gate for jobs outside the project."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from dq_assets.config.calendar import as_day
from dq_assets.config.model import listed
from dq_assets.errors import DqError, did_you_mean
from dq_assets.ledger.records import PartitionRecord, Run
from dq_assets.partitions import PartitionRef
from dq_assets.project.project import Project
from dq_assets.project.table import DRIFT_CHECK, Table
from dq_assets.results import Light, plain
from dq_assets.runs.recover import recovered
from dq_assets.sql.types import Schema
from dq_assets.status.gate import refusal
from dq_assets.status.view import StatusView

_DOUBTS = ("stale", "partial", "outdated")  # They shut the gate only for a consumer that blocks on them.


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
    partial: bool = False  # Its day is not over.
    outdated: bool = False  # Its SQL, code or checks have been edited since it was published.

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
    for name in (each for each in block_on if each not in (*table.finding_names, *_DOUBTS)):
        raise DqError(f"{table.name} has no check `{name}`. {did_you_mean(name, table.finding_names)}")
    if table.file.external:
        from dq_assets.runs.execute import audit_if_changed  # Only then is the engine needed.

        with project.engine() as engine:
            audit_if_changed(project, engine, table, Run(job="dq gate"), day, day)
    # Staleness is inherited, and can lie in any earlier day of a table that has inputs.
    with recovered(project, table, *(() if table.inputs else (day, day))) as current:
        view = StatusView(project, sources_of=project.tables.keys() - {table.name})
        view.pin(table.name, current.partitions)
    partition, blocker = view.partitions(table.name).get(day), refusal(view, table.name, day, block_on)
    if not blocker and partition and partition.latest.outcome == "published" and columns:
        blocker = refusal(view, table.name, day, _about(project, view, table, partition, columns))
    name, standing = str(PartitionRef(table.name, day)), view.statuses(table.name).get(day)
    if blocker:
        cause = f" {standing.cause}" if standing and standing.state == "blocked" else ""
        return Decision(table.name, day, False, f"{blocker}.{cause}", standing.light if standing else None)
    if not standing or not standing.published:
        return Decision(table.name, day, True, f"{name} is closed, and has no rows.")
    doubts = {
        "stale": standing.stale_inputs and f"stale: {standing.stale_inputs[0]} has changed since it was built",
        "partial": standing.latest.partial and "partial: its day is not over",
        "outdated": standing.predates and f"outdated: it predates a change to {standing.predates}",
    }
    said = " and ".join(str(doubt) for doubt in doubts.values() if doubt)
    return Decision(
        table.name,
        day,
        not any(doubts.get(refused) for refused in block_on),
        f"{name} is {standing.light}{f', but {said}' if said else ''}.",
        standing.light,
        version=current.snapshot.version,
        **{doubt: bool(doubts[doubt]) for doubt in _DOUBTS},
    )


def _about(
    project: Project, view: StatusView, table: Table, partition: PartitionRecord, columns: Sequence[str]
) -> list[str]:
    """The findings that bear on these columns. A waived one has been reviewed."""
    [attempt] = project.attempts.with_results([partition.latest])
    read = {Schema(attempt.schema).name(name).lower() for name in columns}

    def bears(named: Sequence[str]) -> bool:
        return not named or bool(read & {name.lower() for name in named})

    findings = [each.name for each in attempt.results if each.failed and not each.waived and bears(each.columns)]
    verdict = view.drift_verdict(table.name, partition) if table.file.drift else ()
    incidents = (each for id_ in verdict or () for each in project.drift.incidents(id_=id_))
    drifted = verdict is None or any(not each.series[0] or bears(each.columns) for each in incidents)
    return [*findings, DRIFT_CHECK] if drifted else findings
