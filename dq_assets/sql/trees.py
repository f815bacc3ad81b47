"""Short ways to build query trees. Names and values enter a query only as nodes, never as text.

Trees built here share their branches, since copying them costs more than most queries. So never change a tree in
place, or go by a node's parent, without copying it first.
"""

from collections.abc import Iterable, Mapping
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from typing import Any

import sqlglot
from sqlglot import exp

from dq_assets.sql import types


@cache
def _parsed(text: str) -> exp.Expr:
    return sqlglot.parse_one(text, read="duckdb")


def template(text: str, /, **parts: Any) -> exp.Expr:
    """Our own DuckDB SQL, with each `:name` replaced by a tree or a plain value."""

    def fill(node: exp.Expr) -> exp.Expr:
        if not isinstance(node, exp.Placeholder):
            return node
        part = parts[node.name]
        return _enclosed(part) if isinstance(part, exp.Expr) else literal(part)

    return _parsed(text).transform(fill)


def column(name: str, table: str | None = None) -> exp.Column:
    return exp.Column(this=identifier(name), table=identifier(table) if table else None)


def identifier(name: str) -> exp.Identifier:
    return exp.Identifier(this=name, quoted=True)


def named(value: exp.Expr, name: str) -> exp.Alias:
    return exp.Alias(this=value, alias=identifier(name))


def cast(value: exp.Expr, type_: str) -> exp.Expr:
    return exp.Cast(this=value, to=_type(type_))


def try_cast(value: exp.Expr, type_: str) -> exp.Expr:
    return exp.TryCast(this=value, to=_type(type_))


@cache
def _type(type_: str) -> exp.Expr:
    """DuckDB reads the blank type only in quotes."""

    def quoted(node: exp.Expr) -> exp.Expr:
        blank = isinstance(node, exp.DataType) and node.this == exp.DType.NULL
        return exp.DataType(this=exp.DType.USERDEFINED, kind=identifier(types.BLANK)) if blank else node

    return types.tree(type_).transform(quoted)


def literal(value: Any) -> exp.Expr:
    """A plain value as a tree. A tree stays as it is."""
    match value:
        case datetime():
            return cast(exp.Literal.string(value.isoformat(" ")), "TIMESTAMPTZ" if value.tzinfo else "TIMESTAMP")
        case date():
            return cast(exp.Literal.string(value.isoformat()), "DATE")
        case Decimal():
            return exp.Literal.number(format(value, "f"))
    return exp.convert(value)


def count_if(condition: exp.Expr) -> exp.Expr:
    """In DuckDB this takes half the time of `COUNT(*) FILTER`, but is NULL where the condition always is."""
    return exp.Coalesce(this=exp.CountIf(this=condition), expressions=[exp.Literal.number(0)])


def both(*conditions: exp.Expr) -> exp.Expr:
    return exp.and_(*conditions, copy=False)


def all_of(*conditions: exp.Expr | None) -> exp.Expr | None:
    given = [condition for condition in conditions if condition is not None]
    return both(*given) if given else None


def any_of(conditions: Iterable[exp.Expr]) -> exp.Expr:
    given = list(conditions)
    return exp.or_(*given, copy=False) if given else exp.false()


def negated(condition: exp.Expr) -> exp.Expr:
    return exp.Not(this=_enclosed(condition))


def _enclosed(part: exp.Expr) -> exp.Expr:
    loose = isinstance(part, exp.Binary | exp.Not | exp.Predicate | exp.AtTimeZone)
    return exp.Paren(this=part) if loose else part


def select(columns: Iterable[exp.Expr], source: exp.Expr | None, where: exp.Expr | None = None) -> exp.Select:
    return exp.Select(
        expressions=list(columns),
        from_=exp.From(this=source) if source is not None else None,
        where=exp.Where(this=where) if where is not None else None,
    )


def stacked(queries: Iterable[exp.Expr]) -> exp.Expr:
    """The rows of all the queries, with columns lined up by name."""
    parts = list(queries)
    if len(parts) == 1:
        return parts[0]
    # Halving keeps the tree shallow, however many queries there are.
    middle = len(parts) // 2
    left, right = (exp.Subquery(this=stacked(half)) for half in (parts[:middle], parts[middle:]))
    return exp.Union(this=left, expression=right, distinct=False, by_name=True)


def reader(function: str, *arguments: Any, **options: Any) -> exp.Table:
    """A call of a table function, such as `read_parquet`, for a FROM clause."""
    keywords = [exp.EQ(this=exp.var(name), expression=literal(value)) for name, value in options.items()]
    return exp.Table(this=exp.Anonymous(this=function, expressions=[*map(literal, arguments), *keywords]))


def struct(fields: dict[str, str]) -> exp.Struct:
    pairs = [exp.PropertyEQ(this=literal(name), expression=literal(value)) for name, value in fields.items()]
    return exp.Struct(expressions=pairs)


def struct_of(fields: Mapping[str, exp.Expr]) -> exp.Struct:
    pairs = [exp.PropertyEQ(this=identifier(name), expression=value) for name, value in fields.items()]
    return exp.Struct(expressions=pairs)


def field(value: exp.Expr, name: str) -> exp.Expr:
    """A struct's field. Written with a dot, it could be taken for a table's column."""
    return exp.StructExtract(this=value, expression=literal(name))


def transformed(values: exp.Expr, item: exp.Column, result: exp.Expr) -> exp.Expr:
    """The list with each `item` replaced by the result."""
    return exp.Transform(this=values, expression=_lambda(item, result))


def filtered(values: exp.Expr, item: exp.Column, condition: exp.Expr) -> exp.Expr:
    """The list with each `item` that meets the condition."""
    return exp.ArrayFilter(this=values, expression=_lambda(item, condition))


def _lambda(item: exp.Column, body: exp.Expr) -> exp.Lambda:
    return exp.Lambda(this=body, expressions=[item.this], colon=True)


def to_sql(tree: exp.Expr) -> str:
    return tree.sql("duckdb", unsupported_level=sqlglot.ErrorLevel.RAISE)


def as_text(tree: exp.Expr) -> str:
    """SQL to compare or to show, not to run. What only Spark has is written as Spark writes it."""
    try:
        return to_sql(tree)
    except sqlglot.UnsupportedError:
        return tree.sql("spark")
