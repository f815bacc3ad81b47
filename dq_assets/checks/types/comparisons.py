"""Checks against other rows: another table's, or this table's earlier days."""

import math
from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from statistics import fmean
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from sqlglot import exp

from dq_assets.checks import wording
from dq_assets.checks.check import Check, CheckPlan, check_type
from dq_assets.checks.data import CheckData
from dq_assets.checks.outcome import CheckOutcome
from dq_assets.config.model import NUMBER_OR_TEXT, Names, Number, number
from dq_assets.errors import DqError
from dq_assets.metrics.metric import Aggregate, Count
from dq_assets.privacy.marks import Others, Sensitive
from dq_assets.sql import paths, trees, user_sql
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import Schema

_NAMED_METRICS = {"sum": "SUM({})", "mean": "AVG({})", "distinct": "COUNT(DISTINCT {})", "count": "COUNT({})"}
_NUMBER = int | float | Decimal | None


class _OfMetric(Check):
    metric: str = Field(
        "count(*)",
        description="A SQL aggregate such as `sum(net)`; or `count`, `sum`, `mean` or `distinct`, with `column`.",
    )

    other_keys: ClassVar[tuple[str, ...]] = ("column",)

    @classmethod
    def normalize_keys(cls, given: dict[str, Any]) -> dict[str, Any]:
        name, column = str(given.get("metric", "count")).lower(), given.pop("column", None)
        name = "count" if name in ("rows", "row_count", "size") else name
        if name in _NAMED_METRICS and (column or name == "count"):
            given["metric"] = _NAMED_METRICS[name].format(trees.to_sql(trees.column(str(column))) if column else "*")
        elif name in _NAMED_METRICS or column:
            raise ValueError("Write the metric like `sum(net)`, or as `metric: sum` with `column: net`.")
        return given

    def expressions(self) -> list[str]:
        return [*super().expressions(), self.metric]

    def reveals(self, table: Sensitive, dialect: str) -> bool:
        return bool(table) and _reveals(self.metric, self.hidden_in_tested(table, dialect), table, dialect)

    def function(self, data: CheckData, metric: str) -> tuple[CheckData, exp.Expr]:
        """The rows or the items that a metric is measured on, and its SQL."""
        names = data.paths_in(metric)
        lists, items = data.lists(names), data.items(names)
        function = items.condition(metric)
        if not function.find(exp.AggFunc):
            raise DqError(f"`{metric}` is not an aggregate. Write it like `sum(net)` or `count(distinct id)`.")
        for part in function.walk(prune=lambda node: isinstance(node, exp.AggFunc | exp.Query)) if lists else ():
            if isinstance(part, exp.AggFunc) and lists[-1] not in user_sql.column_names(part):
                raise DqError(
                    f"`{metric}` is measured on the items of `{lists[-1]}`, so an aggregate of anything else "
                    "would count a row once for each item. Use a list function such as `list_sum`."
                )
        return items, function

    def aggregate(self, data: CheckData, metric: str, elsewhere: bool = False) -> Aggregate:
        """`elsewhere` says that these are not the rows under audit."""
        items, function = self.function(data, metric)
        # A filter can be put on each aggregate only where all are known, and none is a subquery's.
        if data.where is not None and function.find(exp.Anonymous, exp.Query, exp.WithinGroup):
            return Aggregate(function, on=items.relation.where(data.where), by=data.by)
        if elsewhere:
            return Aggregate(function, on=items.relation, where=data.where, by=data.by)
        return data.aggregate(function, items)


def _reveals(metric: str, rows: Sensitive, table: Sensitive, dialect: str) -> bool:
    from dq_assets.privacy import lineage  # Without marks, `dq check` need not load it.

    return lineage.reveals(user_sql.expression(metric, user_sql.ANY_DAY, dialect), rows, table.of)


def _paired(names: set[str]) -> frozenset[str]:
    return frozenset(f"{name}_{side}" for name in names for side in ("here", "there"))


def _tolerance(text: str) -> str:
    if number(text) < 0:
        raise ValueError("It cannot be negative")
    return text


@check_type("reconcile")
class Reconcile(_OfMetric):
    """The gap in a metric against the same day of another table; with `keys`, the number of keys that differ."""

    to: str = Field(description="The other table; without a project, a path.")
    to_metric: str | None = Field(None, description="The metric there, if it is written differently.")
    to_where: str | None = Field(None, description="A SQL filter on the other table. `where` filters only this one.")
    keys: Names = Field((), description="Compare key by key: the metric if one is given, else all shared columns.")
    tolerance: Annotated[str, AfterValidator(_tolerance), BeforeValidator(str), NUMBER_OR_TEXT] = Field(
        "0",
        description="The gap allowed in the metric or a row's numbers: an amount, or a share of theirs like `0.5%`.",
    )

    needs_all_columns: ClassVar[bool] = True

    @classmethod
    def normalize_keys(cls, given: dict[str, Any]) -> dict[str, Any]:
        by_columns = "keys" in given and not given.keys() & {"metric", "column"}
        return given if by_columns else super().normalize_keys(given)

    @model_validator(mode="after")
    def _metric_to_match(self) -> Self:
        if self.to_metric and self._by_columns():
            raise ValueError(
                "With `keys` and no `metric`, rows are compared, so `to_metric` has no effect. Add `metric`."
            )
        return self

    def other_expressions(self) -> list[str]:
        return [text for text in (self.to_where, self.to_metric) if text]

    def tested_paths(self, data: CheckData) -> list[str]:
        return [*self.keys, *super().tested_paths(data)]

    def compared_tables(self) -> Mapping[str, bool]:
        return {self.to: False}

    def limit(self) -> str:
        return "no key differs" if self.keys else f"a gap of at most {self.tolerance}"

    def expects(self) -> str:
        what = "the rows" if self._by_columns() else self.metric
        by_key = f" for each {wording.listing(self.keys)}" if self.keys else ""
        within = "" if self.tolerance == "0" else f", within {self.tolerance}"
        return f"{what} to match {self.to}{by_key}{within}"

    def reveals(self, table: Sensitive, dialect: str) -> bool:
        return not self.keys and self._metric_reveals(table, dialect)

    def hidden_in_samples(self, table: Sensitive, dialect: str) -> Sensitive:
        """A pair of columns such as `net_here` and `net_there` is shown only if both sides are."""
        if not table:
            return table
        ours, theirs = self.hidden_in_tested(table, dialect), table.of(self.to)
        keys = {key.lower() for key in (*self.by, *self.keys)}
        shown_keys = {key for key in keys if key not in ours and key not in theirs}
        if self._by_columns():
            key_paths = (name for key in keys for name in (key, *paths.parents(key)))
            hidden = {*ours.hidden, *theirs.hidden, *(name for name in key_paths if name in ours or name in theirs)}
            shown = {"rows", *(name for name in ours.shown | theirs.shown if name not in ours and name not in theirs)}
        else:
            hidden = {"value"} if self._metric_reveals(table, dialect) else set()
            shown = {"value"} - hidden
        proven = {ours.others, theirs.others} <= {"shown", "absent"}
        others: Others = "shown" if proven else "hidden"
        return Sensitive(_paired(hidden) | (keys - shown_keys), _paired(shown) | shown_keys, others)

    def _metric_reveals(self, table: Sensitive, dialect: str) -> bool:
        theirs = bool(table) and _reveals(self.to_metric or self.metric, table.of(self.to), table, dialect)
        return theirs or super().reveals(table, dialect)

    def probe(self, data: CheckData) -> CheckPlan:
        other = replace(data, relation=data.table(self.to), where=None).items(self.by)
        if self.to_where:
            other = other.chosen_by(self.to_where, [*self.keys, *other.paths_in(self.to_metric or self.metric)])
            other = replace(other, relation=other.relation.where(other.condition(self.to_where)))
        if self.keys:
            return self._by_key([replace(data, relation=data.relation.where(data.where)), other])
        other = replace(other, by=other.groups(self.by))
        theirs = self.aggregate(other, self.to_metric or self.metric, elsewhere=True)
        return CheckPlan({"ours": self.aggregate(data, self.metric), "theirs": theirs}, self.evaluate)

    def evaluate(self, ours: Any, theirs: Any) -> CheckOutcome:
        ours, theirs = (None if value != value else value for value in (ours, theirs))
        if ours is None and theirs is None:
            return CheckOutcome("no_data", "neither side has a value")
        if not all(isinstance(value, _NUMBER) and math.isfinite(value or 0) for value in (ours, theirs)):
            if number(self.tolerance) and not any(isinstance(value, float) for value in (ours, theirs)):
                raise DqError(f"`{self.metric}` is not a number, so `tolerance` has no effect. Remove it.")
            detail = f"found {wording.shown(ours)} against {wording.shown(theirs)}"
            return CheckOutcome("pass" if ours == theirs else "fail", detail)
        here, there = (Decimal(f"{side:.14g}" if isinstance(side, float) else side or 0) for side in (ours, theirs))
        gap, allowed = abs(here - there), number(self.tolerance) * (abs(there) if self.tolerance.endswith("%") else 1)
        detail = f"found {wording.shown(here)} against {wording.shown(there)}"
        return CheckOutcome("fail" if gap > allowed else "pass", detail, gap, badness=float(gap - allowed))

    def _by_columns(self) -> bool:
        return bool(self.keys) and "metric" not in self.model_fields_set

    def _by_key(self, sides: list[CheckData]) -> CheckPlan:
        from dq_assets.checks import differences  # Only this check needs it.

        keys = list({key.lower(): key for key in (*self.by, *self.keys)}.values())
        sides = [side.items(keys) for side in sides]
        tolerance = differences.Tolerance(number(self.tolerance), self.tolerance.endswith("%"))
        if self._by_columns():
            differing = differences.of_rows(sides, keys, tolerance)
        else:
            ours, our_metric = self.function(sides[0], self.metric)
            theirs, their_metric = self.function(sides[1], self.to_metric or self.metric)
            differing = differences.of_metrics([ours, theirs], keys, [our_metric, their_metric], tolerance)

        def evaluate(keys: int) -> CheckOutcome:
            return CheckOutcome("fail" if keys else "pass", f"{keys:,} differ", keys, keys, badness=keys)

        count = Count(on=Relation.of(differing, Schema()), by=tuple(map(trees.column, self.by)))
        return CheckPlan({"keys": count}, evaluate, bad_rows=differing)


def _against(value: Any) -> Any:
    return value.strip().lower().replace(" ", "_") if isinstance(value, str) else value


@check_type("change")
class Change(_OfMetric):
    """The relative change of a metric against earlier published days. With none to compare with, it is excused."""

    against: Annotated[Literal["yesterday", "last_week", "trailing_mean"], BeforeValidator(_against)] = Field(
        "yesterday",
        description="`yesterday` is the nearest published day before, or an unpartitioned table's last version.",
    )
    days: int = Field(7, ge=1, le=90, description="How many days `trailing_mean` looks back.")
    max: Number = Field(ge=0, description="The greatest change either way, such as 0.2 or 20%.")

    looks_back: ClassVar[bool] = True

    @model_validator(mode="after")
    def _days_are_used(self) -> Self:
        if "days" in self.model_fields_set and self.against != "trailing_mean":
            raise ValueError("`days` has no effect unless `against` is `trailing_mean`. Add that, or remove `days`.")
        return self

    def needs_days(self) -> bool:
        return self.against != "yesterday"

    def limit(self) -> str:
        return f"at most {wording.percent(self.max)}"

    def bounds(self) -> tuple[Any, Any]:
        return None, self.max

    def expects(self) -> str:
        return f"{self.metric} to change by {self.limit()} against {self.against.replace('_', ' ')}"

    def probe(self, data: CheckData) -> CheckPlan:
        steps = {"yesterday": None, "last_week": [7], "trailing_mean": range(1, self.days + 1)}[self.against]
        earlier = {
            f"day_{index}": self.aggregate(self.narrowed(replace(data, relation=rows)), self.metric, elsewhere=True)
            for index, rows in enumerate(data.earlier(steps))
        }
        return CheckPlan({"today": self.aggregate(data, self.metric), **earlier}, self.evaluate)

    def evaluate(self, today: Any, **earlier: Any) -> CheckOutcome:
        if not all(isinstance(value, _NUMBER) for value in (today, *earlier.values())):
            raise DqError(f"`{self.metric}` is not a number, so it has no relative change. For dates, use `freshness`.")
        if today is not None and not math.isfinite(today):
            return CheckOutcome("fail", f"found {today}", badness=math.inf)
        known = [float(value) for value in earlier.values() if value is not None and math.isfinite(value)]
        if not known:
            return CheckOutcome("no_data", "there is nothing earlier to compare with", excused=True)
        now, before = float(today or 0), fmean(known)
        detail = f"found {wording.shown(now)} against {wording.shown(before)}"
        if not before:
            return CheckOutcome("fail" if now else "pass", detail, None if now else 0.0, badness=abs(now))
        change = round((now - before) / abs(before), 12)
        detail += f", {'up' if change >= 0 else 'down'} {wording.percent(abs(change))}"
        size = abs(change)
        return CheckOutcome("fail" if size > float(self.max) else "pass", detail, size, badness=size)
