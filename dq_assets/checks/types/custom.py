"""Checks that users write themselves: in SQL, in Python, or as a pandera model."""

import warnings
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, PlainValidator, ValidationInfo, WithJsonSchema, model_validator

from dq_assets.checks import wording
from dq_assets.checks.check import Check, CheckPlan, check_type
from dq_assets.checks.data import CheckData
from dq_assets.checks.outcome import CheckOutcome
from dq_assets.config.model import Count
from dq_assets.errors import DqError
from dq_assets.metrics.metric import Count as Rows
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import Schema


def _code(value: Any, info: ValidationInfo) -> Any:
    from dq_assets.config.user_code import Given, UserCode  # Only checks in Python need it.

    try:
        return UserCode.find(value, (info.context or {})["base"]) if isinstance(value, str) else Given(value)
    except DqError as error:
        raise ValueError(str(error)) from None


Code = Annotated[Any, PlainValidator(_code), WithJsonSchema({"type": "string"})]


class _Custom(Check):
    max_failed_rows: Count = Field(0, description="The most bad rows allowed.")

    needs_all_columns: ClassVar[bool] = True
    counts: ClassVar[bool] = True

    def bounds(self) -> tuple[Any, Any]:
        return None, self.max_failed_rows

    def finds(self, finder: str) -> str:
        return f"{finder} to find {self.limit() if self.max_failed_rows else 'no'} bad rows"

    def evaluate(self, bad: int, frame: Any = None, note: str = "") -> CheckOutcome:
        passes, detail = bad <= self.max_failed_rows, f"it found {bad:,}{note}"
        return CheckOutcome("pass" if passes else "fail", detail, bad, bad, badness=bad, bad_frame=frame)


@check_type("sql")
class Sql(_Custom):
    """The number of bad rows that a query returns."""

    query: str = Field(description="A SELECT that returns the bad rows.")

    def tested_query(self) -> None:
        return None

    def expects(self) -> str:
        return self.finds("the query")

    def probe(self, data: CheckData) -> CheckPlan:
        query = data.query(self.query)
        bad_rows = Relation.of(query, data.describe(query) if self.by else Schema()).unnested(self.by)
        count = Rows(on=bad_rows, where=data.where)
        return CheckPlan({"bad": count}, self.evaluate, bad_rows=bad_rows.select(where=data.where))


class _InPython(_Custom):
    @model_validator(mode="after")
    def _ungrouped(self) -> Self:
        if self.by:
            raise ValueError("A check in Python does not take `by`. Group the frame in the code.")
        return self

    def probe(self, data: CheckData) -> CheckPlan:
        def evaluate() -> CheckOutcome:
            rows = data.relation.select(where=data.where)
            outcome = self.run(data.frame(rows))
            if not data.sensitive.hides_any or outcome.bad_frame is None or not outcome.bad_frame.height:
                return outcome
            # The rows are read again, since the code can change its frame in place.
            return replace(outcome, computed=_computed(outcome.bad_frame, data.frame(rows)))

        return CheckPlan({}, evaluate)

    def run(self, frame: Any) -> CheckOutcome:
        raise NotImplementedError


def _computed(returned: Any, given: Any) -> tuple[str, ...]:
    """The returned columns that cannot be proven to hold only values of the given column of that name."""

    def is_copy(name: str) -> bool:
        if given.schema.get(name) != returned.schema[name]:
            return False
        return not returned.select(name).join(given.select(name), on=name, how="anti", nulls_equal=True).height

    return tuple(name for name in returned.columns if not is_copy(name))


@check_type("python")
class Python(_InPython):
    """Your function of a Polars DataFrame. It returns the bad rows, a Boolean series or expression that is true of
    good rows, or one truth value."""

    function: Code = Field(description="`file.py:name`, from the YAML file's folder.")

    def expects(self) -> str:
        return self.finds(self.function.name)

    def run(self, frame: Any) -> CheckOutcome:
        import numpy as np
        import polars as pl

        with self.function.loaded() as function:
            returned = function(frame)
            returned = frame.filter(~returned) if isinstance(returned, pl.Expr | pl.Series) else returned
            returned = returned.collect() if isinstance(returned, pl.LazyFrame) else returned
        if isinstance(returned, bool | np.bool_):
            return CheckOutcome("pass" if returned else "fail", f"it returned {returned}", bool(returned))
        if not isinstance(returned, pl.DataFrame):
            raise DqError(
                f"{self.function.name} returned {type(returned).__name__}. Return bad rows, a Boolean series or a bool."
            )
        return self.evaluate(returned.height, returned)


@check_type("pandera")
class Pandera(_InPython):
    """The number of rows that fail your pandera model or schema, for Polars or pandas."""

    model: Code = Field(description="`file.py:name`, from the YAML file's folder.")

    def expects(self) -> str:
        return self.finds(self.model.name)

    def run(self, frame: Any) -> CheckOutcome:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Importing pandera imports pyspark, which warns about pandas.
            from pandera.errors import SchemaErrors

            with self.model.loaded() as model:
                schema = model.to_schema() if hasattr(model, "to_schema") else model
                for_polars = "polars" in type(schema).__module__
                try:
                    # Never a LazyFrame, on which pandera skips the value checks.
                    schema.validate(frame if for_polars else frame.to_pandas(), lazy=True)
                except SchemaErrors as errors:
                    cases = errors.failure_cases
                    failures = list(zip(*(list(cases[key]) for key in ("column", "check", "index")), strict=True))
                else:
                    return self.evaluate(0)
        rows = sorted({int(index) for _, _, index in failures if index is not None and index == index})
        names = wording.listing(dict.fromkeys(f"{column}: {check}" for column, check, _ in failures), most=4)
        if any(index is None or index != index for _, _, index in failures):
            return CheckOutcome("fail", f"the table as a whole breaks it ({names})", len(rows), bad_frame=frame[rows])
        return self.evaluate(len(rows), frame[rows], f" ({names})")
