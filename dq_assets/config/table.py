"""One table's YAML file."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from dq_assets.config.alerts import Routes, Subscriber
from dq_assets.config.audit import AuditSettings
from dq_assets.config.audit import ColumnTypes as ColumnTypes
from dq_assets.config.calendar import WEEKDAYS, Holidays, Weekdays, holiday_names, is_closed
from dq_assets.config.dated_paths import days_sharing_files, names_a_time
from dq_assets.config.drift import Drift
from dq_assets.config.model import Count, Duration, EngineName, Lowered, Model, Names, Zone, listed
from dq_assets.config.source import SourceConfig
from dq_assets.config.timing import Cron, Freshness
from dq_assets.partitions import Daily, PartitionScheme, Unpartitioned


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
            raise ValueError("`start` and `end` must be in the years 1900 to 2999")
        return self

    def covers(self, day: date) -> bool:
        return self.start <= day <= (self.end or day)

    def is_closed(self, day: date) -> bool:
        return is_closed(day, self.days, self.holidays)


class Input(Model):
    lookback: int = Field(0, ge=0, le=3660, description="Also show this many earlier days.")
    block_on: Names = Field((), description="The input's yellow findings that this table will not accept.")
    checks: tuple[Any, ...] = Field((), description="Input checks: what this table needs of the input.")


class DeclaredWaiver(Model):
    checks: Names = Field(min_length=1, description="The names of the checks that may fail.")
    reason: str = Field(min_length=1, description="Why.")
    dates: Annotated[tuple[date, ...], BeforeValidator(listed)] = Field((), description="On these days.")
    holidays: Holidays | None = Field(None, description="And on this country's holidays.")

    @classmethod
    def normalize_keys(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {{"check": "checks", "date": "dates"}.get(key, key): value for key, value in given.items()}

    @model_validator(mode="after")
    def _names_days(self) -> Self:
        if not self.dates and not self.holidays:
            raise ValueError("Give `dates`, `holidays` or both.")
        return self

    def covers(self, day: date, check: str) -> bool:
        return check in self.checks and (day in self.dates or bool(holiday_names(self.holidays, day)))


class TableFile(AuditSettings):
    description: str = Field("", description="What the table holds.")
    owner: str | None = Field(None, description="An e-mail address or a team's name.")
    load: SourceConfig | None = Field(None, description="Copy outside data into the lake.")
    external: SourceConfig | None = Field(None, description="Check someone else's data in place.")
    sql: str | None = Field(None, description="Build with the query in this `.sql` file.")
    python: str | None = Field(None, description="Build with this `file.py:function`.")
    asset: str | None = Field(None, description="Or guard the Dagster asset with this key, such as `shop/orders`.")
    engine: EngineName | None = Field(None, description="Default: the project's.")
    partition: Partitioning | None = Field(None, description="Makes the table daily.")
    inputs: dict[str, Input | None] = Field({}, description="Settings for each input, by its name; or a list of names.")
    drift: Drift | None = Field(None, description="Monitor the table's columns over time.")
    freshness: Freshness = Field(default_factory=Freshness, description="When a day is ready, and when it is late.")
    schedule: Cron | None = Field(None, description="Run at these times, for sources that give no sign of new data.")
    retries: Count = Field(0, le=10, description="How often to try again after an error. Red is never retried.")
    timeout: Duration | None = Field(
        None, description="The longest that one partition, or one query of a database, may take, such as 30m."
    )
    waivers: tuple[DeclaredWaiver, ...] = Field((), description="Checks that may fail on known days.")
    alerts: Routes = Field(default_factory=Routes, description="Routes for this table, in place of the project's.")
    subscribers: tuple[Subscriber, ...] = Field((), description="Consumers who get its alerts.")

    @classmethod
    def normalize_keys(cls, given: dict[str, Any]) -> dict[str, Any]:
        if "drift" in given and not isinstance(given["drift"], dict):
            switches: dict[str, Any] = {"none": {}, "true": {}, "false": None}  # A bare `drift:` switches it on.
            given["drift"] = switches.get(str(given["drift"]).lower(), given["drift"])
        if isinstance(given.get("subscribers"), list):
            given["subscribers"] = [{"url": item} if isinstance(item, str) else item for item in given["subscribers"]]
        if isinstance(given.get("inputs"), list) and all(isinstance(item, str) for item in given["inputs"]):
            given["inputs"] = dict.fromkeys(given["inputs"])
        return super().normalize_keys(given)

    @model_validator(mode="after")
    def _keys_fit(self) -> Self:
        if sum(kind is not None for kind in (self.load, self.external, self.sql, self.python, self.asset)) != 1:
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
