"""Infers the read settings that the whole history shows, though its first day alone may not."""

import re
from typing import Any

from dq_assets.engines.engine import Engine
from dq_assets.metrics.portions import portions
from dq_assets.sources.expected import Styles
from dq_assets.sql import paths, trees, types
from dq_assets.sql.relation import Relation

_WORDS = ("NA", "N/A", "n/a", "NULL", "null", "None", "\\N", "#N/A")
_FITS = "(TRY_CAST(:x AS DOUBLE) IS NOT NULL OR TRY_CAST(:x AS DATE) IS NOT NULL)"
_FACTS = {
    "words": "LIST(DISTINCT :x) FILTER (WHERE LIST_CONTAINS(:words, :x))",
    "would_fit": f"BOOL_OR({_FITS}) AND BOOL_AND({_FITS} OR LIST_CONTAINS(:words, :x))",
    "has_codes": "BOOL_OR(:x <> 'NA' AND REGEXP_FULL_MATCH(:x, '[A-Z]{2}'))",
}


def null_words(engine: Engine, rows: Relation) -> tuple[list[str], str]:
    """`null_values` and its comment: the words, such as NA, that alone keep a column from being numbers or dates."""
    texts = [name for name, type_ in rows.schema.items() if type_ == types.TEXT]
    facts = {
        (name, fact): trees.template(sql, x=trees.column(name), words=list(_WORDS))
        for name in texts
        for fact, sql in _FACTS.items()
    }
    measured: dict[tuple[str, str], Any] = {}
    for part in portions(facts) if facts else ():
        measured.update(zip(part, engine.rows(rows.select(*part.values()))[0], strict=True))
    used = {name: set(measured[name, "words"] or ()) for name in texts}
    words = {word for name in texts if measured[name, "would_fit"] for word in used[name]}
    if "NA" in words and (codes := [name for name in texts if "NA" in used[name] and measured[name, "has_codes"]]):
        note = f"NA keeps some numbers or dates as text. It is not in `null_values`, as it may be a code in {codes[0]}."
        return [], note
    note = "Columns of numbers or dates use these words for a missing value." if words else ""
    # `null_values` applies to all columns.
    if others := [name for name in texts if used[name] & words and not measured[name, "would_fit"]]:
        note += f" They count as missing in {', '.join(others)} too."
    return sorted(words), note


_SHAPE = r"REGEXP_REPLACE(REGEXP_REPLACE(TRIM(CAST(:x AS TEXT)), '\d{4}', 'Y'), '\d+', 'n', 'g')"
_DATE = re.compile(r"n([-./])n\1Y( n:n(?::n)?)?")


def style_settings(engine: Engine, text: Relation, styles: Styles) -> dict[str, Any]:
    """`decimal` and `date_format`, where one of each fits all the columns. `text` is the rows as they were written."""
    seen = {style for _, style in styles}
    marks, orders = seen & {".", ","}, seen & {"dmy", "mdy"}
    settings: dict[str, Any] = {"decimal": marks.pop()} if len(marks) == 1 else {}
    dates = [paths.resolve(text.schema, name) for name, style in styles if style in orders]
    if len(orders) != 1 or any(path.lists for path in dates):
        return settings
    queries = (text.select(trees.template(_SHAPE, x=path.sql())).distinct() for path in dates)
    shapes = {shape for query in queries for (shape,) in engine.rows(query) if shape}
    if len(shapes) == 1 and (match := _DATE.fullmatch(shapes.pop())):
        clock = {None: "", " n:n": " %H:%M", " n:n:n": " %H:%M:%S"}[match[2]]
        settings["date_format"] = match[1].join(["%d", "%m", "%Y"] if "dmy" in orders else ["%m", "%d", "%Y"]) + clock
    return settings
