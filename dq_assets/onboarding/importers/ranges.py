"""The rules that all the tools have: a value, a length or a statistic must be within a range."""

from decimal import Decimal
from typing import NamedTuple

from sqlglot import exp

from dq_assets.onboarding.importers.arguments import Untranslatable
from dq_assets.onboarding.importers.conditions import Entry, as_text, plain, rule
from dq_assets.sql import trees

# For each `expect_column_…_to_be_between`: its aggregate, and our check of the same, if there is one.
STATISTICS = {
    "min": ("MIN(:x)", "min"),
    "max": ("MAX(:x)", "max"),
    "mean": ("AVG(:x)", "mean"),
    "median": ("QUANTILE_CONT(:x, 0.5)", "median"),
    "stdev": ("STDDEV_SAMP(:x)", "stddev"),
    "unique_value_count": ("COUNT(DISTINCT :x)", None),
}


class Range(NamedTuple):
    least: exp.Expr | None
    most: exp.Expr | None
    strict_min: bool = False
    strict_max: bool = False

    def holds(self, value: exp.Expr) -> exp.Expr:
        if self.least is None and self.most is None:
            raise Untranslatable("It has neither `min_value` nor `max_value`.")
        ends = {">" if self.strict_min else ">=": self.least, "<" if self.strict_max else "<=": self.most}
        return trees.both(*(trees.template(f":x {sign} :end", x=value, end=end) for sign, end in ends.items() if end))

    def limits(self, whole: bool = False) -> Entry | None:
        """A check's `min` and `max`, if they can say the same. They are inclusive, and take a date for its whole day.

        `whole` is for a check that takes only counts.
        """
        ends = {key: end for key, end in (("min", self.least), ("max", self.most)) if end}
        if not ends or self.strict_min or self.strict_max or not all(end.is_number for end in ends.values()):
            return None
        numbers = {key: Decimal(end.to_py()) for key, end in ends.items()}
        return None if whole and any(number < 0 or number % 1 for number in numbers.values()) else numbers

    def of_values(self, column: exp.Expr) -> tuple[exp.Expr, list[Entry]]:
        """The condition on each row, and the plainest check of it."""
        condition = self.holds(column)
        return condition, plain("between", [column], self.limits()) or [rule(condition)]

    def of_lengths(self, column: exp.Expr) -> tuple[exp.Expr, list[Entry]]:
        condition = self.holds(trees.template("LENGTH(:x)", x=as_text(column)))
        return condition, plain("length", [column], self.limits(whole=True)) or [rule(condition)]
