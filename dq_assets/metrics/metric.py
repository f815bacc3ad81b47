"""Metrics: numbers measured on rows. Two metrics are the same when their whole definitions are."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

from sqlglot import exp

from dq_assets.sql import trees
from dq_assets.sql.relation import Relation


@dataclass(frozen=True, eq=False, kw_only=True)
class Metric:
    where: exp.Expr | None = None
    on: Relation | None = None  # Other rows than those being audited.
    by: tuple[exp.Expr, ...] | None = None  # The groups of those, where they are written differently.

    of_no_rows: ClassVar[Any] = 0

    def within(self, condition: exp.Expr | None) -> Self:
        return self if condition is None else replace(self, where=trees.all_of(condition, self.where))

    def parts(self) -> tuple[exp.Expr, ...]:
        return ()

    def all_parts(self) -> tuple[exp.Expr, ...]:
        return self.parts() if self.where is None else (self.where, *self.parts())

    @cached_property
    def identity(self) -> tuple[object, ...]:
        where = None if self.where is None else trees.as_text(self.where)
        return type(self), self.on, self.by, where, *map(trees.as_text, self.parts())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Metric) and self.identity == other.identity

    def __hash__(self) -> int:
        return hash(self.identity)


@dataclass(frozen=True, eq=False)
class Count(Metric):
    """The number of rows."""

    def sql(self) -> exp.Expr:
        return exp.Count(this=exp.Star()) if self.where is None else trees.count_if(self.where)


@dataclass(frozen=True, eq=False)
class Aggregate(Metric):
    """An expression over aggregate functions, such as `AVG(net)`."""

    function: exp.Expr

    of_no_rows: ClassVar[Any] = None

    def parts(self) -> tuple[exp.Expr, ...]:
        return (self.function,)

    def sql(self) -> exp.Expr:
        return _filtered(self.function, self.where)


@dataclass(frozen=True, eq=False)
class Quantile(Aggregate):
    """An exact, interpolated quantile of finite numbers."""

    @classmethod
    def of(cls, values: exp.Expr, share: float) -> Quantile:
        return cls(trees.template("QUANTILE_CONT(:x, :share)", x=values, share=share))

    @property
    def share(self) -> float:
        return float(self.function.expression.name)

    def values(self) -> exp.Expr:
        only: exp.Expr = self.function.this
        return only if self.where is None else trees.template("CASE WHEN :test THEN :x END", test=self.where, x=only)


@dataclass(frozen=True, eq=False)
class Repeated(Metric):
    """The number of rows whose key occurs more than once. NULL equals NULL."""

    key: tuple[exp.Expr, ...]

    def parts(self) -> tuple[exp.Expr, ...]:
        return self.key

    def repeated_keys(self, relation: Relation, by: tuple[exp.Expr, ...]) -> exp.Select:
        """Each repeated key as `dq_0`, `dq_1`, … (the group's columns first), with its number of `dq_copies`."""
        parts = [*by, *self.key]
        columns = [trees.named(part, f"dq_{index}") for index, part in enumerate(parts)]
        query = relation.select(*columns, trees.named(exp.Count(this=exp.Star()), "dq_copies"), where=self.where)
        return query.group_by(*parts, copy=False).having("COUNT(*) > 1", copy=False)


def _filtered(function: exp.Expr, where: exp.Expr | None) -> exp.Expr:
    if where is None:
        return function

    def narrow(node: exp.Expr) -> exp.Expr:
        if isinstance(node, exp.Filter):
            return exp.Filter(this=node.this, expression=exp.Where(this=trees.both(where, node.expression.this)))
        if isinstance(node, exp.AggFunc):
            return exp.Filter(this=node if node is function else node.copy(), expression=exp.Where(this=where))
        return node

    return narrow(function) if isinstance(function, exp.AggFunc) else exp.Paren(this=function).transform(narrow)
