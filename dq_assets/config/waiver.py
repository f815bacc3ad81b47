"""The keys of `waivers:`, which are declared ahead."""

from datetime import date
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from dq_assets.config.calendar import Holidays, holiday_names
from dq_assets.config.model import Model, Names, listed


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
