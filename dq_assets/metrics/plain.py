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
_PART = "dq_part"


def measure(
    session: Session, relations: Sequence[Relation], metrics: Sequence[Metric], by: tuple[exp.Expr, ...]
) -> list[Values]:
    """The metrics of each relation, by group: one query for all sums and counts, and one for each key."""
    rows, keys = _together(relations), (*([trees.column(_PART)] if len(relations) > 1 else []), *by)
    found: list[Values] = [{} for _ in relations]

    def collect(query: exp.Select, measured: Sequence[Metric]) -> None:
        if keys:
            query = query.group_by(*(exp.Literal.number(place + 1) for place in range(len(keys))), copy=False)
        results = session.rows(query.limit(MAX_GROUPS * len(relations) + 1, copy=False))
        if len(results) > MAX_GROUPS * len(relations):
            raise QueryError(f"`by` makes more than {MAX_GROUPS:,} groups. Group by fewer or coarser columns.")
        for row in results:
            part, *group = row[: len(keys)] if len(relations) > 1 else (0, *row[: len(keys)])
            found[part].setdefault(tuple(group), {}).update(zip(measured, row[len(keys) :], strict=True))

    if fused := {each: each.sql() for each in metrics if isinstance(each, Count | Aggregate)}:
        for part in portions(fused):
            collect(rows.select(*keys, *part.values()), list(part))
    for metric in metrics:
        if isinstance(metric, Repeated):
            groups = [trees.column(f"dq_{place}") for place in range(len(keys))]
            repeats = exp.Subquery(this=metric.repeated_keys(rows, keys))
            collect(trees.select([*groups, trees.template("COALESCE(SUM(dq_copies), 0)")], repeats), [metric])
    return found


def _together(relations: Sequence[Relation]) -> Relation:
    if len(relations) == 1:
        return relations[0]
    parts = (each.select(exp.Star(), trees.named(trees.literal(place), _PART)) for place, each in enumerate(relations))
    return Relation.of(trees.stacked(parts), relations[0].schema)
