"""Counts repeated keys by sorting them, which is several times quicker than grouping by them."""

import math

from sqlglot import exp

from dq_assets.engines.duckdb import DuckDBEngine
from dq_assets.metrics import plain
from dq_assets.metrics.metric import Repeated
from dq_assets.sql import trees, types
from dq_assets.sql.relation import Relation

KEYS_A_PASS = 35_000_000  # Bounds memory at about 600 MB.


class Repeats(int):
    """A count of repeated rows that also knows a quick condition for finding some of them."""

    rows: exp.Expr


def count_repeats(engine: DuckDBEngine, relation: Relation, metric: Repeated, rows: int) -> int:
    import numpy as np

    # A single integer is sorted as it is. Other keys are sorted by hash, and those that clash are counted in full.
    only = metric.key[0]
    whole = (
        len(metric.key) == 1 and isinstance(only, exp.Column) and types.kind(relation.schema[only.name]) == "integer"
    )
    exact = whole and "HUGE" not in relation.schema[only.name] and "128" not in relation.schema[only.name]
    code = only if exact else exp.Anonymous(this="HASH", expressions=list(metric.key))
    passes, count, clashes = math.ceil(rows / KEYS_A_PASS), 0, []
    for each in range(passes):
        share = trees.template("HASH(:x) % :passes = :each", x=code, passes=passes, each=each) if passes > 1 else None
        codes = engine.array(relation.select(code, where=trees.all_of(metric.where, share)))
        if np.ma.is_masked(codes):
            return _counted_in_full(engine, relation, metric, None)
        codes = np.ma.getdata(codes)
        codes.sort()
        later = codes[1:][codes[1:] == codes[:-1]]
        del codes
        clashes.append(np.unique(later))
        count += len(later) + len(clashes[-1])
    if not count:
        return 0
    suspects = engine.persist(engine.from_arrays({"dq_code": np.concatenate(clashes)}))
    among = exp.In(this=code, query=exp.Subquery(this=suspects.select()))
    found = Repeats(count if exact else _counted_in_full(engine, relation, metric, among))
    found.rows = among
    return found


def _counted_in_full(engine: DuckDBEngine, relation: Relation, metric: Repeated, among: exp.Expr | None) -> int:
    narrowed = metric.within(among)
    return int(plain.measure(engine, [relation], [narrowed], ())[0][()][narrowed])
