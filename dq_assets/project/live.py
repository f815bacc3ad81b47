"""A project for a process that outlives edits of its files: the portal, the sensors and `dq up`."""

import time
from pathlib import Path

from dq_assets.config.project import ProjectFolder, find_folder
from dq_assets.config.user_code import UserCode
from dq_assets.errors import DqError
from dq_assets.hashing import short_hash
from dq_assets.project.project import Project
from dq_assets.storage import stamp


class LiveProject:
    def __init__(self, root: str | Path | None) -> None:
        self._stamp = _stamp_of(folder := find_folder(root))  # First, so that an edit during the loading is seen.
        self.project, self.error = Project(folder.root), ""
        self.changed_at = time.monotonic()
        self._code = _code_stamp(self.project)

    def refresh(self) -> bool:
        """Whether the files had changed. While dq.yaml has a mistake, `project` is the last good one, with `error`."""
        stamps = _stamp_of(self.project.folder), _code_stamp(self.project)
        if stamps == (self._stamp, self._code):
            return False
        self._stamp, self.changed_at = stamps[0], time.monotonic()
        try:
            project = Project(self.project.folder.root)
            project.database  # noqa: B018  (opening it refuses another lake)
            self.project, self.error = project, ""
        except DqError as error:
            self.error = str(error)
        self._code = _code_stamp(self.project)
        return True


def _stamp_of(folder: ProjectFolder) -> str:
    return short_hash([(str(file), stamp(file)) for file in folder.definition_files()])


def _code_stamp(project: Project) -> str:
    """Builders, Python checks and their helpers can lie anywhere."""
    tables = project.tables.values()
    values = [value for table in tables for check in (*table.checks, *table.input_checks) for _, value in check]
    values += [table.python for table in tables]
    return short_hash([stamp(file) for code in values if isinstance(code, UserCode) for file in code.files])
