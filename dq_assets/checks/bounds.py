"""Inclusive bounds on numbers, dates and timestamps."""

from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from pydantic import Field, PlainValidator, WithJsonSchema, model_validator
from sqlglot import exp

from dq_assets.checks import wording
from dq_assets.checks.subject import Subject
from dq_assets.checks.verdict import Verdict
from dq_assets.project.model import Model, number
from dq_assets.sql import trees


def _bound(value: Any) -> Decimal | date:
    if isinstance(value, date):
        return value
    text = str(value).strip()
    try:
        if text[4:5] == "-" and text[:4].isdigit():
            return date.fromisoformat(text) if len(text) == 10 else datetime.fromisoformat(text)
        return number(text)
    except ValueError:
        raise ValueError(f"`{text}` is neither a number nor a date like 2026-01-31") from None


Bound = Annotated[Any, PlainValidator(_bound), WithJsonSchema({"type": ["number", "string"]})]


class Bounded(Model):
    min: Bound = Field(None, description="The least allowed value.")
    max: Bound = Field(None, description="The greatest allowed value.")

    @model_validator(mode="after")
    def _some_bound(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("Give `min`, `max` or both.")
        if self.min is not None and self.max is not None:
            if isinstance(self.min, date) != isinstance(self.max, date):
                raise ValueError("`min` and `max` must both be numbers, or both be dates.")
            if _beyond(self.min, self.max, "UTC") > 0:
                raise ValueError("`min` is above `max`.")
        return self

    @property
    def of_times(self) -> bool:
        return isinstance(self.min or self.max, date)

    def span(self) -> str:
        return wording.span(self.min, self.max)

    def outside(self, data: Subject, column: str) -> exp.Expr:
        return outside(data, column, self.min, self.max)

    def verdict(self, value: Any, timezone: str = "UTC", single: bool = False) -> Verdict:
        """`single` says that the value has only the precision of a 32-bit float."""
        if value is None or value != value:
            return Verdict("no_data", "there are no values")
        if single:
            value = float(f"{value:.7g}")
        below = 0 if self.min is None else -_beyond(value, self.min, timezone)
        above = 0 if self.max is None else _beyond(value, self.max, timezone)
        gap = max(below, above)
        return Verdict("fail" if gap > 0 else "pass", f"found {wording.shown(value)}", value, badness=gap)


def outside(data: Subject, column: str, least: Any, most: Any) -> exp.Expr:
    times = isinstance(least or most, date)
    # Engines can skip data by a plain comparison, so NaN is ruled out beside it, not inside it.
    is_float = data.kind(column) == "float" and not times
    value = data.column(column) if is_float else data.ordered(column, times)
    tests = []
    for test, bound in ((":x < :bound", least), (":x > :bound", most)):
        if bound is not None:
            limit = trees.cast(trees.literal(str(bound)), data.relation.schema[column]) if is_float else bound
            whole_day = times and not isinstance(bound, datetime) and data.kind(column) != "date"
            tests.append(trees.template(test, x=trees.cast(value, "DATE") if whole_day else value, bound=limit))
    return (
        trees.template(":out AND NOT ISNAN(:x)", out=trees.any_of(tests), x=value) if is_float else trees.any_of(tests)
    )


def _beyond(value: Any, bound: Decimal | date, timezone: str) -> float:
    """How far the value is above the bound. The sign is exact."""
    if not isinstance(bound, date):
        return value - float(bound) if isinstance(value, float) else float(value - bound)
    moments = [
        each if isinstance(each, datetime) else datetime.combine(each, datetime.min.time()) for each in (value, bound)
    ]
    ours, theirs = (each if each.tzinfo else each.replace(tzinfo=ZoneInfo(timezone)) for each in moments)
    if not isinstance(bound, datetime):  # A date as a bound means that whole day.
        return (ours.astimezone(ZoneInfo(timezone)).date() - bound).days
    return (ours - theirs).total_seconds()
