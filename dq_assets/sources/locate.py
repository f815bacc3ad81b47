"""Finds the files that a path names, and tells cheaply whether they have changed."""

import glob
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path, PurePath
from typing import Literal, NamedTuple

from dq_assets import storage
from dq_assets.config.dated_paths import dated
from dq_assets.config.source import Format

COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zip")  # What `formats.archives` unpacks.
_LOGS = ("_delta_log", ".hoodie")
# A folder's notes, checksums, markers and half-copied files are not its data.
_NOT_DATA = re.compile(
    r"(?i)(?:read_?me|licen[cs]e|notice|changelog|notes?|(?:md5|sha\d+|check)sums?)(?:\.txt)?|thumbs\.db|desktop\.ini|"
    r".*\.(?:md|rst|pdf|docx?|png|jpe?g|crc|md5|sha\d*|sig|asc|done|ok|ready|tmp|part|partial|filepart|crdownload)"
)
_FORMATS: dict[str, Format] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv", ".txt"), "csv"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
    **dict.fromkeys((".duckdb", ".ddb", ".db"), "duckdb"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
}


@dataclass(frozen=True)
class FileListing:
    path: str  # As it was asked for, with the day filled in.
    root: Path  # Hive's `key=value` folders count only below here.
    files: tuple[Path, ...]
    kind: Literal["files", "delta", "hudi"] = "files"  # A table format's `files` are its latest commit alone.
    options: storage.Options = field(default_factory=dict, repr=False)
    doubtful: tuple[Path, ...] = ()  # Those of `files` whose names do not say whether they are data.
    left_out: tuple[str, ...] = ()  # The names of other files in its folders, which are not.
    inner_table: Path | None = None  # A Delta or Hudi table that some of its files are part of.

    def without(self, marker: Path | None) -> FileListing:
        files, doubtful = (tuple(file for file in group if file != marker) for group in (self.files, self.doubtful))
        return replace(self, files=files, doubtful=doubtful)

    @property
    def signature(self) -> str:
        """Changes when a file is added, removed, written to or copied. Its first part is of sizes and times alone."""
        stamps = [(self.name_of(file), *stamp) for file in self.files if (stamp := storage.stamp(file))]
        return f"{_hash([stamp[:3] for stamp in stamps])[:32]}.{_hash(stamps)[:16]}"

    @property
    def digest(self) -> str:
        """Changes only when the bytes do, or the folders, which may hold `key=value`. It reads every file."""
        contents = []
        for file in self.files:
            with file.open("rb") as stream:
                content = hashlib.file_digest(stream, "sha256").hexdigest()
            contents.append((self.name_of(file.parent), file.suffixes[-1:], content))
        return _hash(sorted(contents))[:32]

    @property
    def is_one_file(self) -> bool:
        return self.kind != "files" or [self.path] == [str(file) for file in self.files]

    def name_of(self, file: Path) -> str:
        return str(file.relative_to(self.root))


class Contents[P: PurePath](NamedTuple):
    """The files of a folder or an archive, sorted out by their names."""

    data: list[P]
    doubtful: list[P]  # Among `data`.
    left_out: list[P]


def _hash(listing: object) -> str:
    return hashlib.sha256(repr(listing).encode()).hexdigest()


def locate(pattern: str, base: Path, day: date | None = None, options: storage.Options | None = None) -> FileListing:
    with storage.reaching(text := dated(pattern, day)):
        path = storage.resolve(text, base, options)
        return replace(_table_at(path) or _files_at(path, text, base, options), options=options or {})


def _table_at(path: Path) -> FileListing | None:
    if format_of(path):
        return None
    if commits := sorted((path / "_delta_log").glob("*.json")):
        return FileListing(str(path), path, tuple(commits[-1:]), "delta")
    if (path / ".hoodie" / "hoodie.properties").exists():
        commits = [file for folder in (".hoodie", ".hoodie/timeline") for file in (path / folder).glob("[0-9]*commit")]
        return FileListing(str(path), path, tuple(sorted(commits, key=lambda file: file.name)[-1:]), "hudi")
    return None


def _files_at(path: Path, text: str, base: Path, options: storage.Options | None) -> FileListing:
    if path.exists():
        root, matches = (path if path.is_dir() else path.parent), [path]
    else:
        parts = text.rstrip("/").split("/")
        fixed = next((index for index, part in enumerate(parts) if glob.has_magic(part)), len(parts) - 1)
        root = storage.resolve("/".join([*parts[:fixed], ""]), base, options)
        storage.check_readable(path)
        matches = _glob(root, parts[fixed:])
    files, doubtful, left_out, tables = [], [], [], []
    for match in matches:
        if not match.is_dir() and text.endswith("*") and _NOT_DATA.fullmatch(match.name):
            left_out.append(str(match.relative_to(root)))
            continue
        if not match.is_dir():
            files.append(match)
            continue
        names = [entry.relative_to(match) for entry in _files_below(match)]
        contents = sort_out(names, lambda name, folder=match: (folder / name).stat().st_size)  # type: ignore[misc]
        files += [match / name for name in contents.data]
        doubtful += [match / name for name in contents.doubtful]
        left_out += [str((match / name).relative_to(root)) for name in contents.left_out]
        tables += [
            match.joinpath(*name.parts[: name.parts.index(log)]) for name in names for log in _LOGS if log in name.parts
        ]
    if files and files != [path]:
        tables += [root for log in _LOGS if (root / log).exists()]
    return FileListing(
        str(path),
        root,
        tuple(sorted(set(files))),
        doubtful=tuple(sorted(doubtful)),
        left_out=tuple(sorted(left_out)),
        inner_table=min(tables, default=None),
    )


def format_of(file: PurePath) -> Format | None:
    name = file.with_suffix("") if file.suffix.lower() in COMPRESSED else file
    return _FORMATS.get(name.suffix.lower())


def sort_out[P: PurePath](names: Iterable[P], size_of: Callable[[P], int]) -> Contents[P]:
    """Every file is data unless it plainly is not. Beside files of a known format, other ones are in doubt."""
    names = list(names)
    visible = [name for name in names if not _is_hidden(name)]
    data = [name for name in visible if not _NOT_DATA.fullmatch(name.name)]
    known = [name for name in data if format_of(name)]
    clear = set([name for name in known if name.suffix.lower() != ".txt"] or known or data)
    doubtful = [name for name in data if name not in clear and size_of(name)]  # An empty one is a marker.
    # Tools keep their own files in hidden folders, but a file that is merely named so may be someone's data.
    underscored = [name for name in names if name.name[:1] == "_" and format_of(name) and not _is_hidden(name.parent)]
    return Contents(sorted([*clear, *doubtful]), doubtful, sorted({*visible, *underscored} - set(data)))


def _files_below(folder: Path) -> Iterator[Path]:
    """Links are followed. A folder that cannot be read is an error, unless it holds no data by its name."""
    if storage.is_remote(folder):
        yield from (entry for entry in folder.rglob("*") if entry.is_file())
        return
    for entry in folder.iterdir():
        if not entry.is_dir():
            if entry.is_file() or not entry.exists():  # Reading a broken link will say what is wrong.
                yield entry
        elif not (entry.is_symlink() and any(entry.resolve() == parent.resolve() for parent in entry.parents)):
            with suppress(PermissionError) if _is_no_data_folder(entry) else nullcontext():
                yield from _files_below(entry)


def _glob(root: Path, pattern: Sequence[str]) -> list[Path]:
    """Raises for a folder that it may not search. A last `**` matches folders alone, whose files are sorted out."""
    if glob.has_magic(pattern[0]) and not storage.is_remote(root):
        below = (folder for depth in range(1, len(pattern)) for folder in root.glob("/".join(pattern[:depth])))
        for folder in (root, *(folder for folder in below if not _is_no_data_folder(folder))):
            storage.check_readable(folder)
    matches = [match for match in root.glob("/".join(pattern)) if not _is_hidden(match.relative_to(root))]
    is_local_tree = pattern[-1] == "**" and not storage.is_remote(root)
    return [match for match in matches if match.is_dir()] if is_local_tree else matches


def _is_no_data_folder(folder: Path) -> bool:
    return folder.name == "lost+found" or _is_hidden(PurePath(folder.name))


def _is_hidden(relative: PurePath) -> bool:
    return any(part.startswith((".", "_", "~$")) and "=" not in part for part in relative.parts)
