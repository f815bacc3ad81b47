"""The project as the portal sees it: read again when its files change."""

import subprocess
import sys
import threading
import time
from contextlib import suppress
from datetime import date
from pathlib import Path

from dq_assets.errors import DqError
from dq_assets.ledger.drift_records import Incident
from dq_assets.ledger.records import Attempt, Run
from dq_assets.operations import feedback
from dq_assets.operations.waive import waive
from dq_assets.project.live import LiveProject
from dq_assets.project.project import Project
from dq_assets.project.selection import one_partition
from dq_assets.project.table import Table
from dq_assets.scheduler.resume import to_resume, unfinished
from dq_assets.status.summaries import Summaries, Summary


class NotFound(DqError):
    pass


class Portal:
    def __init__(self, root: str | Path | None, patience: float = 0.1) -> None:
        """A page spends at most `patience` seconds on summaries that are out of date."""
        self.live, self._patience, self._summaries = LiveProject(root), patience, Summaries()
        self._resuming = threading.Lock()

    @property
    def project(self) -> Project:
        return self.live.project

    def keep_up(self, stopped: threading.Event) -> None:
        while not stopped.is_set():
            with suppress(DqError, OSError):  # The next page will meet the same, and say so.
                self.live.refresh()
                while not stopped.is_set() and self._summaries.of(self.project, 0.2)[1]:
                    time.sleep(0.02)
            stopped.wait(3)

    def summaries(self) -> tuple[dict[str, Summary], int]:
        return self._summaries.of(self.project, self._patience)

    def table(self, name: str) -> Table:
        try:
            return self.project.table(name)
        except DqError as error:
            raise NotFound(str(error)) from None

    def incident(self, id_: int) -> Incident:
        try:
            return feedback.incident(self.project, id_)
        except DqError as error:
            raise NotFound(str(error)) from None

    def waive(self, table: Table, day: date | None, reason: str, by: str, attempt: str | None) -> Attempt:
        """Call `resume` after the answer, since that takes long."""
        project, day = self.project, one_partition(table, day)
        with to_resume(project, table, day), project.engine() as engine:
            return waive(project, engine, table, day, reason, Run(job="dq_waive", user=by.strip() or "portal"), attempt)

    def resume(self) -> None:
        """Builds what waivers have freed, in another process: Dagster's runs are not safe in a server's threads."""
        tried: set[str] = set()
        with suppress(DqError, OSError):  # It stays written down, for the next waiver, start or sensor tick.
            while waiting := {each.resumes.id for each in unfinished(self.project) if each.resumes} - tried:
                if not self._resuming.acquire(blocking=False):
                    return  # The thread that has it looks again afterwards.
                try:
                    tried |= waiting
                    self._run("resume")
                finally:
                    self._resuming.release()

    def _run(self, command: str) -> None:
        folder = self.project.folder
        (folder.state / "logs").mkdir(parents=True, exist_ok=True)
        with (folder.state / "logs" / f"{command}.log").open("wb") as log:
            arguments = [sys.executable, "-m", "dq_assets.cli", command, "--project", str(folder.root)]
            subprocess.run(arguments, stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=False)
