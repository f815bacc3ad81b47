"""The portal's state: the project, which is reloaded when its files change, and its tables' summaries."""

import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from dq_assets.errors import DqError
from dq_assets.ledger.records import Attempt, Incident, Run
from dq_assets.operations import drift
from dq_assets.operations.waive import waive
from dq_assets.partitions import PartitionKey
from dq_assets.project.live import LiveProject
from dq_assets.project.project import Project
from dq_assets.project.selection import one_partition
from dq_assets.project.table import Table
from dq_assets.scheduler.readiness import is_slow_to_poll
from dq_assets.scheduler.resume import to_resume, unfinished
from dq_assets.status.summaries import SummaryCache, TableSummary


class NotFound(DqError):
    pass


class Portal:
    def __init__(self, root: str | Path | None, patience: float = 0.1) -> None:
        """A page spends about `patience` seconds on summaries that are out of date."""
        self.live, self._patience = LiveProject(root), patience
        self._cache, self._cache_lock = SummaryCache(with_details=True), threading.Lock()
        self._resuming = threading.Lock()

    @property
    def project(self) -> Project:
        return self.live.project

    def keep_fresh(self, stopped: threading.Event) -> None:
        """Reloads the project and updates the summaries until `stopped` is set."""
        while not stopped.is_set():
            with suppress(DqError, OSError):  # The next page will meet the same error, and show it.
                self.live.refresh()
                while not stopped.is_set() and self.summaries(0.2)[1]:
                    time.sleep(0.02)  # For pages to take the lock.
            stopped.wait(3)

    def summaries(self, seconds: float | None = None) -> tuple[dict[str, TableSummary], int]:
        """Returns the summaries by name, and how many are still missing or out of date."""
        project, deadline = self.project, time.monotonic() + (seconds or self._patience)
        files = {name for name, table in project.tables.items() if not is_slow_to_poll(table)}
        with self._cache_lock:
            summaries, pending = self._cache.refresh(project, files, deadline - time.monotonic())
        return dict(sorted((summary.table, summary) for summary in summaries)), pending

    def table(self, name: str) -> Table:
        try:
            return self.project.table(name)
        except DqError as error:
            raise NotFound(str(error)) from None

    def incident(self, id_: int) -> Incident:
        try:
            return drift.incident(self.project, id_)
        except DqError as error:
            raise NotFound(str(error)) from None

    def waive(self, table: Table, key: PartitionKey, reason: str, by: str, attempt: str | None) -> Attempt:
        """Call `resume` after the answer, since that takes long."""
        project, key = self.project, one_partition(table, key)
        with to_resume(project, table, key), project.engine() as engine:
            return waive(project, engine, table, key, reason, Run(job="dq_waive", user=by.strip() or "portal"), attempt)

    def resume(self) -> None:
        """Builds what waivers have freed, in another process: Dagster's runs are not safe in a server's threads."""
        tried: set[str] = set()
        with suppress(DqError, OSError):  # The claim stays in the ledger, for the next waiver, start or sensor tick.
            while waiting := self._unfinished_ids() - tried:
                if not self._resuming.acquire(blocking=False):
                    return  # The thread that has it looks again afterwards.
                try:
                    tried |= waiting
                    self._run_resume()
                finally:
                    self._resuming.release()

    def _unfinished_ids(self) -> set[str]:
        return {selection.resumes.id for selection in unfinished(self.project) if selection.resumes}

    def _run_resume(self) -> None:
        folder = self.project.folder
        (folder.state / "logs").mkdir(parents=True, exist_ok=True)
        with (folder.state / "logs" / "resume.log").open("wb") as log:
            arguments = [sys.executable, "-m", "dq_assets.cli", "resume", "--project", str(folder.root)]
            subprocess.run(arguments, stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=False)
