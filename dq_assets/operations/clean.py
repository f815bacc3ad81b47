"""`dq clean`: removes what has been replaced for longer than its retention. What is current or awaits review stays."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from dq_assets import storage
from dq_assets.clock import now
from dq_assets.errors import DqError
from dq_assets.operations.config_changes import follow_files
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.runs.recover import recovered
from dq_assets.status.drift import STATISTICS
from dq_assets.stores.delta.lake import attempt_of


def clean(project: Project, dry_run: bool = False) -> dict[str, int]:
    """How many of each kind were removed, or would be."""
    removed = Counter({"lake_files": 0, "staging_folders": 0, "quarantine_folders": 0, "samples": 0})
    for problem in () if dry_run else follow_files(project):
        raise DqError(problem)
    for table in project.tables.values():
        with recovered(project, table):
            removed.update(_clean(project, table, dry_run))
        with project.database.lock(name := table.name + STATISTICS):
            removed["lake_files"] += _unlink(
                project.lake.unused(name, project.folder.settings.retention.versions), dry_run
            )
            removed["staging_folders"] += _remove(_inside(project.lake.staging(name, "")), dry_run)
    return dict(removed)


def _clean(project: Project, table: Table, dry_run: bool) -> dict[str, int]:
    lake, keep = project.lake, project.folder.settings.retention
    partitions = project.attempts.partitions(table.name)
    current = {each.id for partition in partitions.values() for each in (partition.latest, partition.published) if each}
    current |= {each.id for each in project.attempts.unreported(table.name) if each.outcome == "running"}

    def replaced(ids: Iterable[str]) -> dict[str, datetime]:
        """When the attempt that now stands in the place of each began."""
        found = project.attempts.get(set(ids) - current)
        return {
            each.id: partitions[each.partition_key].latest.started for each in found if each.partition_key in partitions
        }

    def expired(parent: Path, retention: timedelta) -> list[Path]:
        folders = {each.name: each for each in _inside(parent) if each.name not in current}
        since = replaced(folders)
        # One that the ledger does not know is a dry run's, which may still be going on.
        return [
            each
            for name, each in folders.items()
            if since.get(name, _made_at(name) + timedelta(1)) <= now() - retention
        ]

    unused = [] if table.file.external else lake.unused(table.name, keep.versions)
    kept = {id_ for id_, at in replaced(map(attempt_of, unused)).items() if at > now() - keep.versions}
    return {
        "lake_files": _unlink([each for each in unused if attempt_of(each) not in kept], dry_run),
        "staging_folders": _remove(expired(lake.staging(table.name, ""), keep.staging), dry_run),
        "quarantine_folders": _remove(expired(lake.quarantine(table.name, ""), keep.versions), dry_run),
        "samples": project.attempts.forget_samples(table.name, now() - keep.samples, dry_run),
    }


def _inside(folder: Path) -> list[Path]:
    return list(folder.iterdir()) if folder.exists() else []


def _made_at(id_: str) -> datetime:
    try:
        return datetime.fromtimestamp(int(id_[:13], 16) / 1e6, UTC)
    except ValueError:  # Then it is not ours.
        return now()


def _remove(folders: list[Path], dry_run: bool) -> int:
    for folder in () if dry_run else folders:
        storage.remove_tree(folder)
    return len(folders)


def _unlink(files: list[Path], dry_run: bool) -> int:
    for file in () if dry_run else files:
        file.unlink(missing_ok=True)
    return len(files)
