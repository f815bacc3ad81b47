"""Exact quantiles by sorting each segment's values in NumPy, which is several times quicker than the engine."""

import os
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from sqlglot import exp

from dq_assets.engines.engine import Engine
from dq_assets.metrics.metric import Metric, Quantile
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation

_BLOCK = 200_000  # Rows that are sorted together, and fit in the processor's cache.
_MAX_CELLS = 100_000_000  # More than this is left to the engine, which can spill.


def applicable(rows: Relation, metrics: Mapping[str, Metric]) -> dict[str, Quantile]:
    """The quantiles among the metrics, if their values fit in memory."""
    quantiles = {name: metric for name, metric in metrics.items() if isinstance(metric, Quantile)}
    columns = 1 + len({quantile.values().sql() for quantile in quantiles.values()})
    return quantiles if rows.size and rows.size * columns <= _MAX_CELLS else {}


def sorted_quantiles(
    engine: Engine, rows: Relation, groups: pl.DataFrame, quantiles: Mapping[str, Quantile]
) -> dict[str, pl.Series]:
    """Each quantile for each row of `groups`, whose columns are the day and the codes."""
    day, *codes = groups.columns
    by_source: dict[exp.Expr, dict[str, float]] = defaultdict(dict)
    for name, quantile in quantiles.items():
        by_source[quantile.values()][name] = quantile.share
    values = [trees.named(trees.cast(source, "DOUBLE"), f"dq_{index}") for index, source in enumerate(by_source)]
    frame = engine.frame(rows.select(*map(trees.column, groups.columns), *values))
    columns = {name: frame.drop_in_place(name).to_numpy() for name in frame.columns}  # NULL is NaN, which sorts last.
    by_day, day_edges = _grouping(columns[day], None)
    results = {name: np.full(len(groups), np.nan) for name in quantiles}
    groups = groups.with_row_index("position").sort(day, *codes)
    is_whole_day = pl.all_horizontal(pl.lit(True), *(pl.col(code).is_null() for code in codes))
    targets = {
        code: groups.filter(pl.col(code).is_not_null() if code else is_whole_day).select(day, "position").to_numpy().T
        for code in (None, *codes)
    }

    def fill(block: Any) -> None:
        arrays = {name: column.take(block) for name, column in columns.items()}
        for code, (days, positions) in targets.items():
            positions = positions[days.searchsorted(arrays[day][0]) : days.searchsorted(arrays[day][-1], "right")]
            order, edges = _grouping(arrays[day] - arrays[day][0], arrays[code] if code else None)
            for index, shares in enumerate(by_source.values()):
                ordered = arrays[f"dq_{index}"].take(order)
                for start, end in pairwise(edges.tolist()):
                    ordered[start:end].sort()
                counts = np.add.reduceat(~np.isnan(ordered), edges[:-1], dtype=np.int32)
                for name, share in shares.items():
                    results[name][positions] = _interpolated(ordered, edges[:-1], counts, share)

    _, firsts = np.unique(day_edges[:-1] // _BLOCK, return_index=True)
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        list(pool.map(fill, (by_day[start:end] for start, end in pairwise([*day_edges[firsts], len(by_day)]))))
    return {name: pl.Series(values, nan_to_null=True) for name, values in results.items()}


def _grouping(days: Any, codes: Any) -> tuple[Any, Any]:
    """The order that brings the rows of each day and code together, and where each such group begins."""
    keys = days if codes is None else days.astype(np.int32) * (int(codes.max()) + 1) + codes
    sizes = np.bincount(keys)
    # NumPy sorts 16-bit keys by radix, in linear time.
    order = np.argsort(keys.astype(np.uint16) if keys.itemsize > 2 and len(sizes) <= 2**16 else keys, kind="stable")
    return order, np.concatenate([[0], np.cumsum(sizes[sizes > 0])])


def _interpolated(ordered: Any, starts: Any, counts: Any, share: float) -> Any:
    rank = np.maximum(counts - 1, 0) * share
    below, above = ordered[starts + np.floor(rank).astype(int)], ordered[starts + np.ceil(rank).astype(int)]
    return below + (above - below) * (rank % 1)
