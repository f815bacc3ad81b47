"""Reads located files of any format as one relation, with their columns lined up by name."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from sqlglot import exp

from dq_assets.errors import DqError, QueryError
from dq_assets.project.source import Format, ReadOptions
from dq_assets.sources import csv_files
from dq_assets.sources.delta_table import read_delta
from dq_assets.sources.json_files import read_json
from dq_assets.sources.locate import Located, format_of
from dq_assets.sources.raw import Raw
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation, Session, read_parquet
from dq_assets.sql.types import TEXT, Schema


def read(session: Session, located: Located, options: ReadOptions, scratch: Path) -> Raw | None:
    """The source's rows, or None if its files are so empty that they name no columns."""
    if located.is_delta:
        return Raw(read_delta(located.root))
    groups: dict[tuple[Format, tuple[tuple[str, str], ...]], list[Path]] = defaultdict(list)
    for file in located.files:
        format_ = options.format or format_of(file)
        if format_ is None or format_ == "delta":
            raise DqError("The file's format is not clear from its name. Set `format` to csv, json or parquet.", file)
        groups[format_, () if format_ == "parquet" else _hive_keys(file, located.root)].append(file)
    parts = []
    for (format_, keys), files in groups.items():
        if format_ == "parquet":
            parts.append(_parquet(session, files, located.root))
        elif format_ == "json":
            parts += [_with_keys(raw, keys) for raw in read_json(session, files, options, scratch)]
        else:
            parts += [_with_keys(raw, keys) for raw in csv_files.read_csv(files, options, scratch)]
    return _lined_up(session, parts) if parts else None


@contextmanager
def reading(located: Located) -> Iterator[None]:
    """Names the source in errors from the engine, which reads it only when its rows are needed."""
    path = str(located.files[0]) if len(located.files) == 1 else located.path
    try:
        yield
    except QueryError as error:
        raise csv_files.explain(str(error.__cause__ or error), path) or DqError(str(error), path) from None
    except OSError as error:
        raise DqError(f"{error.strerror or error}.", error.filename or path) from None


def _hive_keys(file: Path, root: Path) -> tuple[tuple[str, str], ...]:
    pairs = (part.partition("=") for part in file.relative_to(root).parts[:-1])
    return tuple((unquote(key), unquote(value)) for key, equals, value in pairs if equals)


def _with_keys(raw: Raw, keys: Sequence[tuple[str, str]]) -> Raw:
    added = {key: value for key, value in keys if key not in raw.relation.schema}
    if not added:
        return raw
    null_if_default = "NULLIF(:value, '__HIVE_DEFAULT_PARTITION__')"
    columns = [trees.named(trees.template(null_if_default, value=value), key) for key, value in added.items()]
    schema = Schema({**raw.relation.schema, **dict.fromkeys(added, TEXT)})
    relation = Relation.of(raw.relation.select(exp.Star(), *columns), schema)
    return replace(raw, relation=relation, untyped=raw.untyped | set(added))


def _parquet(session: Session, files: Sequence[Path], root: Path) -> Raw:
    paths = tuple(map(str, files))
    source = read_parquet(paths, union_by_name=True) if len(paths) > 1 else read_parquet(paths)
    schema = session.describe(trees.select([exp.Star()], source))
    keys = [key for key, _ in _hive_keys(files[0], root) if key not in schema]
    if not keys:
        return Raw(Relation(source, schema, paths))
    source = read_parquet(paths, union_by_name=True, hive_partitioning=True, hive_types_autocast=False)
    schema = Schema({**schema, **dict.fromkeys(keys, TEXT)})
    return Raw(Relation.of(trees.select(map(trees.column, schema), source), schema), frozenset(keys))


def _lined_up(session: Session, parts: Sequence[Raw]) -> Raw:
    if len(parts) == 1:
        return parts[0]
    query = trees.stacked(part.relation.select() for part in parts)
    schema = session.describe(query)
    untyped = frozenset(schema.name(name) for part in parts for name in part.untyped if schema[name] == TEXT)
    quoted = frozenset(schema.name(name) for part in parts for name in part.quoted)
    return Raw(Relation.of(query, schema), untyped, quoted, any(part.continental for part in parts))
