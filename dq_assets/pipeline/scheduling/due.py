"""Which days a run takes when none are named: the missing, the changed and the stale."""

from collections.abc import Sequence
from datetime import date

from dq_assets.engines.duck import Engine
from dq_assets.errors import DqError
from dq_assets.ledger.records import Partition, Run
from dq_assets.pipeline.catalog import Table
from dq_assets.pipeline.project import Project
from dq_assets.pipeline.running.changes import changed_days
from dq_assets.pipeline.running.origins import origin_of
from dq_assets.pipeline.running.path import audit_if_changed
from dq_assets.pipeline.settle import settled
from dq_assets.pipeline.status import Board

_LONG_AGO = 60  # Days.


def due_days(project: Project, engine: Engine, table: Table) -> list[date | None]:
    with settled(project, table):
        pass
    for name in table.inputs:
        audit_if_changed(project, engine, project.tables[name], Run(job="dq run"))
    board = Board(project)
    known, days = board.partitions(table.name), _while_there_is_data(project, engine, board, table)
    due = {day for day in days if day not in known or worth_another_try(board, table, known[day])}
    if table.file.source:
        due.update(changed_days(project, engine, table, [known[day].latest for day in days if day not in due]))
    if due and table.name in table.inputs:  # Each day is built from the one before.
        return list(days[min(map(days.index, due)) :])
    return [day for day in days if day in due]


def _while_there_is_data(project: Project, engine: Engine, board: Board, table: Table) -> Sequence[date | None]:
    """The table's days. If its data ended long ago, as an archive's does, the years since are not tried one by one."""
    days, known = table.days(), board.partitions(table.name)
    if len(days) <= _LONG_AGO or any(day in known for day in days[-_LONG_AGO:]):
        return days
    with engine.tidy():
        origin = origin_of(engine, table, project.folder.root) if table.file.source else None
        daily = [
            name
            for name, use in table.inputs.items()
            if use.feeds and name != table.name and project.tables[name].partition
        ]

        def has_data(day: date | None) -> bool:
            return day in known or (
                origin.has_rows(day) if origin else all(day in board.partitions(name) for name in daily)
            )

        try:
            empty = next((count for count, day in enumerate(reversed(days)) if has_data(day)), len(days) - 1)
        except DqError:  # The run will say what is wrong with the source.
            empty = len(days) - 1
    return days[: len(days) - empty] if empty > _LONG_AGO else days


def worth_another_try(board: Board, table: Table, partition: Partition) -> bool:
    latest = partition.latest
    edited = latest.config != table.config
    match latest.outcome:
        case "blocked":
            return board.clearance(table, latest.day).blockers != latest.blockers
        case "published":
            # An edit does not rebuild history by itself: past days are rebuilt by naming them.
            return (
                not partition.published or (edited and not table.partition) or bool(board.changed_inputs(table, latest))
            )
        case "withheld" | "closed" | "missing":
            # A reference reads every day of its parent, so any of them can mend it.
            parents = [each.published for name in table.read_whole for each in board.partitions(name).values()]
            mended = (
                any(each and each.ended and each.ended > latest.started for each in parents) and latest.light == "red"
            )
            return edited or mended or bool(board.changed_inputs(table, latest))
    return True
