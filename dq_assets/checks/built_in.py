"""The checks that every table has without asking: `in_partition`, `not_emptied` and `error_cells`."""

from datetime import date
from typing import Any, ClassVar

from dq_assets.checks import wording
from dq_assets.checks.check import Check, Probe
from dq_assets.checks.outcome import CheckOutcome
from dq_assets.checks.subject import CheckData
from dq_assets.metrics.metric import Aggregate, Count
from dq_assets.results import Result
from dq_assets.sql import trees


class InPartition(Check):
    """Every row belongs to the day that it came with."""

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

    def probe(self, data: CheckData) -> Probe:
        # These metrics do not name the day, so all days of a backfill share one query.
        metrics = {
            "first": Aggregate(trees.template("MIN(:day)", day=self.day_of_row)),
            "last": Aggregate(trees.template("MAX(:day)", day=self.day_of_row)),
            "dayless": Count(where=trees.template(":day IS NULL", day=self.day_of_row)),
        }

        def judge(first: date | None, last: date | None, dayless: int) -> CheckOutcome:
            faults = [f"{dayless:,} with no date"] if dayless else []
            if {first, last} - {None, data.day}:
                faults.append(f"days from {first} to {last}" if first != last else f"rows of {first}")
            mend = "`partition.outside: filter` would leave them out"
            if first is None:
                mend = "If they are dates, set `date_format`; it is `excel` for a spreadsheet's day numbers"
            if not faults:
                return CheckOutcome("pass", "they all do", 0, 0)
            return CheckOutcome("fail", f"found {' and '.join(faults)}. {mend}")

        return Probe(metrics, judge, trees.template(":day IS DISTINCT FROM :own", day=self.day_of_row, own=data.day))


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

    def probe(self, data: CheckData) -> Probe:
        bad = trees.any_of(trees.column(name).isin(*words) for name, words in self.errors.items())
        words = wording.listing(sorted({word for words in self.errors.values() for word in words}))

        def judge(rows: int) -> CheckOutcome:
            found = f"found {words} in {wording.rows(rows)} of {wording.listing(self.errors)}"
            advice = "Fix the cells, or list the errors in `null_values` to read them as missing"
            return (
                CheckOutcome("fail", f"{found}. {advice}", rows, rows)
                if rows
                else CheckOutcome("pass", "none does", 0, 0)
            )

        return Probe({"rows": Count(where=bad)}, judge, bad)


def not_emptied(rows: int, had_rows: bool, loss: str = "") -> Result:
    """No rows must not replace some, and nor must what is left of them. `loss` says what has gone, if some has."""
    emptied = "found none. Set `allow_empty: true` if that can be right" if had_rows and not rows else ""
    failed, found = bool(loss or emptied), f"found {rows:,}, but {loss}" if loss else emptied or f"found {rows:,}"
    message = f"Expected the published rows not to vanish; {found}."
    return Result(
        "not_emptied", "not_emptied", "block", "fail" if failed else "pass", failed, message, rows, "at least 1"
    )
