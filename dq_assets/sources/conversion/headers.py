"""Refuses a file whose first row of data was taken for its header, before its values can pass for column names."""

import re
from collections.abc import Collection, Sequence

from dq_assets.errors import DqError
from dq_assets.sources.expected import Expected
from dq_assets.sources.raw import RawRows

_LIKE_AN_ADDRESS = re.compile(r".+@.+")
_LIKE_A_NUMBER = re.compile(r"[+(-]?\d.*")
_LIKE_A_NAME = re.compile(r"[a-z_][a-z_.]*\d{0,2}")


def check_headers(raw: RawRows, expected: Expected) -> None:
    layouts = [layout for layout in raw.layouts if layout.has_header]
    for header in dict.fromkeys(layout.names for layout in layouts):
        filled_in = {(expected.implied or "").lower()} - {name.lower() for name in header}
        names = [name for name in expected.declared or expected.published if name.lower() not in filled_in]
        check_header(header, expected.marked, names)
    for header in (layout.names for layout in layouts if layout.is_unsure):
        known = sum(name in expected.declared or name in expected.published for name in header)
        if 2 * known <= len(header):
            raise DqError(
                "The first row looks like the rows below it, so the file may have no header. If so, set `header` to "
                "false and name its columns in `columns:`. If that row is the header, set `header` to true."
            )


def check_header(header: Sequence[str], marked: Collection[str], expected: Collection[str]) -> None:
    """`expected` are the declared or published columns. Without marked ones, the schema check shows what came."""
    if not marked:
        return
    names, marks, known = ({name.lower() for name in given} for given in (header, marked, expected))
    new = names - known - marks
    matches, addressed = len(names - new), any(map(_LIKE_AN_ADDRESS.fullmatch, new))
    if known:
        few_match = 2 * matches < min(len(names), len(known))
        # One value may well equal a column's name, such as `email`. Two hardly will.
        numbered = matches < 2 and any(map(_LIKE_A_NUMBER.fullmatch, new))
        doubtful = bool(new and known - names) and (few_match or addressed or numbered)
    else:
        doubtful = addressed or (not matches and not all(map(_LIKE_A_NAME.fullmatch, header)))
    if doubtful:
        missing = sorted((known | marks) - names)
        listed = ", ".join(f"`{name}`" for name in missing[:5]) + (" and more" if len(missing) > 5 else "")
        fault = f"lacks {listed}" if missing else "holds an address"
        raise DqError(
            f"The header {fault}, so it may be a row of data. Add a header to the "
            "file, or set `header` or `header_row`. If the header is right, name its columns in `columns:`."
        )
