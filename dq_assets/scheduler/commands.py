"""The days of a table that a command runs: those that it names, those that are due, or those that it resumes."""

from datetime import date

from dq_assets.engines.engine import Engine
from dq_assets.project.project import Project
from dq_assets.project.selection import Selection
from dq_assets.project.table import Table
from dq_assets.runs.execute import disproven_days
from dq_assets.runs.recover import settle
from dq_assets.scheduler.plan import days_with_data, due_days
from dq_assets.sources.database_source import origin_of
from dq_assets.status.view import StatusView


def days_to_run(project: Project, engine: Engine, selection: Selection, table: Table) -> list[date | None]:
    view = StatusView(project)
    view.pin(table.name, settle(project, table))
    whole = view.partitions(table.name).get(None)
    if whole and whole.altered and table.name in selection.named and not selection.resumes:
        return [None]  # Even if it was rolled back: no day can be named to say so.
    if not selection.resumes:
        return selection.named_days(table) if selection.first else _due(project, engine, view, table)
    if table is selection.tables[0] and table.name not in table.inputs:
        return []
    fixed = selection.first
    waited = {day for day, standing in view.statuses(table.name).items() if standing.state in ("blocked", "stale")}
    due = [day for day in _due(project, engine, view, table) if not (fixed and day and day < fixed)]
    # A day that was never tried goes too, if the fixed one was all that it lacked.
    return [day for day in due if day in waited or (day in (fixed, None) and not view.gate_result(table, day).blockers)]


def _due(project: Project, engine: Engine, view: StatusView, table: Table) -> list[date | None]:
    if not table.file.source:
        return due_days(project, view, table, None, days_with_data(view, table, project.tables, None), unattended=False)
    with engine.scope():
        origin, known = origin_of(engine, table, project.folder.root), view.partitions(table.name)
        origin.check_present(known)
        days = days_with_data(view, table, project.tables, origin)
        due = {*due_days(project, view, table, origin, days, unattended=False)}
        due.update(disproven_days(project, engine, origin, known) if table.file.external else ())
    return sorted(due, key=str)
