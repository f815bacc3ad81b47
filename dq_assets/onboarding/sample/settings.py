"""Finds the words, such as NA, that some data has for a missing value."""

from dataclasses import dataclass
from typing import Any

from dq_assets.engines.engine import Engine
from dq_assets.metrics.portions import portions
from dq_assets.sql import trees, types
from dq_assets.sql.relation import Relation

_WORDS = ("NA", "N/A", "n/a", "NULL", "null", "None", "\\N", "#N/A")
_FITS = "(TRY_CAST(:x AS DOUBLE) IS NOT NULL OR TRY_CAST(:x AS DATE) IS NOT NULL)"
_FACTS = (
    "LIST(DISTINCT :x) FILTER (WHERE LIST_CONTAINS(:words, :x))",
    f"BOOL_OR({_FITS}) AND BOOL_AND({_FITS} OR LIST_CONTAINS(:words, :x))",
    "BOOL_OR(:x <> 'NA' AND REGEXP_FULL_MATCH(:x, '[A-Z]{2}'))",
)


@dataclass(frozen=True)
class NullWords:
    words: list[str]
    note: str


def null_words(engine: Engine, rows: Relation) -> NullWords:
    """Those that are all that keeps some column from being numbers or dates. `null_values` holds for every column."""
    texts = [name for name, type_ in rows.schema.items() if type_ == types.TEXT]
    facts = {
        (name, index): trees.template(fact, x=trees.column(name), words=list(_WORDS))
        for name in texts
        for index, fact in enumerate(_FACTS)
    }
    measured: dict[tuple[str, int], Any] = {}
    for part in portions(facts) if facts else ():
        measured.update(zip(part, engine.rows(rows.select(*part.values()))[0], strict=True))
    used = {name: set(measured[name, 0] or ()) for name in texts}
    words = {word for name in texts if measured[name, 1] for word in used[name]}
    if "NA" in words and (codes := [name for name in texts if "NA" in used[name] and measured[name, 2]]):
        note = f"NA keeps some numbers or dates as text. It is not in `null_values`, as it may be a code in {codes[0]}."
        return NullWords([], note)
    note = "Columns of numbers or dates use these words for a missing value." if words else ""
    if others := [name for name in texts if used[name] & words and not measured[name, 1]]:
        note += f" They count as missing in {', '.join(others)} too."
    return NullWords(sorted(words), note)
