"""Parquet files, in groups that have the same schema, so that no file is cast to another's types."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from sqlglot import exp

from dq_assets.config.source import ReadOptions
from dq_assets.errors import DqError
from dq_assets.sources import fields
from dq_assets.sources.fields import Field, TypedValue
from dq_assets.sources.formats import hive
from dq_assets.sources.formats.text_file import scratch_file
from dq_assets.sources.raw import RawRows
from dq_assets.sources.wanted import Expected
from dq_assets.sql import trees, types
from dq_assets.sql.relation import Relation, Session, read_parquet
from dq_assets.sql.types import TEXT, Schema

_MOST_DIGITS = 38  # DuckDB reads a longer decimal as a double.


class _Node(NamedTuple):
    """An entry of a file's schema, which lists a tree depth first."""

    name: str
    type: str | None
    num_children: int | None
    precision: int | None


def read_parquet_files(
    session: Session, files: Sequence[Path], root: Path, options: ReadOptions, wanted: Expected
) -> list[RawRows]:
    parts, by_name = [], {str(file): file for file in files}
    for schema, names, nodes in _alike(session, list(by_name)):
        group = [by_name[name] for name in names]
        columns = _columns(iter(nodes), group[0])
        int96 = {name: leaves for name, leaves in columns.items() if any(leaf.type == "INT96" for leaf in leaves)}
        if int96 and not options.truncate_nanoseconds:
            for file in group:
                _check_nanoseconds(file, list(int96))
        parts += [_with_instants(part, int96, wanted) if int96 else part for part in _with_keys(group, root, schema)]
    return parts


def by_schema(session: Session, files: Sequence[str]) -> list[tuple[Schema, list[str]]]:
    """The files, grouped by the types that they store."""
    return [(schema, group) for schema, group, _ in _alike(session, files)]


def copied(batches: Any, scratch: Path) -> str:
    """Writes a stream of Arrow batches to a Parquet file, holding one at a time."""
    import pyarrow.parquet as pq

    with pq.ParquetWriter(copy := scratch_file(scratch), batches.schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return str(copy)


def _alike(session: Session, files: Sequence[str]) -> Iterator[tuple[Schema, list[str], list[_Node]]]:
    about = ", ".join(f"{name} := {name}" for name in (*_Node._fields, "duckdb_type"))
    listing = [trees.column("file_name"), trees.template(f"TO_JSON(LIST(STRUCT_PACK({about}) ORDER BY column_id))")]
    query = trees.select(listing, read_parquet(files, "parquet_schema")).group_by("1", copy=False)
    groups: dict[str, list[str]] = defaultdict(list)
    for name, nodes in session.stream(query.order_by("1", copy=False)):
        groups[nodes].append(name)
    for nodes, group in groups.items():
        schema = session.describe(trees.select([exp.Star()], read_parquet(group[:1])))
        yield schema, group, [_Node(*(node[name] for name in _Node._fields)) for node in json.loads(nodes)]


def _columns(nodes: Iterator[_Node], file: Path) -> dict[str, list[_Node]]:
    """Each column's leaves. It refuses what DuckDB would rename or round."""

    def leaves(node: _Node, path: str) -> dict[str, list[_Node]]:
        if not node.num_children and (node.precision or 0) > _MOST_DIGITS:
            raise DqError(
                f"`{path}` is a decimal of over {_MOST_DIGITS} digits. Write it with fewer, or as text.", file
            )
        children = []
        for _ in range(node.num_children or 0):
            child = next(nodes)
            below = leaves(child, path or child.name)
            children.append((child.name, [leaf for own in below.values() for leaf in own] or [child]))
        if (name := types.repeated(name for name, _ in children)) is not None:
            raise DqError(
                f"Several columns or fields are named `{name}`, in one letter case or another. Rename all but one.",
                file,
            )
        return dict(children)

    return leaves(next(nodes), "")


def _with_keys(files: Sequence[Path], root: Path, schema: Schema) -> list[RawRows]:
    groups: dict[hive.Keys, list[str]] = defaultdict(list)
    for file in files:
        groups[tuple((key, value) for key, value in hive.keys_of(file, root) if key not in schema)].append(str(file))
    if len(groups) == 1 or not _is_plain_hive(files, root, schema):
        return [
            hive.with_keys(RawRows(Relation(read_parquet(own), schema, tuple(own))), keys)
            for keys, own in groups.items()
        ]
    names = [key for key, _ in next(iter(groups))]
    source = read_parquet(map(str, files), hive_partitioning=True, hive_types_autocast=False)
    schema = Schema({**schema, **dict.fromkeys(names, TEXT)})
    return [RawRows(Relation.of(trees.select(map(trees.column, schema), source), schema), hive.notations_of(names))]


def _is_plain_hive(files: Sequence[Path], root: Path, schema: Schema) -> bool:
    """DuckDB takes its keys from the whole path, lets them replace the files' columns, and reads `null` as NULL."""
    keys = [hive.keys_of(file, root) for file in files]
    [names, *others] = {tuple(key for key, _ in own) for own in keys}
    is_new = not any(name in schema for name in names) and types.repeated(names) is None
    is_null = any(value.lower() in ("null", "") for own in keys for _, value in own)
    return is_new and not others and not is_null and "=" not in str(root)


def _check_nanoseconds(file: Path, names: Sequence[str]) -> None:
    """DuckDB cuts those of INT96 in silence. Spark writes none, but Hive and Impala can."""
    import pyarrow.parquet as pq

    with file.open("rb") as stream:
        fine, coarse = (pq.ParquetFile(stream, coerce_int96_timestamp_unit=unit) for unit in ("ns", "us"))
        if b"org.apache.spark.version" in (fine.metadata.metadata or {}):
            return
        for name, group in product(names, range(fine.num_row_groups)):
            whole, cut = (reader.read_row_group(group, [name]) for reader in (fine, coarse))
            if not cut.cast(whole.schema, safe=False).equals(whole):  # Far years overflow alike on both sides.
                raise DqError(
                    f"`{name}` has nanoseconds in INT96, which are not read. Set `truncate_nanoseconds` to true.", file
                )


def _with_instants(raw: RawRows, int96: dict[str, list[_Node]], wanted: Expected) -> RawRows:
    """Spark, Hive and Impala write instants as INT96, in UTC. DuckDB reads them as times with no zone."""
    stored = {name: iter(leaves) for name, leaves in int96.items()}  # In the order in which the fields are met.

    def in_utc(leaf: Field) -> TypedValue | None:
        is_int96 = leaf.path.column in stored and next(stored[leaf.path.column]).type == "INT96"
        if not is_int96 or wanted.declared_at(leaf.path) == "TIMESTAMP":
            return None
        return trees.template(":x AT TIME ZONE 'UTC'", x=leaf.value), "TIMESTAMPTZ"

    return replace(raw, relation=fields.with_leaves(raw.relation, in_utc), int96=True)
