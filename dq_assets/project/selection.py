"""The tables and partitions that a command was asked about."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date

from dq_assets.errors import DqError
from dq_assets.ledger.claims import Claim
from dq_assets.partitions import PartitionKey
from dq_assets.project.project import Project
from dq_assets.project.table import BrokenTable, Table, downstream


@dataclass(frozen=True)
class Selection:
    tables: Sequence[Table]  # In dependency order.
    first: date | None = None
    last: date | None = None
    resumes: Claim | None = None  # Of what is due, only that from `first` on which a fixed partition has freed.
    broken: Sequence[BrokenTable] = ()  # Those that would have been among the tables.
    named: Collection[str] = ()  # The tables that were asked for by name.

    def keys(self, table: Table) -> list[PartitionKey]:
        """The table's partitions from `first` to `last`. One that is not over can be named too."""
        return table.scheme.keys(self.first, self.last)


def select(
    project: Project, names: Sequence[str], first: date | None, last: date | None, with_downstream: bool
) -> Selection:
    if first and last and last < first:
        raise DqError(f"--to {last} is before --from {first}.")
    chosen = {project.table(name).name for name in names} or set(project.tables)
    included = set(downstream(project.tables, chosen)) if with_downstream else chosen
    tables = [table for table in project.tables.values() if table.name in included]
    # A broken table's inputs are not known, so it may be downstream of any.
    broken = list(project.broken.values()) if with_downstream or not names else []
    if last and not first:
        first = date.min
    selection = Selection(tables, first, last, broken=broken, named=chosen if names else ())
    partitioned = [table for table in tables if table.partition and table.name in chosen]
    if first and partitioned and not any(map(selection.keys, partitioned)):
        raise _no_such_partition(partitioned[0])
    return selection


def one_partition(table: Table, key: PartitionKey) -> PartitionKey:
    if not table.partition:
        return None
    if key is None:
        raise DqError(
            f"{table.name} is daily. Name a day as its partition, as in `--partition {table.partition.start}`."
        )
    if not table.covers(key):
        raise _no_such_partition(table)
    return key


def _no_such_partition(table: Table) -> DqError:
    assert table.partition
    last = min(table.partition.end or date.max, table.today())
    return DqError(
        f"{table.name} has no such day. Its days run from {table.partition.start} to {last}; "
        f"see `partition` in {table.path}."
    )
