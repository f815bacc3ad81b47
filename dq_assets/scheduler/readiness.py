"""What the sensor finds at a table's source: the partitions that are due, and those whose data is still arriving."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import timedelta

from dq_assets.engines.engine import Engine
from dq_assets.partitions import PartitionKey
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.scheduler.plan import due_keys, is_due
from dq_assets.sources.registry import open_source, source_type
from dq_assets.status.view import StatusView

_QUERY_SECONDS = 30  # For a database to answer, unless the table has a `timeout`.


@dataclass
class Readiness:
    due: list[PartitionKey] = field(default_factory=list)
    arriving: dict[PartitionKey, str] = field(default_factory=dict)  # Those still changing, each with its signature.


def readiness(project: Project, view: StatusView, table: Table, seen: Collection[str]) -> Readiness:
    """`seen` holds the signatures that were arriving at the last tick. It can take as long as the source does."""
    keys = table.scheme.keys()
    if not table.source:
        return Readiness(due_keys(project, view, table, None, keys, unattended=True))
    with project.engine() as engine:
        seconds = table.file.timeout.total_seconds() if table.file.timeout else _QUERY_SECONDS
        source, partitions = open_source(engine, table.source, timeout=seconds), view.partitions(table.name)
        source.check_present(any(partition.published for partition in partitions.values()))
        arriving = {}
        for key in keys:
            latest = partitions[key].latest if key in partitions else None
            differs = not latest or latest.signature != source.signature(key)
            if (differs or is_due(view, table, key, unattended=True)) and source.exists(key):
                is_first = not (latest and latest.light)
                if not source.is_complete(key, is_first, seen, _settle(project, table)):
                    arriving[key] = source.signature(key)
        at_rest = [key for key in keys if key not in arriving]  # Rows are read only from those.
        return Readiness(due_keys(project, view, table, source, at_rest, unattended=True), arriving)


def is_slow_to_poll(table: Table) -> bool:
    return bool(table.source and not source_type(table.source).is_cheap_to_poll)


def is_arriving(project: Project, engine: Engine, table: Table, key: PartitionKey) -> bool:
    """Whether the partition's files are still being written."""
    if not table.source or is_slow_to_poll(table):
        return False
    source = open_source(engine, table.source)
    return source.exists(key) and not source.is_complete(key, True, [source.signature(key)], _settle(project, table))


def _settle(project: Project, table: Table) -> timedelta:
    settle = table.file.freshness.settle
    return project.folder.settings.sensors.settle if settle is None else settle
