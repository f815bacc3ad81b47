"""Shares the work among many requests for metrics, and keeps one request's error from the others."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from dq_assets.engines.engine import Engine
from dq_assets.errors import QueryError
from dq_assets.metrics import plain
from dq_assets.metrics.fast import dispatch
from dq_assets.metrics.metric import Metric
from dq_assets.metrics.plain import Values
from dq_assets.sql.relation import Relation

_Grouping = tuple[Relation, tuple[exp.Expr, ...]]  # Rows, and what they are grouped by.


@dataclass(frozen=True)
class Request:
    relation: Relation
    metrics: Sequence[Metric]
    by: tuple[exp.Expr, ...] = ()

    def grouping(self, metric: Metric) -> _Grouping:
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
    metrics_of: dict[_Grouping, dict[Metric, None]] = defaultdict(dict)
    for request in requests:
        for metric in request.metrics:
            metrics_of[request.grouping(metric)][metric] = None
    measured: dict[_Grouping, Values] = {}
    # Partitions that ask the same of the same columns are measured in one query.
    alike: dict[object, list[_Grouping]] = defaultdict(list)
    for (relation, by), metrics in metrics_of.items():
        if not by and (values := dispatch.measure(engine, relation, list(metrics))) is not None:
            measured[relation, by] = {(): values}
        else:
            alike[relation.schema, by, tuple(metrics)].append((relation, by))
    for groupings in alike.values():
        relations, by = [relation for relation, _ in groupings], groupings[0][1]
        measured.update(
            zip(groupings, plain.measure(engine, relations, list(metrics_of[groupings[0]]), by), strict=True)
        )
    return [_answer(request, measured) for request in requests]


def _answer(request: Request, measured: dict[_Grouping, Values]) -> Values:
    sources = [(metric, measured[request.grouping(metric)]) for metric in request.metrics]
    groups = {group: None for _, values in sources for group in values} if request.by else {(): None}
    return {
        group: {metric: values.get(group, {}).get(metric, metric.of_no_rows) for metric, values in sources}
        for group in groups
    }
