"""Unpacks compressed files and archives, whole or not at all."""

import bz2
import gzip
import lzma
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from dq_assets.errors import DqError
from dq_assets.sources.formats.text_file import scratch_file


def _zstd(file: Path) -> Any:
    import pyarrow as pa  # Unlike `zstandard`, it raises on a stream that is truncated.

    return pa.input_stream(str(file), compression="zstd")


_OPENERS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zst": _zstd}
ZIP = ".zip"
COMPRESSED = (*_OPENERS, ZIP)


def unpacked(file: Path, scratch: Path) -> Path:
    """The file itself, unless it is compressed."""
    if not (opener := _OPENERS.get(file.suffix.lower())):
        return file
    with _unpacking(file), opener(file) as stream:
        return _copied(stream, scratch)


def members(archive: Path, scratch: Path) -> dict[str, Path]:
    """A copy of each file in a zip archive, by its name there. The names never become paths."""
    with _unpacking(archive), zipfile.ZipFile(archive) as opened:
        entries = [entry for entry in opened.infolist() if not entry.is_dir()]
        if len({entry.filename for entry in entries}) < len(entries):
            raise DqError("The archive holds two files of one name. Pack it again.", archive)
        copies = {}
        for entry in entries:
            with opened.open(entry) as stream:
                copies[entry.filename] = _copied(stream, scratch)
        return copies


def _copied(stream: IO[bytes], scratch: Path) -> Path:
    with (copy := scratch_file(scratch)).open("wb") as target:
        shutil.copyfileobj(stream, target, 2**20)
    return copy


@contextmanager
def _unpacking(file: Path) -> Iterator[None]:
    try:
        yield
    # zipfile raises RuntimeError for a password, and for a method that it lacks.
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise DqError(f"The file cannot be unpacked: {error}. Is it whole?", file) from None
