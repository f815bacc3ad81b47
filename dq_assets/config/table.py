"""One table's YAML file."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, WithJsonSchema, field_validator, model_validator
from sqlglot import Dialect

from dq_assets.config.alerts import Routes, Subscriber
from dq_assets.config.calendar import WEEKDAYS, Holidays, Weekdays, holiday_names
from dq_assets.config.dated_paths import days_sharing_files, names_a_time
from dq_assets.config.drift import Drift
from dq_assets.config.model import Count, Duration, EngineName, Lowered, Model, Names, Share, Zone, listed, parse
from dq_assets.config.source import SourceConfig
from dq_assets.config.timing import Cron, Freshness
from dq_assets.config.waiver import DeclaredWaiver
from dq_assets.partitions import Daily, PartitionScheme, Unpartitioned
from dq_assets.sql import types


def _column_type(name: str) -> str:
    # To most people `float` is any real number; DuckDB's FLOAT would keep only seven digits of it.
    return types.storable(types.canonical("double" if name.lower() == "float" else name))


ColumnTypes = dict[str, Annotated[str, AfterValidator(_column_type), WithJsonSchema({"type": ["string", "object"]})]]


class Partitioning(Model):
    column: str = Field(description="The date or timestamp that says which day a row belongs to.")
    start: date = Field(description="The first day.")
    end: date | None = Field(None, description="The last day. Default: yesterday, moving on.")
    timezone: Zone | None = Field(None, description="Where its days begin and end. Default: the project's.")
    days: Weekdays = Field(WEEKDAYS, description="The weekdays on which data is expected, such as `mon-fri`.")
    holidays: Holidays | None = Field(None, description="A country on whose holidays no data is expected.")
    outside: Annotated[Literal["block", "filter", "quarantine"], Lowered] = Field(
        "block", description="What happens to rows with no day, or another day."
    )

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.end and self.end < self.start:
            raise ValueError("`end` is before `start`")
        if not (1900 <= self.start.year <= (self.end or self.start).year <= 2999):
            raise ValueError("`start` and `end` must lie in the years 1900 to 2999")
        return self

    def covers(self, day: date) -> bool:
        return self.start <= day <= (self.end or day)

    def is_closed(self, day: date) -> bool:
        return WEEKDAYS[day.weekday()] not in self.days or bool(holiday_names(self.holidays, day))


class Input(Model):
    lookback: int = Field(0, ge=0, le=3660, description="Also show this many earlier days.")
    block_on: Names = Field((), description="The input's yellow findings that this table will not accept.")
    checks: tuple[Any, ...] = Field((), description="This table's own demands on the input.")


class Audited(Model):
    """The keys that a table's file shares with the file of `dq check`."""

    columns: ColumnTypes = Field({}, description="The contract: each column, or path to a nested field, and its type.")
    sensitive: Names = Field((), description="Columns or paths whose values are never shown or stored beside the data.")
    checks: tuple[Any, ...] = Field((), description="What must hold before a partition is published.")
    allow_empty: bool = Field(False, description="Accept a partition with no rows.")
    max_quarantined: Share | None = Field(
        None, description="With a greater share quarantined the partition is red. Default: 10%; 50% for up to 10 rows."
    )
    dialect: str = Field("duckdb", description="The dialect of this file's SQL.")

    @classmethod
    def respell(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A column can be marked where it is declared, as `email: {type: text, sensitive: true}`."""
        columns = given.get("columns")
        if not isinstance(columns, dict) or not any(isinstance(each, dict) for each in columns.values()):
            return given
        long = {name: parse(_Column, each) for name, each in columns.items() if isinstance(each, dict)}
        marked = [name for name, each in long.items() if each.sensitive]
        types_ = {name: long[name].type if name in long else each for name, each in columns.items()}
        marks = {"sensitive": [*listed(given.get("sensitive") or []), *marked]} if marked else {}
        return {**given, "columns": types_, **marks}

    @field_validator("dialect")
    @classmethod
    def _known_dialect(cls, name: str) -> str:
        Dialect.get_or_raise(name.lower())
        return name.lower()


class _Column(Model):
    type: str
    sensitive: bool = False


class TableFile(Audited):
    description: str = Field("", description="What the table holds.")
    owner: str | None = Field(None, description="An e-mail address or a team's name.")
    load: SourceConfig | None = Field(None, description="Copy outside data into the lake.")
    external: SourceConfig | None = Field(None, description="Check someone else's data where it lies.")
    sql: str | None = Field(None, description="Build with the query in this `.sql` file.")
    python: str | None = Field(None, description="Build with this `file.py:function`.")
    asset: str | None = Field(None, description="Or guard the Dagster asset with this key, such as `shop/orders`.")
    engine: EngineName | None = Field(None, description="Default: the project's.")
    partition: Partitioning | None = Field(None, description="Makes the table daily.")
    inputs: dict[str, Input | None] = Field({}, description="Settings for each input, by its name; or a list of names.")
    drift: Drift | None = Field(None, description="Follow the table's columns over time.")
    freshness: Freshness = Field(default_factory=Freshness, description="When a day is ready, and when it is late.")
    schedule: Cron | None = Field(None, description="Run at these times, for sources that give no sign of new data.")
    retries: Count = Field(0, le=10, description="How often to try again after an error. Red is never retried.")
    timeout: Duration | None = Field(
        None, description="The longest that one partition, or one query of a database, may take, such as 30m."
    )
    waivers: tuple[DeclaredWaiver, ...] = Field((), description="Checks that may fail on known days.")
    alerts: Routes = Field(default_factory=Routes, description="Routes for this table, in place of the project's.")
    subscribers: tuple[Subscriber, ...] = Field((), description="Consumers who want to hear of it.")

    @classmethod
    def respell(cls, given: dict[str, Any]) -> dict[str, Any]:
        if "drift" in given and not isinstance(given["drift"], dict):
            switch = str(given["drift"]).lower()
            given["drift"] = {} if switch in ("none", "true") else None if switch == "false" else given["drift"]
        if isinstance(given.get("subscribers"), list):
            given["subscribers"] = [{"url": each} if isinstance(each, str) else each for each in given["subscribers"]]
        if isinstance(given.get("inputs"), list) and all(isinstance(each, str) for each in given["inputs"]):
            given["inputs"] = dict.fromkeys(given["inputs"])
        return super().respell(given)

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if sum(each is not None for each in (self.load, self.external, self.sql, self.python, self.asset)) != 1:
            raise ValueError("A table needs exactly one of `load`, `external`, `sql`, `python` and `asset`.")
        if self.source and self.source.by_day and not self.partition:
            raise ValueError("The path holds `{date}`, so the table needs `partition: {column: …, start: …}`.")
        if self.freshness.ready_file and not (self.source and self.source.path):
            raise ValueError("`ready_file` is for a source that has a `path`.")
        if self.waivers and not self.partition:
            raise ValueError("`waivers` name days, so the table needs `partition:`.")
        if len({name.lower() for name in self.columns}) < len(self.columns):
            raise ValueError("`columns` names a column twice, in different letter case.")
        return self

    @model_validator(mode="after")
    def _path_names_one_day(self) -> Self:
        if self.source and names_a_time(self.source.path):
            raise ValueError(
                "The path's `{date:…}` holds a time of day, so a day would get only the file of its midnight. "
                'Write `*` for the time, as in "in/{date}T*.csv".'
            )
        if self.partition and self.partition.outside != "filter" and (days := self.days_sharing_files):
            raise ValueError(
                f"The path names the same files for {days[0]} and {days[1]}, so both would get their rows. Name the "
                "year, month and day in it. If each row says its day, write `*` for `{date:…}`."
            )
        return self

    @property
    def days_sharing_files(self) -> tuple[date, date] | None:
        """Two days that would get the same files, though the path holds `{date}`."""
        if not (self.source and self.source.by_day and self.partition):
            return None
        return days_sharing_files(self.source.path, self.partition.start, self.partition.end)

    def scheme(self, project_timezone: str) -> PartitionScheme:
        if not self.partition:
            return Unpartitioned(project_timezone)
        return Daily(self.partition.timezone or project_timezone, self.partition.start, self.partition.end)

    @property
    def source(self) -> SourceConfig | None:
        return self.load or self.external
