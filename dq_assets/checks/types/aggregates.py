"""Checks on one number that sums up a column. Missing values are skipped, and with `[]` all items count."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from fractions import Fraction
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator
from sqlglot import exp

from dq_assets.checks import exact, wording
from dq_assets.checks.bounds import Bounded, outside, without_noise
from dq_assets.checks.check import CheckPlan, OnColumns, check_type
from dq_assets.checks.data import CheckData
from dq_assets.checks.outcome import CheckOutcome
from dq_assets.config.model import Names, Share
from dq_assets.errors import DqError
from dq_assets.sql import trees

# Aggregates by name, and the function that evaluates their values.
_Measured = tuple[dict[str, exp.Expr], Callable[..., CheckOutcome]]


class _Aggregate(OnColumns, Bounded):
    function: ClassVar[str]
    noun: ClassVar[str]
    takes_times: ClassVar[bool] = False

    @model_validator(mode="after")
    def _bounds_fit(self) -> Self:
        if self.of_times and not self.takes_times:
            raise ValueError(f"A `{self.type_name}` is a number, so its bounds cannot be dates.")
        return self

    def bounds(self) -> tuple[Any, Any]:
        return self.min, self.max

    def expects(self) -> str:
        return f"the {self.noun} {wording.listing(self.columns)} to be {self.span()}"

    def probe(self, data: CheckData) -> CheckPlan:
        items = data.items(self.columns)
        functions, evaluate = self.measured(items)
        return CheckPlan({name: data.aggregate(function, items) for name, function in functions.items()}, evaluate)

    def measured(self, data: CheckData) -> _Measured:
        def evaluate(value: Any) -> CheckOutcome:
            return self.compare(without_noise(value) if isinstance(value, float) else value, data.timezone)

        return {"value": self.aggregate(data)}, evaluate

    def aggregate(self, data: CheckData) -> exp.Expr:
        return trees.template(self.function, x=self.values(data))

    def values(self, data: CheckData) -> exp.Expr:
        [values] = data.times(self.column, zoned=False).values() if self.of_times else [data.numbers(self.column)]
        return values

    def is_exact(self, data: CheckData) -> bool:
        return data.kind(self.column) in exact.EXACT and not self.of_times


class _Extreme(_Aggregate):
    takes_times = True

    def probe(self, data: CheckData) -> CheckPlan:
        # Only a bound on the extreme's own side is broken by particular rows.
        least, most = (self.min, None) if self.noun == "least" else (None, self.max)
        if least is None and most is None:
            return super().probe(data)
        bad = data.any_item(self.columns, lambda items: outside(items, self.column, least, most))
        return replace(super().probe(data), bad=bad)

    def measured(self, data: CheckData) -> _Measured:
        if self.of_times:
            return self._of_times(data)

        def evaluate(value: Any) -> CheckOutcome:
            if value is not None and data.type(self.column) == "REAL" and Decimal(value) not in self.given_bounds():
                value = float(exact.shortest(value, "REAL"))
            return self.compare(value)

        return {"value": trees.template(self.function, x=data.numbers(self.column, self.given_bounds()))}, evaluate

    def _of_times(self, data: CheckData) -> _Measured:
        times = data.times(self.column, precise=any(isinstance(bound, datetime) for bound in self.given_bounds()))
        functions: dict[str, exp.Expr] = {kind: trees.template(self.function, x=x) for kind, x in times.items()}
        if data.type(self.column) == "TIMESTAMP_NS":  # Python's times end at the microsecond, so the engine compares.
            late = outside(data, self.column, None, self.max) if self.max else exp.false()
            functions["late"] = trees.template(self.function, x=trees.cast(late, "INT"))

        def evaluate(late: int | None = None, **extremes: Any) -> CheckOutcome:
            known = [value for value in extremes.values() if value is not None]
            choose = min if self.noun == "least" else max
            value = choose(known, key=lambda moment: exact.instant(moment, data.timezone), default=None)
            outcome = self.compare(value, data.timezone)
            return replace(outcome, status="fail") if late else outcome

        return functions, evaluate


class _OfDeviations(_Aggregate):
    """Engines work these out in doubles, which cannot distinguish large numbers that are close together."""

    def measured(self, data: CheckData) -> _Measured:
        functions, evaluate = super().measured(data)
        names = {str(index): name for index, name in enumerate(self.columns) if data.kind(name) in exact.EXACT}
        for key, name in names.items():
            functions |= {f"{end}_{key}": trees.template(f"{end}(:x)", x=data.value(name)) for end in ("MIN", "MAX")}

        def checked(value: Any, **ends: Any) -> CheckOutcome:
            for key, name in names.items():
                least, most = ends[f"MIN_{key}"], ends[f"MAX_{key}"]
                if least != most and (most - least) * 10**12 < max(abs(least), abs(most)):
                    raise DqError(
                        f"The values of `{name}` differ only past their 12th digit, so this cannot be exact. "
                        "Subtract a constant from them with `query`."
                    )
            return evaluate(value)

        return functions, checked


@check_type("min")
class Min(_Extreme):
    """The column's least number, date or timestamp."""

    function, noun = "MIN(:x)", "least"


@check_type("max")
class Max(_Extreme):
    """The column's greatest number, date or timestamp."""

    function, noun = "MAX(:x)", "greatest"


@check_type("mean")
class Mean(_Aggregate):
    """The column's mean, which is exact for integers and decimals."""

    function, noun, takes_times = "AVG(:x)", "mean of", True

    def measured(self, data: CheckData) -> _Measured:
        if not self.is_exact(data):
            return super().measured(data)
        values = self.values(data)
        functions = {"total": trees.template("SUM(:x)", x=values), "count": trees.template("COUNT(:x)", x=values)}
        return functions, lambda total, count: self.compare(Fraction(total) / count if count else None)


@check_type("sum")
class Sum(_Aggregate):
    """The column's sum, which is exact for integers and decimals."""

    function, noun = "SUM(:x)", "sum of"


@check_type("stddev")
class Stddev(_OfDeviations):
    """The column's sample standard deviation."""

    function, noun = "STDDEV_SAMP(:x)", "standard deviation of"


@check_type("median")
class Median(_Aggregate):
    """The column's exact median."""

    noun, takes_times = "median of", True

    def share(self) -> Decimal:
        return Decimal("0.5")

    def aggregate(self, data: CheckData) -> exp.Expr:
        # DuckDB would truncate a value between two decimals to their scale.
        values = trees.cast(self.values(data), "DOUBLE") if data.kind(self.column) == "decimal" else self.values(data)
        return trees.template("QUANTILE_CONT(:x, :q)", x=values, q=self.share())

    def measured(self, data: CheckData) -> _Measured:
        """Engines interpolate in doubles. The values on either side of each bound give its exact position."""
        functions, roughly = super().measured(data)
        if not self.is_exact(data):
            return functions, roughly
        values, bounds = self.values(data), {"min": (self.min, None), "max": (None, self.max)}
        sides = [side for side in bounds if getattr(self, side) is not None]
        functions["count"] = trees.template("COUNT(:x)", x=values)
        for side in sides:
            past = outside(data, self.column, *bounds[side])
            low = past if side == "min" else trees.negated(past)
            for name, function in (
                ("lower", "COUNT(CASE WHEN :low THEN :x END)"),
                ("last", "MAX(CASE WHEN :low THEN :x END)"),
                ("next", "MIN(CASE WHEN NOT :low THEN :x END)"),
            ):
                functions[f"{name}_{side}"] = trees.template(function, low=low, x=values)

        def evaluate(value: float | None, count: int | None, **near: Any) -> CheckOutcome:
            if value is None or not count:
                return roughly(None)
            rank, passes, shown = Fraction(self.share()) * (count - 1), True, Fraction(value)
            for side in sides:
                nearest = _nearest(rank, near[f"lower_{side}"], near[f"last_{side}"], near[f"next_{side}"])
                passes &= nearest >= Fraction(self.min) if side == "min" else nearest <= Fraction(self.max)
                if abs(nearest - Fraction(value)) <= abs(nearest) / 10**15:
                    shown = nearest
            return replace(self.compare(shown), status="pass" if passes else "fail")

        return functions, evaluate


def _nearest(rank: Fraction, lower: int, last: Any, next_: Any) -> Fraction:
    """The quantile at that rank, if it is between the last of the lower values and the next; else the nearer one."""
    if rank <= lower - 1 or rank >= lower:
        return Fraction(last if rank < lower else next_)
    return Fraction(last) + (rank - lower + 1) * (Fraction(next_) - Fraction(last))


@check_type("quantile")
class Quantile(Median):
    """An exact quantile of the column, interpolated between the two nearest values."""

    q: Share = Field(description="Which quantile, from 0 to 1.")

    def share(self) -> Decimal:
        return self.q

    def expects(self) -> str:
        return f"the {wording.percent(self.q)} quantile of {self.column} to be {self.span()}"


@check_type("distinct")
class Distinct(_Aggregate):
    """The exact number of different values."""

    noun, counts = "number of different", True

    def aggregate(self, data: CheckData) -> exp.Expr:
        return trees.template("COUNT(DISTINCT :x)", x=data.value(self.column))


@check_type("correlation")
class Correlation(_OfDeviations):
    """Pearson's correlation of two columns, over the rows that have both."""

    columns: Names = Field(min_length=2, max_length=2, description="The two columns.")

    noun, together = "correlation of", True

    def aggregate(self, data: CheckData) -> exp.Expr:
        return trees.template("CORR(:x, :y)", x=data.numbers(self.columns[0]), y=data.numbers(self.columns[1]))
