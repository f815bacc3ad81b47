"""Staging folders, and the atomic commit that publishes their files as they are."""

import json
import math
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from dq_assets import places
from dq_assets.errors import DqError
from dq_assets.sql.delta_types import from_delta, to_delta
from dq_assets.sql.relation import Relation, parquet_as
from dq_assets.sql.types import Schema

DAY_COLUMN = "dq_day"  # Partitions a table whose own partition column is not a plain date.
_REWRITTEN = re.compile(r"\w+-[0-9a-f]{21}-")  # By a later attempt, which changed a type.


def attempt_of(file: Path) -> str:
    return file.name.partition("-")[0]


@dataclass(frozen=True)
class Snapshot:
    """One version of a table."""

    version: int | None = None
    schema: Schema = field(default_factory=Schema)
    partition_by: str | None = None
    files: Mapping[date | None, Sequence[str]] = field(default_factory=dict)
    rows: Mapping[date | None, int] = field(default_factory=dict)
    delta: Any = None

    def attempt(self, day: date | None) -> str:
        """The attempt that wrote the day: each file is named after it."""
        return attempt_of(Path(self.files[day][0]))

    def relation(self, days: Iterable[date | None] | None = None) -> Relation:
        chosen = sorted(self.files, key=str) if days is None else days
        return parquet_as(self.schema, [file for day in chosen for file in self.files.get(day, ())])


@dataclass(frozen=True)
class Part:
    """One partition's staged files."""

    day: date | None
    attempt: str
    files: Mapping[str, int]  # The rows in each.


class Lake:
    def __init__(self, root: Path, options: places.Options | None = None) -> None:
        self.root, self._options = root, dict(options or {}) if places.is_remote(root) else None

    def file(self, name: str) -> Path:
        return places.place(name, self.root, self._options)

    def folder(self, table: str) -> Path:
        return self.root.joinpath(*table.split("."))

    def staging(self, table: str, attempt: str) -> Path:
        return self.root / "_staging" / table / attempt

    def discard(self, table: str, attempt: str) -> None:
        places.remove_tree(self.staging(table, attempt))

    def quarantine(self, table: str, attempt: str) -> Path:
        """Kept by attempt, so the commit that publishes the good rows makes these the day's bad rows too."""
        return self.root / "_quarantine" / table / attempt

    def abandon(self, table: str, attempt: str) -> None:
        self.discard(table, attempt)
        places.remove_tree(self.quarantine(table, attempt))

    def snapshot(self, table: str) -> Snapshot:
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaError

        folder = self.folder(table)
        with places.reaching(folder):
            if not any((folder / "_delta_log").glob("*.json")):
                return Snapshot()
        try:
            delta = DeltaTable(str(folder), storage_options=self._options)
            actions = delta.get_add_actions()
            listed = sorted(zip(*(actions.column(name).to_pylist() for name in ("path", "num_records")), strict=True))
        except DeltaError as error:
            raise DqError(f"The Delta table cannot be opened: {str(error).splitlines()[0]}", folder) from None
        partition_by = next(iter(delta.metadata().partition_columns), None)
        files: dict[date | None, list[str]] = defaultdict(list)
        rows: Counter[date | None] = Counter()
        for path, count in listed:
            day = date.fromisoformat(path.partition("=")[2][:10]) if partition_by else None
            files[day].append(f"{folder}/{path}")
            rows[day] += count
        columns = from_delta(delta.schema().to_json()).items()
        schema = Schema((name, type_) for name, type_ in columns if name != DAY_COLUMN)
        return Snapshot(delta.version(), schema, partition_by, dict(files), rows, delta)

    def partition_by(self, table: str, before: Snapshot, column: str | None, schema: Schema) -> str | None:
        own = (
            schema.name(column)
            if column and schema.get(column) == "DATE" and re.fullmatch(r"\w+", column, re.A)
            else None
        )
        wanted = own or (DAY_COLUMN if column else None)
        if before.version is None or wanted == before.partition_by or (wanted and before.partition_by == DAY_COLUMN):
            return wanted if before.version is None else before.partition_by
        raise DqError(f"{table} was published with another `partition`. {self.how_to_rebuild(table)}")

    def how_to_rebuild(self, table: str) -> str:
        return f"To rebuild it, move {self.folder(table)} away and run `dq run {table}`."

    def destination(self, table: str, partition_by: str | None, part: Part, file: str) -> Path:
        folder = self.folder(table) / f"{partition_by}={part.day}" if partition_by else self.folder(table)
        return folder / f"{part.attempt}-{Path(file).name}"

    def publish(
        self, table: str, before: Snapshot, parts: Sequence[Part], schema: Schema, partition_by: str | None, note: Any
    ) -> int:
        """Replaces these partitions in one commit, which carries the note. Returns the new version.

        The staged files are linked, not moved, so that they are whole if the commit fails.
        """
        import deltalake
        from deltalake.transaction import AddAction, create_table_with_add_actions

        actions = []
        for part in parts:
            for file, rows in part.files.items():
                target = places.link(self.file(file), self.destination(table, partition_by, part, file))
                values = {partition_by: str(part.day)} if partition_by else {}
                path, stats = str(target).removeprefix(f"{self.folder(table)}/"), json.dumps({"numRecords": rows})
                actions.append(AddAction(path, target.stat().st_size, values, int(time.time() * 1000), True, stats))
        text = to_delta(Schema({**schema, DAY_COLUMN: "DATE"}) if partition_by == DAY_COLUMN else schema)
        keys = [partition_by] if partition_by else []
        commit = deltalake.CommitProperties(custom_metadata={"dq": json.dumps(note)})
        delta_schema = deltalake.Schema.from_json(text)
        try:
            if before.version is None:
                folder = str(self.folder(table))
                create_table_with_add_actions(
                    folder,
                    delta_schema,
                    actions,
                    partition_by=keys,
                    commit_properties=commit,
                    storage_options=self._options,
                )
                return 0
            if "timestamp_ntz" in text and "timestampNtz" not in (before.delta.protocol().reader_features or ()):
                feature = deltalake.TableFeatures.TimestampWithoutTimezone
                before.delta.alter.add_feature(feature, allow_protocol_versions_increase=True)
            days = [(partition_by, "in", [str(part.day) for part in parts])] if partition_by else None
            before.delta.create_write_transaction(
                actions, "overwrite", delta_schema, keys, days, commit_properties=commit
            )
            before.delta.update_incremental()
            return int(before.delta.version())
        except deltalake.exceptions.DeltaError as error:
            raise DqError(f"The commit failed: {str(error).splitlines()[0]}", self.folder(table)) from None

    def files_of(self, table: str, snapshot: Snapshot, day: date | None, attempt: str) -> list[Path]:
        """As the attempt published them. They are found by name, since Delta's log forgets versions after 30 days."""
        folder = self.destination(table, snapshot.partition_by, Part(day, attempt, {}), "").parent
        return sorted(each for each in folder.glob(f"{attempt}-*.parquet") if not _REWRITTEN.match(each.name))

    def unused(self, table: str, retention: timedelta) -> list[Path]:
        """The files that are in no version of that long ago or since. No one may publish meanwhile.

        Delta forgets after 7 days when a file was replaced, and then goes by when it was written.
        """
        if (delta := self.snapshot(table).delta) is None:
            return []
        hours = math.ceil(retention / timedelta(hours=1))
        # A full vacuum lists the folder, so it also finds what a killed run linked and never committed.
        found = delta.vacuum(hours, dry_run=True, enforce_retention_duration=False, full=True)
        return [self.folder(table) / each for each in found]

    def version_of(self, snapshot: Snapshot, attempt: str) -> int | None:
        """The version whose commit names the attempt."""
        return next((each["version"] for each in snapshot.delta.history() if attempt in each.get("dq", "")), None)
