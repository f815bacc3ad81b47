"""Python that a project names as `file.py:name`."""

import ast
import importlib
import runpy
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

from dq_assets.config.python_imports import is_installed, local_modules
from dq_assets.config.yaml_reader import read_text
from dq_assets.errors import DqError, did_you_mean

_IMPORTING = threading.RLock()  # `sys.path` and `sys.modules` are the whole process's.


@dataclass(frozen=True)
class UserCode:
    path: Path = field(repr=False)
    name: str
    text: str
    helpers: tuple[tuple[str, str], ...] = field(repr=False)  # The name and text of each own module that it imports.
    files: tuple[Path, ...] = field(repr=False)  # Its own and theirs.

    @classmethod
    def find(cls, reference: str, base: Path, location: object = None) -> UserCode:
        """Reads the file without running it."""
        file, _, name = reference.rpartition(":")
        if not file.endswith(".py") or not name.isidentifier():
            raise DqError(f"`{reference}` should look like `file.py:name`.", location)
        text = read_text(base / file, location)
        try:
            ast.parse(text)
        except SyntaxError as error:
            raise DqError(f"This is not valid Python: {error.msg}.", f"{base / file}:{error.lineno}") from None
        if name not in text:
            raise DqError(f"{file} does not define `{name}`.", location)
        modules = local_modules(base / file)
        helpers = tuple((module, read_text(path)) for module, path in modules.items())
        return cls(base / file, name, text, helpers, (base / file, *modules.values()))

    @contextmanager
    def loaded(self) -> Iterator[Any]:
        """The named object. Whatever the user's code raises becomes an error with its file and line."""
        try:
            with _IMPORTING, self._isolated_imports():
                names = _run(self)
                if self.name not in names:
                    raise DqError(f"`{self.name}` is not defined. {did_you_mean(self.name, names)}", self.path)
                yield names[self.name]
        except DqError:
            raise
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == str(self.path)]
            raise DqError(_described(error), f"{self.path}:{lines[-1]}" if lines else self.path) from error

    @contextmanager
    def _isolated_imports(self) -> Iterator[None]:
        """Inside, a helper's name means this file's helper as it is now, whatever others have imported."""
        cached, helpers = _modules_of(self), {name.partition(".")[0] for name, _ in self.helpers}
        outer = {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in helpers}
        before, path, no_bytecode = set(sys.modules), list(sys.path), sys.dont_write_bytecode
        sys.modules.update(cached)
        sys.path.insert(0, str(self.path.parent))
        sys.dont_write_bytecode = True  # A cached file misses an edit of the same size within the same second.
        importlib.invalidate_caches()
        try:
            yield
        finally:
            for name in sys.modules.keys() - before:
                if name.partition(".")[0] in helpers or self._is_sibling(sys.modules[name]):
                    cached[name] = sys.modules.pop(name)
            sys.modules.update(outer)
            sys.path[:], sys.dont_write_bytecode = path, no_bytecode

    def _is_sibling(self, module: ModuleType | None) -> bool:
        """Whether the module is beside the file. This finds one that was imported by a computed name."""
        file = getattr(module, "__dict__", {}).get("__file__") or ""
        top = self.path.parent / getattr(module, "__name__", "").partition(".")[0]
        return file.startswith(str(top)) and not is_installed(file)


@dataclass(frozen=True)
class Given:
    """Like `UserCode`, for an object that a Python caller passes itself."""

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


@lru_cache(maxsize=256)
def _modules_of(code: UserCode) -> dict[str, ModuleType]:
    return {}
