"""Writes a table's file as a person would: short lines, and comments."""

import json
import re
import textwrap
from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

from dq_assets.errors import DqError

_WIDTH = 118
_PLAIN = re.compile(r"(?!(?i:null|true|false|yes|no|on|off)$)(?:[A-Za-z_][\w./-]*|-?(?:0|[1-9]\d*)(?:\.\d+)?%?)", re.A)


def flow(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{flow(key)}: {flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(flow, value)) + "]"
    if isinstance(value, date | Decimal):
        return str(value)
    return value if isinstance(value, str) and _PLAIN.fullmatch(value) else json.dumps(value, ensure_ascii=False)


def comment(text: str, indent: str = "") -> list[str]:
    printable = "".join(char if char.isprintable() else " " for char in text)
    return textwrap.wrap(printable, _WIDTH, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ")


def table_text(
    keys: Mapping[str, Any], checks: Sequence[tuple[Mapping[str, Any], str]], notes: Mapping[str, str]
) -> str:
    """`notes` has a comment for some of the keys, and under "" for the file. Each check comes with its own."""
    lines = comment(notes.get("", ""))
    for key, value in keys.items():
        lines += comment(notes.get(key, ""))
        line = f"{key}: {flow(value)}"
        if len(line) > _WIDTH and isinstance(value, Mapping):
            lines += [f"{key}:", *(f"  {flow(name)}: {flow(item)}" for name, item in value.items())]
        elif isinstance(value, list) and value and all(isinstance(item, Mapping) for item in value):
            lines += [f"{key}:", *(f"  - {flow(item)}" for item in value)]
        else:
            lines.append(line)
    lines += ["checks:"] if checks else []
    for check, why in checks:
        lines += [*comment(why, "  "), f"  - {flow(check)}"]
    return "\n".join(lines) + "\n"


def write_new(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        message = "This file is there already, and is never overwritten. Move it, or choose another name."
        raise DqError(message, path) from None
