"""Adds files to a project."""

from collections.abc import Mapping
from pathlib import Path

from dq_assets.errors import DqError
from dq_assets.pipeline.project import Project
from dq_assets.project.writing import write_new


def write_tables(project: Project, files: Mapping[Path, str]) -> Path:
    """The files stay only if the project loads with them. Returns the last."""
    done = []
    try:
        for path, text in files.items():
            write_new(path, text)
            done.append(path)
        Project(project.folder.root)
    except DqError:
        for path in done:
            path.unlink()
        raise
    return done[-1]
