"""Parquet files, in groups that have the same schema, so that no file is cast to another's types."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, product
from pathlib import Path
from typing import Any, NamedTuple

from sqlglot import exp

from dq_assets.errors import DqError, located_at
from dq_assets.sources import fields
from dq_assets.sources.expected import Expected
from dq_assets.sources.fields import Field, TypedValue
from dq_assets.sources.formats import ReadContext, hive
from dq_assets.sources.formats.text_file import LocalFile, scratch_file
from dq_assets.sources.raw import RawRows
from dq_assets.sql import trees, types
from dq_assets.sql.relation import Relation, Session, read_parquet
from dq_assets.sql.types import TEXT, Schema

_MOST_DIGITS = 38  # DuckDB reads a longer decimal as a double.
_RENAME = "Rename all but one."


class _Node(NamedTuple):
    """An entry of a file's schema, which lists a tree depth first."""

    name: str
    type: str | None
    num_children: int | None
    precision: int | None


def read(context: ReadContext, files: Sequence[LocalFile]) -> list[RawRows]:
    return read_in_place(context, [file.path for file in files], files[0].path.parent)


def read_in_place(context: ReadContext, files: Sequence[Path], root: Path) -> list[RawRows]:
    """The files may be remote. Their `key=value` folders below `root` become columns."""
    session, options, expected, _ = context
    parts, by_name = [], {str(file): file for file in files}
    for schema, names, nodes in _alike(session, list(by_name)):
        group = [by_name[name] for name in names]
        with located_at(group[0]):
            columns = _children(nodes[0], iter(nodes[1:]))
        int96 = {name: leaves for name, leaves in columns.items() if any(leaf.type == "INT96" for leaf in leaves)}
        if int96 and not options.truncate_nanoseconds:
            for file in group:
                _check_nanoseconds(file, list(int96))
        parts += [_with_instants(part, int96, expected) if int96 else part for part in _with_keys(group, root, schema)]
    return parts


def by_schema(session: Session, files: Sequence[str]) -> list[tuple[Schema, list[str]]]:
    """The files, grouped by the types that they store."""
    return [(schema, group) for schema, group, _ in _alike(session, files)]


def copied(batches: Any, scratch: Path) -> str:
    """Writes a stream of Arrow batches to a Parquet file, holding one at a time."""
    import pyarrow.parquet as pq

    copy = scratch_file(scratch)
    with pq.ParquetWriter(copy, batches.schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return str(copy)


def from_utc(int96: exp.Expr) -> exp.Expr:
    """Spark, Hive and Impala write instants as INT96, in UTC. DuckDB reads them as times with no zone."""
    return trees.template(":x AT TIME ZONE 'UTC'", x=int96)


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


def _children(node: _Node, following: Iterator[_Node], column: str = "") -> dict[str, list[_Node]]:
    """The leaves below each of the node's children. It refuses what DuckDB would rename or round."""
    if not node.num_children and (node.precision or 0) > _MOST_DIGITS:
        raise DqError(f"`{column}` is a decimal of over {_MOST_DIGITS} digits. Write it with fewer, or as text.")
    children = []
    for child in islice(following, node.num_children or 0):
        below = _children(child, following, column or child.name)
        children.append((child.name, list(chain(*below.values())) or [child]))
    if (name := types.repeated(name for name, _ in children)) is not None:
        raise DqError(f"Several columns or fields are named `{name}`, in one letter case or another. {_RENAME}")
    return dict(children)


def _with_keys(files: Sequence[Path], root: Path, schema: Schema) -> list[RawRows]:
    groups: dict[hive.Keys, list[str]] = defaultdict(list)
    for file in files:
        groups[tuple((key, value) for key, value in hive.keys_of(file, root) if key not in schema)].append(str(file))
    if len(groups) == 1 or not hive.engine_can_read([hive.keys_of(file, root) for file in files], root, schema):
        folders = {keys: Relation(read_parquet(paths), schema, tuple(paths)) for keys, paths in groups.items()}
        return [hive.with_keys(RawRows(rows), keys) for keys, rows in folders.items()]
    names = [key for key, _ in next(iter(groups))]
    source = read_parquet(map(str, files), hive_partitioning=True, hive_types_autocast=False)
    schema = Schema({**schema, **dict.fromkeys(names, TEXT)})
    return [RawRows(Relation.of(trees.select(map(trees.column, schema), source), schema), hive.notations_of(names))]


def _check_nanoseconds(file: Path, names: Sequence[str]) -> None:
    """DuckDB truncates those of INT96 in silence. Spark writes none, but Hive and Impala can."""
    import pyarrow.parquet as pq

    with file.open("rb") as stream:
        fine, coarse = (pq.ParquetFile(stream, coerce_int96_timestamp_unit=unit) for unit in ("ns", "us"))
        if b"org.apache.spark.version" in (fine.metadata.metadata or {}):
            return
        for name, group in product(names, range(fine.num_row_groups)):
            whole, truncated = (reader.read_row_group(group, [name]) for reader in (fine, coarse))
            if not truncated.cast(whole.schema, safe=False).equals(whole):  # Far years overflow alike on both sides.
                raise DqError(
                    f"`{name}` has nanoseconds in INT96, which are not read. Set `truncate_nanoseconds` to true.", file
                )


def _with_instants(raw: RawRows, int96: dict[str, list[_Node]], expected: Expected) -> RawRows:
    stored = {name: iter(leaves) for name, leaves in int96.items()}  # In the order in which the fields are met.

    def in_utc(leaf: Field) -> TypedValue | None:
        is_int96 = leaf.path.column in stored and next(stored[leaf.path.column]).type == "INT96"
        if not is_int96 or expected.declared_at(leaf.path) == "TIMESTAMP":
            return None
        return from_utc(leaf.value), "TIMESTAMPTZ"

    return replace(raw, relation=fields.with_leaves(raw.relation, in_utc), int96=True)
