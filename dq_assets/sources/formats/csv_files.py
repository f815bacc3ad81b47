"""CSV files as text columns. A row that does not fit the header is an error, never skipped."""

import codecs
import csv
import glob
import re
from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from sqlglot import exp

from dq_assets.config.source import ReadOptions
from dq_assets.errors import DqError, located_at
from dq_assets.sources.formats import ReadContext
from dq_assets.sources.formats.layout import MAX_LINE_BYTES, find_layout, rows_of, split
from dq_assets.sources.formats.text_file import LocalFile, as_utf8, not_in_encoding, scratch_file
from dq_assets.sources.raw import CsvFiles, Layout, Notation, RawRows, key_of, or_null
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import TEXT, Schema

_HEAD_BYTES = 128_000
_SEARCHED_BYTES = 8_000_000  # In a smaller file, odd line ends are looked for everywhere.


def read(context: ReadContext, files: Sequence[LocalFile]) -> list[RawRows]:
    """One relation for each layout among the files."""
    options, scratch = context.options, context.scratch
    alike: dict[tuple[Layout, bool], list[Path]] = defaultdict(list)
    for file in files:
        readable = as_utf8(file, options.encoding, scratch)
        with located_at(file.name):
            head, tail = _ends(readable)
            delimiter, rows = split(head, options)
            last_line = tail.rstrip(f" \t\r\n{delimiter}").rpartition("\n")[2]
            last = next(reversed(rows_of(last_line, delimiter)), [])
            if layout := find_layout(rows, last, delimiter, options, list(context.expected.declared)):
                is_plain = _has_plain_top(head, layout) and not any(_is_untidy(text, layout) for text in {head, tail})
                is_copy = bool(options.footer_rows) or options.pad_short_rows or not is_plain
                alike[layout, is_copy].append(_tidied(readable, layout, options, scratch) if is_copy else readable)
    return [_raw(layout, tuple(paths), is_copy, options) for (layout, is_copy), paths in alike.items()]


def explain(message: str, path: str) -> DqError | None:
    """DuckDB's complaint about a CSV file, in the words of our own settings."""
    if "CSV Parser state machine" in message:
        return DqError("The file has line ends of several kinds, or a stray quote. Save it again.", path)
    line = re.search(r"CSV Error on Line: (\d+)", message)
    if not line:
        return None
    if "unicode" in message.lower():
        return not_in_encoding(f"{path}:{line[1]}", "utf-8")
    if counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        if_short = (
            f"only {counts[2]}. If rows leave off their empty last fields, set `pad_short_rows` to true; "
            "if it is a closing note, set `footer_rows`. Else fix"
        )
        advice = if_short if int(counts[2]) < int(counts[1]) else "more. Fix"
        what = f"The header has {counts[1]} fields, but this row has {advice} or remove the row; "
        what += "if the header or the separator was misread, set `header_row` or `delimiter`."
    elif "line size" in message.lower():
        what = f"This row is over the limit of {MAX_LINE_BYTES:,} bytes. Look for an unclosed quote."
    else:
        what = 'This row is not valid CSV. Look for an unclosed quote; inside quotes, a quote is written "".'
    return DqError(what, f"{path}:{line[1]}")


def _ends(readable: Path) -> tuple[str, str]:
    """The file's first and last whole lines."""
    with readable.open("rb") as stream:
        data = stream.read(_HEAD_BYTES) + stream.readline(MAX_LINE_BYTES)
        is_whole = not stream.read(1)
        stream.seek(max(0, readable.stat().st_size - _HEAD_BYTES))
        tail = stream.read().decode(errors="replace")
    try:
        head = codecs.getincrementaldecoder("utf-8-sig")().decode(data, final=is_whole)
    except UnicodeDecodeError:
        raise not_in_encoding(None, "utf-8") from None
    if not is_whole and readable.stat().st_size < _SEARCHED_BYTES:
        tail = readable.read_bytes().decode(errors="replace")
    if "\0" in head.partition("\n")[0]:
        raise not_in_encoding(None, "utf-8")
    return (head, head) if is_whole else (head, tail.partition("\n")[2])


def _has_plain_top(head: str, layout: Layout) -> bool:
    """Whether each row above the data is one line, with no odd quotes. DuckDB could skip more or less than others."""
    cell = f'(?:"[^"]*"|[^"{re.escape(layout.delimiter)}]*)'
    plain = re.compile(f"{cell}(?:{re.escape(layout.delimiter)}{cell})*\r?")
    return all(plain.fullmatch(line) for line in head.split("\n", layout.skip)[: layout.skip] if '"' in line)


def _is_untidy(text: str, layout: Layout) -> bool:
    """DuckDB takes only one kind of line end, no lines of spaces alone, and at most one space before a quote."""
    windows = text.count("\r\n")
    mixed_ends = text.count("\r") > windows or 0 < windows < text.count("\n")
    return mixed_ends or (layout.is_padded and '"' in text) or bool(re.search(r"\n[ \t]+\r?(?:\n|$)", text))


def _tidied(file: Path, layout: Layout, options: ReadOptions, scratch: Path) -> Path:
    """A copy that DuckDB can read, in which the rows keep their line numbers."""
    copy, width, footer_rows = scratch_file(scratch), len(layout.names), options.footer_rows or 0
    try:
        with file.open(encoding="utf-8-sig", newline="") as source, copy.open("w", encoding="utf-8", newline="") as out:
            for _ in islice(csv.reader(source, delimiter=layout.delimiter, skipinitialspace=True), layout.skip):
                out.write("\r\n")
            reader = csv.reader(source, delimiter=layout.delimiter, strict=True, skipinitialspace=layout.is_padded)
            writer = csv.writer(out, delimiter=layout.delimiter)
            waiting: deque[list[str]] = deque()  # The last rows, which may be the footer.
            filled = 0
            for row in reader:
                if not _is_filled(row) and len(row) < width:
                    row = []
                waiting.append(row + [""] * (width - len(row)) if row and options.pad_short_rows else row)
                filled += _is_filled(row)
                while waiting and filled - _is_filled(waiting[0]) >= footer_rows:
                    filled -= _is_filled(waiting[0])
                    writer.writerow(waiting.popleft())
    except UnicodeDecodeError:
        raise not_in_encoding(None, "utf-8") from None
    except csv.Error as error:
        line = layout.skip + reader.line_num
        raise DqError(f"Line {line} is not valid CSV: {error}. Look for an unclosed quote.") from None
    return copy


def _is_filled(row: Sequence[str]) -> bool:
    return bool("".join(row).strip())


def _raw(layout: Layout, paths: tuple[Path, ...], are_copies: bool, options: ReadOptions) -> RawRows:
    names = layout.names
    source = trees.reader(
        "read_csv",
        [glob.escape(str(path)) for path in paths],
        columns=trees.struct(dict.fromkeys(names, TEXT)),
        delim=layout.delimiter,
        skip=layout.skip,
        header=False,
        auto_detect=False,
        quote='"',
        escape='"',
        nullstr="",
        allow_quoted_nulls=False,  # A row of `"",""` is a row, not an empty line of a spreadsheet.
        max_line_size=MAX_LINE_BYTES,
        compression="none",
        hive_partitioning=False,
        **({"new_line": r"\r\n"} if are_copies else {}),  # Or it would go by the first one, even inside quotes.
    )
    columns = [trees.column(name) for name in names]
    trimmed = [trees.template("TRIM(:x)", x=column) if layout.is_padded else column for column in columns]
    values = map(trees.named, (or_null(text, ["", *options.null_values]) for text in trimmed), names, strict=False)
    filled = exp.Coalesce(this=columns[0], expressions=columns[1:]).is_(exp.null()).not_() if len(names) > 1 else None
    relation = Relation.of(trees.select(values, source, filled), Schema(dict.fromkeys(names, TEXT)))
    notations: dict[str, Notation] = {key_of(name): "text" for name in names}
    size = sum(path.stat().st_size for path in paths)
    return RawRows(relation, notations, size, (layout,), (CsvFiles(paths, layout, relation),), layout.left_out)
