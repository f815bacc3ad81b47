"""Keeps the meaning of `/` from a warehouse in which 5 / 2 is 2, such as PostgreSQL."""

from sqlglot import exp

from dq_assets.onboarding.importers.arguments import Untranslatable

# They give an integer in DuckDB just where they do in the warehouse. PostgreSQL's SUM and EXTRACT need not.
_TYPED_ALIKE = (exp.Count, exp.Length, exp.Cast, exp.Abs, exp.Min, exp.Max, exp.Coalesce, exp.Nullif, exp.Case, exp.If)


def with_integer_division(tree: exp.Expr) -> exp.Expr:
    """DuckDB's `//` too drops the remainder only of two integers. The tree is changed in place."""
    holder = exp.Paren(this=tree)
    for division in reversed(list(holder.find_all(exp.Div))):
        if not division.args.get("typed") or _is_fractional(division):
            continue
        for call in (call for call in division.find_all(exp.Func) if not isinstance(call, _TYPED_ALIKE)):
            raise Untranslatable(
                f"Whether its division of `{call.sql()}` drops the remainder depends on the warehouse's types. "
                "Multiply by 1.0 first."
            )
        division.replace(exp.IntDiv(this=division.this, expression=division.expression))
    result: exp.Expr = holder.this.pop()
    return result


def _is_fractional(value: exp.Expr) -> bool:
    if isinstance(value := value.unnest(), exp.Add | exp.Sub | exp.Mul | exp.Div):
        return _is_fractional(value.left) or _is_fractional(value.right)
    if isinstance(value, exp.Cast):
        return value.to.this in exp.DataType.REAL_TYPES
    return isinstance(value, exp.Avg) or (value.is_number and not value.is_int)
