"""Assigns rows to partitions."""

from dataclasses import replace

from sqlglot import exp

from dq_assets.config.source import ReadOptions
from dq_assets.config.table import TableFile
from dq_assets.engines.engine import Engine
from dq_assets.partitions import PartitionKey, PartitionScheme
from dq_assets.sources.conversion.partition_column import local_time_of
from dq_assets.sources.expected import Styles
from dq_assets.sources.raw import RawRows
from dq_assets.sql import paths, trees
from dq_assets.sql.relation import Relation


def key_of_row(
    engine: Engine, rows: Relation, file: TableFile, scheme: PartitionScheme, styles: Styles = frozenset()
) -> exp.Expr:
    """Each row's partition key, or NULL where its partition column holds no date."""
    assert file.partition
    options = file.source or ReadOptions()
    return scheme.key_sql(local_time_of(engine, rows, file.partition.column, scheme.timezone, options, styles))


def for_partition(
    engine: Engine, raw: RawRows, file: TableFile, scheme: PartitionScheme, key: PartitionKey, styles: Styles
) -> RawRows:
    """Rows that came for one partition, with its column filled in or other rows left out, as the table says."""
    rows, partition = raw.relation, file.partition
    if partition and not paths.column_of(rows.schema, partition.column):
        rows = rows.with_columns({partition.column: (trees.literal(key), "DATE")})
    elif partition and partition.outside == "filter":
        rows = rows.where(trees.template(":x = :key", x=key_of_row(engine, rows, file, scheme, styles), key=key))
    return replace(raw, relation=rows)
