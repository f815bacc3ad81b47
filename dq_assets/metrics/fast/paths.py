"""Quicker ways to the metrics of one large relation. Each gives exactly what the plain query gives."""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

from sqlglot import exp

from dq_assets.engines.duckdb import DuckDBEngine
from dq_assets.engines.engine import Engine
from dq_assets.metrics import plain
from dq_assets.metrics.fast import bitmaps, matching, sorting
from dq_assets.metrics.fast.footers import Footers
from dq_assets.metrics.metric import Count, Metric, Repeated
from dq_assets.sql.relation import Relation

LARGE = 100_000  # Rows. Below this, one query for everything is quickest.
WORTH_POLARS = 3_000_000  # Rows at which it repays the time that importing it takes.

_Task = Callable[[DuckDBEngine], dict[Metric, Any]]


def measure(engine: Engine, relation: Relation, metrics: Sequence[Metric]) -> dict[Metric, Any] | None:
    """None if the relation is too small to gain anything, or its size is not known."""
    if relation.size is not None and relation.size < LARGE:
        return None
    footers = Footers.of(engine, relation) if relation.files else None
    rows = footers.rows if footers else relation.size
    if not rows or rows < LARGE:
        return None
    same: dict[Metric, Metric] = {each: each for each in metrics}
    found: dict[Metric, Any] = {}
    if footers:
        same = {
            each: each if each.where is None else replace(each, where=footers.narrowed(each.where)) for each in metrics
        }
        found = {each: answer[0] for each in same.values() if (answer := footers.answer(each))}
    left = [each for each in dict.fromkeys(same.values()) if each not in found]
    if not isinstance(engine, DuckDBEngine):
        keys = [each for each in left if isinstance(each, Repeated)]
        found |= {each: 0 for each in keys if footers and bitmaps.has_no_repeats(engine, relation, each, footers)}
        found |= plain.measure(engine, [relation], [each for each in left if each not in found], ())[0].get((), {})
        return {metric: found[same[metric]] for metric in metrics}
    # A subquery may read rows that only this connection can see.
    apart = [each for each in left if footers and not any(part.find(exp.Query) for part in each.all_parts())]
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        for values in pool.map(partial(_beside, engine), _tasks(relation, apart, rows, footers)):
            found |= values
    for task in _tasks(relation, [each for each in left if each not in found], rows, None):
        found |= task(engine)
    return {metric: found[same[metric]] for metric in metrics}


def _beside(engine: DuckDBEngine, task: _Task) -> dict[Metric, Any]:
    with engine.cursor() as own:
        return task(own)


def _tasks(relation: Relation, metrics: Sequence[Metric], rows: int, footers: Footers | None) -> list[_Task]:
    """The slowest kinds first, so that the quick ones fill the gaps."""
    slow: list[_Task] = []
    quick: list[_Task] = []
    fused = []
    for metric in metrics:
        if isinstance(metric, Repeated):
            slow.append(partial(_sorted, relation, metric, rows))
        elif (
            footers
            and (rows >= WORTH_POLARS or "polars" in sys.modules)
            and (miss := matching.as_miss(metric, relation))
        ):
            slow.insert(0, partial(_matched, relation, metric, miss, footers))
        elif (
            footers
            and isinstance(metric, Count)
            and metric.where
            and len({each.name for each in metric.where.find_all(exp.Column)}) == 1
        ):
            quick.append(partial(_pushed_down, relation, metric))
        else:
            fused.append(metric)
    return [*slow, *([partial(_fused, relation, fused)] if fused else []), *quick]


def _fused(relation: Relation, metrics: Sequence[Metric], engine: DuckDBEngine) -> dict[Metric, Any]:
    return plain.measure(engine, [relation], metrics, ())[0][()]


def _sorted(relation: Relation, metric: Repeated, rows: int, engine: DuckDBEngine) -> dict[Metric, Any]:
    return {metric: sorting.count_repeats(engine, relation, metric, rows)}


def _matched(
    relation: Relation, metric: Metric, miss: tuple[str, str], footers: Footers, engine: DuckDBEngine
) -> dict[Metric, Any]:
    count = matching.count_misses(relation, *miss, footers)
    return _fused(relation, [metric], engine) if count is None else {metric: count}


def _pushed_down(relation: Relation, metric: Metric, engine: DuckDBEngine) -> dict[Metric, Any]:
    """As a WHERE, the condition is tried once on each value of a column's dictionary, not on each row."""
    [(count,)] = engine.rows(relation.select(Count().sql(), where=metric.where))
    return {metric: count}
