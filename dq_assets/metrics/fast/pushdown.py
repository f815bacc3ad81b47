"""Counts with a WHERE, which is tried once on each value of a Parquet column's dictionary and not on each row."""

from sqlglot import exp

from dq_assets.metrics.fast.scan import Scan
from dq_assets.metrics.metric import Count, Metric


def applies(scan: Scan, metric: Metric) -> bool:
    """To a count of the rows in files that meet a condition on one column."""
    if not (scan.engine.in_process and scan.footers and isinstance(metric, Count) and metric.where):
        return False
    return len({column.name for column in metric.where.find_all(exp.Column)}) == 1 and not metric.where.find(exp.Query)


def count_rows(scan: Scan, metric: Count) -> int:
    [(count,)] = scan.engine.rows(scan.relation.select(Count().sql(), where=metric.where))
    return int(count)
