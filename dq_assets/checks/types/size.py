"""How many rows there are."""

from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from dq_assets.checks.check import Check, CheckPlan, check_type
from dq_assets.checks.data import CheckData
from dq_assets.checks.outcome import CheckOutcome
from dq_assets.config.model import Count
from dq_assets.metrics.metric import Count as Rows


@check_type("size")
class Size(Check):
    """The number of rows."""

    threshold: Count | None = Field(None, description="The fewest rows allowed. `min` is accepted too. Default: 1.")
    max: Count | None = Field(None, description="The most rows allowed.")
    warn_threshold: Count | None = Field(None, description="With fewer rows, a check that still passes is yellow.")

    other_keys: ClassVar[tuple[str, ...]] = ("min",)
    needs_rows: ClassVar[bool] = False
    counts: ClassVar[bool] = True
    unused_keys: ClassVar[tuple[str, ...]] = ("allow_empty",)

    @classmethod
    def normalize_keys(cls, given: dict[str, Any]) -> dict[str, Any]:
        if "min" in given and "threshold" not in given:
            given["threshold"] = given.pop("min")
        return given if "max" in given else {"threshold": 1, **given}

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.threshold is None and self.max is None:
            raise ValueError("Give `threshold`, `max` or both.")
        if self.max is not None and self.max < (self.threshold or 0):
            raise ValueError("`threshold` is above `max`.")
        if self.warn_threshold is not None and self.warn_threshold <= (self.threshold or 0):
            raise ValueError("`warn_threshold` must be above `threshold`, or it can never be reached.")
        if self.warn_threshold is not None and self.max is not None and self.warn_threshold > self.max:
            raise ValueError("`warn_threshold` is above `max`, so the check could never be green.")
        return self

    def bounds(self) -> tuple[Any, Any]:
        return self.threshold, self.max

    def expects(self) -> str:
        return f"{self.limit()} row{'' if (self.max or self.threshold) == 1 else 's'}"

    def probe(self, data: CheckData) -> CheckPlan:
        return CheckPlan({"rows": Rows()}, self.evaluate)

    def evaluate(self, rows: int) -> CheckOutcome:
        gap = max((self.threshold or 0) - rows, 0 if self.max is None else rows - self.max)
        warns = gap <= 0 and rows < (self.warn_threshold or 0)
        detail = f"found {rows:,}" + (f", below the warning level of {self.warn_threshold:,}" if warns else "")
        return CheckOutcome("fail" if gap > 0 or warns else "pass", detail, rows, only_warns=warns, badness=gap)
