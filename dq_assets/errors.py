"""The error that users see: where, what, and how to fix it."""

import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib import import_module
from typing import Any

from dq_assets.redaction import redact


class DqError(Exception):
    """A problem in the user's configuration or data. It is shown as it is, with no traceback."""

    def __init__(self, message: str, location: object = None) -> None:
        super().__init__(redact(f"{location}: {message}" if location else message))


class QueryError(DqError):
    """The engine could not run a query."""


@contextmanager
def located_at(location: object) -> Iterator[None]:
    """Adds the location to errors from code that does not know it."""
    try:
        yield
    except DqError as error:
        raise DqError(str(error), location) from None


def needs(module: str, extra: str) -> Any:
    """Imports a library that only an extra installs."""
    try:
        return import_module(module)
    except ImportError:
        from importlib.metadata import requires

        lines = requires("dq-assets") or ()
        packages = [line.partition(";")[0].strip() for line in lines if line.endswith(f'"{extra}"')]
        raise DqError(f"This needs the extra `{extra}`. Run `pip install {shlex.join(packages)}`.") from None


def did_you_mean(name: str, valid: Iterable[str]) -> str:
    """A hint that follows "unknown name": the closest valid name, or else the choices."""
    names = {str(choice).lower(): str(choice) for choice in valid}
    if close := get_close_matches(name.lower(), names, n=1):
        return f"Did you mean `{names[close[0]]}`?"
    if not names:
        return "There are none to choose from."
    return f"Choose from: {', '.join(list(names.values())[:30])}{', …' if len(names) > 30 else ''}."
