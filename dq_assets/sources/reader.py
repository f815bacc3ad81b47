"""Reads located files of any format as one relation, with their columns lined up by name."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

from dq_assets.config.source import Format, ReadOptions
from dq_assets.errors import DqError, QueryError
from dq_assets.sources.conversion.union import lined_up
from dq_assets.sources.formats import archives, csv_files, hive, json_files
from dq_assets.sources.formats.delta_table import read_delta
from dq_assets.sources.formats.duckdb_files import read_table
from dq_assets.sources.formats.excel_files import read_excel
from dq_assets.sources.formats.hudi_table import read_hudi
from dq_assets.sources.formats.parquet_files import read_parquet_files
from dq_assets.sources.formats.text_file import File
from dq_assets.sources.locate import FileListing, format_of, sort_out
from dq_assets.sources.raw import RawRows
from dq_assets.sources.wanted import Expected
from dq_assets.sql.relation import Session
from dq_assets.storage import local

MAX_COLUMNS = 5000
_ANYTHING = Expected()


def read(
    session: Session, located: FileListing, options: ReadOptions, scratch: Path, wanted: Expected = _ANYTHING
) -> RawRows | None:
    """The source's rows, or None if its files are so empty that they name no columns."""
    parts = read_parts(session, located, options, scratch, wanted)
    return lined_up(session, parts) if parts else None


def read_parts(
    session: Session, located: FileListing, options: ReadOptions, scratch: Path, wanted: Expected = _ANYTHING
) -> list[RawRows]:
    """The source as groups of files that have the same columns."""
    if located.kind == "delta":
        return [RawRows(read_delta(session, located, scratch))]
    if located.kind == "hudi":
        return [RawRows(read_hudi(session, located, scratch))]
    _check_files(located, options)
    parquet, left_out = [], list(located.left_out)
    groups: dict[Format, dict[hive.Keys, list[File]]] = defaultdict(lambda: defaultdict(list))
    for file in located.files:
        if (options.format or format_of(file)) == "parquet" and file.suffix.lower() not in archives.COMPRESSED:
            parquet.append(file)  # The engine reads these where they lie.
            continue
        for format_, keys, opened in _opened(file, options, scratch, left_out):
            groups[format_][*hive.keys_of(file, located.root), *keys].append(opened)
    parts = read_parquet_files(session, parquet, located.root, options, wanted) if parquet else []
    parts += json_files.read_json(session, groups.pop("json", {}), options, wanted, scratch)
    for format_, folders in groups.items():
        for keys, files in folders.items():
            parts += [hive.with_keys(raw, keys) for raw in _read(session, format_, files, options, wanted, scratch)]
    if any(len(part.relation.schema) > MAX_COLUMNS for part in parts):
        raise DqError(f"The data has more than the limit of {MAX_COLUMNS:,} columns.", located.path)
    if left_out and parts:
        names = ", ".join(left_out[:5]) + (f" and {len(left_out) - 5:,} more" if len(left_out) > 5 else "")
        parts[0] = replace(parts[0], left_out=(*parts[0].left_out, names))
    return parts


@contextmanager
def reading(located: FileListing) -> Iterator[None]:
    """Names the source in errors from the engine, which reads it only when its rows are needed."""
    path = str(located.files[0]) if len(located.files) == 1 else located.path
    try:
        yield
    except QueryError as error:
        whole = str(error.__cause__ or error)
        named = re.search(r'(?:^\s*file = |JSON[\w ]* in file ")(.*?)(?:", |$)', whole, re.M)
        path = named[1] if named and Path(named[1]) in located.files else path
        raise csv_files.explain(whole, path) or json_files.explain(whole, path) or DqError(str(error), path) from None
    except OSError as error:
        raise DqError(f"{error.strerror or error}.", error.filename or path) from None


def _check_files(located: FileListing, options: ReadOptions) -> None:
    if located.inner_table:
        raise DqError(
            "This is a Delta or Hudi table, whose folder also holds replaced rows. Make that folder the path.",
            located.inner_table,
        )
    if located.doubtful and not options.format:
        raise _unclear(located.doubtful[0])


def _unclear(name: object) -> DqError:
    return DqError(
        "This file may or may not be data. Remove it, or name the others by a glob such as `*.csv`. "
        "To read it too, set `format`.",
        name,
    )


def _opened(
    file: Path, options: ReadOptions, scratch: Path, left_out: list[str]
) -> Iterator[tuple[Format, hive.Keys, File]]:
    """The file, or each one in an archive. The names of those that are not data are added to `left_out`."""
    if not archives.is_archive(file):
        yield _format(options, file), (), File(archives.unpacked(local(file, scratch), scratch), str(file))
        return
    members = {PurePosixPath(name): copy for name, copy in archives.members(local(file, scratch), scratch).items()}
    contents = sort_out(members, lambda name: members[name].stat().st_size)
    if contents.doubtful and not options.format:
        raise _unclear(f"{file}/{contents.doubtful[0]}")
    left_out += map(str, contents.left_out)
    for name in contents.data:
        copy = (
            members[name].rename(members[name].with_suffix(name.suffix))
            if name.suffix.lower() in archives.COMPRESSED
            else members[name]
        )
        opened = File(archives.unpacked(copy, scratch), f"{file}/{name}")
        yield _format(options, Path(name) if format_of(name) else file), hive.keys_of(Path(name), Path()), opened


def _format(options: ReadOptions, file: Path) -> Format:
    format_ = options.format or format_of(file)
    if format_ is None or format_ in ("delta", "hudi"):
        raise DqError(
            "The file's format is not clear from its name. Set `format` to csv, json, parquet or excel.", file
        )
    return format_


def _read(
    session: Session, format_: Format, files: list[File], options: ReadOptions, wanted: Expected, scratch: Path
) -> list[RawRows]:
    if format_ == "csv":
        return csv_files.read_csv(files, options, list(wanted.declared), scratch)
    if format_ == "excel":
        return [raw for file in files if (raw := read_excel(file, options, list(wanted.declared), scratch))]
    if format_ == "duckdb":
        return [RawRows(read_table(session, file.path, options.table)) for file in files]
    return read_parquet_files(session, [file.path for file in files], files[0].path.parent, options, wanted)
