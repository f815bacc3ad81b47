"""The attempts of one batch as they go from step to step, and how each of them ends."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import date
from typing import Any

from dq_assets import privacy
from dq_assets.clock import now
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.ledger.records import Attempt, Outcome
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.results import Result, light_of
from dq_assets.runs.timeout import deadline

Day = date | None


class Progress:
    def __init__(self, project: Project, engine: Engine, table: Table, started: Sequence[Attempt]) -> None:
        self._lake, self._engine, self._table = project.lake, engine, table
        self.attempts = {each.partition_key: replace(each, started=now()) for each in started}

    def running(self) -> list[Day]:
        return [day for day, attempt in self.attempts.items() if attempt.outcome == "running"]

    def note(self, day: Day, **fields: Any) -> None:
        self.attempts[day] = replace(self.attempts[day], **fields)

    def add(self, day: Day, *results: Result) -> None:
        found = (*self.attempts[day].results, *results)
        failed, waived = tuple(each.name for each in found if each.failed), any(each.waived for each in found)
        self.note(day, results=found, findings=failed, waived=waived, light=light_of(found))

    def end(self, day: Day, outcome: Outcome, message: str, **fields: Any) -> None:
        self.note(day, outcome=outcome, ended=now(), message=message, **fields)
        if outcome != "withheld":
            self._lake.abandon(self._table.name, self.attempts[day].id)
            self.note(day, staging=None, quarantined=0)
        if outcome in ("closed", "missing"):
            self.note(day, light=None, results=(), findings=())

    def fail(self, day: Day, error: Exception) -> None:
        self.end(day, "error", privacy.message_of(error, self._table.sensitive), light="red")

    def time_limit(self, days: Sequence[Day]) -> AbstractContextManager[None]:
        timeout = self._table.file.timeout if days else None
        left = sum(timeout.total_seconds() - self.attempts[day].seconds for day in days) if timeout else 0
        return deadline(self._engine, timeout, left)

    def each(self, step: Callable[[Day], None]) -> None:
        """Takes each open day through a step. One day's error ends that day alone."""
        for day in self.running():
            began = time.perf_counter()
            try:
                with self.time_limit([day]):
                    step(day)
            except (DqError, OSError) as error:
                self.fail(day, error)
            self.note(day, seconds=self.attempts[day].seconds + time.perf_counter() - began)
