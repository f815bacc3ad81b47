"""A source's rows before its text has been given types."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from sqlglot import exp

from dq_assets.sources.wanted import Styles
from dq_assets.sql import trees
from dq_assets.sql.paths import Path
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import BLANK

if TYPE_CHECKING:
    from dq_assets.sources.formats.csv_files import CsvFiles

# What the format says of a column that is read as text, which limits the types that may be guessed for it.
Notation = Literal[
    "text",  # Nothing, as in CSV.
    "values",  # They were numbers, truth values or times, and were printed exactly.
    "cells",  # The same from a spreadsheet, whose numbers are floats that it shows to 15 digits.
    "strings",  # They are strings.
    "mixed",  # Some were printed, and others are strings or text.
]


@dataclass(frozen=True)
class RawRows:
    relation: Relation
    untyped: Mapping[str, Notation] = field(default_factory=dict)  # By `key_of`.
    text_bytes: int = 0  # Of the text that each pass over it has to parse again.
    csv: tuple["CsvFiles", ...] = ()
    headers: tuple[tuple[str, ...], ...] = ()  # The names that were read from each kind of file's first row.
    unsure_headers: tuple[tuple[str, ...], ...] = ()  # Those that look like the rows below them.
    left_out: tuple[str, ...] = ()  # What the source holds besides its rows, in words.
    error_cells: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # Such as `#DIV/0!`, by column.
    styles: Styles = frozenset()  # Those of its columns that have been typed already.
    int96: bool = False  # It has Parquet's old timestamps, which do not say whether they have a zone.


def key_of(field: Path | str) -> str:
    """How a field or a column is looked up. Unlike its name, it tells the field `a.b` from a column named so."""
    path = Path(field, BLANK) if isinstance(field, str) else field
    return ".".join(name.replace(".", "\\.") for name in (path.column, *(step.name for step in path.steps))).lower()


def as_text(names: Iterable[str]) -> dict[str, Notation]:
    return {key_of(name): "text" for name in names}


def common_notation(notations: Iterable[Notation]) -> Notation:
    """The notation of a column whose values come in several."""
    distinct = set(notations)
    if len(distinct) == 1:
        return distinct.pop()
    return "values" if distinct <= {"values", "cells"} else "mixed"


def or_null(text: exp.Expr, null_values: Sequence[str]) -> exp.Expr:
    for word in null_values:
        text = exp.Nullif(this=text, expression=trees.literal(word))
    return text


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
