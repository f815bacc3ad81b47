"""Counts the rows of large Parquet files that miss a pattern, in Polars, whose regex engine is twice as quick."""

import math

from sqlglot import exp

from dq_assets.metrics.fast.footers import Footers
from dq_assets.metrics.metric import Count, Metric
from dq_assets.sql import regex
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import TEXT

_ROWS_A_PASS = 2_000_000


def as_miss(metric: Metric, relation: Relation) -> tuple[str, str] | None:
    """The column and the pattern for Polars, if the metric counts the values of one column that do not match."""
    test = metric.where.this.unnest() if isinstance(metric, Count) and isinstance(metric.where, exp.Not) else None
    if (
        not isinstance(test, exp.RegexpLike)
        or not test.meta.get(regex.PORTABLE)
        or not isinstance(test.this, exp.Column)
    ):
        return None
    pattern = regex.for_rust(test.expression.name)
    return (test.this.name, pattern) if pattern is not None and relation.schema[test.this.name] == TEXT else None


def count_misses(relation: Relation, column: str, pattern: str, footers: Footers) -> int | None:
    """None if Polars cannot read the column as text."""
    import polars as pl

    rows = pl.scan_parquet(list(relation.files), glob=False, hive_partitioning=False)
    misses = pl.selectors.by_name(column).as_expr().str.contains(pattern).not_().sum()
    # Left to itself, Polars reads many row groups ahead, which takes more memory than all the rest.
    step = footers.group_rows * math.ceil(_ROWS_A_PASS / footers.group_rows)
    try:
        passes = (rows.slice(start, step).select(misses) for start in range(0, footers.rows, step))
        return sum(int(each.collect(engine="streaming").item()) for each in passes)
    except pl.exceptions.PolarsError:
        return None
