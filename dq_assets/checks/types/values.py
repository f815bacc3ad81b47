"""Checks that each row passes or fails by its own values."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Self
from unicodedata import normalize

from pydantic import BeforeValidator, Field, model_validator
from sqlglot import exp

from dq_assets.checks import exact, wording
from dq_assets.checks.bounds import Bounded, outside
from dq_assets.checks.check import OnColumns, ShareCheck, check_type
from dq_assets.checks.data import CheckData
from dq_assets.config.model import listed, number
from dq_assets.errors import DqError
from dq_assets.sql import trees
from dq_assets.sql.types import NUMBERS, TIMES

_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d{1,6})?)?"
_INFINITY = r"(?i)[+-]?inf(?:inity)?"


@check_type("complete")
class Complete(OnColumns, ShareCheck):
    """The share of rows whose value is neither NULL nor NaN."""

    def rule(self) -> str:
        return f"{self.column} to be present"

    def broken(self, data: CheckData) -> exp.Expr:
        return data.missing(self.column)

    def untested(self, data: CheckData) -> None:
        return None


@check_type("non_negative")
class NonNegative(OnColumns, ShareCheck):
    """The share of rows whose value is not below zero."""

    def rule(self) -> str:
        return f"{self.column} not to be negative"

    def broken(self, data: CheckData) -> exp.Expr:
        return outside(data, self.column, Decimal(0), None)


def _values(given: Any) -> Any:
    if isinstance(given, str) and "," in given:
        raise ValueError(f'Write several values as [{given}], or one that holds a comma as ["{given}"]')
    given = listed(given)
    if any(isinstance(value, Mapping | list | tuple) for value in given):
        raise ValueError("Each must be a single value")
    return given


class _Listed(OnColumns, ShareCheck):
    values: Annotated[tuple[Any, ...], BeforeValidator(_values)] = Field(
        min_length=1, description="The values, read as the column's type."
    )

    def among(self, data: CheckData) -> exp.Expr:
        """Whether the value is listed; NULL where it is missing."""
        kind, type_ = data.kind(self.column), data.type(self.column)
        value, given = data.single(self.column), [item for item in self.values if item is not None]
        if kind in ("text", "blank"):
            values = [trees.literal(text) for text in listed_texts(given)]
        elif kind in NUMBERS:
            literals = (exact.number_literal(constant, type_) for constant in listed_numbers(given))
            values = [literal for literal in literals if literal is not None]
            infinite = [text for text in map(str, given) if kind == "float" and re.fullmatch(_INFINITY, text)]
            values += [exact.float_literal(float(text), type_) for text in infinite]
        elif kind in TIMES:
            values = [exact.time_literal(self._time(item), kind, data.timezone) for item in given]
        elif type_.startswith("TIME") and not all(re.fullmatch(_CLOCK, str(item)) for item in given):
            raise DqError(f"`{self.column}` holds times of day, so write each value like 21:30:00.")
        else:
            values = [trees.cast(trees.literal(str(item)), type_) for item in given]
        return exp.In(this=value, expressions=values) if values else trees.template(":x <> :x", x=value)

    def _time(self, value: Any) -> date:
        with suppress(ValueError):
            if isinstance(moment := exact.number_or_time(value), date):
                return moment
        raise DqError(f"`{self.column}` holds times, so write `{value}` like 2026-01-31 or 2026-01-31T09:30:00.")


def listed_texts(values: list[Any]) -> list[str]:
    texts: list[str] = []
    for value in values:
        # An å can be one character or two, and looks the same either way.
        texts += [str(value), normalize("NFC", str(value)), normalize("NFD", str(value))]
        if isinstance(value, bool):  # Python writes `True`, and files `true`.
            texts.append(str(value).lower())
    return list(dict.fromkeys(texts))


def listed_numbers(values: list[Any]) -> Iterator[Decimal]:
    for value in values:
        with suppress(ValueError):  # No number can equal it.
            yield number(value)


@check_type("containment")
class Containment(_Listed):
    """The share of rows whose value is one of those listed."""

    def rule(self) -> str:
        return f"{self.column} to be one of {wording.listing(self.values)}"

    def broken(self, data: CheckData) -> exp.Expr:
        return trees.negated(self.among(data))


@check_type("rule")
class Rule(ShareCheck):
    """The share of rows that do not break a SQL condition. A condition that is NULL breaks nothing."""

    condition: str = Field(description="SQL that is true of a good row.")

    def rule(self) -> str:
        return " ".join(self.condition.split())

    def expressions(self) -> list[str]:
        return [*super().expressions(), self.condition]

    def broken(self, data: CheckData) -> exp.Expr:
        return trees.negated(data.condition(self.condition))

    def broken_rows(self, data: CheckData) -> exp.Expr:
        return trees.any_of([super().broken_rows(data), *data.broken_without_items(self.condition)])


@check_type("exclusion")
class Exclusion(_Listed):
    """The share of rows whose value is none of those listed."""

    @model_validator(mode="after")
    def _no_null(self) -> Self:
        if any(value is None for value in self.values):
            raise ValueError("A missing value passes this check, so null in `values` has no effect. Add `complete`.")
        return self

    def rule(self) -> str:
        return f"{self.column} to be none of {wording.listing(self.values)}"

    def broken(self, data: CheckData) -> exp.Expr:
        return self.among(data)


@check_type("between")
class Between(OnColumns, ShareCheck, Bounded):
    """The share of rows whose number, date or timestamp lies within bounds."""

    def rule(self) -> str:
        return f"{self.column} to be {self.span()}"

    def broken(self, data: CheckData) -> exp.Expr:
        return outside(data, self.column, self.min, self.max)
