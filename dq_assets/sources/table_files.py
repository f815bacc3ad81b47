"""The Parquet files of a Delta or Hudi table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sqlglot import exp

from dq_assets.sources.text_file import scratch_file
from dq_assets.sql import trees
from dq_assets.sql.relation import Session, read_parquet
from dq_assets.sql.types import Schema


def by_schema(session: Session, files: Sequence[str]) -> list[tuple[Schema, list[str]]]:
    """The files, grouped by the types that they store."""
    fields = "LIST([name, type, converted_type, logical_type, CAST(scale AS TEXT)] ORDER BY column_id)"
    listing = trees.select(
        [trees.column("file_name"), trees.template(f"HASH({fields})")], read_parquet(files, "parquet_schema")
    )
    groups: dict[int, list[str]] = {}
    for file, shape in sorted(session.rows(listing.group_by("1", copy=False))):
        groups.setdefault(shape, []).append(file)
    return [(session.describe(trees.select([exp.Star()], read_parquet(alike[:1]))), alike) for alike in groups.values()]


def copied(batches: Any, scratch: Path) -> str:
    """Writes a stream of Arrow batches to a Parquet file, holding one at a time."""
    import pyarrow.parquet as pq

    with pq.ParquetWriter(copy := scratch_file(scratch), batches.schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return str(copy)
