"""Finds the table in rows of text: its separator, its header below any title, and its column names."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence

from dq_assets.config.source import ReadOptions
from dq_assets.errors import DqError
from dq_assets.sources.raw import Layout, counted

Row = Sequence[str]

HEAD_ROWS = 60
MAX_LINE_BYTES = 2_000_000
_SEPARATORS = ",;\t|"
_UNIT = re.compile(r"[\[(].*[\])]|[%$€£-]|[A-Z]{3}(?<!NAN)(?<!NIL)|[kmc]?[gmls]|min|h|pcs|°\w|\w+/[hs]")
_TOTAL = re.compile(r"(?i)(?:grand |sub)?(?:totals?|sum|summe|gesamt|totale?|i alt):?")
_NO_VALUE = re.compile(r"(?i)\W*|#.*|n\W?[ad]\W?|nan|null|none|nil|unknown|missing|tbd|[+-]?inf(?:inity)?")
_YEAR = re.compile(r"(?:19|20)\d\d")

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


def split(head: str, options: ReadOptions) -> tuple[str, list[list[str]]]:
    """The separator that the start of a CSV file shows, and its first rows."""
    delimiter, header_row = options.delimiter, options.header_row
    first_line = head.partition("\n")[0].strip().strip('"')
    if first_line.lower().startswith("sep=") and len(first_line) == 5:  # Excel's own hint.
        delimiter = delimiter or first_line[4]
        head = "\n" + head.partition("\n")[2]
    splits = [(separator, rows_of(head, separator, header_row or 0)) for separator in delimiter or _SEPARATORS]
    return max(splits, key=lambda pair: _evenness(pair[1][(header_row or 1) - 1 :], options.header is not False))


def rows_of(text: str, delimiter: str, more: int = 0) -> list[list[str]]:
    rows: list[list[str]] = []
    # Spaces before a quote are no part of the value, but those before plain text show a padded file.
    unquoted = re.sub(f'({re.escape(delimiter)}) +"', r'\1" ', text) if delimiter != " " and ' "' in text else text
    try:
        for row in csv.reader(io.StringIO(unquoted, newline=""), delimiter=delimiter):
            rows.append(row)
            if len(rows) == HEAD_ROWS + more:
                break
    except csv.Error:
        pass  # A field over the limit: the rows before it are enough to go by, and the engine will name it.
    return rows


def find_layout(
    rows: Sequence[Row], last: Row, delimiter: str, options: ReadOptions, declared: Sequence[str]
) -> Layout | None:
    """What a table's first rows and its last one show, or None if it holds nothing."""
    has_header = options.header is not False
    first_filled = next((index for index, row in enumerate(rows) if _filled(row)), None)
    index = _find_header(rows, options) if has_header else first_filled
    if index is None:
        return None
    first_value = index + has_header + (options.skip_rows or 0)
    header, below = rows[index], _filled_rows(rows[first_value:])
    if has_header and options.skip_rows is None and len(below) > 1 and _is_units(below[0], below[1]):
        raise DqError(
            "The row under the header looks like units. Set `skip_rows` to 1 to leave it out, or to 0 to keep it."
        )
    if has_header and options.header_row is None and options.skip_rows is None and _is_second_header(header, below):
        raise DqError(f"Row {index + 1} may be the header, or a note above it. Set `header_row` to the header's row.")
    if options.footer_rows is None and len(below) > 1 and _is_total(last, below[0]):
        raise DqError("The last row looks like a total. Set `footer_rows` to 1 to leave it out, or to 0 to keep it.")
    width = len(header) if has_header else max(map(len, below), default=len(header))
    names = _column_names(header, options) if has_header else _declared_names(width, declared, options)
    is_padded = len(header) > 1 and all(cell != cell.strip() for cell in header[1:])
    omitted = {
        "above the header": len(_filled_rows(rows[:index])),
        "under the header" if has_header else "at the start": options.skip_rows,
        "at the end": options.footer_rows,
    }
    is_unsure = has_header and not (options.header or options.header_row) and _looks_like_data(header, below)
    left_out = tuple(f"{counted(number, 'row')} {where}" for where, number in omitted.items() if number)
    return Layout(delimiter, first_value, tuple(names), has_header, is_padded, is_unsure, left_out)


def _find_header(rows: Sequence[Row], options: ReadOptions) -> int | None:
    """The index of the header: the first row that is not empty, a comment or a title."""
    if header_row := options.header_row:
        if header_row > len(rows):
            raise DqError(f"`header_row` is {header_row}, but there are only {len(rows)} rows.")
        return header_row - 1
    filled = {index: count for index, row in enumerate(rows) if (count := _filled(row))}
    if not filled:
        return None
    width = max(map(len, rows)) if options.pad_short_rows else _usual_width(rows)
    fullest = max((count for index, count in filled.items() if len(rows[index]) == width), default=0)
    first = next(iter(filled))
    for index, count in filled.items():
        row = rows[index]
        # pandas leaves the name of its index column empty, so one gap at the start does not make a title.
        named = count + (not row[0].strip())
        remark = row[0].startswith("#") and len(row) != width
        set_apart = len(row) < width and index + 1 not in filled
        if not (remark or named < 2 <= fullest or named * 2 <= fullest or set_apart):
            if index > first and not _is_below_a_title(rows, first, index):
                raise DqError(
                    f"Row {first + 1} has fewer fields than the rows below it, so it may be a title or the header. "
                    "Set `header_row`, or quote the values that hold the separator."
                )
            return index
    return first


def _column_names(header: Row, options: ReadOptions) -> list[str]:
    """Trimmed names; a column with none is named by its position."""
    names = [" ".join(cell.split()) or f"column_{position}" for position, cell in enumerate(header, 1)]
    taken, seen = {name.lower() for name in names}, set()
    for index, name in enumerate(names):
        if name.lower() in seen and not options.number_repeated_names:
            positions = [str(position) for position, other in enumerate(names, 1) if other.lower() == name.lower()]
            raise DqError(
                f"Columns {' and '.join(positions[:2])} of the header have the same name. Rename one, or set "
                "`number_repeated_names` to true. If that row is not the header, set `header_row` or `header`."
            )
        if name.lower() in seen:
            numbered = (f"{name}_{number}" for number in range(2, len(names) + 2))
            names[index] = next(new for new in numbered if new.lower() not in taken)
            taken.add(names[index].lower())
        seen.add(name.lower())
    return names


def _declared_names(width: int, declared: Sequence[str], options: ReadOptions) -> list[str]:
    if declared and (width > len(declared) or (width < len(declared) and not options.pad_short_rows)):
        raise DqError(
            f"The rows have {counted(width, 'field')}, but `columns:` names {len(declared)}. "
            "With no header, it must name every column, in order."
        )
    return list(declared) or [f"column_{position}" for position in range(1, width + 1)]


def _looks_like_data(header: Row, below: Sequence[Row]) -> bool:
    """Whether a name is written as the values under it are: a number over numbers, or a code over such codes."""
    alike = repeated = 0
    for name, values in _columns(header, below):
        is_period = _YEAR.fullmatch(name) and not all(map(_YEAR.fullmatch, values))
        if values and re.search(r"[\d@]", name) and not is_period:
            alike += 2 * list(map(_shape, values)).count(_shape(name)) >= len(values)
        repeated += name in values and len(set(values)) > 1
    only_row = not below and 2 * sum(map(_is_number, header)) >= len(header)
    return bool(alike) or only_row or (2 * repeated >= len(header) and list(header) not in below)


def _shape(text: str) -> str:
    """Every number is one shape, as is every address. In other text, only the runs of digits are alike."""
    if re.fullmatch(r"[^@\s]+@[^@\s]+\.\w+", text):
        return "@"
    if re.fullmatch(r"(?i)[0-9a-f]{8}[0-9a-f-]{16,}", text):
        return "hex"
    return re.sub(r"[+-]?\d[\d.,]*(?:[eE][+-]?\d+)?", "9", text)


def _is_second_header(header: Row, below: Sequence[Row]) -> bool:
    """Whether the row under the supposed header could name the columns just as well."""
    if len(below) < 2:
        return False
    second = below[0]
    if _has_numbers(second) or len(set(second)) < len(second) or len(second) > len(header):
        return False
    over_numbers = [name for name, values in _columns(second, below[1:]) if values and all(map(_is_number, values))]
    names_numbers = bool(over_numbers) and not any(map(_NO_VALUE.fullmatch, over_numbers))
    return _filled(second) >= _filled(header) and (names_numbers or _filled(second[1:]) > _filled(header[1:]))


def _columns(names: Row, rows: Sequence[Row]) -> list[tuple[str, list[str]]]:
    return [
        (name.strip(), [value for row in rows if index < len(row) and (value := row[index].strip())])
        for index, name in enumerate(names)
    ]


def _is_units(row: Row, values: Row) -> bool:
    over_numbers = [name for name, below in _columns(row, [values]) if name and _has_numbers(below)]
    sparse = sum(map(bool, row)) < sum(map(bool, values)) or "-" not in over_numbers
    return bool(over_numbers) and sparse and not _has_numbers(row) and all(map(_UNIT.fullmatch, over_numbers))


def _is_total(row: Row, values: Row) -> bool:
    """A category can be called Total too, but then its row is as full as the others."""
    label = next((index for index, cell in enumerate(row) if cell.strip()), 0)
    odd = _has_numbers(values[label : label + 1]) or sum(map(bool, row)) < sum(map(bool, values))
    return bool(row) and odd and bool(_TOTAL.fullmatch(row[label].strip()))


def _usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(map(len, _filled_rows(rows)))
    wide = [width for width in widths if width > 1]
    # Titles are narrow, so in a short file they may outnumber the table's own rows.
    if wide and 0 < widths[1] <= 5 and sum(widths[width] for width in wide) >= 2:
        del widths[1]
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _evenness(rows: Sequence[Row], has_header: bool) -> tuple[bool, bool, int, bool, int]:
    """How table-like the rows are. The right separator splits a header of names and every row after it alike."""
    width = _usual_width(rows)
    even = [row for row in rows if len(row) == width]
    # With no names to go by, a comma inside a value may be a decimal mark, but a semicolon or a tab hardly is there.
    is_clean = not any(mark in cell for row in even for cell in row for mark in ";\t|")
    is_whole = width > 1 and len(even) == len(_filled_rows(rows))
    has_names = width > 1 and not (has_header and _has_numbers(even[0]))
    return is_whole, has_names, len(even) if width > 1 else 0, is_clean, width


def _is_below_a_title(rows: Sequence[Row], first: int, index: int) -> bool:
    """Whether a row under a supposed title is clearly a header, and not one of the values."""
    above, below = (list(map(_filled, _filled_rows(part))) for part in (rows[:index], rows[index + 1 :]))
    if not _filled(rows[index - 1]) and len(rows[index]) > len(rows[first]):
        return len(above) < 3 or any(" " in cell.strip() for row in rows[:index] for cell in row)
    if below and 2 * sum(count > max(above) for count in below) < len(below):  # They are no fuller than the title.
        return False
    if not _filled(rows[index - 1]):
        return True
    titled = len(rows[first]) == len(rows[index]) or any(" " in cell.strip() for cell in rows[first])
    is_last_of_many = not below and len(above) > 2
    return not (_has_numbers(rows[index]) or is_last_of_many) and (titled or any(map(_has_numbers, rows[index + 1 :])))


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _filled_rows(rows: Sequence[Row]) -> list[Row]:
    return list(filter(_filled, rows))


def _is_number(cell: str) -> bool:
    return cell.strip().lstrip("-")[:1].isdigit()


def _has_numbers(row: Row) -> bool:
    return any(map(_is_number, row))
