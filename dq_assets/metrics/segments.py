"""Metrics for each day, overall and by segment, in a number of scans that does not depend on the metrics."""

from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING

from sqlglot import exp

from dq_assets.engines.engine import Engine
from dq_assets.metrics.fast import paths
from dq_assets.metrics.metric import Aggregate, Count, Quantile
from dq_assets.metrics.portions import portions
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation

if TYPE_CHECKING:
    import polars as pl

DAY = "dq_day_number"  # From 0. It and the segments' codes are small whole numbers, never NULL.
_SORTED_CELLS = 100_000_000  # More than this is left to the engine, which can spill.


def by_segment(
    engine: Engine, rows: Relation, codes: Sequence[str], metrics: Sequence[Count | Aggregate]
) -> pl.DataFrame:
    """A row for each day and each value of each code, and for each day as a whole, in which all codes are NULL.

    The metrics are the columns `0`, `1`, … as floats.
    """
    from dq_assets.metrics.fast.percentiles import sorted_quantiles

    named = {str(place): metric for place, metric in enumerate(metrics)}
    if not engine.in_process:
        return plainly(engine, rows, codes, named)
    quantiles = {name: each for name, each in named.items() if isinstance(each, Quantile)}
    cells = (rows.size or _SORTED_CELLS) * (1 + len({each.values().sql() for each in quantiles.values()}))
    quantiles = quantiles if cells <= _SORTED_CELLS else {}
    rest = {name: each for name, each in named.items() if name not in quantiles}
    summed = {name: each for name, each in rest.items() if codes and (rows.size or 0) >= paths.LARGE and _adds_up(each)}
    found = _rolled_up(engine, rows, codes, summed) if summed else plainly(engine, rows, codes, rest)
    if summed and (others := {name: each for name, each in rest.items() if name not in summed}):
        found = found.join(plainly(engine, rows, codes, others), on=[DAY, *codes], nulls_equal=True)
    if quantiles:
        found = found.with_columns(**sorted_quantiles(engine, rows, found.select(DAY, *codes), quantiles))
    return found.select(DAY, *codes, *named)


def plainly(
    engine: Engine, rows: Relation, codes: Sequence[str], metrics: dict[str, Count | Aggregate]
) -> pl.DataFrame:
    """The definition of the right answer."""
    values = {name: trees.named(trees.cast(metric.sql(), "DOUBLE"), name) for name, metric in metrics.items()}
    sets = [[DAY], *([DAY, code] for code in codes)]
    parts = portions(values) if engine.in_process else [values]
    frames = (engine.frame(grouped(rows, sets, list(part.values()))) for part in parts)
    found = reduce(lambda some, more: some.join(more, on=[DAY, *codes], nulls_equal=True), frames)
    return found.select(DAY, *codes, *metrics)


def _adds_up(metric: Count | Aggregate) -> bool:
    """It is made of aggregates whose partial results can be merged, and of nothing that might be another."""
    tree = metric.sql()
    mergeable = all(
        isinstance(each, exp.Count | exp.CountIf | exp.Sum | exp.Avg | exp.StddevSamp)
        for each in tree.find_all(exp.AggFunc)
    )
    outside = tree.walk(prune=lambda node: isinstance(node, exp.AggFunc | exp.Filter))
    doubtful = any(isinstance(each, exp.Column | exp.Anonymous | exp.Window) for each in outside)
    return mergeable and not doubtful and not tree.find(exp.Distinct, exp.Query)


def _rolled_up(
    engine: Engine, rows: Relation, codes: Sequence[str], metrics: dict[str, Count | Aggregate]
) -> pl.DataFrame:
    """Aggregates each row once, at the finest grain, and merges the engine's partial results for each segment."""
    states: dict[str, str] = {}

    def merged(node: exp.Expr) -> exp.Expr:
        if not isinstance(node, exp.AggFunc | exp.Filter):
            return node
        state = states.setdefault(trees.to_sql(node), f"dq_{len(states)}")
        return trees.template("FINALIZE(COMBINE_AGGR(:x))", x=trees.column(state))

    values = [trees.named(trees.cast(each.sql().transform(merged), "DOUBLE"), name) for name, each in metrics.items()]
    # sqlglot has no node for EXPORT_STATE.
    partial = [trees.named(exp.Var(this=f"{text} EXPORT_STATE"), name) for text, name in states.items()]
    finest = Relation.of(grouped(rows, [[DAY, *codes]], partial), rows.schema)
    return engine.frame(grouped(finest, [[DAY], *([DAY, code] for code in codes)], values))


def grouped(rows: Relation, sets: Sequence[Sequence[str]], values: Sequence[exp.Expr]) -> exp.Select:
    keys = dict.fromkeys(name for each in sets for name in each)
    query = rows.select(*map(trees.column, keys), *values)
    tuples = [exp.Tuple(expressions=list(map(trees.column, each))) for each in sets]
    query.set("group", exp.Group(expressions=[exp.GroupingSets(expressions=tuples)]))
    return query
