"""Proves on Spark that a dense whole-number key has no repeats, with a bit for each key in place of a shuffled row."""

from sqlglot import exp

from dq_assets.engines.engine import Engine
from dq_assets.metrics.fast.footers import Footers
from dq_assets.metrics.metric import Aggregate, Repeated
from dq_assets.sql import trees, types
from dq_assets.sql.relation import Relation

_BITS_A_ROW = 20  # Sparser keys would fill memory with empty bitmaps.


def has_no_repeats(engine: Engine, relation: Relation, metric: Repeated, footers: Footers) -> bool:
    """False if it has some, or cannot be told this way."""
    key, *others = metric.key
    if others or not isinstance(key, exp.Column) or types.kind(relation.schema[key.name]) != "integer":
        return False
    least, most = (footers.answer(Aggregate(trees.template(end, x=key))) for end in ("MIN(:x)", "MAX(:x)"))
    if not least or not most or least[0] is None or most[0] - least[0] > _BITS_A_ROW * footers.rows:
        return False
    extra = trees.template("COUNT(*) - BITMAP_COUNT(BITMAP_CONSTRUCT_AGG(BITMAP_BIT_POSITION(:x))) AS dq_extra", x=key)
    bucket = trees.template("BITMAP_BUCKET_NUMBER(:x)", x=key)
    buckets = exp.Subquery(this=relation.select(extra, where=metric.where).group_by(bucket, copy=False))
    return engine.rows(trees.select([trees.template("SUM(dq_extra)")], buckets)) == [(0,)]
