"""Tells whether a partition's files still hold the rows that were audited."""

import hashlib
import json
import os
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from dq_assets import storage
from dq_assets.partitions import PartitionKey, format_key
from dq_assets.stores.delta.lake import DeltaSnapshot
from dq_assets.stores.records import CHANGED, LOST

_TAIL = 4096  # Bytes. A Parquet file ends with the sizes and statistics of its columns.


def signature_of(folder: Path, files: Mapping[str, str]) -> str:
    """`files` maps each path in the table to where its bytes are now. The first part is of the paths alone."""
    tails = 0
    for name in () if storage.is_remote(folder) else sorted(files):
        with open(files[name], "rb", buffering=0) as file:  # noqa: PTH123  (a Path costs more than the read)
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL, 0))
            tails = zlib.crc32(file.read(_TAIL), tails)
    return f"{_hash(files)}.{tails:08x}"


def has_paths(folder: Path, files: Iterable[str], signature: str | None) -> bool:
    return bool(signature and signature.startswith(_hash(_by_path(folder, files))))


def were_overwritten(folder: Path, files: Sequence[str], signature: str | None) -> bool:
    """Whether the signature is of these paths, with other bytes."""
    return has_paths(folder, files, signature) and signature != signature_of(folder, _by_path(folder, files))


def _by_path(folder: Path, files: Iterable[str]) -> dict[str, str]:
    return {file.removeprefix(f"{folder}/"): file for file in files}


def _hash(paths: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(sorted(paths)).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Integrity:
    altered: str | None = None
    signature: str | None = None  # Of the files as they are now, if they are intact.


class Inspection:
    def __init__(self, folder: Path, snapshot: DeltaSnapshot) -> None:
        self._folder, self._snapshot = folder, snapshot
        self._commits: dict[int, list[dict[str, Any]] | None] = {}

    def of(self, key: PartitionKey, attempt: str, signature: str | None, rows: int | None, doubted: bool) -> Integrity:
        """With no `signature`, as in ledger format 0002, the audited files are those named after the attempt.

        A partition that is `doubted` already is not cleared by a rewrite of files that can no longer be compared.
        """
        files = self._files(key)
        if not files:  # Compaction drops a file that has no rows.
            return Integrity(LOST if rows != 0 or self._snapshot.version is None else None)
        if lost := [name for name, file in files.items() if self._size(name, file) != self._snapshot.sizes[file]]:
            return Integrity(LOST if self._size(lost[0], files[lost[0]]) is None else CHANGED)
        if key in self._snapshot.unreadable or self._snapshot.rows.get(key) not in (rows, None):
            return Integrity(CHANGED)
        current = signature_of(self._folder, files)
        if current == signature:
            return Integrity(signature=current)
        if (audited := self._before_rearranging(key, set(files), attempt, signature)) is None:
            return Integrity(CHANGED)
        originals = {name: f"{self._folder}/{name}" for name in audited}
        if all(self._size(*original) is not None for original in originals.items()):
            intact = signature in (None, signature_of(self._folder, originals))
        else:
            intact = not doubted
        return Integrity(signature=current) if intact else Integrity(CHANGED)

    def replaced_by(self, version: int, key: PartitionKey) -> list[str]:
        """The partition's files that this commit removed, if the log still has it."""
        return [f"{self._folder}/{path}" for path in self._files_in(self._commit(version) or (), "remove", key)]

    def is_whole(self, key: PartitionKey) -> bool:
        """All the partition's files are there, in the size that the log says."""
        return all(self._size(name, file) == self._snapshot.sizes[file] for name, file in self._files(key).items())

    def present(self, key: PartitionKey) -> list[str]:
        """Those of the partition's files that are there."""
        return [file for name, file in self._files(key).items() if self._size(name, file) is not None]

    def _files(self, key: PartitionKey) -> dict[str, str]:
        return _by_path(self._folder, self._snapshot.files.get(key, ()))

    def _size(self, name: str, file: str) -> int | None:
        if self._listing is not None:
            return self._listing.get(name)
        try:
            return os.path.getsize(file)  # noqa: PTH202
        except FileNotFoundError, NotADirectoryError:
            return None

    @cached_property
    def _listing(self) -> Mapping[str, int] | None:
        return storage.sizes_below(self._folder) if storage.is_remote(self._folder) else None

    def _before_rearranging(
        self, key: PartitionKey, files: set[str], attempt: str, signature: str | None
    ) -> set[str] | None:
        """Undoes the commits that say they changed no data, such as compactions, back to the audited paths."""

        def are_audited(paths: set[str]) -> bool:
            if signature is None:
                return bool(paths) and all(Path(path).name.startswith(f"{attempt}-") for path in paths)
            return signature.startswith(_hash(paths))

        if are_audited(files):
            return files
        for version in range(self._snapshot.version or 0, 0, -1):
            if (actions := self._commit(version)) is None:  # The log has forgotten it, so nothing can be proven.
                return None
            added, removed = (self._files_in(actions, kind, key) for kind in ("add", "remove"))
            if any([*added.values(), *removed.values()]) and not _retypes(actions, key):
                return None
            files = (files - added.keys()) | removed.keys()
            if (added or removed) and are_audited(files):
                return files
        return None

    def _files_in(self, actions: Iterable[Mapping[str, Any]], kind: str, key: PartitionKey) -> dict[str, bool]:
        """Each file, and whether the commit says that it changed data."""
        column = self._snapshot.partition_by
        return {
            unquote(file["path"]): file.get("dataChange", True)
            for action in actions
            if (file := action.get(kind))
            and (
                not column or (file.get("partitionValues") or {}).get(column) == str(key) or f"={key}/" in file["path"]
            )
        }

    def _commit(self, version: int) -> list[dict[str, Any]] | None:
        if version not in self._commits:
            try:
                text = (self._folder / "_delta_log" / f"{version:020}.json").read_text(encoding="utf-8")
                self._commits[version] = [json.loads(line) for line in text.split("\n") if line.strip()]
            except FileNotFoundError:
                self._commits[version] = None
        return self._commits[version]


def _retypes(actions: Iterable[Mapping[str, Any]], key: PartitionKey) -> bool:
    """A commit of ours that publishes other partitions rewrites this one only to give a column a wider type."""
    note = next((action["commitInfo"].get("dq") for action in actions if "commitInfo" in action), None)
    return bool(note) and all(entry["partition"] != format_key(key) for entry in json.loads(str(note)))
