"""Reads located files of any format as one relation, with their columns lined up by name."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import Any

from dq_assets.config.source import Format, ReadOptions
from dq_assets.errors import DqError, QueryError
from dq_assets.sources.conversion.union import lined_up
from dq_assets.sources.expected import Expected
from dq_assets.sources.formats import ReadContext, archives, hive
from dq_assets.sources.formats.text_file import LocalFile
from dq_assets.sources.locate import COMPRESSED, FileListing, format_of, sort_out
from dq_assets.sources.raw import RawRows
from dq_assets.sql.relation import Session
from dq_assets.storage import local

MAX_COLUMNS = 5000
_ANYTHING = Expected()
_INNER_TABLE = "This is a Delta or Hudi table, whose folder also holds replaced rows. Make that folder the path."
_DOUBTFUL = (
    "This file may or may not be data. Remove it, or name the others by a glob such as `*.csv`. "
    "To read it too, set `format`."
)


def read(
    session: Session, listing: FileListing, options: ReadOptions, scratch: Path, expected: Expected = _ANYTHING
) -> RawRows | None:
    """The source's rows, or None if its files are so empty that they name no columns."""
    parts = read_parts(session, listing, options, scratch, expected)
    return lined_up(session, parts) if parts else None


def read_parts(
    session: Session, listing: FileListing, options: ReadOptions, scratch: Path, expected: Expected = _ANYTHING
) -> list[RawRows]:
    """The source as groups of files that have the same columns."""
    context = ReadContext(session, options, expected, scratch)
    if listing.kind != "files":
        return [RawRows(_reader(f"{listing.kind}_table").read(context, listing))]
    if listing.inner_table:
        raise DqError(_INNER_TABLE, listing.inner_table)
    if listing.doubtful and not options.format:
        raise DqError(_DOUBTFUL, listing.doubtful[0])
    in_place, left_out = [], list(listing.left_out)
    groups: dict[Format, dict[hive.Keys, list[LocalFile]]] = defaultdict(lambda: defaultdict(list))
    for file in listing.files:
        if (options.format or format_of(file)) == "parquet" and file.suffix.lower() not in COMPRESSED:
            in_place.append(file)
            continue
        for format_, keys, opened in _opened(file, options, scratch, left_out):
            groups[format_][*hive.keys_of(file, listing.root), *keys].append(opened)
    # Two formats take all folders at once: Parquet needs no local copy, and JSON has one shape throughout.
    parts: list[RawRows] = _reader("parquet_files").read_in_place(context, in_place, listing.root) if in_place else []
    if "json" in groups:
        parts += _reader("json_files").read_folders(context, groups.pop("json"))
    for format_, folders in groups.items():
        for keys, files in folders.items():
            parts += [hive.with_keys(raw, keys) for raw in _reader(f"{format_}_files").read(context, files)]
    if any(len(part.relation.schema) > MAX_COLUMNS for part in parts):
        raise DqError(f"The data has more than the limit of {MAX_COLUMNS:,} columns.", listing.path)
    if left_out and parts:
        names = ", ".join(left_out[:5]) + (f" and {len(left_out) - 5:,} more" if len(left_out) > 5 else "")
        parts[0] = replace(parts[0], left_out=(*parts[0].left_out, names))
    return parts


@contextmanager
def reading(listing: FileListing) -> Iterator[None]:
    """Names the source in errors from the engine, which reads it only when its rows are needed."""
    path = str(listing.files[0]) if len(listing.files) == 1 else listing.path
    try:
        yield
    except QueryError as error:
        from dq_assets.sources.formats import csv_files, json_files

        whole = str(error.__cause__ or error)
        named = re.search(r'(?:^\s*file = |JSON[\w ]* in file ")(.*?)(?:", |$)', whole, re.M)
        path = named[1] if named and Path(named[1]) in listing.files else path
        raise csv_files.explain(whole, path) or json_files.explain(whole, path) or DqError(str(error), path) from None
    except OSError as error:
        raise DqError(f"{error.strerror or error}.", error.filename or path) from None


def _reader(module: str) -> Any:
    return import_module(f"dq_assets.sources.formats.{module}")


def _opened(
    file: Path, options: ReadOptions, scratch: Path, left_out: list[str]
) -> Iterator[tuple[Format, hive.Keys, LocalFile]]:
    """The file, or each one in an archive. The names of those that are not data are added to `left_out`."""
    if file.suffix.lower() != ".zip":
        yield _format(options, file), (), LocalFile(archives.unpacked(local(file, scratch), scratch), str(file))
        return
    members = {PurePosixPath(name): copy for name, copy in archives.members(local(file, scratch), scratch).items()}
    contents = sort_out(members, lambda name: members[name].stat().st_size)
    if contents.doubtful and not options.format:
        raise DqError(_DOUBTFUL, f"{file}/{contents.doubtful[0]}")
    left_out += map(str, contents.left_out)
    for name in contents.data:
        copy = members[name]
        if name.suffix.lower() in COMPRESSED:
            copy = copy.rename(copy.with_suffix(name.suffix))
        opened = LocalFile(archives.unpacked(copy, scratch), f"{file}/{name}")
        yield _format(options, Path(name) if format_of(name) else file), hive.keys_of(Path(name), Path()), opened


def _format(options: ReadOptions, file: Path) -> Format:
    format_ = options.format or format_of(file)
    if format_ is None or format_ in ("delta", "hudi"):
        advice = "Set `format` to csv, json, parquet or excel."
        raise DqError(f"The file's format is not clear from its name. {advice}", file)
    return format_
