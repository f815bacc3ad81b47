"""Staging folders, and the atomic commit that publishes their files as they are."""

import json
import math
import os
import re
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from dq_assets import storage
from dq_assets.errors import DqError
from dq_assets.hashing import short_hash
from dq_assets.partitions import PartitionKey, in_order
from dq_assets.sql import trees
from dq_assets.sql.delta_types import from_delta, to_delta
from dq_assets.sql.relation import Relation, parquet_as
from dq_assets.sql.types import Schema
from dq_assets.stores.delta.shapes import by_shape
from dq_assets.stores.records import Snapshot

DAY_COLUMN = "dq_day"  # Partitions a table whose own partition column is not a plain date.
_REWRITTEN = re.compile(r"\w+-[0-9a-f]{21}-")  # By a later attempt, which changed a type.
_OURS = re.compile(r"[0-9a-f]{21}")
_WATCHED_PARTITIONS = 14


def attempt_of(file: Path | str) -> str:
    """Each file of ours is named after the attempt that wrote it."""
    return str(file).rpartition("/")[2].partition("-")[0]


def is_of_an_attempt(file: str) -> bool:
    return bool(_OURS.fullmatch(attempt_of(file)))


@dataclass(frozen=True)
class DeltaSnapshot(Snapshot):
    """One version of a Delta table."""

    partition_by: str | None = None
    sizes: Mapping[str, int] = field(default_factory=dict)  # Of each file, as the log has it.
    # Partitions whose rows are not simply those of their files, as after a DELETE that wrote a deletion vector.
    unreadable: Collection[PartitionKey] = ()
    delta: Any = None
    path_of: Callable[[str], Path] = Path  # A file's name, with its store's options.

    def relation(self, keys: Iterable[PartitionKey] | None = None) -> Relation:
        column = self.partition_by if self.partition_by in self.schema else None
        our_files: list[str] = []
        parts = []
        for key in in_order(self.files) if keys is None else keys:
            if key in self.unreadable:
                raise DqError(f"Another tool has used deletion vectors or column mapping on {key or 'the table'}.")
            files = self.files.get(key, ())
            if column and not all(map(is_of_an_attempt, files)):
                # Other writers leave the partition column out of the files.
                value = trees.named(trees.cast(trees.literal(key), "DATE"), column)
                columns = [value if name == column else trees.column(name) for name in self.schema]
                parts += [rows.select(*columns) for rows in self._scans(files)]
            else:
                our_files += files
        rows, *others = self._scans(our_files)
        parts += [other.select() for other in others]
        return Relation.of(trees.stacked([rows.select(), *parts]), self.schema) if parts else rows

    def _scans(self, files: Sequence[str]) -> list[Relation]:
        return [parquet_as(self.schema, alike) for alike in by_shape(self.schema, files, self.path_of)]


@dataclass(frozen=True)
class Part:
    """One partition's staged files."""

    key: PartitionKey
    attempt: str
    files: Mapping[str, int]  # The rows in each.


class Lake:
    def __init__(self, root: Path, options: storage.Options | None = None) -> None:
        self.root, self._options = root, dict(options or {}) if storage.is_remote(root) else None

    def file(self, name: str) -> Path:
        return storage.resolve(name, self.root, self._options)

    def folder(self, table: str) -> Path:
        return self.root.joinpath(*table.split("."))

    def staging(self, table: str, attempt: str) -> Path:
        return self.root / "_staging" / table / attempt

    def discard(self, table: str, attempt: str) -> None:
        storage.remove_tree(self.staging(table, attempt))

    def quarantine(self, table: str, attempt: str) -> Path:
        """Kept by attempt, so the commit that publishes the good rows makes these the day's bad rows too."""
        return self.root / "_quarantine" / table / attempt

    def discard_quarantine(self, table: str, attempt: str) -> None:
        storage.remove_tree(self.quarantine(table, attempt))

    def snapshot(self, table: str) -> DeltaSnapshot:
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaError

        folder = self.folder(table)
        storage.check_readable(folder / "_delta_log")
        with storage.reaching(folder):
            if not any((folder / "_delta_log").glob("*.json")):
                return DeltaSnapshot()
        try:
            delta = DeltaTable(str(folder), storage_options=self._options)
            return replace(_snapshot_of(delta, folder), path_of=self.file)
        except (DeltaError, ValueError) as error:
            raise DqError(f"The Delta table cannot be opened: {str(error).splitlines()[0]}", folder) from None

    def stamp(self, table: str, all_partitions: bool = True) -> str:
        """Changes with each commit, and with `all_partitions` when a file is lost."""
        folder = self.folder(table)
        if storage.is_remote(folder):
            return short_hash(sorted(storage.sizes_below(folder if all_partitions else folder / "_delta_log").items()))
        stamps = [storage.stamp(folder / "_delta_log")]
        with suppress(FileNotFoundError):
            # A folder's time changes when a file leaves it, but not when one is written over.
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name) if all_partitions else []
            recent = [entry for entry in entries if "=" in entry.name][-_WATCHED_PARTITIONS:]
            entries += [file for entry in recent for file in os.scandir(entry)]
            stamps.append(tuple(entry.stat().st_ctime_ns for entry in entries))
        return short_hash(stamps)

    def holds(self, table: str, attempt: str) -> bool:
        """Whether the attempt published to this lake."""
        snapshot = self.snapshot(table)
        named = any(attempt_of(file) == attempt for files in snapshot.files.values() for file in files)
        return named or (snapshot.delta is not None and self.version_of(snapshot, attempt) is not None)

    def partition_by(self, table: str, before: DeltaSnapshot, needed: str | None) -> str | None:
        """The column that the Delta table is partitioned by. Raises unless that can serve for the needed one."""
        if before.version is None:
            return needed
        if needed == before.partition_by or (needed and before.partition_by == DAY_COLUMN):
            return before.partition_by
        raise DqError(f"{table} was published with another `partition`. {self.how_to_rebuild(table)}")

    def how_to_rebuild(self, table: str) -> str:
        return f"To rebuild it, move {self.folder(table)} away and run `dq run {table}`."

    def destination(self, table: str, partition_by: str | None, part: Part, file: str) -> Path:
        folder = self.folder(table) / f"{partition_by}={part.key}" if partition_by else self.folder(table)
        return folder / f"{part.attempt}-{Path(file).name}"

    def publish(
        self,
        table: str,
        before: DeltaSnapshot,
        parts: Sequence[Part],
        schema: Schema,
        partition_by: str | None,
        note: Any,
    ) -> int:
        """Replaces these partitions in one commit, which carries the note. Returns the new version.

        The staged files are linked, not moved, so that they are whole if the commit fails.
        """
        import deltalake
        from deltalake.transaction import AddAction, create_table_with_add_actions

        actions = []
        for part in parts:
            for file, rows in part.files.items():
                target = storage.link(self.file(file), self.destination(table, partition_by, part, file))
                values = {partition_by: str(part.key)} if partition_by else {}
                path, stats = str(target).removeprefix(f"{self.folder(table)}/"), json.dumps({"numRecords": rows})
                actions.append(AddAction(path, target.stat().st_size, values, int(time.time() * 1000), True, stats))
        text = to_delta(Schema({**schema, DAY_COLUMN: "DATE"}) if partition_by == DAY_COLUMN else schema)
        columns = [partition_by] if partition_by else []
        commit = deltalake.CommitProperties(custom_metadata={"dq": json.dumps(note)})
        delta_schema = deltalake.Schema.from_json(text)
        try:
            if before.version is None:
                folder = str(self.folder(table))
                create_table_with_add_actions(
                    folder,
                    delta_schema,
                    actions,
                    partition_by=columns,
                    commit_properties=commit,
                    storage_options=self._options,
                )
                return 0
            if "timestamp_ntz" in text and "timestampNtz" not in (before.delta.protocol().reader_features or ()):
                feature = deltalake.TableFeatures.TimestampWithoutTimezone
                before.delta.alter.add_feature(feature, allow_protocol_versions_increase=True)
            replaced = [(partition_by, "in", [str(part.key) for part in parts])] if partition_by else None
            before.delta.create_write_transaction(
                actions, "overwrite", delta_schema, columns, replaced, commit_properties=commit
            )
            before.delta.update_incremental()
            return int(before.delta.version())
        except deltalake.exceptions.DeltaError as error:
            raise DqError(f"The commit failed: {str(error).splitlines()[0]}", self.folder(table)) from None

    def files_of(self, table: str, snapshot: DeltaSnapshot, key: PartitionKey, attempt: str) -> list[Path]:
        """As the attempt published them. They are found by name, since Delta's log forgets versions after 30 days."""
        folder = self.destination(table, snapshot.partition_by, Part(key, attempt, {}), "").parent
        return sorted(file for file in folder.glob(f"{attempt}-*.parquet") if not _REWRITTEN.match(file.name))

    def unused(self, table: str, retention: timedelta) -> list[Path]:
        """The files that are in no version of that long ago or since. No one may publish meanwhile.

        Delta forgets after 7 days when a file was replaced, and then goes by when it was written.
        """
        if (delta := self.snapshot(table).delta) is None:
            return []
        hours = math.ceil(retention / timedelta(hours=1))
        # A full vacuum lists the folder, so it also finds what a killed run linked and never committed.
        names = delta.vacuum(hours, dry_run=True, enforce_retention_duration=False, full=True)
        return [self.folder(table) / name for name in names]

    def version_of(self, snapshot: DeltaSnapshot, attempt: str) -> int | None:
        """The version whose commit names the attempt."""
        return next((commit["version"] for commit in snapshot.delta.history() if attempt in commit.get("dq", "")), None)


def _snapshot_of(delta: Any, folder: Path) -> DeltaSnapshot:
    partition_by, actions = next(iter(delta.metadata().partition_columns), None), delta.get_add_actions(flatten=True)
    paths, counts, sizes = (actions.column(name).to_pylist() for name in ("path", "num_records", "size_bytes"))
    values = actions.column(f"partition.{partition_by}").to_pylist() if partition_by and paths else [None] * len(paths)
    paths = [f"{folder}/{unquote(path)}" for path in paths]
    files: dict[PartitionKey, list[str]] = defaultdict(list)
    rows: dict[PartitionKey, int | None] = {}
    for path, value, count in sorted(zip(paths, values, counts, strict=True)):
        key = value if isinstance(value, date) else None  # Another tool may have partitioned it by something else.
        files[key].append(path)
        so_far = rows.get(key, 0)
        rows[key] = None if count is None or so_far is None else so_far + count
    columns = from_delta(delta.schema().to_json()).items()
    schema = Schema((name, type_) for name, type_ in columns if name != DAY_COLUMN)
    by_file, unreadable = dict(zip(paths, sizes, strict=True)), _unreadable_keys(delta, files)
    return DeltaSnapshot(delta.version(), schema, dict(files), rows, partition_by, by_file, unreadable, delta)


def _unreadable_keys(delta: Any, files: Mapping[PartitionKey, Sequence[str]]) -> set[PartitionKey]:
    if delta.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
        return set(files)
    if "deletionVectors" not in (delta.protocol().reader_features or ()):
        return set()
    masked = {unquote(path).rpartition("/")[2] for path in delta.deletion_vectors().read_all()["filepath"].to_pylist()}
    return {key for key, paths in files.items() if any(path.rpartition("/")[2] in masked for path in paths)}
