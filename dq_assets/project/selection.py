"""The tables and days that a command was asked about."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from dq_assets.errors import DqError
from dq_assets.ledger.claims import Claim
from dq_assets.partitions import days_between
from dq_assets.project.project import Project
from dq_assets.project.table import BrokenTable, Table, downstream


@dataclass(frozen=True)
class Selection:
    tables: Sequence[Table]  # In dependency order.
    first: date | None = None
    last: date | None = None
    resumes: Claim | None = None  # Of the days that are due, only those from `first` on that a fixed day has freed.
    broken: Sequence[BrokenTable] = ()  # Those that would have been among the tables.
    named: Collection[str] = ()  # The tables that were asked for by name.

    def named_days(self, table: Table) -> list[date | None]:
        """The named days that the table has. Today can be named, though it is not over."""
        if not table.partition:
            return [None]
        last = min(self.last or table.today() - timedelta(1), table.today(), table.partition.end or date.max)
        return list(days_between(max(self.first or date.min, table.partition.start), last))


def select(
    project: Project, names: Sequence[str], first: date | None, last: date | None, with_downstream: bool
) -> Selection:
    if first and last and last < first:
        raise DqError(f"--to {last} is before --from {first}.")
    chosen = {project.table(name).name for name in names} or set(project.tables)
    ordered = (
        downstream(project.tables, chosen) if with_downstream else [name for name in project.tables if name in chosen]
    )
    # A broken table's inputs are not known, so it may be downstream of any.
    broken = list(project.broken.values()) if with_downstream or not names else []
    tables = [project.tables[name] for name in ordered]
    selection = Selection(
        tables, first or (date.min if last else None), last, broken=broken, named=chosen if names else ()
    )
    daily = [table for table in selection.tables if table.partition and table.name in chosen]
    if selection.first and daily and not any(map(selection.named_days, daily)):
        raise no_such_day(daily[0])
    return selection


def one_partition(table: Table, day: date | None) -> date | None:
    if not table.partition:
        return None
    if day is None:
        raise DqError(
            f"{table.name} is daily. Name a day as its partition, as in `--partition {table.partition.start}`."
        )
    if not table.partition.covers(day):
        raise no_such_day(table)
    return day


def no_such_day(table: Table) -> DqError:
    assert table.partition
    last = min(table.partition.end or date.max, table.today())
    return DqError(
        f"{table.name} has no such day. Its days run from {table.partition.start} to {last}; "
        f"see `partition` in {table.path}."
    )
