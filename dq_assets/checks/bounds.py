"""Inclusive bounds on numbers, dates and timestamps."""

import math
from datetime import date, datetime, time
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from pydantic import Field, PlainValidator, model_validator
from sqlglot import exp

from dq_assets.checks import exact, wording
from dq_assets.checks.data import CheckData
from dq_assets.checks.outcome import CheckOutcome
from dq_assets.config.model import NUMBER_OR_TEXT, Model
from dq_assets.sql import trees, types

Bound = Annotated[Any, PlainValidator(exact.number_or_time), NUMBER_OR_TEXT]


class Bounded(Model):
    min: Bound = Field(None, description="The least allowed value.")
    max: Bound = Field(None, description="The greatest allowed value.")

    @model_validator(mode="after")
    def _bounds_in_order(self) -> Self:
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

    def given_bounds(self) -> list[Any]:
        return [bound for bound in (self.min, self.max) if bound is not None]

    def span(self) -> str:
        return wording.span(self.min, self.max)

    def compare(self, value: Any, timezone: str = "UTC") -> CheckOutcome:
        if value is None or value != value:  # Or NaN.
            return CheckOutcome("no_data", "there are no values")
        below = 0 if self.min is None else -_beyond(value, self.min, timezone)
        above = 0 if self.max is None else _beyond(value, self.max, timezone)
        gap = max(below, above)
        shown = _rounded(value) if isinstance(value, Fraction) else value
        return CheckOutcome("fail" if gap > 0 else "pass", f"found {wording.shown(shown)}", shown, badness=gap)


def without_noise(value: float) -> float:
    """Rounds off the last digits of a sum of floats, which depend on the order of the rows. Whole units are kept."""
    return round(value, 0) if abs(value) >= 1e14 else float(f"{value:.14g}")


def outside(data: CheckData, column: str, least: Any, most: Any) -> exp.Expr:
    """True of the rows whose value is out of bounds. Either bound may be None."""
    bounds = {upper: bound for upper, bound in ((False, least), (True, most)) if bound is not None}
    if isinstance(least or most, date):
        times = data.times(column, precise=any(isinstance(bound, datetime) for bound in bounds.values()))
        return trees.any_of(
            _past_time(value, kind, bound, upper, data.timezone)
            for kind, value in times.items()
            for upper, bound in bounds.items()
        )
    value, type_, kind = data.numbers(column, list(bounds.values())), data.type(column), data.kind(column)
    if kind in exact.EXACT:
        return trees.any_of(_past_exact(value, type_, bound, upper) for upper, bound in bounds.items())
    if kind != "float":
        return trees.any_of(_past_float(value, "DOUBLE", bound, upper) for upper, bound in bounds.items())
    # Engines can skip data by a plain comparison, so NaN is ruled out beside it, not inside it.
    value = data.column(column)
    past = trees.any_of(_past_float(value, type_, bound, upper) for upper, bound in bounds.items())
    return trees.template(":past AND NOT ISNAN(:x)", past=past, x=value)


def _past(value: exp.Expr, limit: Any, upper: bool, or_equal: bool = False) -> exp.Expr:
    return trees.template(f":x {'>' if upper else '<'}{'=' if or_equal else ''} :limit", x=value, limit=limit)


def _past_exact(value: exp.Expr, type_: str, bound: Decimal, upper: bool) -> exp.Expr:
    """With more digits than the type has, the engine would compare as floats, or overflow."""
    if (limit := exact.in_steps_of(type_, bound, upwards=not upper)) is None:
        return trees.template(":x IS NOT NULL", x=value) if upper == (bound < 0) else exp.false()
    return _past(value, limit, upper)


def _past_float(value: exp.Expr, type_: str, bound: Decimal, upper: bool) -> exp.Expr:
    """The float that is nearest to a bound may itself be past it."""
    limit = exact.nearest_float(bound, type_)
    is_past = exact.float_against(limit, type_, bound) == (1 if upper else -1)
    return _past(value, exact.float_literal(limit, type_), upper, or_equal=is_past)


def _past_time(value: exp.Expr, kind: types.Kind, bound: date, upper: bool, timezone: str) -> exp.Expr:
    """A date as a bound means that whole day."""
    if not isinstance(bound, datetime) and kind == "timestamp":
        value = trees.cast(value, "DATE")
    elif not isinstance(bound, datetime) and kind == "zoned" and upper:
        bound = datetime.combine(bound, time.max).replace(fold=1)
    return _past(value, exact.time_literal(bound, kind, timezone), upper)


def _beyond(value: Any, bound: Decimal | date, timezone: str) -> float:
    """How far the value is above the bound. The sign is exact."""
    if isinstance(bound, datetime):
        return (exact.instant(value, timezone) - exact.instant(bound, timezone)).total_seconds()
    if isinstance(bound, date):
        zoned = isinstance(value, datetime) and value.tzinfo
        return (value.astimezone(ZoneInfo(timezone)) if zoned else value).toordinal() - bound.toordinal()  # type: ignore[no-any-return]
    if isinstance(value, float):
        if not math.isfinite(value):
            return value
        value = bound if Decimal(value) == bound else exact.shortest(value, "DOUBLE")
    gap = Fraction(value) - Fraction(bound)
    return float(Decimal(gap.numerator) / gap.denominator)


def _rounded(value: Fraction) -> float | Decimal:
    return without_noise(float(value)) if abs(value) < 1e14 else Decimal(f"{round(value * 100)}e-2")
