"""The partitions that a command runs: those that it names, those that are due, or those that it resumes."""

from dq_assets.engines.engine import Engine
from dq_assets.partitions import PartitionKey, in_order
from dq_assets.project.project import Project
from dq_assets.project.selection import Selection
from dq_assets.project.table import Table
from dq_assets.runs.execute import disproven_keys
from dq_assets.runs.recover import recover
from dq_assets.scheduler.plan import due_keys, keys_with_data
from dq_assets.sources.registry import open_source
from dq_assets.status.view import StatusView


def keys_to_run(project: Project, engine: Engine, selection: Selection, table: Table) -> list[PartitionKey]:
    view = StatusView(project)
    view.pin(table.name, recover(project, table))
    if selection.resumes:
        return _resumed(project, engine, view, selection, table)
    whole = view.partitions(table.name).get(None)
    if whole and whole.altered and table.name in selection.named:
        return [None]  # Even if it was rolled back: no partition can be named to say so.
    return selection.keys(table) if selection.first else _due(project, engine, view, table)


def _resumed(
    project: Project, engine: Engine, view: StatusView, selection: Selection, table: Table
) -> list[PartitionKey]:
    """Those that waited for the partition which was waived or rolled back."""
    if table is selection.tables[0] and not table.reads_itself:
        return []
    fixed = selection.first
    waited = {key for key, status in view.statuses(table.name).items() if status.state in ("blocked", "stale")}
    due = [key for key in _due(project, engine, view, table) if not (fixed and key and key < fixed)]
    # One that was never tried goes too, if the fixed one was all that it lacked.
    return [key for key in due if key in waited or (key in (fixed, None) and not view.gate_result(table, key).blockers)]


def _due(project: Project, engine: Engine, view: StatusView, table: Table) -> list[PartitionKey]:
    if not table.source:
        return due_keys(project, view, table, None, keys_with_data(project, view, table, None), unattended=False)
    with engine.scope():
        source, partitions = open_source(engine, table.source), view.partitions(table.name)
        source.check_present(any(partition.published for partition in partitions.values()))
        due = due_keys(project, view, table, source, keys_with_data(project, view, table, source), unattended=False)
        return in_order({*due, *disproven_keys(project, engine, table, source, partitions)})
