"""Tells which days' sources have changed since their verdict."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date

from dq_assets.engines.duck import Engine
from dq_assets.errors import DqError
from dq_assets.ledger.records import Attempt
from dq_assets.pipeline.catalog import Table
from dq_assets.pipeline.origin import Origin
from dq_assets.pipeline.project import Project


def changed_days(project: Project, engine: Engine, table: Table, latest: Iterable[Attempt]) -> list[date | None]:
    changed, same = [], []
    with engine.tidy():
        origin = Origin(engine, table, project.folder.root)
        for attempt in latest:
            if attempt.outcome == "blocked" or attempt.signature == origin.signature(attempt.day):
                continue
            if not origin.located(attempt.day).files and not table.file.external:
                continue  # Sources are often archived once they are loaded.
            if _same_rows(origin, attempt):
                same.append(replace(attempt, signature=origin.signature(attempt.day)))
            else:
                changed.append(attempt.day)
    if same:
        project.attempts.save(same)  # So that the rows need not be compared again.
    return changed


def _same_rows(origin: Origin, attempt: Attempt) -> bool:
    try:
        return bool(attempt.digest and origin.located(attempt.day).files) and attempt.digest == origin.digest(
            attempt.day
        )
    except DqError:
        return False  # Running the day will say what is wrong.
