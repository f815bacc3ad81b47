"""Compares the ledger's partitions with the Delta log and its files. Nothing here writes."""

from collections.abc import Sequence
from dataclasses import replace

from dq_assets.clock import now
from dq_assets.errors import DqError
from dq_assets.ledger.attempts import Attempts, Partitions
from dq_assets.ledger.records import Attempt, PartitionRecord, Run
from dq_assets.partitions import KeyRange, PartitionKey, PartitionScheme, in_order
from dq_assets.stores.delta.integrity import Inspection
from dq_assets.stores.delta.lake import DeltaSnapshot, Lake, attempt_of, is_of_an_attempt
from dq_assets.stores.records import ADDED, ANOTHER_LEDGER, UNREADABLE, Verified

_OUTSIDE = Run("", user="outside")  # Stands in for whatever wrote a partition that no attempt has published.


def verify(
    lake: Lake,
    ledger: Attempts,
    table: str,
    scheme: PartitionScheme,
    key_range: KeyRange,
    snapshot: DeltaSnapshot | None,
) -> Verified:
    """With no `snapshot` it needs no lock: the lake is read second, and a newer commit of ours names its attempt."""
    first, last = key_range
    stored = ledger.partitions(table, first, last)
    try:
        snapshot = snapshot or lake.snapshot(table)
    except DqError:
        unreadable = {key: replace(record, altered=UNREADABLE) for key, record in stored.items() if record.published}
        return Verified(stored, {**stored, **unreadable})
    keys = {*stored, *(key for key in snapshot.files if not (first and last) or (key and first <= key <= last))}
    in_ledger = {record.published.id for record in stored.values() if record.published}
    in_lake = {attempt_of(file) for key in keys for file in snapshot.files.get(key, ()) if is_of_an_attempt(file)}
    unrecorded = ledger.get(in_lake - in_ledger)
    foreign_ids = in_lake - in_ledger - {attempt.id for attempt in unrecorded}
    committed = _committed(lake, snapshot, stored, unrecorded)
    inspection, partitions, signatures = Inspection(lake.folder(table), snapshot), {}, {}
    for key in in_order(keys):
        record, altered = committed.get(key) or stored.get(key), None
        if record and (version := record.published) and (scheme.covers(key) or key in snapshot.files):
            integrity = inspection.of(key, version.id, version.lake_signature, version.rows, bool(record.altered))
            altered = integrity.altered
            if integrity.signature and integrity.signature != version.lake_signature:
                signatures[version.id] = integrity.signature
        elif key in snapshot.files:
            altered = ADDED
        if altered and any(attempt_of(file) in foreign_ids for file in snapshot.files.get(key, ())):
            altered = ANOTHER_LEDGER
        record = record or PartitionRecord(Attempt(table, key, _OUTSIDE, "", ended=now(), outcome="missing"), None)
        partitions[key] = record if record.altered == altered else replace(record, altered=altered)
    return Verified(stored, partitions, signatures)


def _committed(
    lake: Lake, snapshot: DeltaSnapshot, stored: Partitions, attempts: Sequence[Attempt]
) -> dict[PartitionKey, PartitionRecord]:
    """Those of the attempts that have committed their files since the ledger was read, or died before recording it."""
    partitions = {}
    for attempt in sorted(attempts, key=lambda attempt: attempt.id):
        key = attempt.partition_key
        before = stored[key].published if key in stored else None
        if attempt.outcome == "running":
            version = lake.version_of(snapshot, attempt.id)
            attempt = replace(attempt, outcome="published", version=version, ended=now(), staging=None)
        # An older one is there by Delta's RESTORE, which is an outside change.
        is_newer = before is None or (attempt.ended or now()) > (before.ended or now())
        if attempt.outcome == "published" and is_newer:
            partitions[key] = PartitionRecord(attempt, attempt)
    return partitions
