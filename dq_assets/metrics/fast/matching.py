"""Counts the rows of large Parquet files that miss a pattern, in Polars, whose regex engine is twice as quick."""

import math
import sys

from sqlglot import exp

from dq_assets.metrics.fast.scan import Scan
from dq_assets.metrics.metric import Count, Metric
from dq_assets.sql import regex
from dq_assets.sql.types import TEXT

WORTH_POLARS = 3_000_000  # Rows at which it repays the time that importing it takes.
_ROWS_A_PASS = 2_000_000


def applies(scan: Scan, metric: Metric) -> bool:
    """To a count of the values of one text column that do not match a pattern which Polars reads alike."""
    if not (scan.engine.in_process and scan.footers and (scan.rows >= WORTH_POLARS or "polars" in sys.modules)):
        return False
    test = metric.where.this.unnest() if isinstance(metric, Count) and isinstance(metric.where, exp.Not) else None
    if not (isinstance(test, exp.RegexpLike) and test.meta.get(regex.PORTABLE) and isinstance(test.this, exp.Column)):
        return False
    return regex.for_rust(test.expression.name) is not None and scan.relation.schema[test.this.name] == TEXT


def count_misses(scan: Scan, metric: Count) -> int | None:
    """None if Polars cannot read the column as text."""
    import polars as pl

    assert scan.footers and metric.where
    test = metric.where.this.unnest()
    pattern = str(regex.for_rust(test.expression.name))
    misses = pl.selectors.by_name(test.this.name).as_expr().str.contains(pattern).not_().sum()
    rows = pl.scan_parquet(list(scan.relation.files), glob=False, hive_partitioning=False)
    # Left to itself, Polars reads many row groups ahead, which takes more memory than all the rest.
    step = scan.footers.group_rows * math.ceil(_ROWS_A_PASS / scan.footers.group_rows)
    try:
        queries = (rows.slice(start, step).select(misses) for start in range(0, scan.rows, step))
        return sum(int(query.collect(engine="streaming").item()) for query in queries)
    except pl.exceptions.PolarsError:
        return None
