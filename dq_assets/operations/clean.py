"""`dq clean`: removes what has been replaced for longer than its retention."""

from collections import Counter

from dq_assets.clock import now
from dq_assets.errors import DqError
from dq_assets.operations.config_changes import apply_config_changes
from dq_assets.project.drift import STATISTICS
from dq_assets.project.project import Project
from dq_assets.runs.recover import recovered
from dq_assets.stores.delta.clean import Cleaner


def clean(project: Project, dry_run: bool = False) -> dict[str, int]:
    """How many of each kind were removed, or would be."""
    if not dry_run and (problems := apply_config_changes(project)):
        raise DqError(problems[0])
    retention, ledger = project.folder.settings.retention, project.attempts
    removed = Counter({"lake_files": 0, "staging_folders": 0, "quarantine_folders": 0, "samples": 0})
    for table in project.tables.values():
        with recovered(project, table):
            removed.update(table.store.clean(ledger, retention, dry_run))
            removed["samples"] += ledger.forget_samples(table.name, now() - retention.samples, dry_run)
        with project.database.lock(table.name + STATISTICS):
            statistics = Cleaner(project.lake, ledger, table.name + STATISTICS, retention, dry_run)
            removed.update(lake_files=statistics.files(), staging_folders=statistics.all_staging())
    return dict(removed)
