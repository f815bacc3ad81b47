"""Shares the work among many requests for metrics, and keeps one request's error from the others."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from dq_assets.engines.engine import Engine
from dq_assets.errors import QueryError
from dq_assets.metrics import plain
from dq_assets.metrics.fast import paths
from dq_assets.metrics.metric import Metric
from dq_assets.metrics.plain import Values
from dq_assets.sql.relation import Relation

_Scan = tuple[Relation, tuple[exp.Expr, ...]]


@dataclass(frozen=True)
class Request:
    relation: Relation
    metrics: Sequence[Metric]
    by: tuple[exp.Expr, ...] = ()

    def scan(self, metric: Metric) -> _Scan:
        return metric.on or self.relation, self.by if metric.by is None else metric.by


def measure(engine: Engine, requests: Sequence[Request]) -> list[Values | QueryError]:
    """For each request, every one of its metrics in every group."""
    try:
        return list(_measure(engine, requests))
    except QueryError as error:
        if len(requests) == 1:
            return [error]
    middle = len(requests) // 2
    return measure(engine, requests[:middle]) + measure(engine, requests[middle:])


def _measure(engine: Engine, requests: Sequence[Request]) -> list[Values]:
    wanted: dict[_Scan, dict[Metric, None]] = defaultdict(dict)
    for request in requests:
        for metric in request.metrics:
            wanted[request.scan(metric)][metric] = None
    found: dict[_Scan, Values] = {}
    # Days that ask the same of the same columns are measured in one query.
    alike: dict[object, list[_Scan]] = defaultdict(list)
    for (relation, by), metrics in wanted.items():
        if not by and (values := paths.measure(engine, relation, list(metrics))) is not None:
            found[relation, by] = {(): values}
        else:
            alike[relation.schema, by, tuple(metrics)].append((relation, by))
    for scans in alike.values():
        relations, by = [relation for relation, _ in scans], scans[0][1]
        found.update(zip(scans, plain.measure(engine, relations, list(wanted[scans[0]]), by), strict=True))
    return [_answer(request, found) for request in requests]


def _answer(request: Request, found: dict[_Scan, Values]) -> Values:
    sources = [(metric, found[request.scan(metric)]) for metric in request.metrics]
    groups = {group: None for _, values in sources for group in values} if request.by else {(): None}
    return {
        group: {metric: values.get(group, {}).get(metric, metric.of_no_rows) for metric, values in sources}
        for group in groups
    }
