"""Adds files to a project."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from dq_assets.config.yaml_writer import write_new
from dq_assets.errors import DqError
from dq_assets.project.project import Project


def write_tables(project: Project, files: Mapping[Path, str]) -> None:
    """The files stay only if their tables load."""
    with on_trial(project, files):
        pass


@contextmanager
def on_trial(project: Project, files: Mapping[Path, str]) -> Iterator[Project]:
    """The project with these files, which are removed again if anything raises."""
    written = []
    try:
        for path, text in files.items():
            write_new(path, text)
            written.append(path)
        opened = Project(project.folder)
        for broken in opened.broken.values():
            if broken.path in files:
                raise DqError(broken.error)
        yield opened
    except BaseException:
        for path in written:
            path.unlink()
        raise
