"""Checks that each row passes or fails by its own values."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Annotated, Any
from unicodedata import normalize

from pydantic import BeforeValidator, Field
from sqlglot import exp

from dq_assets.checks import wording
from dq_assets.checks.bounds import Bounded, outside
from dq_assets.checks.check import OnColumns, ShareCheck, check_type
from dq_assets.checks.subject import Subject
from dq_assets.project.model import listed, number
from dq_assets.sql import trees
from dq_assets.sql.types import NUMBERS


@check_type("complete")
class Complete(OnColumns, ShareCheck):
    """The share of rows whose value is neither NULL nor NaN."""

    def rule(self) -> str:
        return f"{self.column} to be present"

    def broken(self, data: Subject) -> exp.Expr:
        return data.missing(self.column)

    def untested(self, data: Subject) -> None:
        return None


@check_type("non_negative")
class NonNegative(OnColumns, ShareCheck):
    """The share of rows whose value is not below zero."""

    def rule(self) -> str:
        return f"{self.column} not to be negative"

    def broken(self, data: Subject) -> exp.Expr:
        return outside(data, self.column, Decimal(0), None)


def _values(given: Any) -> Any:
    if isinstance(given, str) and "," in given:
        raise ValueError(f'Write several values as [{given}], or one that holds a comma as ["{given}"]')
    return listed(given)


class _Listed(OnColumns, ShareCheck):
    values: Annotated[tuple[Any, ...], BeforeValidator(_values)] = Field(
        min_length=1, description="The values, read as the column's type."
    )

    def among(self, data: Subject) -> exp.Expr:
        """Whether the value is listed; NULL where it is missing."""
        kind, given = data.kind(self.column), [each for each in self.values if each is not None]
        type_ = data.relation.schema[data.relation.schema.name(self.column)]
        value = data.value(self.column)
        if kind in ("text", "blank"):
            # An å can be one character or two, and looks the same either way.
            forms = (
                form for each in map(str, given) for form in (each, normalize("NFC", each), normalize("NFD", each))
            )
            values = [trees.literal(each) for each in dict.fromkeys(forms)]
        elif kind in NUMBERS:
            values = [trees.literal(each) for each in _numbers(given)]
            values = [trees.cast(each, type_) for each in values] if kind == "float" else values
        else:
            values = [trees.cast(trees.literal(str(each)), type_) for each in given]
        return exp.In(this=value, expressions=values) if values else trees.template(":x <> :x", x=value)


def _numbers(values: list[Any]) -> Iterator[Decimal]:
    for value in values:
        try:
            yield number(value)
        except ValueError:
            continue  # No number can equal it.


@check_type("containment")
class Containment(_Listed):
    """The share of rows whose value is one of those listed."""

    def rule(self) -> str:
        return f"{self.column} to be one of {wording.listing(self.values)}"

    def broken(self, data: Subject) -> exp.Expr:
        return trees.negated(self.among(data))


@check_type("rule")
class Rule(ShareCheck):
    """The share of rows that do not break a SQL condition. A condition that is NULL breaks nothing."""

    condition: str = Field(description="SQL that is true of a good row.")

    def rule(self) -> str:
        return " ".join(self.condition.split())

    def expressions(self) -> Iterator[str]:
        yield from super().expressions()
        yield self.condition

    def broken(self, data: Subject) -> exp.Expr:
        return trees.negated(data.condition(self.condition))


@check_type("exclusion")
class Exclusion(_Listed):
    """The share of rows whose value is none of those listed."""

    def rule(self) -> str:
        return f"{self.column} to be none of {wording.listing(self.values)}"

    def broken(self, data: Subject) -> exp.Expr:
        return self.among(data)


@check_type("between")
class Between(OnColumns, ShareCheck, Bounded):
    """The share of rows whose number, date or timestamp lies within bounds."""

    def rule(self) -> str:
        return f"{self.column} to be {self.span()}"

    def broken(self, data: Subject) -> exp.Expr:
        return self.outside(data, self.column)
