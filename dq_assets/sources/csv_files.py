"""CSV files as text columns. A row that does not fit the header is an error, never skipped."""

import codecs
import glob
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from sqlglot import exp

from dq_assets.errors import DqError
from dq_assets.project.source import ReadOptions
from dq_assets.sources.layout import Layout, column_names, find_layout
from dq_assets.sources.raw import Raw, or_null
from dq_assets.sources.text_file import as_utf8, not_in_encoding
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import TEXT, Schema

_HEAD_BYTES = 256_000
MAX_LINE_BYTES = 2_000_000


def read_csv(files: Sequence[Path], options: ReadOptions, scratch: Path, names: Sequence[Path] = ()) -> list[Raw]:
    """One relation for each layout among the files. Errors speak of `names`, if the files are copies."""
    alike: dict[Layout, list[Path]] = defaultdict(list)
    for file, name in zip(files, names or files, strict=True):
        readable = as_utf8(file, options.encoding, scratch)
        head = _head(readable, file)
        if "\r" in head.replace("\r\n", "\0").rstrip("\r") or 0 < head.count("\r\n") < head.count("\n"):
            readable = as_utf8(file, options.encoding, scratch, rewrite=True)  # DuckDB takes one kind of line end.
            head = _head(readable, file)
        try:
            if layout := find_layout(head, options.delimiter, options.header_row):
                column_names(layout.header)
                alike[layout].append(readable)
        except DqError as error:
            raise DqError(str(error), name) from None
    return [_relation(layout, paths, options) for layout, paths in alike.items()]


def explain(message: str, path: str) -> DqError | None:
    """DuckDB's complaint about a CSV file, in the words of our own settings."""
    line = re.search(r"CSV Error on Line: (\d+)", message)
    if not line:
        return None
    if "unicode" in message.lower():
        return not_in_encoding(f"{path}:{line[1]}", "utf-8")
    if counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        found = "more" if int(counts[2]) > int(counts[1]) else f"only {counts[2]}"
        what = (
            f"The header has {counts[1]} fields, but this row has {found}. Mend or remove the row; if the header or "
            "the separator was misread, set `header_row` or `delimiter`."
        )
    elif "line size" in message.lower():
        what = f"This row is over the limit of {MAX_LINE_BYTES:,} bytes. Look for an unclosed quote."
    else:
        what = 'This row is not valid CSV. Look for an unclosed quote; inside quotes, a quote is written "".'
    return DqError(what, f"{path}:{line[1]}")


def _head(readable: Path, file: Path) -> str:
    with readable.open("rb") as stream:
        data = stream.read(_HEAD_BYTES)
    try:
        head = codecs.getincrementaldecoder("utf-8-sig")().decode(data, final=len(data) < _HEAD_BYTES)
    except UnicodeDecodeError:
        raise not_in_encoding(file, "utf-8") from None
    if "\0" in head[:1000]:
        raise not_in_encoding(file, "utf-8")
    return head if len(data) < _HEAD_BYTES else head.rpartition("\n")[0] or head


def _relation(layout: Layout, paths: Sequence[Path], options: ReadOptions) -> Raw:
    names = column_names(layout.header)
    source = trees.reader(
        "read_csv",
        [glob.escape(str(path)) for path in paths],
        columns=trees.struct(dict.fromkeys(names, TEXT)),
        delim=layout.delimiter,
        skip=layout.skip - 1,
        header=True,
        auto_detect=False,
        quote='"',
        escape='"',
        nullstr="",
        max_line_size=MAX_LINE_BYTES,
        compression="none",
        hive_partitioning=False,
    )
    # Spaces around the header's names show a file typed as `a, b, c`, whose values are padded too.
    padded = len(names) > 1 and all(cell != cell.strip() for cell in layout.header[1:])
    columns = [trees.column(name) for name in names]
    values = [trees.template("NULLIF(TRIM(:x), '')", x=each) if padded else each for each in columns]
    values = [trees.named(or_null(value, options.null_values), name) for name, value in zip(names, values, strict=True)]
    # Spreadsheets save an empty row as separators alone.
    filled = exp.Coalesce(this=columns[0], expressions=columns[1:]).is_(exp.null()).not_() if len(names) > 1 else None
    query = trees.select(values, source, filled)
    return Raw(
        Relation.of(query, Schema(dict.fromkeys(names, TEXT))),
        frozenset(names),
        is_text=True,
        continental=layout.delimiter == ";",
    )
