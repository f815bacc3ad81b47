"""Files on this machine: scratch files, and UTF-8 copies of text in other encodings."""

import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path

from dq_assets.errors import DqError


@dataclass(frozen=True)
class LocalFile:
    path: Path  # On this machine, and unpacked.
    name: str  # As its owner knows it.


def not_in_encoding(path: object, encoding: str) -> DqError:
    return DqError(
        f"The file is not {encoding} text. Set `encoding`, for instance to cp1252 (Excel on Windows) or utf-16.", path
    )


def scratch_file(scratch: Path) -> Path:
    scratch.mkdir(parents=True, exist_ok=True)
    return scratch / uuid.uuid4().hex


def as_utf8(file: LocalFile, encoding: str, scratch: Path) -> Path:
    """The file itself where possible; else a copy."""
    if encoding == "utf-8":
        return file.path
    copy = scratch_file(scratch)
    try:
        with file.path.open(encoding=encoding, newline="") as text, copy.open("w", encoding="utf-8", newline="") as out:
            shutil.copyfileobj(text, out)
    except UnicodeError:
        raise not_in_encoding(file.name, encoding) from None
    return copy
