"""Gives the engine a text file as plain UTF-8."""

import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path

from dq_assets.errors import DqError


@dataclass(frozen=True)
class File:
    path: Path  # On this machine, and unpacked.
    name: str  # As its owner knows it.


def not_in_encoding(path: object, encoding: str) -> DqError:
    return DqError(
        f"The file is not {encoding} text. Set `encoding`, for instance to cp1252 (Excel on Windows) or utf-16.", path
    )


def scratch_file(scratch: Path) -> Path:
    scratch.mkdir(parents=True, exist_ok=True)
    return scratch / uuid.uuid4().hex


def as_utf8(file: File, encoding: str, scratch: Path) -> Path:
    """The file itself where possible; else a copy."""
    if encoding == "utf-8":
        return file.path
    copy = scratch_file(scratch)
    try:
        with (
            file.path.open(encoding=encoding, newline="") as text,
            copy.open("w", encoding="utf-8", newline="") as target,
        ):
            shutil.copyfileobj(text, target)
    except UnicodeError:
        raise not_in_encoding(file.name, encoding) from None
    return copy
