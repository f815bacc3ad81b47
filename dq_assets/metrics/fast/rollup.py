"""Aggregates each row once, at the finest grain, and merges the engine's partial results for each segment."""

from sqlglot import exp

from dq_assets.sql import trees

_MERGEABLE = (exp.Count, exp.CountIf, exp.Sum, exp.Avg, exp.StddevSamp)


def applies(value: exp.Expr) -> bool:
    """To a value that is made of aggregates whose partial results merge, and of nothing that might be another."""
    outside = value.walk(prune=lambda node: isinstance(node, exp.AggFunc | exp.Filter))
    if any(isinstance(node, exp.Column | exp.Anonymous | exp.Window) for node in outside):
        return False
    is_mergeable = all(isinstance(function, _MERGEABLE) for function in value.find_all(exp.AggFunc))
    return is_mergeable and not value.find(exp.Distinct, exp.Query)


def split(values: list[exp.Expr]) -> tuple[list[exp.Expr], list[exp.Expr]]:
    """The columns that hold the partial results, and the values as they are worked out from those."""
    states: dict[str, str] = {}

    def merged(node: exp.Expr) -> exp.Expr:
        if not isinstance(node, exp.AggFunc | exp.Filter):
            return node
        state = states.setdefault(trees.to_sql(node), f"dq_{len(states)}")
        return trees.template("FINALIZE(COMBINE_AGGR(:x))", x=trees.column(state))

    finals = [value.transform(merged) for value in values]
    # sqlglot has no node for EXPORT_STATE.
    return [trees.named(exp.Var(this=f"{text} EXPORT_STATE"), name) for text, name in states.items()], finals
