"""A workbook's sheet as text columns, each with the notation that its cells' own types give."""

import re
import zipfile
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from types import NoneType
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from dq_assets.errors import DqError, did_you_mean, located_at
from dq_assets.sources.formats import ReadContext
from dq_assets.sources.formats.layout import HEAD_ROWS, find_layout
from dq_assets.sources.formats.text_file import LocalFile, scratch_file
from dq_assets.sources.raw import Notation, RawRows, counted, key_of
from dq_assets.sql.relation import Relation, read_parquet
from dq_assets.sql.types import TEXT, Schema

_NO_RESULT = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


def read(context: ReadContext, files: Sequence[LocalFile]) -> list[RawRows]:
    return [raw for file in files if (raw := _read_sheet(context, file))]


def _read_sheet(context: ReadContext, file: LocalFile) -> RawRows | None:
    options = context.options
    with located_at(file.name):
        rows, hidden = _rows(file.path, options.sheet)
        head = [[_text(cell) or "" for cell in row] for row in rows[: HEAD_ROWS + (options.header_row or 0)]]
        last: Sequence[Any] = next(filter(_is_filled, reversed(rows)), [])
        layout = find_layout(head, [_text(cell) or "" for cell in last], ",", options, list(context.expected.declared))
    if not layout:
        return None
    names, below = layout.names, rows[layout.skip :]
    filled = list(filter(_is_filled, below)) if len(names) > 1 else below  # In one column, it is a missing value.
    kept = filled[: max(0, len(filled) - (options.footer_rows or 0))]
    cells = dict(zip(names, zip(*kept, strict=True), strict=False)) if kept else {}
    columns = {name: _column(cells.get(name, [None] * len(kept)), options.null_values) for name in names}
    copy = scratch_file(context.scratch)
    pq.write_table(pa.table({name: pa.array(texts, pa.string()) for name, (texts, *_) in columns.items()}), copy)
    empty = [counted(len(below) - len(filled), "empty row")] if len(below) > len(filled) else []
    return RawRows(
        Relation(read_parquet([str(copy)]), Schema(dict.fromkeys(names, TEXT))),
        {key_of(name): notation for name, (_, notation, _) in columns.items()},
        text_bytes=copy.stat().st_size,
        layouts=(layout,),
        left_out=(*layout.left_out, *empty, *_uncalculated(file.path), *hidden),
        error_cells={name: errors for name, (_, _, errors) in columns.items() if errors},
    )


def _rows(path: Path, sheet: str | None) -> tuple[list[list[Any]], list[str]]:
    """The sheet's cells, and a note for each hidden sheet that was skipped."""
    try:
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise DqError(f"There is no sheet `{sheet}`. {did_you_mean(sheet, book.sheet_names)}")
            visible = [about.name for about in book.sheets_metadata if about.visible == SheetVisibleEnum.Visible]
            names = visible if sheet is None else [sheet]
            hidden = [f"the hidden sheet {name}" for name in book.sheet_names if sheet is None and name not in visible]
            sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
            filled = {name: cells for name, cells in sheets.items() if cells.height}
            if len(filled) > 1:
                raise DqError(f"The workbook has several sheets. Set `sheet` to one of: {', '.join(filled)}.")
            rows: list[list[Any]] = []
            for cells in filled.values():
                rows = cells.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    except CalamineError as error:
        raise DqError(f"The workbook cannot be opened: {error}. Save it again, with no password.") from None
    # A table need not start in column A.
    margin = next((index for index, column in enumerate(zip(*rows, strict=True)) if _is_filled(column)), 0)
    return [row[margin:] for row in rows] if margin else rows, hidden


def _uncalculated(path: Path) -> list[str]:
    """Programs other than spreadsheets may write a formula with no result, and calamine reads that as an empty cell."""
    if not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as book:
        sheets = (book.read(name) for name in book.namelist() if name.startswith("xl/worksheets/sheet"))
        count = sum(len(_NO_RESULT.findall(sheet)) for sheet in sheets if b"</f>" in sheet)
    return [f"{counted(count, 'formula')} with no saved result"] if count else []


def _is_filled(row: Sequence[Any]) -> bool:
    return any(cell not in (None, "") for cell in row)


def _column(cells: Sequence[Any], null_values: Sequence[str]) -> tuple[list[str | None], Notation, tuple[str, ...]]:
    """The cells as text, their notation, and the errors among them."""
    missing, kinds = {"", *null_values}, set(map(type, cells)) - {NoneType}
    texts = list(cells if kinds <= {str} else map(_text, cells))
    if not missing.isdisjoint(texts):
        return _column([None if text in missing else cell for cell, text in zip(cells, texts, strict=True)], ())
    errors = {cell.value for cell in cells if isinstance(cell, CellError)} if CellError in kinds else ()
    notation: Notation = "cells" if str not in kinds else "strings" if kinds <= {str, CellError} else "mixed"
    return texts, notation, tuple(sorted(errors))


def _text(cell: Any) -> str | None:
    if isinstance(cell, float):  # Excel keeps every number as one.
        return repr(cell).removesuffix(".0")
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, timedelta):
        minutes, rest = divmod(abs(cell), timedelta(minutes=1))
        fraction = f".{rest.microseconds:06}" if rest.microseconds else ""
        sign = "-" if cell < timedelta() else ""
        return f"{sign}{minutes // 60}:{minutes % 60:02}:{rest.seconds:02}{fraction}"
    return str(getattr(cell, "value", cell))
