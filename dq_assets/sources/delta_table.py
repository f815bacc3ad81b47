"""Delta tables written by others."""

from collections import defaultdict
from typing import Any
from urllib.parse import unquote

from dq_assets.errors import DqError
from dq_assets.places import is_remote
from dq_assets.sources.locate import Located
from dq_assets.sql import trees
from dq_assets.sql.delta_types import from_delta
from dq_assets.sql.relation import Relation, parquet_as
from dq_assets.sql.types import Schema

# With any other reader feature, the table's rows are not simply the rows of its files.
_HARMLESS = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "variantType", "deletionVectors", "columnMapping"}


def _opened(located: Located) -> Any:
    from deltalake import DeltaTable

    return DeltaTable(str(located.root), storage_options=dict(located.options) if is_remote(located.root) else None)


def read_delta(located: Located) -> Relation:
    from deltalake.exceptions import DeltaError

    path = located.root
    try:
        table = _opened(located)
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
        actions = table.get_add_actions(flatten=True)
        files = [str(path / unquote(each)) for each in actions.column("path").to_pylist()]
        values = [actions.column(f"partition.{key}").to_pylist() for key in keys] if files else []
    except DeltaError as error:
        raise DqError(f"This Delta table cannot be opened: {str(error).splitlines()[0]}", path) from None
    if not keys or not files:
        return parquet_as(schema, files)
    # The log says which partition a file is in. Folders usually say the same, and the engine can skip by those.
    partitions = list(zip(*values, strict=True))
    if all(
        f"/{key}={value}/" in file
        for file, own in zip(files, partitions, strict=True)
        for key, value in zip(keys, own, strict=True)
    ):
        return parquet_as(
            schema, files, hive_partitioning=True, hive_types=trees.struct({key: schema[key] for key in keys})
        )
    groups = defaultdict(list)
    for file, own in zip(files, partitions, strict=True):
        groups[own].append(file)
    stored = Schema((name, type_) for name, type_ in schema.items() if name not in keys)
    parts = [
        parquet_as(stored, group)
        .with_columns(
            {
                key: (trees.cast(trees.literal(value), schema[key]), schema[key])
                for key, value in zip(keys, own, strict=True)
            }
        )
        .select(*map(trees.column, schema))
        for own, group in groups.items()
    ]
    return Relation.of(trees.stacked(parts), schema)


def delta_bytes(located: Located) -> int:
    return sum(_opened(located).get_add_actions().column("size_bytes").to_pylist())
