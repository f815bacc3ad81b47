"""A table in the lake. Its rows are written once, to staging, and publishing commits those same files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING

from sqlglot import exp

from dq_assets.config.project import ProjectFolder
from dq_assets.config.source import ReadOptions
from dq_assets.config.table import TableFile
from dq_assets.config.timing import Retention
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.ledger.attempts import Attempts, Partitions
from dq_assets.ledger.records import Attempt, PartitionRecord
from dq_assets.partitions import KeyRange, PartitionKey, PartitionRef
from dq_assets.results import FAILED_CHECKS
from dq_assets.sources.expected import Expected
from dq_assets.sources.raw import RawRows
from dq_assets.sql import paths, trees
from dq_assets.sql.relation import Relation, parquet_as, read_parquet
from dq_assets.sql.types import BLANK, Schema
from dq_assets.storage import link
from dq_assets.stores.delta.clean import Cleaner
from dq_assets.stores.delta.integrity import Inspection, has_paths, were_overwritten
from dq_assets.stores.delta.lake import DAY_COLUMN, DeltaSnapshot, Lake
from dq_assets.stores.delta.publish import Publication
from dq_assets.stores.delta.verify import verify
from dq_assets.stores.records import LOST, KeptRows, Staged, Verified
from dq_assets.stores.store import Passed, Reader, TableStore

if TYPE_CHECKING:
    from dq_assets.sources.source import Source


class DeltaStore(TableStore[DeltaSnapshot]):
    keeps_rows = True
    source_kind = "loaded"
    technology = "deltalake"

    def __init__(self, name: str, path: Path, file: TableFile, folder: ProjectFolder, lake: Lake) -> None:
        super().__init__(name, path, file, folder)
        self._lake = lake

    def snapshot(self) -> DeltaSnapshot:
        return self._lake.snapshot(self.name)

    def stamp(self, commits_only: bool = False) -> str:
        return self._lake.stamp(self.name, all_partitions=not commits_only)

    def verify(self, ledger: Attempts, keys: KeyRange, snapshot: DeltaSnapshot | None = None) -> Verified:
        return verify(self._lake, ledger, self.name, self.scheme, keys, snapshot)

    def current_version(self, partition: PartitionRecord) -> Attempt | None:
        return None if partition.altered else partition.published

    def reader(self, engine: Engine, ledger: Attempts, snapshot: DeltaSnapshot, partitions: Partitions) -> Reader:
        return _SnapshotReader(self.name, self.file.columns, snapshot, partitions)

    def describe_version(self, attempt: Attempt) -> tuple[int | None, str]:
        return attempt.version, str(self._lake.folder(self.name))

    def published_schema(self, ledger: Attempts, snapshot: DeltaSnapshot, key: PartitionKey) -> Schema:
        return snapshot.schema

    def schema_with(self, snapshot: DeltaSnapshot, schema: Schema) -> Schema:
        return snapshot.schema.merged(schema)

    def is_new(self, snapshot: DeltaSnapshot) -> bool:
        return snapshot.version is None

    def stage_source(self, engine: Engine, source: Source, attempt: Attempt, expected: Expected) -> Staged:
        key = attempt.partition_key
        source.prepare(expected)
        with source.reading(key), engine.scope():
            staged = self._write(engine, source.rows(key, expected), attempt, expected, source.config, "part")
        if source.has_changed(key):
            raise DqError("The source changed while it was being read. Run the day again.", source.location(key))
        return staged

    def stage(
        self, engine: Engine, raw: RawRows, attempt: Attempt, expected: Expected, replacing: Staged | None = None
    ) -> Staged:
        if not replacing:
            return self._write(engine, raw, attempt, expected, ReadOptions(), "part")
        staged = self._write(engine, raw, attempt, expected, self.file.source or ReadOptions(), "kept")
        for file in replacing.files:
            self._lake.file(file).unlink()
        return staged

    def has_staged(self, withheld: Attempt) -> bool:
        return len(self._staged_files(withheld)) == withheld.files

    def restage(self, engine: Engine, withheld: Attempt, attempt: Attempt) -> tuple[Attempt, Mapping[str, int]]:
        """The files are linked, not moved, so that a crash leaves the old ones whole."""
        files, results = {}, attempt.results
        for index, file in enumerate(self._staged_files(withheld)):
            target = str(link(file, self._lake.staging(self.name, attempt.id) / f"part-{index}.parquet"))
            files[target] = engine.count(Relation(read_parquet([target]), Schema()))
            results = tuple(
                replace(result, query=result.query and result.query.replace(str(file), target)) for result in results
            )
        for file in self.quarantined_files(withheld):
            link(file, self._lake.quarantine(self.name, attempt.id) / file.name)
        return replace(attempt, results=results, rows=sum(files.values())), files

    def publish(self, engine: Engine, ledger: Attempts, snapshot: DeltaSnapshot, passed: Passed) -> list[Attempt]:
        return Publication(self._lake, engine, self, snapshot, passed).commit(ledger)

    def discard(self, attempt_id: str, with_quarantine: bool = True) -> None:
        self._lake.discard(self.name, attempt_id)
        if with_quarantine:
            self._lake.discard_quarantine(self.name, attempt_id)

    def clean(self, ledger: Attempts, retention: Retention, dry_run: bool) -> Mapping[str, int]:
        cleaner = Cleaner(self._lake, ledger, self.name, retention, dry_run)
        return {"lake_files": cleaner.files(), **cleaner.folders()}

    def quarantine(self, engine: Engine, attempt: Attempt, rows: Relation) -> Relation:
        return engine.write(rows, self._lake.quarantine(self.name, attempt.id)).relation

    def inherit_quarantine(self, earlier: Attempt, attempt: Attempt) -> None:
        for index, file in enumerate(self.quarantined_files(earlier)):
            link(file, self._lake.quarantine(self.name, attempt.id) / f"earlier-{index}.parquet")

    def quarantined_files(self, attempt: Attempt) -> list[Path]:
        return list(self._lake.quarantine(self.name, attempt.id).glob("*.parquet"))

    def earlier_rows(self, ledger: Attempts, snapshot: DeltaSnapshot, version: Attempt) -> Relation:
        """From the files that it published or, if those were vacuumed, those that it had when replaced."""
        key, folder = version.partition_key, self._lake.folder(self.name)
        files = list(map(str, self._lake.files_of(self.name, snapshot, key, version.id)))
        if len(files) != version.files:
            commits = [later.version for later in ledger.history(self.name, key) if later.id > version.id]
            replaced = (Inspection(folder, snapshot).replaced_by(commit, key) for commit in commits if commit)
            files = next((removed for removed in replaced if has_paths(folder, removed, version.lake_signature)), [])
        subject = f"The files of the earlier version of {PartitionRef(self.name, key)}"
        if not files or not all(self._lake.file(file).exists() for file in files):
            raise DqError(f"{subject} have been removed from the lake.")
        if were_overwritten(folder, files, version.lake_signature):
            raise DqError(f"{subject} have been changed in the lake.")
        return replace(snapshot, schema=Schema(version.schema), files={key: files}, unreadable=()).relation()

    def current_rows(self, engine: Engine, snapshot: DeltaSnapshot, partition: PartitionRecord) -> KeptRows:
        key, version = partition.latest.partition_key, partition.published
        files = Inspection(self._lake.folder(self.name), snapshot).present(key)
        known = audited = Schema(version.schema if version else {})
        if partition.altered:
            known = Schema(dict.fromkeys([*self._columns_in(engine, files), *audited], ""))
        # The table may have columns and fields that only other partitions have, and wider types than this one had.
        schema = Schema(
            (name, BLANK if known[name] == BLANK else type_) for name, type_ in snapshot.schema.items() if name in known
        )
        schema = schema or audited
        rows = replace(snapshot, schema=schema, files={key: files}).relation([key])
        lost_files = len(snapshot.files.get(key, ())) - len(files)
        rows = rows.conformed(schema if partition.altered else schema.within(known))
        return KeptRows(rows, version, not partition.altered, lost_files)

    def withheld_rows(self, withheld: Attempt) -> KeptRows | None:
        files = self._staged_files(withheld)
        if not files or len(files) != withheld.files:
            return None
        return KeptRows(parquet_as(Schema(withheld.schema), list(map(str, files))), withheld)

    def _write(
        self, engine: Engine, raw: RawRows, attempt: Attempt, expected: Expected, options: ReadOptions, name: str
    ) -> Staged:
        from dq_assets.sources.conversion.convert import convert_into

        for reserved in (DAY_COLUMN, FAILED_CHECKS):
            if reserved in raw.relation.schema:
                raise DqError(f"The column name `{reserved}` is reserved. Rename the column.")
        folder = self._lake.staging(self.name, attempt.id)
        written, notes = convert_into(engine, raw, expected, options, partial(engine.write, folder=folder, name=name))
        files = written.files
        return Staged(written.relation, written.rows, written.bytes, notes, len(files), files, str(folder))

    def _staged_files(self, attempt: Attempt) -> list[Path]:
        return sorted(self._lake.staging(self.name, attempt.id).glob("*.parquet")) if attempt.staging else []

    def _columns_in(self, engine: Engine, files: Sequence[str]) -> list[str]:
        """Other writers leave the partition column out of the files."""
        everything = trees.select([exp.Star()], read_parquet(files, union_by_name=True))
        written = list(engine.local.describe(everything)) if files else []
        return [*written, self.file.partition.column] if self.file.partition else written


@dataclass(frozen=True)
class _SnapshotReader:
    name: str
    declared: Mapping[str, str]
    snapshot: DeltaSnapshot
    partitions: Partitions
    unpinned = ()

    def rows(self, keys: Sequence[PartitionKey] | None) -> Relation:
        name = self.name
        for key in self.snapshot.files if keys is None else keys:
            if key in self.partitions and self.partitions[key].altered == LOST:
                partition = PartitionRef(name, key)
                raise DqError(f"Files of {partition} were lost from the lake. `dq run {name}` builds it again.")
        schema = self.snapshot.schema or Schema(self.declared)
        if not schema and keys is None:
            raise DqError(f"{name} has not been published yet. Run `dq run {name}`.")
        if not schema:
            raise DqError(f"Nothing of {name} is published yet, so its columns are not known. Declare `columns:`.")
        if not (keys and self.declared):
            return replace(self.snapshot, schema=schema).relation(keys)
        # A column or field that was dropped must fail the SQL that still reads it, not read as NULL.
        versions = filter(None, (self.partitions[key].published for key in keys))
        audited = reduce(Schema.merged, (Schema(version.schema) for version in versions), Schema())
        kept = schema.within(paths.declaring(audited, self.declared))
        columns = Schema((column, schema[column]) for column in kept)
        return replace(self.snapshot, schema=columns).relation(keys).conformed(kept)
