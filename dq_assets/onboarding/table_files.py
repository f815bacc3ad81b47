"""Adds table files to a project, and writes types as they appear there."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlglot import exp

from dq_assets.config.yaml_writer import write_new
from dq_assets.errors import DqError
from dq_assets.project.project import Project
from dq_assets.sql import types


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


def type_text(type_: str) -> str:
    """The type as a person would write it, with no needless quotes around the names of fields."""
    stored = types.storable(type_)
    tree = types.tree(stored).copy()
    for field in tree.find_all(exp.Identifier):
        field.set("quoted", exp.to_identifier(field.name).quoted)
    with suppress(ValueError):
        if types.canonical(tree.sql("duckdb")) == stored:
            stored = tree.sql("duckdb")
    return stored if types.shape(stored) and "STRUCT" in stored else stored.lower()
