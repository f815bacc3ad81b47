"""A table's partitions as they really are: the ledger's, held against the lake. Nothing here writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from dq_assets.clock import now
from dq_assets.errors import DqError
from dq_assets.ledger.attempts import Partitions
from dq_assets.ledger.records import Attempt, PartitionRecord, Run
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.stores.delta.integrity import Inspection
from dq_assets.stores.delta.lake import Snapshot, attempt_of, is_of_an_attempt

ADDED = "rows were added"
ANOTHER_LEDGER = "a project with another ledger published it"
UNREADABLE = "its Delta log cannot be read"
OUTSIDE = Run("", user="outside")  # Stands in for whatever wrote a day that no attempt has published.


@dataclass(frozen=True)
class Observed:
    stored: Partitions  # As the ledger has them.
    partitions: Partitions
    signatures: Mapping[str, str] = field(default_factory=dict)  # By attempt, where intact files have new names.


def observe(
    project: Project,
    table: Table,
    first: date | None = None,
    last: date | None = None,
    snapshot: Snapshot | None = None,
) -> Observed:
    """With no `snapshot` it needs no lock: the lake is read second, and a newer commit of ours names its attempt."""
    stored = project.attempts.partitions(table.name, first, last)
    if table.file.external:
        return Observed(stored, stored)
    try:
        snapshot = snapshot or project.lake.snapshot(table.name)
    except DqError:
        unknown = {day: replace(each, altered=UNREADABLE) if each.published else each for day, each in stored.items()}
        return Observed(stored, unknown)
    days = {*stored, *(day for day in snapshot.files if not (first and last) or (day and first <= day <= last))}
    published = {each.published.id for each in stored.values() if each.published}
    named = {attempt_of(file) for day in days for file in snapshot.files.get(day, ()) if is_of_an_attempt(file)}
    others = project.attempts.get(named - published)
    committed, unknown_ids = (
        _committed(project, snapshot, stored, others),
        named - published - {each.id for each in others},
    )
    inspection, partitions, signatures = Inspection(project.lake.folder(table.name), snapshot), {}, {}
    for day in sorted(days, key=str):
        partition, altered = committed.get(day) or stored.get(day), None
        if partition and (version := partition.published) and (table.covers(day) or day in snapshot.files):
            finding = inspection.of(day, version.id, version.lake_signature, version.rows, bool(partition.altered))
            altered = finding.altered
            if finding.signature and finding.signature != version.lake_signature:
                signatures[version.id] = finding.signature
        elif day in snapshot.files:
            altered = ADDED
        if altered and any(attempt_of(file) in unknown_ids for file in snapshot.files.get(day, ())):
            altered = ANOTHER_LEDGER
        partition = partition or PartitionRecord(
            Attempt(table.name, day, OUTSIDE, "", ended=now(), outcome="missing"), None
        )
        partitions[day] = partition if partition.altered == altered else replace(partition, altered=altered)
    return Observed(stored, partitions, signatures)


def abandoned(project: Project, table: str | None = None) -> list[Attempt]:
    """The attempts whose process has died, as they will be recorded unless they had committed."""
    running = [each for each in project.attempts.unreported(table) if each.outcome == "running"]
    dead = {lease for lease in {each.lease for each in running} if not project.database.is_held(lease)}
    message = "The run was stopped before it ended. Nothing was published."
    return [
        Attempt(
            each.table,
            each.partition_key,
            each.run,
            each.lease,
            each.id,
            each.started,
            now(),
            "interrupted",
            None,
            message,
        )
        for each in running
        if each.lease in dead
    ]


def _committed(
    project: Project, snapshot: Snapshot, stored: Partitions, attempts: Sequence[Attempt]
) -> dict[date | None, PartitionRecord]:
    """Those of the attempts that have committed their files since the ledger was read, or died before recording it."""
    partitions = {}
    for attempt in sorted(attempts, key=lambda each: each.id):
        before = stored[attempt.partition_key].published if attempt.partition_key in stored else None
        if attempt.outcome == "running":
            version = project.lake.version_of(snapshot, attempt.id)
            attempt = replace(attempt, outcome="published", version=version, ended=now(), staging=None)
        # An older one is there by Delta's RESTORE, which is an outside change.
        newer = before is None or (attempt.ended or now()) > (before.ended or now())
        if attempt.outcome == "published" and newer:
            partitions[attempt.partition_key] = PartitionRecord(attempt, attempt)
    return partitions
