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
    import pyarrow as pa  # It raises on a truncated stream, unlike `zstandard`; and reads an empty file, unlike Python.

    return pa.input_stream(str(file), compression="zstd")


_CHUNK = 2**20
_OPENERS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".zst": _zstd}
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {".bz2": bz2.BZ2Decompressor, ".xz": lzma.LZMADecompressor}


def unpacked(file: Path, scratch: Path) -> Path:
    """The file itself, unless it is compressed."""
    if opener := _OPENERS.get(file.suffix.lower()):
        with _unpacking(file), opener(file) as stream:
            return _copied(stream, scratch)
    if decompressor := _DECOMPRESSORS.get(file.suffix.lower()):
        with _unpacking(file), file.open("rb") as packed, (copy := scratch_file(scratch)).open("wb") as target:
            target.writelines(_every_stream(packed, decompressor))
        return copy
    return file


def _every_stream(packed: IO[bytes], new_decompressor: Callable[[], Any]) -> Iterator[bytes]:
    """`bz2.open` and `lzma.open` take a later stream that is damaged, or follows padding, for the end of the file."""
    decompressor = new_decompressor()
    while data := packed.read(_CHUNK):
        while data:
            if decompressor.eof:
                if not (data := data.lstrip(b"\0")):  # Zeros may pad a stream.
                    break
                decompressor = new_decompressor()
            yield decompressor.decompress(data, _CHUNK)
            while not (decompressor.eof or decompressor.needs_input):
                yield decompressor.decompress(b"", _CHUNK)
            data = decompressor.unused_data
    if not decompressor.eof:
        raise EOFError("Compressed file ended before the end-of-stream marker was reached")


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
        shutil.copyfileobj(stream, target, _CHUNK)
    return copy


@contextmanager
def _unpacking(file: Path) -> Iterator[None]:
    try:
        yield
    # zipfile raises RuntimeError for a password, and for a method that it lacks.
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise DqError(f"The file cannot be unpacked: {error}. Is it whole?", file) from None
