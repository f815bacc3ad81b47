"""Checks on one number that sums up a column."""

from typing import ClassVar

from dq_assets.checks.bounds import Bounded, outside
from dq_assets.checks.check import OnColumns, Probe, check_type
from dq_assets.checks.subject import Subject
from dq_assets.metrics.metric import Aggregate
from dq_assets.sql import trees


class _Extreme(OnColumns, Bounded):
    function: ClassVar[str]
    noun: ClassVar[str]

    def limit(self) -> str:
        return self.span()

    def expects(self) -> str:
        return f"the {self.noun} {self.column} to be {self.span()}"

    def probe(self, data: Subject) -> Probe:
        metric = Aggregate(trees.template(self.function, x=data.ordered(self.column, self.of_times)))
        single = data.relation.schema[self.column] == "REAL"
        # Only a bound on the extreme's own side is broken by particular rows.
        least, most = (self.min, None) if self.noun == "least" else (None, self.max)
        bad = None if least is None and most is None else outside(data, self.column, least, most)
        return Probe({"value": metric}, lambda value: self.verdict(value, data.timezone, single), bad)


@check_type("min")
class Min(_Extreme):
    """The column's least number, date or timestamp."""

    function, noun = "MIN(:x)", "least"


@check_type("max")
class Max(_Extreme):
    """The column's greatest number, date or timestamp."""

    function, noun = "MAX(:x)", "greatest"
