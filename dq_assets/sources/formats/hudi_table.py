"""Apache Hudi tables, as of their latest commit."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlglot import exp

from dq_assets.errors import DqError, needs
from dq_assets.sources.formats import ReadContext
from dq_assets.sources.formats.parquet_files import by_schema, copied
from dq_assets.sources.locate import FileListing
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation, read_parquet
from dq_assets.sql.types import Schema
from dq_assets.storage import is_remote


def read(context: ReadContext, listing: FileListing) -> Relation:
    """Its Parquet files in place, and copies of those that the engine would misread."""
    session, scratch = context.session, context.scratch
    with _opened(listing) as table:
        declared, slices = table.get_schema(), table.get_file_slices()
        drops_keys = table.hudi_options().get("hoodie.datasource.write.drop.partition.columns") == "true"
        empty = copied(declared.empty_table().to_reader(), scratch)
        zoned = {field.name: field for field in declared if "tz=" in str(field.type)}
        files, whole, reader = [], {}, table.create_file_group_reader_with_options()
        for part in slices:
            file = listing.root / part.base_file_relative_path()
            if file.suffix == ".parquet" and not part.has_log_files():
                whole[str(file)] = file
            else:  # A file with a log holds only some of its rows, so those are merged one at a time.
                files.append(_copy_in_utc(reader.read_file_slice(part), zoned, scratch))
        [(table_schema, _)] = by_schema(session, [empty])
        for stored, alike in by_schema(session, list(whole)) if whole else ():
            in_place = all(stored.get(name, table_schema[name]) == table_schema[name] for name in zoned)
            files += alike if in_place else (_copy_in_utc(_arrow_table(whole[name]), zoned, scratch) for name in alike)
    # DuckDB 2.0.1 can fail on one scan of files whose structs differ.
    scans = (trees.select([exp.Star()], read_parquet(alike)) for _, alike in by_schema(session, files or [empty]))
    source = exp.Subquery(this=trees.stacked(scans))
    in_files = session.describe(trees.select([exp.Star()], source))
    if drops_keys and (lacking := [name for name in table_schema if name not in in_files]):
        message = f"The column `{lacking[0]}` is only in this Hudi table's folder names, which are not read."
        raise DqError(message, listing.path)
    schema = Schema((name, type_) for name, type_ in in_files.items() if not name.startswith("_hoodie_"))
    return Relation.of(trees.select(map(trees.column, schema), source), schema)


def _arrow_table(file: Path) -> Any:
    import pyarrow.parquet as pq

    with file.open("rb") as stream:  # As nanoseconds, INT96 would hold only the years 1677 to 2262.
        return pq.ParquetFile(stream, coerce_int96_timestamp_unit="us").read()


def _copy_in_utc(rows: Any, zoned: Mapping[str, Any], scratch: Path) -> str:
    """Spark's INT96 has no zone in the file, and is an instant in UTC. `zoned` has the table's Arrow fields."""
    import pyarrow as pa

    schema = pa.schema(zoned.get(field.name, field) for field in rows.schema)
    return copied(pa.table(rows).cast(schema).to_reader(), scratch)


def hudi_bytes(listing: FileListing) -> int:
    """Of the files that its latest commit holds."""
    with _opened(listing) as table:
        return sum(part.total_size_bytes() for part in table.get_file_slices())


@contextmanager
def _opened(listing: FileListing) -> Iterator[Any]:
    hudi = needs("hudi", "hudi")
    try:
        root = listing.root if is_remote(listing.root) else listing.root.absolute()
        yield hudi.HudiTable(str(root), dict(listing.options) if is_remote(root) else {})
    except Exception as error:  # Its errors have no class of their own.
        raise DqError(f"This Hudi table cannot be read: {str(error).splitlines()[0]}", listing.path) from None
