"""A source's rows before its text has been given types."""

import pathlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from sqlglot import exp

from dq_assets.sources.expected import Styles
from dq_assets.sql import trees
from dq_assets.sql.paths import Path
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import BLANK

# What the format says of a column that is read as text, which limits the types that may be guessed for it.
Notation = Literal[
    "text",  # Nothing, as in CSV.
    "values",  # They were numbers, truth values or times, and were printed exactly.
    "cells",  # The same from a spreadsheet, whose numbers are floats that it shows to 15 digits.
    "strings",  # They are strings.
    "mixed",  # Some were printed, and others are strings or text.
]


@dataclass(frozen=True)
class Layout:
    """Where the table is in a CSV file or a sheet."""

    delimiter: str
    skip: int  # Rows above the first row of data.
    names: tuple[str, ...]
    has_header: bool
    is_padded: bool  # It was typed as `a, b, c`, so its values are padded too.
    is_unsure: bool  # Its header looks like the rows below it.
    left_out: tuple[str, ...]


@dataclass(frozen=True)
class CsvFiles:
    """UTF-8 files of one layout."""

    paths: tuple[pathlib.Path, ...]
    layout: Layout
    relation: Relation
    is_tidy: bool = False  # They are known to have no empty rows.

    @cached_property
    def empty_rows(self) -> int:
        """Those of separators alone, as spreadsheets save them."""
        if self.is_tidy or len(self.layout.names) == 1:
            return 0
        separators = self.layout.delimiter.encode() * (len(self.layout.names) - 1)
        empty = re.compile(b"\n" + re.escape(separators) + rb"\r?$", re.M)
        return sum(len(empty.findall(b"\n" + lines)) for lines in self.slices(2**20))

    def slices(self, size: int) -> Iterator[bytes]:
        """The lines of data, about so many bytes at a time."""
        for path in self.paths:
            with path.open("rb") as stream:
                for _ in range(self.layout.skip):
                    stream.readline()
                while stream.peek(1):
                    start = stream.tell()
                    stream.seek(start + size)
                    rest = len(stream.readline())
                    stream.seek(start)  # One read, since joining two would copy them.
                    yield stream.read(size + rest)


@dataclass(frozen=True)
class RawRows:
    relation: Relation
    untyped: Mapping[str, Notation] = field(default_factory=dict)  # By `key_of`.
    text_bytes: int = 0  # Of the text that each pass over it has to parse again.
    layouts: tuple[Layout, ...] = ()  # Of its CSV files and sheets.
    csv: tuple[CsvFiles, ...] = ()
    left_out: tuple[str, ...] = ()  # What the source holds besides its rows, in words.
    error_cells: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # Such as `#DIV/0!`, by column.
    styles: Styles = frozenset()  # Those of its columns that have been typed already.
    int96: bool = False  # It has Parquet's old timestamps, which do not say whether they have a zone.


def key_of(field: Path | str) -> str:
    """How a field or a column is looked up. Unlike its name, it distinguishes the field `a.b` from such a column."""
    path = Path(field, BLANK) if isinstance(field, str) else field
    return ".".join(name.replace(".", "\\.") for name in (path.column, *(step.name for step in path.steps))).lower()


def or_null(text: exp.Expr, null_values: Sequence[str]) -> exp.Expr:
    for word in null_values:
        text = exp.Nullif(this=text, expression=trees.literal(word))
    return text


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
