"""CSV files as text columns. A row that does not fit the header is an error, never skipped."""

import codecs
import csv
import glob
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from sqlglot import exp

from dq_assets.config.source import ReadOptions
from dq_assets.errors import DqError, located_at
from dq_assets.sources.formats.layout import MAX_LINE_BYTES, DetectedLayout, Layout, find_layout, rows_of, split
from dq_assets.sources.formats.text_file import File, as_utf8, not_in_encoding, scratch_file
from dq_assets.sources.raw import RawRows, as_text, or_null
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import TEXT, Schema

_HEAD_BYTES = 128_000
_SEARCHED_BYTES = 8_000_000  # In a smaller file, odd line ends are looked for everywhere.


@dataclass(frozen=True)
class CsvFiles:
    """UTF-8 files of one layout."""

    paths: tuple[Path, ...]
    layout: Layout
    relation: Relation
    is_tidy: bool = False  # They are known to have no empty rows.

    @cached_property
    def empty_rows(self) -> int:
        """Those of separators alone, as spreadsheets save them."""
        if self.is_tidy or len(self.layout.names) == 1:
            return 0
        empty = re.compile(
            b"\n" + re.escape(self.layout.delimiter.encode() * (len(self.layout.names) - 1)) + rb"\r?$", re.M
        )
        return sum(
            len(empty.findall(b"\n" + lines)) for path in self.paths for lines in slices(path, self.layout.skip, 2**20)
        )


def slices(path: Path, skipped_lines: int, size: int) -> Iterator[bytes]:
    """A file's lines, about so many bytes at a time."""
    with path.open("rb") as stream:
        for _ in range(skipped_lines):
            stream.readline()
        while stream.peek(1):
            start = stream.tell()
            stream.seek(start + size)
            rest = len(stream.readline())
            stream.seek(start)  # One read, since joining two would copy them.
            yield stream.read(size + rest)


def read_csv(files: Sequence[File], options: ReadOptions, declared: Sequence[str], scratch: Path) -> list[RawRows]:
    """One relation for each layout among the files. `declared` names the columns of files with no header."""
    alike: dict[tuple[DetectedLayout, bool], list[Path]] = defaultdict(list)
    for file in files:
        readable = as_utf8(file, options.encoding, scratch)
        with located_at(file.name):
            head, tail = _ends(readable)
            delimiter, rows = split(head, options)
            last_line = tail.rstrip(f" \t\r\n{delimiter}").rpartition("\n")[2]
            last = next(reversed(rows_of(last_line, delimiter)), [])
            if found := find_layout(rows, last, delimiter, options, declared):
                layout = found.layout
                is_plain = _has_plain_top(head, layout) and not any(_is_untidy(text, layout) for text in {head, tail})
                is_copy = bool(options.footer_rows) or options.pad_short_rows or not is_plain
                alike[found, is_copy].append(_tidied(readable, layout, options, scratch) if is_copy else readable)
    return [_raw(found, tuple(paths), is_copy, options) for (found, is_copy), paths in alike.items()]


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
        what = f"The header has {counts[1]} fields, but this row has "
        if int(counts[2]) < int(counts[1]):
            what += (
                f"only {counts[2]}. If rows leave off their empty last fields, set `pad_short_rows` to true; "
                "if it is a closing note, set `footer_rows`. Else fix"
            )
        else:
            what += "more. Fix"
        what += " or remove the row; if the header or the separator was misread, set `header_row` or `delimiter`."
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
        with (
            file.open(encoding="utf-8-sig", newline="") as source,
            copy.open("w", encoding="utf-8", newline="") as target,
        ):
            for _ in islice(csv.reader(source, delimiter=layout.delimiter, skipinitialspace=True), layout.skip):
                target.write("\r\n")
            reader = csv.reader(source, delimiter=layout.delimiter, strict=True, skipinitialspace=layout.is_padded)
            writer = csv.writer(target, delimiter=layout.delimiter)
            waiting: deque[list[str]] = deque()  # The last rows, which may be the footer.
            filled = 0
            for row in reader:
                if not (is_filled := bool("".join(row).strip())) and len(row) < width:
                    row = []
                waiting.append(row + [""] * (width - len(row)) if row and options.pad_short_rows else row)
                filled += is_filled
                while waiting and filled - (first := bool("".join(waiting[0]).strip())) >= footer_rows:
                    filled -= first
                    writer.writerow(waiting.popleft())
    except UnicodeDecodeError:
        raise not_in_encoding(None, "utf-8") from None
    except csv.Error as error:
        raise DqError(
            f"Line {layout.skip + reader.line_num} is not valid CSV: {error}. Look for an unclosed quote."
        ) from None
    return copy


def _raw(found: DetectedLayout, paths: tuple[Path, ...], are_copies: bool, options: ReadOptions) -> RawRows:
    layout, names = found.layout, found.layout.names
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
    values = [
        trees.named(or_null(text, ["", *options.null_values]), name) for name, text in zip(names, trimmed, strict=True)
    ]
    filled = exp.Coalesce(this=columns[0], expressions=columns[1:]).is_(exp.null()).not_() if len(names) > 1 else None
    relation = Relation.of(trees.select(values, source, filled), Schema(dict.fromkeys(names, TEXT)))
    return RawRows(
        relation,
        as_text(names),
        text_bytes=sum(path.stat().st_size for path in paths),
        csv=(CsvFiles(paths, layout, relation),),
        headers=(names,) if layout.has_header else (),
        unsure_headers=(names,) if found.is_unsure else (),
        left_out=found.left_out,
    )
