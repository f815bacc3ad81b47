"""Which days a run takes when none are named: the missing, the changed and the stale."""

from datetime import date

from dq_assets.engines.duck import Engine
from dq_assets.ledger.records import Partition
from dq_assets.pipeline.catalog import Table
from dq_assets.pipeline.changes import changed_days
from dq_assets.pipeline.project import Project
from dq_assets.pipeline.settle import settled
from dq_assets.pipeline.status import Board


def due_days(project: Project, engine: Engine, table: Table) -> list[date | None]:
    with settled(project, table):
        pass
    board = Board(project)
    known, days = board.partitions(table.name), table.days()
    due = {day for day in days if day not in known or _worth_another_try(board, table, known[day])}
    if table.file.source:
        due.update(changed_days(project, engine, table, [known[day].latest for day in days if day not in due]))
    if due and table.name in table.inputs:  # Each day is built from the one before.
        return list(days[min(map(days.index, due)) :])
    return [day for day in days if day in due]


def _worth_another_try(board: Board, table: Table, partition: Partition) -> bool:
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
            return edited or bool(board.changed_inputs(table, latest))
    return True
