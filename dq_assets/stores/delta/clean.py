"""Removes a table's files from the lake once their retention is over. What is current or awaits review stays."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from dq_assets import storage
from dq_assets.clock import now
from dq_assets.config.timing import Retention
from dq_assets.ledger.attempts import Attempts
from dq_assets.stores.delta.lake import Lake, attempt_of

_LONGEST_DRY_RUN = timedelta(days=1)


class Cleaner:
    """Each method returns how many it removed, or would remove."""

    def __init__(self, lake: Lake, ledger: Attempts, table: str, retention: Retention, dry_run: bool) -> None:
        self._lake, self._ledger, self._table, self._retention, self._dry_run = lake, ledger, table, retention, dry_run
        self._partitions = ledger.partitions(table)
        records = self._partitions.values()
        self._current = {attempt.id for record in records for attempt in (record.latest, record.published) if attempt}
        self._current |= {attempt.id for attempt in ledger.unreported(table) if attempt.outcome == "running"}

    def files(self) -> int:
        unused = self._lake.unused(self._table, self._retention.versions)
        cutoff = now() - self._retention.versions
        kept = {id_ for id_, replaced_at in self._replaced_at(map(attempt_of, unused)).items() if replaced_at > cutoff}
        expired = [file for file in unused if attempt_of(file) not in kept]
        if not self._dry_run:
            for file in expired:
                file.unlink(missing_ok=True)
        return len(expired)

    def folders(self) -> dict[str, int]:
        return {
            "staging_folders": self._expire(self._lake.staging(self._table, ""), self._retention.staging),
            "quarantine_folders": self._expire(self._lake.quarantine(self._table, ""), self._retention.versions),
        }

    def all_staging(self) -> int:
        """For a table that the ledger has no attempts of, while no one writes to it."""
        return self._remove(_folders_in(self._lake.staging(self._table, "")))

    def _expire(self, parent: Path, retention: timedelta) -> int:
        folders = {folder.name: folder for folder in _folders_in(parent) if folder.name not in self._current}
        replaced_at, cutoff = self._replaced_at(folders), now() - retention
        # One that the ledger does not know is a dry run's, which may still be going on.
        ended = {id_: replaced_at.get(id_) or _created_at(id_) + _LONGEST_DRY_RUN for id_ in folders}
        return self._remove([folder for id_, folder in folders.items() if ended[id_] <= cutoff])

    def _remove(self, folders: list[Path]) -> int:
        if not self._dry_run:
            for folder in folders:
                storage.remove_tree(folder)
        return len(folders)

    def _replaced_at(self, ids: Iterable[str]) -> dict[str, datetime]:
        """When the latest attempt at each one's partition began."""
        return {
            attempt.id: self._partitions[attempt.partition_key].latest.started
            for attempt in self._ledger.get(set(ids) - self._current)
            if attempt.partition_key in self._partitions
        }


def _folders_in(folder: Path) -> list[Path]:
    return list(folder.iterdir()) if folder.exists() else []


def _created_at(attempt_id: str) -> datetime:
    try:
        return datetime.fromtimestamp(int(attempt_id[:13], 16) / 1e6, UTC)
    except ValueError:  # Then it is not ours.
        return now()
