"""A value in Spark's SQL along with its type in DuckDB, and the short ways to write one."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlglot import Parser, Tokenizer, exp

from dq_assets.errors import QueryError
from dq_assets.sql import types

UNKNOWN = ""  # The type of what is written in Spark's dialect, or read from a table that is not built yet.
HUGE = types.canonical("HUGEINT")


@dataclass(frozen=True)
class Value:
    """A TIME, UUID, INTERVAL or the like is on Spark the text that DuckDB prints for it."""

    tree: exp.Expr
    type: str
    constant: exp.Expr | None = None  # In DuckDB's SQL, if it reads no column.

    @property
    def kind(self) -> types.Kind:
        return types.kind(self.type)


def refusal(what: str) -> QueryError:
    return QueryError(
        f"{what} cannot be translated for Spark. Write it another way, or set `dialect: spark` or `engine: duckdb`."
    )


def refused_if(doubtful: exp.Expr, what: str, otherwise: exp.Expr) -> exp.Expr:
    """Refuses as the query runs, on meeting a value for which the engines might differ."""
    return failing_if(doubtful, str(refusal(what)), otherwise)


def failing_if(condition: exp.Expr, message: str, otherwise: exp.Expr) -> exp.Expr:
    return sql("CASE WHEN :bad THEN RAISE_ERROR(:why) ELSE :x END", bad=condition, why=message, x=otherwise)


def sql(text: str, /, **parts: Any) -> exp.Expr:
    """Our own Spark SQL, with each `:name` replaced by a value, a tree or a literal. Trees share their branches."""
    tree = exp.Paren(this=_parsed(text).copy())
    for placeholder in list(tree.find_all(exp.Placeholder)):
        placeholder.replace(_operand(parts[placeholder.name]))
    return enclosed(tree.this)


def call(name: str, *arguments: Any) -> exp.Expr:
    return exp.Anonymous(this=name, expressions=list(map(_operand, arguments)))


def enclosed(tree: exp.Expr) -> exp.Expr:
    is_loose = isinstance(tree, exp.Binary | exp.Not | exp.Neg | exp.Predicate) and not isinstance(tree, exp.Dot)
    return exp.Paren(this=tree) if is_loose else tree


def spark_cast(tree: exp.Expr, type_: str, safe: bool = False) -> exp.Expr:
    """Spark's own cast, to the type that holds DuckDB's."""
    to = spark_type(type_)
    if isinstance(tree, exp.Cast) and tree.to == to:
        return tree
    return exp.TryCast(this=tree, to=to.copy(), safe=True) if safe else exp.Cast(this=tree, to=to.copy())


@cache
def spark_type(type_: str) -> exp.DataType:
    def widened(part: str) -> str:
        if shape := types.shape(part):
            return types.holding(shape, {name: widened(inner) for name, inner in types.parts(part).items()})
        return "DECIMAL(38, 0)" if types.tree(part).is_type(exp.DType.INT128, exp.DType.UINT128) else part

    return types.tree(types.storable(widened(type_)))


def _operand(part: Any) -> exp.Expr:
    return enclosed(part.tree if isinstance(part, Value) else part if isinstance(part, exp.Expr) else exp.convert(part))


class _Verbatim(Parser):
    """Leaves functions as they are written, where sqlglot would rewrite them."""

    FUNCTIONS = {}  # noqa: RUF012
    FUNCTION_PARSERS = {}  # noqa: RUF012


@cache
def _parsed(text: str) -> exp.Expr:
    [tree] = _Verbatim().parse(Tokenizer().tokenize(text), text)
    assert tree
    return tree
