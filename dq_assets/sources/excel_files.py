"""A workbook's sheet as CSV, so that its title rows and types are found as any other text's are."""

import csv
from pathlib import Path
from typing import Any

from dq_assets.errors import DqError, nearest
from dq_assets.sources.text_file import scratch_file


def sheet_as_csv(file: Path, sheet: str | None, scratch: Path) -> Path:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_path(file) as book:
            visible = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
            if sheet is not None and sheet not in book.sheet_names:
                raise DqError(f"There is no sheet `{sheet}`. {nearest(sheet, book.sheet_names)}", file)
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False)
                for name in (visible if sheet is None else [sheet])
            }
            filled = {name: each for name, each in sheets.items() if each.height}
            if len(filled) > 1:
                raise DqError(f"The workbook has several sheets. Set `sheet` to one of: {', '.join(filled)}.", file)
            rows = [row for each in filled.values() for row in each.to_python(skip_empty_area=False)]
    except CalamineError as error:
        raise DqError(f"The workbook cannot be opened: {error}. Save it again, with no password.", file) from None
    # A table need not start in column A.
    margin = min(
        (next(at for at, cell in enumerate(row) if cell != "") for row in rows if any(cell != "" for cell in row)),
        default=0,
    )
    copy = scratch_file(scratch)
    with copy.open("w", encoding="utf-8", newline="") as target:
        csv.writer(target, lineterminator="\n").writerows(map(_text, row[margin:]) for row in rows)
    return copy


def _text(cell: Any) -> str:
    # Excel keeps every number as a float, and shows 15 digits of it.
    return f"{cell:.15g}" if isinstance(cell, float) and abs(cell) < 1e15 else str(cell)
