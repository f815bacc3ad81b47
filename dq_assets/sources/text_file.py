"""Gives the engine a text file as plain UTF-8."""

import io
import lzma
import shutil
import uuid
import zipfile
import zlib
from pathlib import Path

from dq_assets.errors import DqError
from dq_assets.sources.locate import COMPRESSED


def not_in_encoding(path: object, encoding: str) -> DqError:
    return DqError(
        f"The file is not {encoding} text. Set `encoding`, for instance to cp1252 (Excel on Windows) or utf-16.", path
    )


def scratch_file(scratch: Path) -> Path:
    scratch.mkdir(parents=True, exist_ok=True)
    return scratch / uuid.uuid4().hex


def as_utf8(path: Path, encoding: str, scratch: Path) -> Path:
    """The file itself where possible; else an unpacked copy."""
    if encoding == "utf-8" and path.suffix.lower() not in COMPRESSED:
        return path
    from fsspec.compression import compr
    from fsspec.utils import infer_compression

    copy = scratch_file(scratch)
    try:
        with path.open("rb") as packed, copy.open("w", encoding="utf-8", newline="") as target:
            shutil.copyfileobj(
                io.TextIOWrapper(compr[infer_compression(path.name)](packed, mode="r"), encoding, newline=""), target
            )
    except UnicodeError:
        raise not_in_encoding(path, encoding) from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise DqError(f"The file cannot be unpacked: {error}. Is it whole?", path) from None
    return copy
