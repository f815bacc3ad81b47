"""Metrics as plain SQL: the definition of the right answer, and the way to get many from one pass."""

from collections.abc import Sequence
from typing import Any

from sqlglot import exp

from dq_assets.errors import QueryError
from dq_assets.metrics.metric import Aggregate, Count, Metric, Repeated
from dq_assets.metrics.portions import portions
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation, Session

Group = tuple[Any, ...]
Values = dict[Group, dict[Metric, Any]]

MAX_GROUPS = 100_000
_PART = "dq_part"  # Which of several relations a row is from.


def measure(
    session: Session, relations: Sequence[Relation], metrics: Sequence[Metric], by: tuple[exp.Expr, ...]
) -> list[Values]:
    """The metrics of each relation, by group: one query for all sums and counts, and one for each key."""
    rows, keys = relations[0], by
    if is_stacked := len(relations) > 1:
        parts = (part.select(exp.Star(), trees.named(trees.literal(at), _PART)) for at, part in enumerate(relations))
        rows, keys = Relation.of(trees.stacked(parts), rows.schema), (trees.column(_PART), *by)
    values: list[Values] = [{} for _ in relations]

    def collect(query: exp.Select, measured: Sequence[Metric]) -> None:
        if keys:
            query = query.group_by(*(exp.Literal.number(index + 1) for index in range(len(keys))), copy=False)
        results = session.rows(query.limit(MAX_GROUPS * len(relations) + 1, copy=False))
        if len(results) > MAX_GROUPS * len(relations):
            raise QueryError(f"`by` makes more than {MAX_GROUPS:,} groups. Group by fewer or coarser columns.")
        for row in results:
            part, *group = row[: len(keys)] if is_stacked else (0, *row[: len(keys)])
            values[part].setdefault(tuple(group), {}).update(zip(measured, row[len(keys) :], strict=True))

    if aggregates := {metric: metric.sql() for metric in metrics if isinstance(metric, Count | Aggregate)}:
        for portion in portions(aggregates):
            collect(rows.select(*keys, *portion.values()), list(portion))
    for metric in metrics:
        if isinstance(metric, Repeated):
            groups = [trees.column(f"dq_{index}") for index in range(len(keys))]
            repeats = exp.Subquery(this=metric.repeated_keys(rows, keys))
            collect(trees.select([*groups, trees.template("COALESCE(SUM(dq_copies), 0)")], repeats), [metric])
    return values


def totals(session: Session, relation: Relation, metrics: Sequence[Metric]) -> dict[Metric, Any]:
    """The metrics of one relation, with no groups."""
    return measure(session, [relation], metrics, ())[0].get((), {})
