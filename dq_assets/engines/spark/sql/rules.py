"""What a rule is given, and the list of all rules."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlglot import exp

from dq_assets.engines.spark.sql import casts
from dq_assets.engines.spark.sql.binding import Binder
from dq_assets.engines.spark.sql.values import Value, call, refusal, sql
from dq_assets.errors import QueryError
from dq_assets.sql import types
from dq_assets.sql.types import NUMBERS


@dataclass(frozen=True)
class Call:
    """An operator or function whose operands have been translated."""

    node: exp.Expr
    operands: Sequence[Value]
    type: str  # Of its result in DuckDB.
    binder: Binder
    only: exp.Expr | None = None  # An aggregate's FILTER.
    window: exp.Expr | None = None

    def refusal(self) -> QueryError:
        return refusal(
            f"{name_of(self.node)} with {', '.join(value.type for value in self.operands)}, as it is used here,"
        )

    def cast(self, value: Value, to: str) -> exp.Expr:
        return casts.cast(self.binder, value, to)

    def taking(self, *type_names: str) -> list[exp.Expr]:
        """The operands as these types. DuckDB's other functions of the same name are refused."""
        if len(type_names) != len(self.operands):
            raise self.refusal()
        for value, type_ in zip(self.operands, type_names, strict=True):
            kinds = {value.kind, types.kind(type_)} - {"blank"}
            if len(kinds) > 1 and not kinds <= set(NUMBERS) and value.constant is None:
                raise self.refusal()
        return [self.cast(value, type_) for value, type_ in zip(self.operands, type_names, strict=True)]

    def single(self) -> Value:
        """The operand of a call that must have just one."""
        if len(self.operands) != 1:
            raise self.refusal()
        return self.operands[0]

    def text(self, index: int) -> str:
        """An operand that must be a constant."""
        constant = self.operands[index].constant
        if constant is None or (text := self.binder.text_of(constant)) is None:
            raise self.refusal()
        return text

    def number(self, index: int, least: int, most: int = 2**30) -> int:
        if self.operands[index].kind != "integer" or not least <= int(self.text(index)) <= most:
            raise self.refusal()
        return int(self.text(index))

    def aggregate(self, name: str, first: exp.Expr, *others: Any) -> exp.Expr:
        """Spark's aggregate, which must skip NULL. Spark takes no subquery in a FILTER, but does in an argument."""
        if self.only is not None:
            first = sql("CASE WHEN :only THEN :x END", only=self.only, x=first)
        distinct = isinstance(self.node.this, exp.Distinct) or self.node.find(exp.Distinct)
        return self.over(call(name, exp.Distinct(expressions=[first]) if distinct else first, *others))

    def over(self, function: exp.Expr) -> exp.Expr:
        return function if self.window is None else exp.Window(**{**self.window.args, "this": function})


Rule = Callable[[Call], exp.Expr]
RULES: dict[type[exp.Expr] | str, Rule] = {}  # By the node's class or, if sqlglot has none, by the function's name.


def rule(*keys: type[exp.Expr] | str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(keys, function))
        return function

    return register


def plain_rule(key: type[exp.Expr] | str, template: str, *type_names: str) -> None:
    """A function of fixed types, which are `:x`, `:y` and `:z` in the template."""
    RULES[key] = lambda call: sql(template, **dict(zip("xyz", call.taking(*type_names), strict=False)))


def key_of(node: exp.Expr) -> type[exp.Expr] | str:
    return node.name.lower() if isinstance(node, exp.Anonymous) else type(node)


def name_of(node: exp.Expr) -> str:
    """For a message, so with none of its values."""
    if isinstance(node, exp.Func) and not isinstance(node, exp.Connector):
        generated = node.sql("duckdb").partition("(")[0]
        name = node.meta_get("written") or (generated if generated.isidentifier() else node.sql_name())
        return f"The function `{name.lower()}`"
    if isinstance(node, exp.Binary):
        return f"`{type(node)(this=exp.var('a'), expression=exp.var('b')).sql('duckdb')}`"
    return f"`{node.key.upper()}`"
