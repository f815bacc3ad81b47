"""Printing. Users' text is never read as markup or as terminal codes.

Rich is imported only when it is needed, since `--help` and `--json` are quicker without it.
"""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from dq_assets.results import plain

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

_COLOURS = {
    **dict.fromkeys(("green", "pass"), "green"),
    **dict.fromkeys(("yellow", "warn"), "yellow"),
    **dict.fromkeys(("red", "fail", "error", "broken"), "bold red"),
    **dict.fromkeys(("blocked", "missing", "late", "no_data"), "magenta"),
    **dict.fromkeys(("stale", "partial"), "cyan"),
    "closed": "dim",
}


def print_json(value: Any) -> None:
    print(json.dumps(plain(value), indent=2))


def console(stderr: bool = False) -> Console:
    from rich.console import Console

    piped = not (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=200 if piped else None)


def _text(value: object, style: str = "") -> Text:
    from rich.text import Text

    if isinstance(value, Text):
        return value
    return Text(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: f"\\x{ord(match[0]):02x}", str(value)), style)


def say(*parts: object, stderr: bool = False) -> None:
    console(stderr).print(_text(" ").join(map(_text, parts)), soft_wrap=True)


def lit(state: str, text: str | None = None) -> Text:
    """The text, or else the state, in the state's colour."""
    return _text(text or state, _COLOURS.get(state, ""))


def sample_line(row: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={'NULL' if value is None else value}" for name, value in list(row.items())[:8])


def print_table(columns: Sequence[str], rows: Sequence[Sequence[Any]], null: str = "") -> None:
    from rich.table import Table

    table = Table(box=None, pad_edge=False, header_style="bold")
    for index, name in enumerate(columns):
        numeric = any(isinstance(row[index], int | float) for row in rows)
        table.add_column(_text(name), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(_text(null if cell is None else cell) for cell in row))
    console().print(table)
