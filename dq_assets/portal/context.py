"""The project as the portal sees it: read again when its files change."""

import threading
import time
from contextlib import suppress
from datetime import date
from pathlib import Path

from dq_assets.errors import DqError
from dq_assets.ledger.drift_records import Incident
from dq_assets.ledger.records import Attempt, Run
from dq_assets.pipeline.catalog import Table
from dq_assets.pipeline.following import incidents
from dq_assets.pipeline.insight.summaries import Summaries, Summary
from dq_assets.pipeline.project import Project
from dq_assets.pipeline.running.waiving import waive
from dq_assets.pipeline.selection import after_mending, one_partition


class NotFound(DqError):
    pass


class Portal:
    def __init__(self, root: str | Path | None, patience: float = 0.1) -> None:
        """A page spends at most `patience` seconds on summaries that are out of date."""
        self.project, self.broken, self._patience = Project(root), "", patience
        self._summaries, self._files = Summaries(), self._stamps()

    def reload(self) -> None:
        """While an edit is wrong, the last good project is shown, with the error."""
        if (files := self._stamps()) != self._files:
            self._files = files
            try:
                self.project, self.broken = Project(self.project.folder.root), ""
            except DqError as error:
                self.broken = str(error)

    def keep_up(self, stopped: threading.Event) -> None:
        while not stopped.is_set():
            with suppress(DqError, OSError):  # The next page will meet the same, and say so.
                self.reload()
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
            return incidents.incident(self.project, id_)
        except DqError as error:
            raise NotFound(str(error)) from None

    def waive(self, table: Table, day: date | None, reason: str, by: str, attempt: str | None) -> Attempt:
        with self.project.engine() as engine:
            run = Run(job="dq_waive", user=by.strip() or "portal")
            return waive(self.project, engine, table, one_partition(table, day), reason, run, attempt)

    def resume(self, table: Table, day: date | None) -> None:
        """Runs what a waived day had blocked. It takes long, so it comes after the answer."""
        from dq_assets.orchestration import runner

        runner.run(self.project, after_mending(self.project, table, day), lambda *_: None)

    def _stamps(self) -> list[tuple[Path, int]]:
        root = self.project.folder.root
        files = [
            *root.glob("dq*.yaml"),
            *(each for each in (root / "tables").rglob("[!.]*.*") if each.suffix != ".pyc"),
        ]
        return [(each, each.stat().st_mtime_ns) for each in sorted(files)]
