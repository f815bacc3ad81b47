"""Finds the files that a path names, and tells cheaply whether they have changed."""

import glob
import hashlib
import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from dq_assets.errors import DqError
from dq_assets.project.source import Format

COMPRESSED = (".gz", ".bz2", ".xz", ".zip", ".zst")
_FORMATS: dict[str, Format] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv", ".txt"), "csv"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
    **dict.fromkeys((".duckdb", ".ddb", ".db"), "duckdb"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
}


@dataclass(frozen=True)
class Located:
    path: str  # As it was asked for, with the day filled in.
    root: Path  # Hive's `key=value` folders count only below here.
    files: tuple[Path, ...]
    is_delta: bool = False

    @property
    def signature(self) -> str:
        """Changes when a file is added, removed or written to."""
        stats = [(file, file.stat()) for file in self.files if file.exists()]
        listing = [(str(file.relative_to(self.root)), stat.st_size, stat.st_mtime_ns) for file, stat in stats]
        return hashlib.sha256(repr(listing).encode()).hexdigest()[:32]


def dated(pattern: str, day: date | None) -> str:
    if day is None:
        return pattern
    return re.sub(r"\{date(?::([^}]*))?\}", lambda match: day.strftime(match[1] or "%Y-%m-%d"), pattern)


def locate(pattern: str, base: Path, day: date | None = None) -> Located:
    if "://" in pattern:
        raise DqError("Sources must be local paths; URLs and object stores are not supported.")
    given = Path(dated(pattern, day)).expanduser()
    path = base / given
    if (path / "_delta_log").is_dir():
        return Located(str(path), path, tuple(sorted((path / "_delta_log").glob("*.json"))[-1:]), is_delta=True)
    if path.exists():
        root, matches = (path if path.is_dir() else path.parent), [path]
    else:
        fixed = next((index for index, part in enumerate(given.parts) if glob.has_magic(part)), len(given.parts) - 1)
        root = base.joinpath(*given.parts[:fixed])
        matches = [each for each in root.glob(str(Path(*given.parts[fixed:]))) if _visible(each, root)]
    files = [file for match in matches for file in (_data_files(match) if match.is_dir() else [match])]
    return Located(str(path), root, tuple(sorted(set(files))))


def format_of(file: Path) -> Format | None:
    name = file.with_suffix("") if file.suffix.lower() in COMPRESSED else file
    return _FORMATS.get(name.suffix.lower())


def _data_files(folder: Path) -> list[Path]:
    files = [file for file in folder.rglob("*") if file.is_file() and _visible(file, folder)]
    # A folder's notes, checksums and half-copied files are not its data.
    known = [file for file in files if format_of(file)]
    return [file for file in known if file.suffix.lower() != ".txt"] or known or files


def _visible(file: Path, root: Path) -> bool:
    return not any(part.startswith((".", "_", "~$")) and "=" not in part for part in file.relative_to(root).parts)
