"""The checks that every table has without asking: `in_partition`, `not_emptied` and `error_cells`."""

from typing import Any, ClassVar

from dq_assets.checks import wording
from dq_assets.checks.check import Check, CheckPlan
from dq_assets.checks.data import CheckData
from dq_assets.checks.outcome import CheckOutcome
from dq_assets.metrics.metric import Aggregate, Count
from dq_assets.partitions import PartitionKey
from dq_assets.results import Result, Status
from dq_assets.sql import trees


class InPartition(Check):
    """Every row belongs to the partition that it came with."""

    name: str = "in_partition"
    column: str
    day_of_row: Any = None

    type_name: ClassVar[str] = "in_partition"
    needs_rows: ClassVar[bool] = False
    row_level: ClassVar[bool] = True

    def limit(self) -> str:
        return "no rows outside the day"

    def expects(self) -> str:
        return f"every row's {self.column} to fall on the partition's day"

    def tested_columns(self) -> tuple[str, ...]:
        return (self.column,)

    def probe(self, data: CheckData) -> CheckPlan:
        # These metrics do not name the key, so all partitions of a backfill share one query.
        metrics = {
            "first": Aggregate(trees.template("MIN(:day)", day=self.day_of_row)),
            "last": Aggregate(trees.template("MAX(:day)", day=self.day_of_row)),
            "undated": Count(where=trees.template(":day IS NULL", day=self.day_of_row)),
        }

        def evaluate(first: PartitionKey, last: PartitionKey, undated: int) -> CheckOutcome:
            problems = [f"{undated:,} with no date"] if undated else []
            if {first, last} - {None, data.day}:
                problems.append(f"days from {first} to {last}" if first != last else f"rows of {first}")
            advice = "`partition.outside: filter` would leave them out"
            if first is None:
                advice = "If they are dates, set `date_format`; it is `excel` for a spreadsheet's day numbers"
            if not problems:
                return CheckOutcome("pass", "they all do", 0, 0)
            return CheckOutcome("fail", f"found {' and '.join(problems)}. {advice}")

        outside = trees.template(":day IS DISTINCT FROM :key", day=self.day_of_row, key=data.day)
        return CheckPlan(metrics, evaluate, outside)


class ErrorCells(Check):
    """No cell of a spreadsheet holds an error. It is run only where one does."""

    name: str = "error_cells"
    errors: dict[str, tuple[str, ...]]  # By column.

    type_name: ClassVar[str] = "error_cells"
    counts: ClassVar[bool] = True

    def limit(self) -> str:
        return "no errors"

    def expects(self) -> str:
        return "no cell to hold a spreadsheet's error"

    def tested_columns(self) -> tuple[str, ...]:
        return tuple(self.errors)

    def probe(self, data: CheckData) -> CheckPlan:
        bad = trees.any_of(trees.column(name).isin(*words) for name, words in self.errors.items())
        words = wording.listing(sorted({word for words in self.errors.values() for word in words}))

        def evaluate(rows: int) -> CheckOutcome:
            if not rows:
                return CheckOutcome("pass", "none does", 0, 0)
            detail = f"found {words} in {wording.rows(rows)} of {wording.listing(self.errors)}"
            advice = "Fix the cells, or list the errors in `null_values` to read them as missing"
            return CheckOutcome("fail", f"{detail}. {advice}", rows, rows)

        return CheckPlan({"rows": Count(where=bad)}, evaluate, bad)


def not_emptied(rows: int, had_rows: bool, loss: str = "") -> Result:
    """Fails if published rows would be replaced by none, or by a remnant. `loss` says what has gone, if some has."""
    status: Status = "fail"
    if loss:
        detail = f"found {rows:,}, but {loss}"
    elif had_rows and not rows:
        detail = "found none. Set `allow_empty: true` if that can be right"
    else:
        status, detail = "pass", f"found {rows:,}"
    message = f"Expected the published rows not to vanish; {detail}."
    return Result("not_emptied", "not_emptied", "block", status, status == "fail", message, rows, "at least 1")
