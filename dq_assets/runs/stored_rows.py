"""Rows that are kept already, to be audited again with no source: for a rollback, or where they lie."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlglot import exp

from dq_assets.engines.engine import Engine
from dq_assets.ledger.records import Attempt, PartitionRecord
from dq_assets.partitions import PartitionRef
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation, parquet_as, read_parquet
from dq_assets.sql.types import BLANK, Schema
from dq_assets.status.waivable import withheld_files
from dq_assets.stores.delta.integrity import Inspection
from dq_assets.stores.delta.lake import Snapshot


@dataclass(frozen=True)
class StoredRows:
    rows: Relation
    version: Attempt | None  # The attempt that published them, if one did.
    inherited: Mapping[str, Any]
    intact: bool = True  # They are just the rows that `version` audited.
    lost_files: int = 0
    is_rollback: bool = False

    def fields(self, table: Table, versions: Mapping[PartitionRef, str]) -> dict[str, Any]:
        """Of the new attempt. The tables that its checks compare with are read anew, in these versions."""

        def feeds(key: PartitionRef) -> bool:
            use = table.inputs.get(key.table)
            return use.feeds if use else not table.file.source

        built_from = {key: version for key, version in self.inherited["inputs"].items() if feeds(key)}
        return {**self.inherited, "inputs": built_from | {key: id_ for key, id_ in versions.items() if not feeds(key)}}


def in_place(
    project: Project, engine: Engine, table: Table, snapshot: Snapshot, partition: PartitionRecord
) -> StoredRows:
    """The partition as it lies in the lake now, whoever wrote it."""
    day, version = partition.latest.partition_key, partition.published
    files = Inspection(project.lake.folder(table.name), snapshot).present(day)
    known = Schema(version.schema if version else {})
    if partition.altered:
        known = Schema({**dict.fromkeys(_columns_in(engine, files, table), ""), **dict.fromkeys(known, "")})
    # The table may have columns and fields that only other days have, and wider types than this day was published in.
    schema = Schema(
        (name, BLANK if known[name] == BLANK else type_) for name, type_ in snapshot.schema.items() if name in known
    )
    rows = replace(snapshot, schema=schema or Schema(version.schema if version else {}), files={day: files})
    lost = len(snapshot.files.get(day, ())) - len(files)
    inherited = _inherited(table, version or partition.latest, version or partition.latest)
    own = rows.schema if partition.altered else rows.schema.within(known)
    return StoredRows(rows.relation([day]).conformed(own), version, inherited, not partition.altered, lost)


def kept_for(
    project: Project,
    engine: Engine,
    table: Table,
    snapshot: Snapshot,
    partition: PartitionRecord,
    version: Attempt | None,
) -> StoredRows | None:
    """The partition's rows in the lake or, if it has never been published, those that `version` had withheld."""
    if partition.published or partition.altered:
        return in_place(project, engine, table, snapshot, partition)
    if not (version and (files := withheld_files(project, version)) and len(files) == version.files):
        return None
    return StoredRows(
        parquet_as(Schema(version.schema), list(map(str, files))), version, _inherited(table, version, version)
    )


def for_rollback(table: Table, rows: Relation, version: Attempt, latest: Attempt) -> StoredRows:
    """`latest` is what it is rolled back from. Only a source or input that differs from that one's is a correction."""
    accepted = latest.inputs if latest.accepted is None else latest.accepted
    own = {"restores": version.restores or version.id, "accepted": accepted}
    return StoredRows(rows, version, {**_inherited(table, version, latest), **own}, is_rollback=True)


def _inherited(table: Table, version: Attempt, seen: Attempt) -> dict[str, Any]:
    """What made the rows is as it was; only the checks are today's."""
    day, fresh = version.partition_key, table.new_attempt(version.partition_key, version.run)
    return {
        **{
            name: getattr(version, name)
            for name in ("inputs", "accepted", "restores", "source_files", "remainder", "styles", "left_out")
        },
        **{name: getattr(seen, name) for name in ("signature", "digest")},
        **({} if day else {"partial": version.partial}),
        "partition_column": version.partition_column or fresh.partition_column,
        "partition_zone": version.partition_zone or fresh.partition_zone,
        "fingerprint": fresh.fingerprint._replace(rows=seen.fingerprint.rows or table.fingerprint.rows),
    }


def _columns_in(engine: Engine, files: Sequence[str], table: Table) -> list[str]:
    written = (
        engine.local.describe(trees.select([exp.Star()], read_parquet(files, union_by_name=True))) if files else ()
    )
    return [*written, *([table.partition.column] if table.partition else [])]
