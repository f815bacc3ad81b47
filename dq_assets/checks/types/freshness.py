"""How new the newest row is."""

from datetime import UTC, date, datetime, timedelta

from pydantic import Field

from dq_assets.checks import exact
from dq_assets.checks.check import CheckPlan, OnColumns, check_type
from dq_assets.checks.data import CheckData
from dq_assets.checks.outcome import CheckOutcome
from dq_assets.config.model import Duration, Zone
from dq_assets.partitions import add_days, midnight
from dq_assets.sql import trees


@check_type("freshness")
class FreshnessCheck(OnColumns):
    """The age of the newest value, in hours: against now or, for a day that is over, against that day's end."""

    max_age: Duration = Field(description="Such as 30m, 6h or 2d.")
    timezone: Zone | None = Field(
        None, description="The zone of values that have none. Default: the partition's, else the project's."
    )

    def limit(self) -> str:
        return f"at most {_hours(self.max_age):,g} hours"

    def bounds(self) -> tuple[None, float]:
        return None, _hours(self.max_age)

    def expects(self) -> str:
        return f"the newest {self.column} to be {self.limit()} old"

    def probe(self, data: CheckData) -> CheckPlan:
        now = data.now
        if data.day:
            now = min(now, midnight(add_days(data.day, 1), data.timezone))

        def moment(value: date) -> datetime:
            return exact.instant(value, self.timezone or data.timezone)

        def evaluate(**newest_of_kind: date | None) -> CheckOutcome:
            newest = max(filter(None, newest_of_kind.values()), key=moment, default=None)
            if newest is None:
                return CheckOutcome("no_data", "there are no values")
            age = now.astimezone(UTC) - moment(newest)  # In one zone, Python would ignore a clock change.
            detail = f"it is {newest}, {_hours(age):,.2f} hours old"
            return CheckOutcome("fail" if age > self.max_age else "pass", detail, _hours(age), badness=_hours(age))

        items = data.items(self.columns)
        times = items.times(self.column, precise=False).items()
        return CheckPlan({kind: data.aggregate(trees.template("MAX(:x)", x=x), items) for kind, x in times}, evaluate)


def _hours(span: timedelta) -> float:
    return span / timedelta(hours=1)
