"""Python that a project names as `file.py:name`."""

import ast
import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from dq_assets.errors import DqError, nearest
from dq_assets.project.yaml_file import read_text


@dataclass(frozen=True)
class UserCode:
    path: Path = field(repr=False)  # So that moving a project does not count as editing it.
    name: str
    text: str

    @classmethod
    def find(cls, reference: str, base: Path, where: object = None) -> "UserCode":
        """Reads the file without running it."""
        file, _, name = reference.rpartition(":")
        if not file.endswith(".py") or not name.isidentifier():
            raise DqError(f"`{reference}` should look like `file.py:name`.", where)
        text = read_text(base / file, where)
        try:
            ast.parse(text)
        except SyntaxError as error:
            raise DqError(f"This is not valid Python: {error.msg}.", f"{base / file}:{error.lineno}") from None
        if name not in text:
            raise DqError(f"{file} does not define `{name}`.", where)
        return cls(base / file, name, text)

    @contextmanager
    def loaded(self) -> Iterator[Any]:
        """The named object. Whatever the user's code raises becomes an error with its file and line."""
        sys.path.insert(0, str(self.path.parent))  # So that it can import the files beside it.
        try:
            names = _run(self)
            if self.name not in names:
                raise DqError(f"`{self.name}` is not defined. {nearest(self.name, names)}", self.path)
            yield names[self.name]
        except DqError:
            raise
        except (Exception, SystemExit) as error:
            lines = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == str(self.path)]
            place = f"{self.path}:{lines[-1]}" if lines else self.path
            raise DqError(_described(error), place) from error
        finally:
            sys.path.remove(str(self.path.parent))


@dataclass(frozen=True)
class Given:
    """The same, where a Python caller passes the object itself."""

    value: Any

    @property
    def name(self) -> str:
        return str(getattr(self.value, "__name__", type(self.value).__name__))

    @contextmanager
    def loaded(self) -> Iterator[Any]:
        try:
            yield self.value
        except Exception as error:
            raise DqError(_described(error)) from error


def _described(error: BaseException) -> str:
    first_paragraph = str(error).split("\n\n")[0]
    return f"{type(error).__name__}: {first_paragraph}"


@lru_cache(maxsize=256)
def _run(code: UserCode) -> dict[str, Any]:
    return runpy.run_path(str(code.path))
