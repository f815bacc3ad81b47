"""Hands a rule's arguments to its translation.

A translation is a function whose parameters are the arguments that it understands. A rule that has any other is
never translated, so no argument can be dropped in silence. Fix other parameters by position with `partial`: a
rule could override a keyword.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainValidator, TypeAdapter, ValidationError, ValidationInfo
from pydantic_core import ArgsKwargs
from sqlglot import exp

from dq_assets.config.model import listed, number
from dq_assets.errors import DqError
from dq_assets.onboarding.importers import conditions
from dq_assets.sql import trees, user_sql


class Untranslatable(Exception):
    """A rule cannot be carried over. The message says why."""

    def __init__(self, why: str = "No check here says the same.") -> None:
        super().__init__(why)


def translate[T](translation: Callable[..., T], arguments: Mapping[str, Any], dialect: str = "duckdb") -> T:
    """An argument with no value counts as absent."""
    given = {name: value for name, value in arguments.items() if value is not None}
    try:
        result: T = _adapter(translation).validate_python(ArgsKwargs((), given), context=dialect)
    except ValidationError as invalid:
        raise Untranslatable(" ".join(dict.fromkeys(map(_reason, invalid.errors())))) from None
    return result


@cache
def _adapter(translation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(translation)


def _reason(error: Mapping[str, Any]) -> str:
    name = error["loc"][0]
    if error["type"] == "unexpected_keyword_argument":
        return f"Its `{name}` has no translation."
    if error["type"] == "missing_argument":
        return f"It has no `{name}`."
    return f"Its `{name}` is not understood: {error['msg'].removeprefix('Value error, ').rstrip('.')}."


@dataclass(frozen=True)
class Fragment:
    """Text that the other tool pastes into SQL."""

    text: str
    dialect: str

    def sql(self) -> exp.Expr:
        try:
            return user_sql.expression(self.text, None, self.dialect)
        except DqError as error:
            raise Untranslatable(f"`{self.text}` cannot be read as {self.dialect} SQL. {error}") from None

    def column(self, quoted: bool = False) -> exp.Expr:
        """A bare word is a column's name, even if it is a keyword."""
        is_name = quoted or re.fullmatch(r"[^\W\d]\w*", self.text)
        return exp.column(self.text) if is_name else self.sql()

    def columns(self) -> list[exp.Expr]:
        """Those of a list with commas."""
        return list(Fragment(f"dq_list({self.text})", self.dialect).sql().expressions)

    def string(self) -> str:
        """Its value between single quotes."""
        literal = Fragment(f"'{self.text}'", self.dialect).sql()
        if not literal.is_string:
            raise Untranslatable(f"`{self.text}` ends the string that it is pasted into.")
        return literal.name

    def value(self, quoted: bool) -> exp.Expr:
        return exp.Literal.string(self.string()) if quoted else self.sql()

    def after(self, subject: exp.Expr) -> exp.Expr:
        """The condition that it completes, as `> 0` does."""
        tree = Fragment(f"dq_subject {self.text}", self.dialect).sql()
        return tree.transform(lambda node: subject.copy() if node == exp.column("dq_subject") else node)

    def table(self) -> exp.Table:
        tree = self.sql()
        if not isinstance(tree, exp.Column) or len(tree.parts) != 2:
            raise Untranslatable(f"`{self.text}` is not a `ref` or a `source`.")
        return conditions.table(".".join(part.name for part in tree.parts).lower())


def _fragment(value: Any, info: ValidationInfo) -> Fragment:
    if isinstance(value, Mapping | list | tuple):
        raise ValueError("it must be one value")
    return Fragment(str(value).strip("\n"), str(info.context))


def _constant(value: Any, info: ValidationInfo) -> exp.Expr:
    """A number, or else text, which SQL compares with a date as a date."""
    _fragment(value, info)  # Which refuses all but one value.
    is_number = re.fullmatch(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", str(value))
    return trees.literal(number(value) if is_number else str(value))


Constant = Annotated[exp.Expr, PlainValidator(_constant)]
Pasted = Annotated[Fragment, PlainValidator(_fragment)]
Sql = Annotated[exp.Expr, PlainValidator(lambda value, info: _fragment(value, info).sql())]
Column = Annotated[exp.Expr, PlainValidator(lambda value, info: _fragment(value, info).column())]
Table = Annotated[exp.Table, PlainValidator(lambda value, info: _fragment(value, info).table())]
Columns = Annotated[tuple[Column, ...], BeforeValidator(listed)]
