"""The keys that say who is alerted, and when: `alerts:` and `subscribers:`."""

import os
from collections.abc import Sequence
from datetime import datetime, time
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, model_validator

from dq_assets.config.calendar import WEEKDAYS, Holidays, Weekdays, is_closed
from dq_assets.config.model import Clock, Lowered, Model, Names, Zone, listed
from dq_assets.partitions import add_days

_Event = Annotated[Literal["red", "yellow", "late", "drift"], Lowered]


class Routes(Model):
    urgent: Names | None = Field(None, repr=False, description="Apprise URLs for red, late and crashed.")
    routine: Names | None = Field(None, repr=False, description="Apprise URLs for yellow and drift.")


class BusinessHours(Model):
    start: Clock = Field(time(9), description="Such as 09:00.")
    end: Clock = Field(time(17), description="Such as 17:00.")
    days: Weekdays = Field(WEEKDAYS[:5], min_length=1, description="Default: mon-fri.")
    holidays: Holidays | None = Field(None, description="A country on whose holidays alerts are held too.")
    timezone: Zone | None = Field(None, description="Default: the project's.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.end <= self.start:
            raise ValueError("`end` must be after `start`")
        return self

    def next_open(self, moment: datetime, timezone: str) -> datetime:
        """The moment itself, if it is within the hours."""
        zone = ZoneInfo(self.timezone or timezone)
        day = moment.astimezone(zone).date()
        while is_closed(day, self.days, self.holidays) or datetime.combine(day, self.end, zone) <= moment:
            day = add_days(day, 1)
        return max(moment, datetime.combine(day, self.start, zone))


class Alerts(Routes):
    business_hours: BusinessHours | None = Field(None, description="Hold routine alerts until these hours.")
    owners: dict[str, Routes] = Field({}, description="Routes for the tables of each `owner`, in place of these.")
    suites: dict[str, Routes] = Field({}, description="More routes, for the checks of each named suite.")
    smtp: str | None = Field(None, repr=False, description="A `mailto://` URL with no recipient, for suites' `email`.")

    @classmethod
    def normalize_keys(cls, given: dict[str, Any]) -> dict[str, Any]:
        hours = given.get("business_hours")
        if isinstance(hours, str) and hours.lower() in ("true", "false"):
            given["business_hours"] = {} if hours.lower() == "true" else None
        elif isinstance(hours, str) and "-" in hours:
            given["business_hours"] = dict(zip(("start", "end"), hours.split("-", 1), strict=True))
        return given


class Subscriber(Model):
    url: str = Field(repr=False, description="An Apprise URL.")
    lights: Annotated[tuple[_Event, ...], BeforeValidator(listed)] = Field(
        ("red",), description="What to be alerted of. Default: red, which includes being blocked by a red input."
    )


class Links(Model):
    """`dq up` sets these variables for what it starts."""

    portal: str = Field(
        default_factory=lambda: os.environ.get("DQ_PORTAL_URL", "http://127.0.0.1:3001"),
        pattern="^https?://",
        description="Where people reach the portal. Default: where `dq up` serves it.",
    )
    dagster: str = Field(
        default_factory=lambda: os.environ.get("DQ_DAGSTER_URL", "http://127.0.0.1:3000"),
        pattern="^https?://",
        description="Where people reach the Dagster UI. Default: where `dq up` serves it.",
    )

    def in_portal(self, path: str) -> str:
        return f"{self.portal.rstrip('/')}/{path}"

    def in_dagster(self, asset: Sequence[str]) -> str:
        return f"{self.dagster.rstrip('/')}/assets/{'/'.join(quote(part, safe='') for part in asset)}"
