"""Parses large, plain CSV files into Parquet with Polars, in half the time that DuckDB takes.

The SQL of `csv_files` and `spellings` defines the right answer. This gives the same one or declines, and a property
test holds it to that. It works on a slice of a file at a time, so its memory does not grow with the file.
"""

import os
import re
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from dq_assets.project.source import ReadOptions
from dq_assets.sources.csv_files import CsvFiles, slices
from dq_assets.sources.layout import Layout
from dq_assets.sources.spellings import FRACTION, INTEGER, ISO_DATE, ISO_TIMESTAMP, ISO_ZONED, Spelling
from dq_assets.sources.text_file import scratch_file
from dq_assets.sql.relation import Relation, read_parquet
from dq_assets.sql.types import TEXT, Schema

SLICE_BYTES = 12_000_000
_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:\d\d(?:\.(\d{3}|\d{6}))?(Z|\+00:00)?)?", re.ASCII)


@dataclass(frozen=True)
class _Reading:
    type: str
    value: pl.Expr  # NULL where Polars cannot read the text.
    is_plain: pl.Expr  # One truth value: all that it can read is in the spelling, and exact.


class _Declined(Exception):
    """With the columns that have to stay text; with none, the file is not plain."""


def parse(
    files: CsvFiles, guesses: Mapping[str, tuple[Spelling, str]], options: ReadOptions, scratch: Path
) -> Relation | None:
    """The rows, or None. `guesses` has a spelling and an example for some columns; those that prove plain are typed."""
    if files.layout.is_padded or not files.layout.delimiter.isascii():
        return None
    readings = {name: reading for name, guess in guesses.items() if (reading := _reading(name, *guess))}
    while True:
        try:
            parts = list(_parts(files, readings, options, scratch))
            break
        except _Declined as declined:
            if not declined.args:
                return None
            readings = {name: reading for name, reading in readings.items() if name not in declined.args}
    paths = tuple(str(path) for path, _ in parts)
    schema = Schema((name, readings[name].type if name in readings else TEXT) for name in files.layout.names)
    return Relation(read_parquet(paths), schema, paths, sum(rows for _, rows in parts)) if parts else None


def _column(name: str) -> pl.Expr:
    return pl.selectors.by_name(name).as_expr()


def _reading(name: str, spelling: Spelling, example: str) -> _Reading | None:
    text = _column(name)
    if spelling == INTEGER:
        # Of what Polars reads as a whole number, only that with a sign or a zero in front can be misspelt.
        is_plain = text.filter(text < "1").str.contains("^(?:0|-[1-9][0-9]*)$").all()
        return _Reading(spelling.type, text.cast(pl.Int64, strict=False), is_plain)
    if spelling == FRACTION:
        long = text.filter(text.str.len_bytes() > 15)
        is_plain = text.str.contains(r"^-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:e[+-][0-9]{2})?$").all()
        is_exact = (long.cast(pl.Float64, strict=False).cast(pl.String) == long).all()
        return _Reading(spelling.type, text.cast(pl.Float64, strict=False), is_plain & is_exact)
    if spelling not in (ISO_DATE, ISO_TIMESTAMP, ISO_ZONED) or not (time := _TIME.fullmatch(example)):
        return None
    separator, fraction, zone = time.groups()
    pattern = re.sub("[0-9]", "[0-9]", re.escape(example.removesuffix(zone or "")))
    pattern = pattern.replace(":[0-9][0-9]", ":[0-5][0-9]")  # Polars would take a 60th second.
    is_plain = text.str.contains(f"^{pattern}{re.escape(zone or '')}$").all() & (text >= "1").all()
    if spelling == ISO_DATE:
        return _Reading(spelling.type, text.str.to_date("%Y-%m-%d", strict=False, cache=False), is_plain)
    if not separator or bool(zone) != (spelling == ISO_ZONED):
        return None
    form = f"%Y-%m-%d{separator}%H:%M:%S{f'%.{len(fraction)}f' if fraction else ''}{zone or ''}"
    value = text.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    return _Reading(spelling.type, value.dt.replace_time_zone("UTC") if zone else value, is_plain)


def _parts(
    files: CsvFiles, readings: Mapping[str, _Reading], options: ReadOptions, scratch: Path
) -> Iterator[tuple[Path, int]]:
    """Each slice's Parquet file and number of rows, in order."""
    workers = min(4, os.cpu_count() or 1)
    running: deque[Future[tuple[Path, int]]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for path in files.paths:
            _check_top(path, files.layout)
            for lines in slices(path, files.layout.skip, SLICE_BYTES):
                running.append(pool.submit(_part, lines, files.layout, readings, options, scratch_file(scratch)))
                if len(running) > workers:
                    yield running.popleft().result()
        yield from (future.result() for future in running)


def _check_top(path: Path, layout: Layout) -> None:
    """The rows above the data are skipped as lines, so none may go on over two."""
    with path.open("rb") as stream:
        if any(stream.readline().count(b'"') % 2 for _ in range(layout.skip)):
            raise _Declined


def _part(
    lines: bytes, layout: Layout, readings: Mapping[str, _Reading], options: ReadOptions, target: Path
) -> tuple[Path, int]:
    text = _text(lines, layout)
    missing = [*options.null_values, *([""] if b'"' in lines else [])]
    if missing:
        text = text.with_columns(pl.when(~pl.all().is_in(missing)).then(pl.all()).name.keep())
    typed = text.with_columns(reading.value for reading in readings.values())
    plain = text.select(reading.is_plain.alias(name) for name, reading in readings.items())
    if wrong := [name for name in readings if not plain[name][0] or typed[name].null_count() > text[name].null_count()]:
        raise _Declined(*wrong)
    typed.write_parquet(target, compression="uncompressed", row_group_size=typed.height)
    return target, typed.height


def _text(lines: bytes, layout: Layout) -> pl.DataFrame:
    """Polars fills short rows and passes over stray bytes in silence, so every byte has to be accounted for."""
    line_end = _line_end(lines)
    while lines.endswith(line_end * 2) and len(layout.names) > 1:
        lines = lines[: -len(line_end)]
    try:
        text = pl.read_csv(
            lines, has_header=False, separator=layout.delimiter, schema=dict.fromkeys(layout.names, pl.String)
        )
    except (pl.exceptions.PolarsError, OSError):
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
