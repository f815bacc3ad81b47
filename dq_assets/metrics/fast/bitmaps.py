"""Proves on a cluster that a dense integer key has no repeats, with a bit for each key in place of a shuffled row."""

from sqlglot import exp

from dq_assets.metrics.fast.scan import Scan
from dq_assets.metrics.metric import Metric, Repeated
from dq_assets.sql import trees, types

_BITS_A_ROW = 20  # Sparser keys would fill memory with empty bitmaps.


def applies(scan: Scan, metric: Metric) -> bool:
    """To a key of one integer column, whose range in the footers shows it to be dense."""
    if scan.engine.in_process or not scan.footers or not isinstance(metric, Repeated):
        return False
    key, *others = metric.key
    if others or not isinstance(key, exp.Column) or types.kind(scan.relation.schema[key.name]) != "integer":
        return False
    column = scan.footers.column(key)
    return column.least is not None and column.greatest - column.least <= _BITS_A_ROW * scan.rows


def prove_unique(scan: Scan, metric: Repeated) -> int | None:
    """0, or None if there are repeats, which bitmaps cannot count."""
    [key] = metric.key
    extra = trees.template("COUNT(*) - BITMAP_COUNT(BITMAP_CONSTRUCT_AGG(BITMAP_BIT_POSITION(:x))) AS dq_extra", x=key)
    bucket = trees.template("BITMAP_BUCKET_NUMBER(:x)", x=key)
    buckets = exp.Subquery(this=scan.relation.select(extra, where=metric.where).group_by(bucket, copy=False))
    return 0 if scan.engine.rows(trees.select([trees.template("SUM(dq_extra)")], buckets)) == [(0,)] else None
