"""Reads located files of any format as one relation, with their columns lined up by name."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from sqlglot import exp

from dq_assets.errors import DqError, QueryError
from dq_assets.places import local
from dq_assets.project.source import Format, ReadOptions
from dq_assets.sources import csv_files
from dq_assets.sources.delta_table import read_delta
from dq_assets.sources.duckdb_file import read_table
from dq_assets.sources.excel_files import sheet_as_csv
from dq_assets.sources.hudi_table import read_hudi
from dq_assets.sources.json_files import read_json
from dq_assets.sources.locate import Located, format_of
from dq_assets.sources.raw import Raw
from dq_assets.sql import trees, types
from dq_assets.sql.relation import Relation, Session, read_parquet
from dq_assets.sql.types import BLANK, TEXT, Schema

MAX_COLUMNS = 5000


def read(session: Session, located: Located, options: ReadOptions, scratch: Path) -> Raw | None:
    """The source's rows, or None if its files are so empty that they name no columns."""
    parts = read_parts(session, located, options, scratch)
    return lined_up(session, parts) if parts else None


def read_parts(session: Session, located: Located, options: ReadOptions, scratch: Path) -> list[Raw]:
    """The source as groups of files that have the same columns."""
    if located.kind == "delta":
        return [Raw(read_delta(session, located, scratch))]
    if located.kind == "hudi":
        return [Raw(read_hudi(session, located, scratch))]
    groups: dict[tuple[Format, tuple[tuple[str, str], ...]], list[Path]] = defaultdict(list)
    for file in located.files:
        format_ = options.format or format_of(file)
        if format_ is None or format_ in ("delta", "hudi"):
            raise DqError(
                "The file's format is not clear from its name. Set `format` to csv, json, parquet or excel.", file
            )
        groups[format_, () if format_ == "parquet" else _hive_keys(file, located.root)].append(
            file if format_ == "parquet" else local(file, scratch)
        )
    parts = []
    for (format_, keys), files in groups.items():
        if format_ == "parquet":
            found = [_parquet(session, alike, located.root) for alike in _by_schema(session, files)]
        elif format_ == "json":
            found = read_json(session, files, options, scratch)
        elif format_ == "duckdb":
            found = [Raw(read_table(session, file, options.table)) for file in files]
        elif format_ == "excel":
            sheets = [sheet_as_csv(file, options.sheet, scratch) for file in files]
            found = csv_files.read_csv(
                sheets, options.model_copy(update={"delimiter": ",", "encoding": "utf-8"}), scratch, files
            )
        else:
            found = csv_files.read_csv(files, options, scratch)
        parts += [_with_keys(raw, keys) for raw in found]
    if any(len(part.relation.schema) > MAX_COLUMNS for part in parts):
        raise DqError(f"The data has more than the limit of {MAX_COLUMNS:,} columns.", located.path)
    return parts


def lined_up(session: Session, parts: Sequence[Raw]) -> Raw:
    """Where the parts disagree on a column's kind it becomes text again, since a cast could round it."""
    if len(parts) == 1:
        return parts[0]
    kinds: dict[str, set[types.Kind]] = defaultdict(set)
    for part in parts:
        for name, type_ in part.relation.schema.items():
            kinds[name.lower()] |= {types.kind(type_)} - {types.kind(BLANK)}
    mixed = {name for name, found in kinds.items() if len(found) > 1}

    def columns(part: Raw) -> Iterator[exp.Expr]:
        for name in part.relation.schema:
            yield (
                trees.named(trees.cast(trees.column(name), TEXT), name) if name.lower() in mixed else trees.column(name)
            )

    query = trees.stacked(part.relation.select(*columns(part)) for part in parts)
    schema = session.describe(query)
    untyped = frozenset(schema.name(name) for name in mixed.union(*(part.untyped for part in parts)))
    quoted = frozenset(schema.name(name) for part in parts for name in part.quoted)
    is_text, continental = any(part.is_text for part in parts), any(part.continental for part in parts)
    headers = tuple(header for part in parts for header in part.headers)
    return Raw(Relation.of(query, schema), untyped, quoted, is_text, continental, headers)


@contextmanager
def reading(located: Located) -> Iterator[None]:
    """Names the source in errors from the engine, which reads it only when its rows are needed."""
    path = str(located.files[0]) if len(located.files) == 1 else located.path
    try:
        yield
    except QueryError as error:
        whole = str(error.__cause__ or error)
        named = re.search(r"^\s*file = (.*)$", whole, re.M)
        path = named[1] if named and Path(named[1]) in located.files else path
        raise csv_files.explain(whole, path) or DqError(str(error), path) from None
    except OSError as error:
        raise DqError(f"{error.strerror or error}.", error.filename or path) from None


def _hive_keys(file: Path, root: Path) -> tuple[tuple[str, str], ...]:
    pairs = (part.partition("=") for part in file.parts[len(root.parts) : -1])
    return tuple((unquote(key), unquote(value)) for key, equals, value in pairs if equals)


def _with_keys(raw: Raw, keys: Sequence[tuple[str, str]]) -> Raw:
    added = {key: value for key, value in keys if key not in raw.relation.schema}
    null_if_default = "NULLIF(:value, '__HIVE_DEFAULT_PARTITION__')"
    rows = raw.relation.with_columns(
        {key: (trees.template(null_if_default, value=value), TEXT) for key, value in added.items()}
    )
    return replace(raw, relation=rows, untyped=raw.untyped | set(added))


def _by_schema(session: Session, files: Sequence[Path]) -> list[Sequence[Path]]:
    if len(files) == 1:
        return [files]
    fields = "LIST([name, type, converted_type, logical_type, CAST(scale AS TEXT)] ORDER BY column_id)"
    listing = trees.select(
        [trees.column("file_name"), trees.template(f"HASH({fields})")], read_parquet(map(str, files), "parquet_schema")
    )
    groups, by_name = defaultdict(list), {str(each): each for each in files}
    for file, shape in sorted(session.rows(listing.group_by("1", copy=False))):
        groups[shape].append(by_name[file])
    return list(groups.values())


def _parquet(session: Session, files: Sequence[Path], root: Path) -> Raw:
    paths = tuple(map(str, files))
    schema = session.describe(trees.select([exp.Star()], read_parquet(paths[:1])))
    keys = [key for key, _ in _hive_keys(files[0], root) if key not in schema]
    if not keys:
        return Raw(Relation(read_parquet(paths), schema, paths))
    source = read_parquet(paths, hive_partitioning=True, hive_types_autocast=False)
    schema = Schema({**schema, **dict.fromkeys(keys, TEXT)})
    return Raw(Relation.of(trees.select(map(trees.column, schema), source), schema), frozenset(keys))
