"""Finds the table in a sheet of text: its separator, its header below any title, and its column names."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from dq_assets.errors import DqError
from dq_assets.project.source import ReadOptions

_SEPARATORS = ",;\t|"
_ROWS = 60
_UNIT = re.compile(r"[\[(].*[\])]|[%$€£-]|[A-Z]{3}(?<!NAN)(?<!NIL)|[kmc]?[gmls]|min|h|pcs|°\w|\w+/[hs]")
_TOTAL = re.compile(r"(?i)(?:grand |sub)?(?:totals?|sum|summe|gesamt|totale?|i alt):?")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    skip: int  # Rows down to and including the header.
    header: tuple[str, ...]


def find_layout(head: str, last_line: str, options: ReadOptions) -> Layout | None:
    """The layout that the start and the end of a CSV file show, or None if it holds nothing."""
    delimiter, header_row = options.delimiter, options.header_row
    first_line = head.partition("\n")[0].strip().strip('"')
    if first_line.lower().startswith("sep=") and len(first_line) == 5:  # Excel's own hint.
        delimiter = delimiter or first_line[4]
        head = "\n" + head.partition("\n")[2]
    splits = [(each, _rows(head, each, header_row or 0)) for each in delimiter or _SEPARATORS]
    chosen, rows = max(splits, key=lambda split: _evenness(split[1][(header_row or 1) - 1 :]))
    index = find_header(rows, header_row)
    if index is None:
        return None
    below = [row for row in rows[index + 1 :] if "".join(row).strip()]
    if options.skip_rows is None and len(below) > 1 and _is_units(below[0], below[1]):
        raise DqError(
            "The row under the header looks like units. Set `skip_rows` to 1 to leave it out, or to 0 to keep it."
        )
    if (
        options.footer_rows is None
        and len(below) > 1
        and any(_is_total(row, below[0]) for row in _rows(last_line, chosen, 0))
    ):
        raise DqError("The last row looks like a total. Set `footer_rows` to 1 to leave it out, or to 0 to keep it.")
    return Layout(chosen, index + 1, tuple(rows[index]))


def _is_units(row: Sequence[str], values: Sequence[str]) -> bool:
    over_numbers = [
        cell.strip() for cell, value in zip(row, values, strict=False) if _has_numbers([value]) and cell.strip()
    ]
    sparse = sum(map(bool, row)) < sum(map(bool, values)) or "-" not in over_numbers
    return bool(over_numbers) and sparse and not _has_numbers(row) and all(map(_UNIT.fullmatch, over_numbers))


def _is_total(row: Sequence[str], values: Sequence[str]) -> bool:
    """A category can be called Total too, but then its row is as full as the others."""
    at = next((place for place, cell in enumerate(row) if cell.strip()), 0)
    odd = _has_numbers(values[at : at + 1]) or sum(map(bool, row)) < sum(map(bool, values))
    return bool(row) and odd and bool(_TOTAL.fullmatch(row[at].strip()))


def find_header(rows: Sequence[Sequence[str]], header_row: int | None) -> int | None:
    """The index of the header: the first row that is not empty, a comment or a title."""
    if header_row:
        if header_row > len(rows):
            raise DqError(f"`header_row` is {header_row}, but there are only {len(rows)} rows.")
        return header_row - 1
    filled = {index: count for index, row in enumerate(rows) if (count := sum(bool(cell.strip()) for cell in row))}
    if not filled:
        return None
    width = _usual_width(rows)
    fullest = max(count for index, count in filled.items() if len(rows[index]) == width)
    first = next(iter(filled))
    for index, count in filled.items():
        row = rows[index]
        # pandas leaves the name of its index column empty, so one gap at the start does not make a title.
        named = count + (not row[0].strip())
        remark = row[0].startswith("#") and len(row) != width
        set_apart = len(row) < width and index + 1 not in filled
        if not (remark or named < 2 <= fullest or named * 2 <= fullest or set_apart):
            if index > first and index - 1 in filled and not _is_header(rows, first, index):
                raise DqError(
                    f"Row {first + 1} has fewer fields than the rows below it, so it may be a title or the header. "
                    "Set `header_row`, or quote the values that hold the separator."
                )
            return index
    return first


def column_names(header: Sequence[str]) -> list[str]:
    """Trimmed names; a column with none is named by its place."""
    names = [" ".join(cell.split()) or f"column_{place}" for place, cell in enumerate(header, 1)]
    for name, times in Counter(name.lower() for name in names).items():
        if times > 1:
            raise DqError(
                f"The header names `{name}` {times} times. Rename one of them, or set `header_row` if the header "
                "is on another row."
            )
    return names


def _rows(head: str, delimiter: str, skipped: int) -> list[list[str]]:
    rows: list[list[str]] = []
    try:
        for row in csv.reader(io.StringIO(head, newline=""), delimiter=delimiter):
            rows.append(row)
            if len(rows) == _ROWS + skipped:
                break
    except csv.Error:
        pass  # A field longer than Python's limit: the rows before it are enough to go by.
    return rows


def _usual_width(rows: Sequence[Sequence[str]]) -> int:
    widths = Counter(len(row) for row in rows if any(cell.strip() for cell in row))
    wide = [width for width in widths if width > 1]
    # Titles are narrow, so in a short file they may outnumber the table's own rows.
    if wide and widths[1] <= 5 and widths[1] and sum(widths[each] for each in wide) >= 2:
        del widths[1]
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _evenness(rows: Sequence[Sequence[str]]) -> tuple[bool, int, int]:
    """How table-like the rows are. The right separator splits a header of names and every row after it alike."""
    width = _usual_width(rows)
    even = [row for row in rows if len(row) == width]
    return width > 1 and not _has_numbers(even[0]), len(even) * (width > 1), width


def _is_header(rows: Sequence[Sequence[str]], first: int, index: int) -> bool:
    """Whether a row right under a supposed title is clearly a header, and not the first of the values."""
    titled = len(rows[first]) == len(rows[index]) or any(" " in cell.strip() for cell in rows[first])
    return not _has_numbers(rows[index]) and (titled or any(map(_has_numbers, rows[index + 1 :])))


def _has_numbers(row: Sequence[str]) -> bool:
    return any(cell.strip().lstrip("-")[:1].isdigit() for cell in row)
