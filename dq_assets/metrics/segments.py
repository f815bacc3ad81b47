"""Metrics for each day, overall and by segment, in a number of scans that does not depend on the metrics."""

from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING

from sqlglot import exp

from dq_assets.engines.engine import Engine
from dq_assets.metrics.fast import dispatch, rollup
from dq_assets.metrics.metric import Aggregate, Count
from dq_assets.metrics.portions import portions
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation

if TYPE_CHECKING:
    import polars as pl

DAY = "dq_day_number"  # From 0. It and the segments' codes are small whole numbers, never NULL.


def by_segment(
    engine: Engine, rows: Relation, codes: Sequence[str], metrics: Sequence[Count | Aggregate]
) -> pl.DataFrame:
    """A row for each day and each value of each code, and for each day as a whole, in which all codes are NULL.

    The metrics are the columns `0`, `1`, … as floats.
    """
    from dq_assets.metrics.fast import percentiles

    named = {str(index): metric for index, metric in enumerate(metrics)}
    quantiles = percentiles.applicable(rows, named) if engine.in_process else {}
    values = {name: _as_float(metric, name) for name, metric in named.items() if name not in quantiles}
    can_roll_up = engine.in_process and codes and (rows.size or 0) >= dispatch.LARGE
    summed = [values.pop(name) for name in list(values) if can_roll_up and rollup.applies(values[name])]
    sets = [[DAY], *([DAY, code] for code in codes)]
    queries = []
    if summed:
        partials, finals = rollup.split(summed)
        queries.append(grouped(Relation.of(grouped(rows, [[DAY, *codes]], partials), rows.schema), sets, finals))
    if values or not summed:  # The plain SQL, which defines the right answer.
        for portion in portions(values) if engine.in_process else [values]:
            queries.append(grouped(rows, sets, list(portion.values())))
    frame = reduce(lambda left, right: left.join(right, on=[DAY, *codes], nulls_equal=True), map(engine.frame, queries))
    if quantiles:
        frame = frame.with_columns(**percentiles.sorted_quantiles(engine, rows, frame.select(DAY, *codes), quantiles))
    return frame.select(DAY, *codes, *named)


def _as_float(metric: Count | Aggregate, name: str) -> exp.Expr:
    return trees.named(trees.cast(metric.sql(), "DOUBLE"), name)


def grouped(rows: Relation, sets: Sequence[Sequence[str]], values: Sequence[exp.Expr]) -> exp.Select:
    """The values by these grouping sets of columns."""
    keys = dict.fromkeys(name for names in sets for name in names)
    query = rows.select(*map(trees.column, keys), *values)
    tuples = [exp.Tuple(expressions=list(map(trees.column, names))) for names in sets]
    query.set("group", exp.Group(expressions=[exp.GroupingSets(expressions=tuples)]))
    return query
