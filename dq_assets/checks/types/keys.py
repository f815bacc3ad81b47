"""Keys: that they occur once, and that they point at something."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar, Self

from pydantic import Field, model_validator
from sqlglot import exp

from dq_assets.checks import exact
from dq_assets.checks.check import CheckPlan, OnColumns, ShareCheck, check_type
from dq_assets.checks.data import CheckData, exists, same_key
from dq_assets.checks.outcome import CheckOutcome
from dq_assets.config.model import Names
from dq_assets.metrics.metric import Count, Metric, Repeated
from dq_assets.sql import trees


class _Key(OnColumns, ShareCheck):
    together: ClassVar[bool] = True

    def key(self) -> str:
        return self.column if len(self.columns) == 1 else f"({', '.join(self.columns)})"

    def repeats(self, data: CheckData, skipped: exp.Expr) -> tuple[Metric, exp.Expr]:
        """The count of rows whose key is repeated, and the condition that finds them.

        With `[]`, a key must occur once among the items of all rows. `skipped` is then a condition on the items.
        """
        items = data.items(self.columns)
        metric = Repeated(tuple(map(items.value, self.columns)), where=trees.negated(skipped))
        keys = metric.within(data.where).repeated_keys(items.relation, data.by)
        repeated = exists(keys, same_key([*data.by, *metric.key], null_safe=True))
        bad = data.any_item(self.columns, lambda _: repeated)
        return metric if items is data else Count(where=bad), bad


@check_type("unique")
class Unique(_Key):
    """The share of rows whose key occurs once, among rows whose key is not wholly NULL."""

    def rule(self) -> str:
        return f"{self.key()} to be unique"

    def probe(self, data: CheckData) -> CheckPlan:
        skipped = trees.both(*map(data.items(self.columns).missing, self.columns))
        repeated, bad = self.repeats(data, skipped)
        keyless = data.every_item(self.columns, skipped)

        def evaluate(rows: int, keyless: int, repeated: int) -> CheckOutcome:
            if rows and rows == keyless:
                return CheckOutcome("no_data", "no row has a key")
            return self.evaluate(rows - keyless, repeated)

        return CheckPlan({"rows": Count(), "keyless": Count(where=keyless), "repeated": repeated}, evaluate, bad)


@check_type("primary_key")
class PrimaryKey(_Key):
    """The share of rows with a whole key that occurs once."""

    def rule(self) -> str:
        return f"{self.key()} to be present and unique"

    def probe(self, data: CheckData) -> CheckPlan:
        skipped = trees.any_of(map(data.items(self.columns).missing, self.columns))
        repeated, bad = self.repeats(data, skipped)
        partial = data.any_item(self.columns, lambda _: skipped)
        if data.lists(self.columns):  # One row can fail both ways, in different items.
            repeated = repeated.within(trees.negated(partial))
        metrics = {"rows": Count(), "partial": Count(where=partial), "repeated": repeated}
        bad = trees.any_of([partial, bad])
        return CheckPlan(metrics, lambda rows, partial, repeated: self.evaluate(rows, partial + repeated), bad)


@check_type("reference")
class Reference(_Key):
    """The share of rows whose key is found in another table. A key with a NULL in it breaks nothing."""

    to: str = Field(description="The other table; without a project, a path. All that it has published is read.")
    to_columns: Names = Field((), description="Its key. Default: the same names.")

    @model_validator(mode="after")
    def _keys_match(self) -> Self:
        if self.to_columns and len(self.to_columns) != len(self.columns):
            raise ValueError("`columns` and `to_columns` must name as many columns.")
        return self

    def rule(self) -> str:
        return f"{self.key()} to be found in {self.to}"

    def compared_tables(self) -> Mapping[str, bool]:
        return {self.to: True}

    def broken(self, data: CheckData) -> exp.Expr:
        to_columns = self.to_columns or self.columns
        parent = replace(data, relation=data.whole(self.to)).items(to_columns)
        ours, theirs = [], []
        for index, (name, to_name) in enumerate(zip(self.columns, to_columns, strict=True)):
            common = exact.common_type(name, data.type(name), parent.type(to_name))
            ours.append(exact.comparable(data.value(name), data.type(name), common).exactly())
            key = exact.comparable(parent.value(to_name), parent.type(to_name), common).exactly()
            theirs.append(trees.named(key, f"dq_{index}"))
        matched = exists(parent.relation.select(*theirs), same_key(ours, null_safe=False))
        return trees.both(trees.negated(trees.any_of(map(data.missing, self.columns))), trees.negated(matched))
