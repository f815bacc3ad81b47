"""Parses large, plain CSV files into Parquet with Polars, in half the time that DuckDB takes.

The SQL of `csv_files` and `text_formats` defines the right answer. This gives the same one or declines, and a property
test holds it to that. It works on a slice of a file at a time, so its memory does not grow with the file.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from dq_assets.config.source import ReadOptions
from dq_assets.sources.conversion.text_formats import FRACTION, INTEGER, ISO_DATE, ISO_TIMESTAMP, ISO_ZONED, TextFormat
from dq_assets.sources.formats.text_file import scratch_file
from dq_assets.sources.raw import CsvFiles, Layout
from dq_assets.sql.relation import Relation, read_parquet
from dq_assets.sql.types import TEXT, Schema

SLICE_BYTES = 8_000_000
_Reading = Callable[[pl.Series], pl.Series | None]  # A column's values, or None unless all are plain and exact.


class _Declined(Exception):
    """With the columns that have to stay text; with none, the file is not plain."""


def parse(files: CsvFiles, guesses: Mapping[str, TextFormat], options: ReadOptions, scratch: Path) -> Relation | None:
    """The rows, or None. Of the columns whose format has been guessed, those that prove plain are typed."""
    if files.layout.is_padded or not files.layout.delimiter.isascii():
        return None
    typed = {name: text_format for name, text_format in guesses.items() if text_format in _READINGS}
    while True:
        try:
            parts = list(_parts(files, {name: _READINGS[typed[name]] for name in typed}, options, scratch))
            break
        except _Declined as declined:
            if not declined.args:
                return None
            typed = {name: text_format for name, text_format in typed.items() if name not in declined.args}
    paths = tuple(str(path) for path, _ in parts)
    schema = Schema((name, typed[name].type if name in typed else TEXT) for name in files.layout.names)
    return Relation(read_parquet(paths), schema, paths, sum(rows for _, rows in parts)) if parts else None


def _integers(text: pl.Series) -> pl.Series | None:
    values = text.cast(pl.Int64, strict=False)
    # Of what Polars reads as a whole number, only that with a sign or a zero in front can be a code.
    is_plain = text.filter(text < "1").str.contains("^(?:0|-[1-9][0-9]*)$").all()
    return values if is_plain and values.null_count() == text.null_count() else None


def _fractions(text: pl.Series) -> pl.Series | None:
    if not text.str.contains(r"^-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:e[+-][0-9]{2})?$").all():
        return None
    values, is_long = text.cast(pl.Float64), text.str.len_bytes() > 15
    return values if values.filter(is_long).cast(pl.String).equals(text.filter(is_long)) else None


def _times(type_: pa.DataType, text: pl.Series) -> pl.Series | None:
    """Arrow's parser is strict, unlike Polars', but it also takes an hour with no minutes."""
    try:
        values = pl.Series(text.name, text.to_arrow().cast(type_))
    except pa.ArrowInvalid:
        return None
    if values.dtype == pl.Date:
        return values
    has_minutes = text.str.slice(13, 1) == ":" if type_.tz else text.str.len_bytes() != len("2026-01-31 10")
    return values if has_minutes.all() else None


_READINGS: dict[TextFormat, _Reading] = {
    INTEGER: _integers,
    FRACTION: _fractions,
    ISO_DATE: partial(_times, pa.date32()),
    ISO_TIMESTAMP: partial(_times, pa.timestamp("us")),
    ISO_ZONED: partial(_times, pa.timestamp("us", "UTC")),
}


def _parts(
    files: CsvFiles, readings: Mapping[str, _Reading], options: ReadOptions, scratch: Path
) -> Iterator[tuple[Path, int]]:
    """Each slice's Parquet file and number of rows, in order."""
    workers = min(4, os.cpu_count() or 1)
    running: deque[Future[tuple[Path, int]]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for lines in files.slices(SLICE_BYTES):
            running.append(pool.submit(_part, lines, files.layout, readings, options, scratch_file(scratch)))
            if len(running) > workers:
                yield running.popleft().result()
        yield from (future.result() for future in running)


def _part(
    lines: bytes, layout: Layout, readings: Mapping[str, _Reading], options: ReadOptions, target: Path
) -> tuple[Path, int]:
    text = _text(lines, layout)
    missing = [*options.null_values, *([""] if b'"' in lines else [])]
    if missing:
        text = text.with_columns(pl.when(~pl.all().is_in(missing)).then(pl.all()).name.keep())
    values = {name: reading(text.to_series(layout.names.index(name))) for name, reading in readings.items()}
    if wrong := [name for name, column in values.items() if column is None]:
        raise _Declined(*wrong)
    typed = pl.DataFrame({name: values.get(name, column) for name, column in zip(layout.names, text, strict=True)})
    typed.write_parquet(target, compression="uncompressed", row_group_size=typed.height)
    return target, typed.height


def _text(lines: bytes, layout: Layout) -> pl.DataFrame:
    """Polars fills short rows and passes over stray bytes in silence, so every byte has to be accounted for."""
    line_end = _line_end(lines)
    while lines.endswith(line_end * 2) and len(layout.names) > 1:
        lines = lines[: -len(line_end)]
    schema = {f"c{index}": pl.String for index in range(len(layout.names))}  # Polars takes some names for patterns.
    try:
        text = pl.read_csv(lines, has_header=False, separator=layout.delimiter, schema=schema)
    except pl.exceptions.PolarsError, OSError:
        raise _Declined from None
    in_values = text.select(pl.all().str.len_bytes().sum()).sum_horizontal()[0]
    between = text.height * (text.width - 1 + len(line_end)) - (0 if lines.endswith(line_end) else len(line_end))
    if in_values + between + _quotes_around_values(lines, layout.delimiter) != len(lines):
        raise _Declined
    if all(text.null_count().row(0)) and text.select(pl.all_horizontal(pl.all().is_null()).any()).item():
        raise _Declined  # An empty row has to be counted.
    return text


def _line_end(lines: bytes) -> bytes:
    if b"\r" not in lines:
        return b"\n"
    data = np.frombuffer(lines, np.uint8)
    if not np.array_equal(np.flatnonzero(data == ord("\r")) + 1, np.flatnonzero(data == ord("\n"))):
        raise _Declined
    return b"\r\n"


def _quotes_around_values(lines: bytes, delimiter: str) -> int:
    """The number of quotes that are no part of a value. Each must open a field, close it, or be doubled."""
    if b'"' not in lines:
        return 0
    data = np.frombuffer(b"\n" + lines + b"\n", np.uint8)
    quotes = np.flatnonzero(data == ord('"'))
    before, after = data[quotes[::2] - 1], data[quotes[1::2] + 1]
    borders = list(f'{delimiter}\n\r"'.encode())
    if len(quotes) % 2 or not (np.isin(before, borders).all() and np.isin(after, borders).all()):
        raise _Declined
    return len(quotes) - int(np.count_nonzero(after == ord('"')))
