"""Saves the tables' summaries, so that `dq status` need only read what has changed since."""

import math
import time
from collections.abc import Collection
from contextlib import suppress

from dq_assets.project.project import Project
from dq_assets.runs.record import refresh_views
from dq_assets.status.summaries import SummaryCache
from dq_assets.status.view import StatusView


def store_summaries(project: Project, names: Collection[str], seconds: float = math.inf) -> None:
    """Brings the file and the SQL views up to date for these tables, for about so long. No source is looked at."""
    deadline, cache, view = time.monotonic() + seconds, SummaryCache.load(project), StatusView(project)
    outdated = cache.outdated(project, names)
    for name, version in outdated.items():
        cache.update(project, view, name, version)
        refresh_views(project, view, [name])
        view.forget()
        if time.monotonic() > deadline:
            break
    if outdated or cache.entries.keys() - project.tables.keys():
        with suppress(OSError):  # A file that is cut short or cannot be written costs only time.
            cache.path(project).write_bytes(cache.to_json(project))
