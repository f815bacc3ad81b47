"""The Dagster instance that holds a project's runs."""

import os
from contextlib import suppress
from pathlib import Path

import dagster as dg

from dq_assets.hashing import short_hash
from dq_assets.orchestration import compat
from dq_assets.project.project import Project

_SETTINGS = """\
telemetry:
  enabled: false
nux:
  enabled: false
run_monitoring:
  enabled: true
concurrency:
  runs:
    max_concurrent_runs: {runs}
"""


def dagster_home(project: Project) -> Path:
    """`DAGSTER_HOME` if the team has one, else a folder in the project."""
    if given := os.environ.get("DAGSTER_HOME"):
        return _safe_in_urls(Path(given).expanduser().resolve())
    home = project.folder.state / "dagster"
    home.mkdir(parents=True, exist_ok=True)
    if not (home / "dagster.yaml").exists():
        (home / "dagster.yaml").write_text(_SETTINGS.format(runs=min(4, os.cpu_count() or 2)))
    return _safe_in_urls(home)


def _safe_in_urls(home: Path) -> Path:
    """Dagster puts its home in SQLAlchemy URLs unescaped, so a folder such as `feature%2Fx` is reached by a link."""
    if not set("%?") & set(str(home)):
        return home
    link = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "dq-assets", short_hash(str(home)))
    link.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        link.symlink_to(home, target_is_directory=True)
    return link


def open_instance(project: Project) -> dg.DagsterInstance:
    home = dagster_home(project)
    with project.database.lock("dagster"):  # Two processes cannot both create its databases.
        return compat.instance_at(home)
