"""The attempts of one batch as they go from step to step, and how each of them ends."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from dq_assets import privacy
from dq_assets.clock import now
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.ledger.records import Attempt, Outcome
from dq_assets.partitions import PartitionKey
from dq_assets.project.table import Table
from dq_assets.results import Result, light_of
from dq_assets.runs.timeout import deadline


class Progress:
    def __init__(self, engine: Engine, table: Table, started: Sequence[Attempt]) -> None:
        self._engine, self._table = engine, table
        self.attempts = {attempt.partition_key: replace(attempt, started=now()) for attempt in started}

    def running(self) -> list[PartitionKey]:
        return [key for key, attempt in self.attempts.items() if attempt.outcome == "running"]

    def update(self, key: PartitionKey, **fields: Any) -> None:
        self.attempts[key] = replace(self.attempts[key], **fields)

    def add(self, key: PartitionKey, *new: Result) -> None:
        results = (*self.attempts[key].results, *new)
        findings = tuple(result.name for result in results if result.failed)
        waived = any(result.waived for result in results)
        self.update(key, results=results, findings=findings, waived=waived, light=light_of(results))

    def end(self, key: PartitionKey, outcome: Outcome, message: str, **fields: Any) -> None:
        self.update(key, outcome=outcome, ended=now(), message=message, **fields)
        if outcome != "withheld":
            self._table.store.discard(self.attempts[key].id)
            self.update(key, staging=None, quarantined=0)
        if outcome in ("closed", "missing"):
            self.update(key, light=None, results=(), findings=())

    def fail(self, keys: Sequence[PartitionKey], error: Exception) -> None:
        for key in keys:
            self.end(key, "error", privacy.message_of(error, self._table.sensitive), light="red")

    def time_limit(self, keys: Sequence[PartitionKey]) -> AbstractContextManager[None]:
        timeout = self._table.file.timeout if keys else None
        left = sum(timeout.total_seconds() - self.attempts[key].seconds for key in keys) if timeout else 0
        return deadline(self._engine, timeout, left)

    def run_step(self, step: Callable[[PartitionKey], None]) -> None:
        """Takes each running partition through a step. An error ends that partition alone."""
        for key in self.running():
            began = time.perf_counter()
            try:
                with self.time_limit([key]):
                    step(key)
            except (DqError, OSError) as error:
                self.fail([key], error)
            self.update(key, seconds=self.attempts[key].seconds + time.perf_counter() - began)
