"""Tells which days' sources have changed since their verdict."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date

from dq_assets.engines.duck import Engine
from dq_assets.errors import DqError
from dq_assets.ledger.records import Attempt
from dq_assets.pipeline.catalog import Table
from dq_assets.pipeline.project import Project
from dq_assets.pipeline.running.origins import origin_of


def changed_days(project: Project, engine: Engine, table: Table, latest: Iterable[Attempt]) -> list[date | None]:
    external = table.file.external is not None
    changed, same = [], []
    unreadable: list[date | None] = []
    with engine.tidy():
        origin = origin_of(engine, table, project.folder.root)
        for attempt in latest:
            day = attempt.day
            if attempt.outcome == "blocked" or not table.covers(day):
                continue
            if external and attempt.config != table.config:  # An edit can change which rows are read.
                changed.append(day)
            elif attempt.signature != origin.signature(day):
                # A loaded day's source is often archived, or rolls out of an export. That changes nothing.
                keeps = not external and attempt.outcome == "published"
                try:
                    if origin.located(day).files and attempt.digest and attempt.digest == origin.digest(day):
                        same.append(replace(attempt, signature=origin.signature(day)))
                    elif not keeps or origin.has_rows(day):
                        changed.append(day)
                except DqError:
                    (unreadable if keeps else changed).append(day)
    if same:
        project.attempts.save(same)  # So that the rows need not be compared again.
    # One day is enough to tell of a broken file; it does not make the published days any worse.
    return changed or unreadable[-1:]
