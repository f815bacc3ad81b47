"""A table's `freshness.due` as a Dagster freshness policy."""

from datetime import timedelta
from functools import cache

import dagster as dg

from dq_assets.config.calendar import WEEKDAYS
from dq_assets.partitions import Daily, Unpartitioned
from dq_assets.project.project import Project
from dq_assets.project.table import Table

_LONGEST_WINDOW = timedelta(hours=24)  # Dagster allows none that is longer than from one deadline to the next.
_cron_policy = cache(dg.FreshnessPolicy.cron)  # It takes 5 ms to validate one.


def freshness_policy(project: Project, table: Table) -> dg.FreshnessPolicy | None:
    """None where a cron string cannot say when data is due, so that Dagster would fail a table that is on time."""
    due, scheme = table.file.freshness.due, table.scheme
    if due is None:
        return None
    if isinstance(scheme, Unpartitioned):
        return _cron_policy(f"{due.minute} {due.hour} * * *", _LONGEST_WINDOW, table.timezone)
    if not isinstance(scheme, Daily) or scheme.end or scheme.timezone != table.timezone:
        return None
    # A day that is closed upstream is closed here too, and may never be materialized.
    calendars = [upstream.partition for upstream in _with_ancestors(project, table) if upstream.partition]
    open_days = [index for index, day in enumerate(WEEKDAYS) if all(day in calendar.days for calendar in calendars)]
    if not open_days or any(calendar.holidays for calendar in calendars):
        return None
    weekdays = ",".join(str((index + 2) % 7) for index in open_days)  # Monday's data is due on cron's day 2.
    since_midnight = timedelta(hours=due.hour + 1, minutes=due.minute)  # An hour more, for when the clocks go back.
    return _cron_policy(f"{due.minute} {due.hour} * * {weekdays}", min(since_midnight, _LONGEST_WINDOW), table.timezone)


def _with_ancestors(project: Project, table: Table) -> list[Table]:
    names = [table.name]
    for name in names:  # The list grows as it is read.
        names += [upstream for upstream in project.tables[name].inputs if upstream not in names]
    return [project.tables[name] for name in names]
