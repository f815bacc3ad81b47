"""The keys of `drift:`."""

from pydantic import Field

from dq_assets.project.calendar import Holidays
from dq_assets.project.model import Model


class Drift(Model):
    holidays: Holidays | None = Field(None, description="The country whose holidays the limits allow for.")
