"""The keys that say when a table runs, and how long things are kept."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field

from dq_assets.config.model import Clock, Count, Duration, Model


class Freshness(Model):
    due: Clock | None = Field(None, description="A day is late if it is not there by this time on the next day.")
    ready_file: str | None = Field(None, description="The file that marks a whole delivery, from the source's folder.")
    settle: Duration | None = Field(
        None, description="Without one, how long files must be unchanged. Default: the project's."
    )


class Sensors(Model):
    enabled: bool = Field(True, description="Whether they start switched on. `sensors: false` says the same.")
    interval: Duration = Field(timedelta(seconds=15), description="Between two ticks. Default: 15s.")
    settle: Duration = Field(timedelta(seconds=30), description="How long files must be unchanged. Default: 30s.")
    max_runs: Count = Field(4, ge=1, description="The most runs that they keep going at once.")


class Retention(Model):
    versions: Duration = Field(
        timedelta(30), description="How long a replaced version can be rolled back to. Default: 30d."
    )
    staging: Duration = Field(
        timedelta(7), description="For withheld rows that a later attempt has replaced. Default: 7d."
    )
    samples: Duration = Field(timedelta(90), description="For the sample rows of such attempts. Default: 90d.")


def last_tick(cron: str, moment: datetime, timezone: str) -> datetime:
    from cronsim import CronSim

    local = (moment + timedelta(seconds=1)).astimezone(ZoneInfo(timezone))
    return next(CronSim(cron, local, reverse=True), datetime.fromtimestamp(0, UTC)).astimezone(UTC)


def _cron(text: str) -> str:
    from cronsim import CronSim, CronSimError

    if re.search(r"(?i)LW|\dL|\wL$|#.*,|,.*#", " ".join(text.split()[2::2])):
        raise ValueError(f"`{text}` is a schedule that Dagster does not take. Leave out `LW`, `5L` and `#` in a list")
    if len(text.split()) == 5:
        with suppress(CronSimError):
            CronSim(text, datetime.now(UTC))
            return text
    raise ValueError(f'`{text}` is not a schedule. Write five cron fields, as in "0 5 * * *"')


Cron = Annotated[str, AfterValidator(_cron)]
