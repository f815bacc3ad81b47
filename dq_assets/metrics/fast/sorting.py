"""Counts repeated keys by sorting them, which is several times quicker than grouping by them."""

import math

from sqlglot import exp

from dq_assets.metrics import plain
from dq_assets.metrics.fast.scan import Scan
from dq_assets.metrics.metric import Metric, Repeated
from dq_assets.sql import trees, types

KEYS_A_PASS = 35_000_000  # Bounds memory at about 600 MB.


class Repeats(int):
    """A count of repeated rows that also knows a quick condition for finding some of them."""

    rows: exp.Expr


def applies(scan: Scan, metric: Metric) -> bool:
    return scan.engine.in_process and isinstance(metric, Repeated)


def count_repeats(scan: Scan, metric: Repeated) -> int | None:
    """None if an integer key has NULLs."""
    import numpy as np

    # A single integer of up to 64 bits is sorted as it is. Other keys are sorted by hash, and clashes counted in full.
    engine, relation, (first, *others) = scan.engine.local, scan.relation, metric.key
    type_ = relation.schema[first.name] if isinstance(first, exp.Column) and not others else types.BLANK
    is_exact = types.kind(type_) == "integer" and "HUGE" not in type_ and "128" not in type_
    code = first if is_exact else exp.Anonymous(this="HASH", expressions=list(metric.key))
    passes, count, clashes = math.ceil(scan.rows / KEYS_A_PASS), 0, []
    for index in range(passes):
        in_pass = trees.template("HASH(:x) % :n = :index", x=code, n=passes, index=index) if passes > 1 else None
        codes = engine.array(relation.select(code, where=trees.all_of(metric.where, in_pass)))
        if np.ma.is_masked(codes):
            return None
        codes = np.ma.getdata(codes)
        codes.sort()
        later = codes[1:][codes[1:] == codes[:-1]]
        del codes
        clashes.append(np.unique(later))
        count += len(later) + len(clashes[-1])
    if not count:
        return 0
    clashing = engine.persist_arrays({"dq_code": np.concatenate(clashes)})
    is_clash = exp.In(this=code, query=exp.Subquery(this=clashing.select()))
    if not is_exact:
        [count] = plain.totals(engine, relation, [metric.within(is_clash)]).values()
    repeats = Repeats(count)
    repeats.rows = is_clash
    return repeats
