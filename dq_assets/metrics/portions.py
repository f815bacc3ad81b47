"""Splits a long list of aggregates into the portions that DuckDB works out well.

DuckDB 2.0 gives each DISTINCT or FILTER aggregate a buffer for the inputs of all the others, so its time and memory
grow with the square of their number. A portion reads only its own columns.
"""

from collections.abc import Iterator, Mapping

from sqlglot import exp

_BUDGET, _DISTINCT, _FILTER = 2400, 100, 10


def portions[K](aggregates: Mapping[K, exp.Expr]) -> Iterator[dict[K, exp.Expr]]:
    """At least one. The costly aggregates come last, so that they do not hold buffers for the many cheap ones."""
    costs = {key: _cost(tree) for key, tree in aggregates.items()}
    portion: dict[K, exp.Expr] = {}
    spent = 0
    for key in sorted(costs, key=costs.__getitem__):
        if portion and spent + costs[key] > _BUDGET:
            yield portion
            portion, spent = {}, 0
        portion[key] = aggregates[key]
        spent += costs[key]
    yield portion


def _cost(tree: exp.Expr) -> int:
    heavy = tree.find_all(exp.Distinct, exp.Filter)
    return 4 + sum(_DISTINCT if isinstance(node, exp.Distinct) else _FILTER for node in heavy)
