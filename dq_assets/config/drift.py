"""The keys of `drift:`."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from dq_assets.config.calendar import Holidays
from dq_assets.config.model import NUMBER_OR_TEXT, Count, Lowered, Model, Names, Number, Share, listed, lowered

_SENSITIVITIES = {"low": 0.67, "medium": 1, "high": 1.5}


class MonitorEntry(Model):
    monitor: Annotated[str | None, Lowered] = Field(None, description="A built-in monitor's name.")
    sql: str | None = Field(None, description="Or an aggregate of your own. Jinja fills in `{{ column }}`.")
    name: str | None = Field(None, description="Needed with `sql` and with `where`.")
    columns: Names = Field((), description="One series for each. `column` is accepted too.")
    where: str | None = Field(None, description="A SQL filter: only these rows are measured.")
    min: Number | None = Field(None, description="A fixed lower limit, in place of the learned one.")
    max: Number | None = Field(None, description="A fixed upper limit, in place of the learned one.")
    to: str | None = Field(None, description="For `key_coverage` and `entity_ratio`: the source-of-truth table.")
    to_column: str | None = Field(None, description="Its key. Default: the same name.")

    @classmethod
    def normalize_keys(cls, given: dict[str, Any]) -> dict[str, Any]:
        synonyms = {"column": "columns", "type": "monitor", "expression": "sql", "filter": "where"}
        return {synonyms.get(key, key): value for key, value in given.items()}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.monitor is None) == (self.sql is None):
            raise ValueError("A monitor needs one of `monitor` and `sql`.")
        if not self.name and (self.sql or self.where):
            raise ValueError("A monitor with `sql` or `where` is a series of its own. Give it a `name`.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`.")
        if self.to_column and not self.to:
            raise ValueError("`to_column` has no effect without `to`.")
        return self

    @property
    def label(self) -> str:
        return self.name or self.monitor or ""


class Drift(Model):
    dimensions: Annotated[
        tuple[Annotated[Names, Field(min_length=1, max_length=5)], ...],
        BeforeValidator(listed),
        WithJsonSchema({"type": ["array", "string"]}),
    ] = Field((), max_length=20, description="Columns or paths to segment by; an inner list combines up to five.")
    max_segments: Count = Field(500, ge=1, le=10_000, description="In one dimension. The rest are pooled.")
    min_rows: Count = Field(30, ge=1, description="A smaller segment has only its row count monitored.")
    automatic: bool = Field(
        True, description="Choose monitors for each column. If false, only `monitors` and the row count."
    )
    include: Names = Field((), description="Monitor only these columns or paths. Default: all.")
    exclude: Names = Field((), description="Do not monitor these columns or paths.")
    top: Share | None = Field(None, description="Monitor only this share of the columns: those most used in SQL.")
    monitors: tuple[MonitorEntry, ...] = Field((), description="Monitors with filters, fixed limits or your own SQL.")
    holidays: Holidays | None = Field(None, description="The country whose holidays the limits allow for.")
    delay: Count = Field(0, le=60, description="Days to wait for late data before a day is evaluated.")
    sensitivity: Annotated[
        float,
        BeforeValidator(lambda value: _SENSITIVITIES.get(lowered(value), value) if isinstance(value, str) else value),
        NUMBER_OR_TEXT,
    ] = Field(1, ge=0.1, le=10, description="`low`, `medium`, `high`, or a number: 2 halves the alerting band.")
    detector: str = Field("prophet", description="`prophet`, `prophet_library`, `seasonal_median` or `file.py:name`.")
    prophet: dict[str, Any] = Field({}, description="Arguments of `Prophet(…)`, such as `changepoint_prior_scale`.")

    def named_columns(self) -> list[str]:
        groups = (*self.dimensions, self.include, self.exclude, *(monitor.columns for monitor in self.monitors))
        return [name for group in groups for name in group]

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        names = [(column.lower(), monitor.label) for monitor in self.monitors for column in monitor.columns or [""]]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"Two monitors are called `{twice[1]}`. Give one of them another `name`.")
        return self
