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
from dq_assets.partitions import ALL_KEYS, PartitionKey, PartitionRef
from dq_assets.project.project import Project
from dq_assets.project.table import DRIFT_CHECK, Table
from dq_assets.results import Light, plain
from dq_assets.runs.recover import recovered
from dq_assets.sql.types import Schema
from dq_assets.status.gate import blocker_of
from dq_assets.status.view import StatusView

_CAVEATS = ("stale", "partial", "outdated")  # They shut the gate only for a consumer that blocks on them.


@dataclass(frozen=True)
class Decision:
    """True if the partition may be read."""

    table: str
    partition: PartitionKey
    open: bool
    reason: str
    light: Light | None = None
    stale: bool = False  # An input has been published again since it was built.
    version: int | None = None  # Read this version of the Delta table to get just what was audited.
    partial: bool = False  # Its day is not over.
    outdated: bool = False  # Its SQL, code or checks have been edited since it was published.

    def __bool__(self) -> bool:
        return self.open

    def to_dict(self) -> dict[str, Any]:
        return dict(plain(vars(self)))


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
    key = as_day(partition)
    opened = Project(project, only=table)
    return decide(opened, opened.table(table), key, listed(columns), listed(block_on))


def decide(
    project: Project, table: Table, key: PartitionKey, columns: Sequence[str], block_on: Sequence[str]
) -> Decision:
    if table.partition and key is None:
        raise DqError(f"{table.name} is daily. Name a day, as in `--partition {table.partition.start}`.")
    key = key if table.partition else None
    for name in block_on:
        if name not in (*table.finding_names, *_CAVEATS):
            raise DqError(f"{table.name} has no check `{name}`. {did_you_mean(name, table.finding_names)}")
    if table.store.live_source:
        from dq_assets.runs.execute import audit_if_changed  # Only then is the engine needed.

        with project.engine() as engine:
            audit_if_changed(project, engine, table, Run(job="dq gate"), (key, key))
    # Staleness is inherited, and can come from any earlier partition of a table that has inputs.
    with recovered(project, table, ALL_KEYS if table.inputs else (key, key)) as current:
        view = StatusView(project, sources_of=project.tables.keys() - {table.name})
        view.pin(table.name, current.partitions)
    partition, blocker = view.partitions(table.name).get(key), blocker_of(view, table.name, key, block_on)
    if not blocker and partition and partition.latest.outcome == "published" and columns:
        blocker = blocker_of(view, table.name, key, _findings_about(project, view, table, partition, columns))
    name, status = str(PartitionRef(table.name, key)), view.statuses(table.name).get(key)
    if blocker:
        cause = f" {status.cause}" if status and status.state == "blocked" else ""
        return Decision(table.name, key, False, f"{blocker}.{cause}", status.light if status else None)
    if not status or not status.published:
        return Decision(table.name, key, True, f"{name} is closed, and has no rows.")
    applying = {
        "stale": status.stale_inputs and f"stale: {status.stale_inputs[0]} has changed since it was built",
        "partial": status.latest.partial and "partial: its day is not over",
        "outdated": status.predates and f"outdated: it predates a change to {status.predates}",
    }
    caveats = " and ".join(str(caveat) for caveat in applying.values() if caveat)
    return Decision(
        table.name,
        key,
        not any(applying.get(refused) for refused in block_on),
        f"{name} is {status.light}{f', but {caveats}' if caveats else ''}.",
        status.light,
        version=current.snapshot.version,
        **{caveat: bool(applying[caveat]) for caveat in _CAVEATS},
    )


def _findings_about(
    project: Project, view: StatusView, table: Table, partition: PartitionRecord, columns: Sequence[str]
) -> list[str]:
    """The findings that bear on these columns. A waived one has been reviewed."""
    [attempt] = project.attempts.with_results([partition.latest])
    read = {Schema(attempt.schema).name(name).lower() for name in columns}

    def bears(named: Sequence[str]) -> bool:
        return not named or bool(read & {name.lower() for name in named})

    failed = [result for result in attempt.results if result.failed and not result.waived]
    findings = [result.name for result in failed if bears(result.columns)]
    ids = view.incident_ids(table.name, partition) if table.file.drift else ()
    incidents = (incident for id_ in ids or () for incident in project.drift.incidents(id_=id_))
    has_drifted = ids is None or any(not incident.series[0] or bears(incident.columns) for incident in incidents)
    return [*findings, DRIFT_CHECK] if has_drifted else findings
