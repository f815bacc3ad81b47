"""The list of fast paths to the metrics of one large relation, and how they are run."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from sqlglot import exp

from dq_assets.engines.engine import Engine
from dq_assets.metrics import plain
from dq_assets.metrics.fast import bitmaps, matching, pushdown, sorting
from dq_assets.metrics.fast.footers import Footers
from dq_assets.metrics.fast.scan import Scan
from dq_assets.metrics.metric import Metric
from dq_assets.sql.relation import Relation

LARGE = 100_000  # Rows. Below this, one query for everything is quickest.

type _Task = Callable[[Scan], dict[Metric, Any]]


class FastPath(NamedTuple):
    applies: Callable[[Scan, Metric], bool]
    measure: Callable[[Scan, Any], int | None]  # With None, the metric is left to the plain SQL after all.
    is_quick: bool = False  # Quicker than the plain query of the other metrics.


# The slowest come first, so that the quick ones fill the gaps. A metric takes the first that applies.
FAST_PATHS = (
    FastPath(matching.applies, matching.count_misses),
    FastPath(sorting.applies, sorting.count_repeats),
    FastPath(bitmaps.applies, bitmaps.prove_unique),
    FastPath(pushdown.applies, pushdown.count_rows, is_quick=True),
)


def measure(engine: Engine, relation: Relation, metrics: Sequence[Metric]) -> dict[Metric, Any] | None:
    """None if the relation is too small to gain anything, or its size is not known."""
    if relation.size is not None and relation.size < LARGE:
        return None
    footers = Footers.of(engine, relation) if relation.files else None
    rows = footers.rows if footers else relation.size
    if not rows or rows < LARGE:
        return None
    scan = Scan(engine, relation, rows, footers)
    simplified = {metric: footers.simplified(metric) if footers else metric for metric in metrics}
    values = footers.answers(simplified.values()) if footers else {}
    left = [metric for metric in dict.fromkeys(simplified.values()) if metric not in values]
    if footers and engine.in_process:
        # A subquery may read rows that only this connection can see.
        parallel = [metric for metric in left if not any(part.find(exp.Query) for part in metric.all_parts())]
        with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
            for measured in pool.map(partial(_on_cursor, scan), _tasks(scan, parallel)):
                values |= measured
    for task in _tasks(scan, [metric for metric in left if metric not in values]):
        values |= task(scan)
    return {metric: values[simplified[metric]] for metric in metrics}


def _tasks(scan: Scan, metrics: list[Metric]) -> list[_Task]:
    """One for each metric that has a fast path, and one for all the others."""
    slow: list[_Task] = []
    quick: list[_Task] = []
    for path in FAST_PATHS:
        tasks = {metric: partial(_by_fast_path, path, metric) for metric in metrics if path.applies(scan, metric)}
        (quick if path.is_quick else slow).extend(tasks.values())
        metrics = [metric for metric in metrics if metric not in tasks]
    return [*slow, partial(_by_plain_sql, metrics), *quick]


def _on_cursor(scan: Scan, task: _Task) -> dict[Metric, Any]:
    with scan.engine.local.cursor() as engine:
        return task(scan._replace(engine=engine))


def _by_fast_path(path: FastPath, metric: Metric, scan: Scan) -> dict[Metric, Any]:
    value = path.measure(scan, metric)
    return _by_plain_sql([metric], scan) if value is None else {metric: value}


def _by_plain_sql(metrics: Sequence[Metric], scan: Scan) -> dict[Metric, Any]:
    return plain.totals(scan.engine, scan.relation, metrics)
