"""Delta tables written by others."""

from pathlib import Path
from urllib.parse import unquote

from dq_assets.errors import DqError
from dq_assets.sql import trees
from dq_assets.sql.delta_types import from_delta
from dq_assets.sql.relation import Relation, parquet_as

# With any other reader feature, the table's rows are not simply the rows of its files.
_HARMLESS = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "variantType", "deletionVectors", "columnMapping"}


def read_delta(path: Path) -> Relation:
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    try:
        table = DeltaTable(path)
        features = set(table.protocol().reader_features or ())
        unsupported = features - _HARMLESS
        if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
            unsupported.add("columnMapping")
        if "deletionVectors" in features and table.deletion_vectors().read_all().num_rows:
            unsupported.add("deletionVectors")
        if unsupported:
            raise DqError(f"This Delta table uses {', '.join(sorted(unsupported))}, which cannot be read yet.", path)
        schema, keys = from_delta(table.schema().to_json()), table.metadata().partition_columns
        # The log holds URLs, so a folder named `a%20b` is escaped once more there.
        files = [str(path / unquote(each)) for each in table.get_add_actions().column("path").to_pylist()]
    except DeltaError as error:
        raise DqError(f"This Delta table cannot be opened: {str(error).splitlines()[0]}", path) from None
    if not keys:
        return parquet_as(schema, files)
    if not all(f"/{key}=" in file for file in files for key in keys):
        raise DqError(
            "This Delta table keeps its partitions outside `key=value` folders, which cannot be read yet.", path
        )
    return parquet_as(
        schema, files, hive_partitioning=True, hive_types=trees.struct({key: schema[key] for key in keys})
    )


def delta_bytes(path: Path) -> int:
    from deltalake import DeltaTable

    return sum(DeltaTable(path).get_add_actions().column("size_bytes").to_pylist())
