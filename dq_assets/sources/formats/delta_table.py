"""Delta tables written by others."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from sqlglot import exp

from dq_assets.errors import DqError
from dq_assets.sources.formats import ReadContext
from dq_assets.sources.formats.parquet_files import by_schema, copied, from_utc
from dq_assets.sources.locate import FileListing
from dq_assets.sql import trees, types
from dq_assets.sql.delta_types import from_delta, to_delta
from dq_assets.sql.relation import Relation, Session, parquet_as
from dq_assets.sql.types import Schema
from dq_assets.storage import is_remote

# With any other reader feature, the table's rows are not simply the rows of its files.
_HARMLESS = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "variantType", "deletionVectors", "columnMapping"}
_Partition = tuple[Any, ...]


def read(context: ReadContext, listing: FileListing) -> Relation:
    """Its files in place, if they hold exactly its rows. Otherwise a copy of what the library's scan gives."""
    import deltalake
    import pyarrow as pa

    try:
        table = _opened(listing)
        schema = from_delta(table.schema().to_json())
        if _is_plain(table) and (rows := _in_place(context.session, table, listing.root, schema)):
            return rows
        if variants := [name for name in schema if _has_variant(schema[name])]:
            raise DqError(f"The column `{variants[0]}` holds variants, which cannot be read.", listing.root)
        # By default INT96 is read as nanoseconds, which hold only the years 1677 to 2262.
        scan = table.scan(session_config={"datafusion.execution.parquet.coerce_int96": "us"})
        # Parquet's writer does not take the scan's views of text. In this schema any field may be NULL.
        writable = pa.schema(deltalake.Schema.from_json(to_delta(schema)).to_arrow())
        batches = pa.RecordBatchReader.from_stream(scan).cast(writable)
        return parquet_as(schema, [copied(batches, context.scratch)])
    except (deltalake.exceptions.DeltaError, pa.ArrowException, ValueError) as error:
        raise DqError(f"This Delta table cannot be read: {str(error).splitlines()[0]}", listing.root) from None


def delta_bytes(listing: FileListing) -> int:
    return sum(_opened(listing).get_add_actions().column("size_bytes").to_pylist())


def _opened(listing: FileListing) -> Any:
    from deltalake import DeltaTable

    return DeltaTable(str(listing.root), storage_options=dict(listing.options) if is_remote(listing.root) else None)


def _has_variant(type_: str) -> bool:
    return any(part.is_type("variant") for part in types.tree(type_).find_all(exp.DataType))


def _is_plain(table: Any) -> bool:
    features = set(table.protocol().reader_features or ())
    is_mapped = table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none"
    if is_mapped or features - _HARMLESS:
        return False
    return "deletionVectors" not in features or not any(batch.num_rows for batch in table.deletion_vectors())


def _in_place(session: Session, table: Any, root: Path, schema: Schema) -> Relation | None:
    """None if a file is outside the table, as a clone's do, or holds times that the engine would misread."""
    actions, keys = table.get_add_actions(flatten=True), table.metadata().partition_columns
    paths = actions.column("path").to_pylist()
    if not paths:
        return parquet_as(schema, [])
    if any(re.match(r"/|\w+:/", path) for path in paths):
        return None
    values = [actions.column(f"partition.{key}").to_pylist() for key in keys]
    # The log holds URLs, so a folder named `a%20b` is escaped once more there.
    partitions = {str(root / unquote(path)): tuple(partition) for path, *partition in zip(paths, *values, strict=True)}
    timed = [name for name in schema if "TIMESTAMP" in schema[name] and name not in keys]
    parts = []
    # DuckDB 2.0.1 can also fail on one scan of files whose structs differ.
    may_differ = timed or any(map(types.shape, schema.values()))
    for stored, files in by_schema(session, list(partitions)) if may_differ else [(Schema(), list(partitions))]:
        unzoned = tuple(name for name in timed if stored.get(name, schema[name]) != schema[name])
        if any((stored[name], schema[name]) != ("TIMESTAMP", "TIMESTAMPTZ") for name in unzoned):
            return None
        as_stored = Schema({**schema, **dict.fromkeys(unzoned, "TIMESTAMP")})
        alike = _with_keys(as_stored, keys, {file: partitions[file] for file in files})
        parts += [_in_utc(rows, unzoned, schema) for rows in alike]
    return Relation.of(trees.stacked(parts), schema)


def _in_utc(rows: Relation, unzoned: Sequence[str], schema: Schema) -> exp.Expr:
    instants = {name: trees.named(from_utc(trees.column(name)), name) for name in unzoned}
    return rows.select(*(instants.get(name, trees.column(name)) for name in schema))


def _with_keys(schema: Schema, keys: Sequence[str], partitions: Mapping[str, _Partition]) -> list[Relation]:
    """The log says which partition a file is in. Where the folders say the same, the engine can skip by those."""
    if not keys:
        return [parquet_as(schema, list(partitions))]
    plain = all(types.kind(schema[key]) in ("text", "integer", "date") for key in keys)
    if plain and all(_folders_say(file, keys, values) for file, values in partitions.items()):
        hive_types = trees.struct({key: schema[key] for key in keys})
        return [parquet_as(schema, list(partitions), hive_partitioning=True, hive_types=hive_types)]
    groups = defaultdict(list)
    for file, values in partitions.items():
        groups[tuple(map(_literal, values))].append(file)
    stored = Schema((name, type_) for name, type_ in schema.items() if name not in keys)
    return [
        parquet_as(stored, files).with_columns(
            {key: (trees.cast(value, schema[key]), schema[key]) for key, value in zip(keys, values, strict=True)}
        )
        for values, files in groups.items()
    ]


def _folders_say(file: str, keys: Sequence[str], values: _Partition) -> bool:
    """Engines take every `key=value` of a path for a column, above the table too, and decode some values."""
    folders = [f"{key}={value}" for key, value in zip(keys, values, strict=True)]
    is_literal = all(value is not None and re.fullmatch(r"(?!(?i:null)$|__)[\w.-]+", str(value)) for value in values)
    return is_literal and file.count("=") == len(keys) and file.split("/")[-len(keys) - 1 : -1] == folders


def _literal(value: Any) -> exp.Expr:
    if isinstance(value, bytes):
        return trees.template("UNHEX(:x)", x=value.hex())
    return trees.literal(repr(value) if isinstance(value, float) else value)
