"""Lines up the rows of several files by column name."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from dq_assets.config.source import ReadOptions
from dq_assets.errors import DqError
from dq_assets.sources import fields
from dq_assets.sources.conversion.convert import convert
from dq_assets.sources.expected import Expected
from dq_assets.sources.fields import Field
from dq_assets.sources.raw import Notation, RawRows
from dq_assets.sql import trees, types
from dq_assets.sql.relation import Relation, Session
from dq_assets.sql.types import BLANK, TEXT


def lined_up(session: Session, parts: Sequence[RawRows]) -> RawRows:
    """Where the parts disagree on a field's type it becomes text again, unless one type holds all their values."""
    if len(parts) == 1:
        return parts[0]
    seen: dict[str, set[str]] = defaultdict(set)
    for schema in {part.relation.schema for part in parts}:
        for field in _walk(fields.columns_of(schema)):
            seen[field.key] |= {field.type} - {BLANK}
    disputed = {key for key, field_types in seen.items() if not _agree(field_types)}
    notations: dict[str, set[Notation]] = defaultdict(set)
    untyped = {key for part in parts for key in part.untyped}
    queries = []
    for part in parts:
        values = []
        for column in fields.columns_of(part.relation.schema):
            leaves = list(fields.leaves(column, lambda field: field.key in disputed))
            printed = {leaf.path: fields.as_text(leaf) for leaf in leaves if leaf.key in disputed and leaf.type != TEXT}
            if part.text_bytes and (nested := next((path for path in printed if types.shape(path.type)), None)):
                raise DqError(
                    f"`{nested.name}` is nested in some files and not in others. Declare it as text in `columns:`."
                )
            values.append(trees.named(fields.rebuilt(column, printed)[0], column.path.column))
            for leaf in leaves:
                if leaf.type != BLANK and (leaf.key in untyped or leaf.key in disputed):
                    notations[leaf.key].add(part.untyped.get(leaf.key, "strings" if leaf.type == TEXT else "values"))
        queries.append(part.relation.select(*values))
    query = trees.stacked(queries)
    error_cells: dict[str, tuple[str, ...]] = defaultdict(tuple)
    for name, words in (item for part in parts for item in part.error_cells.items()):
        error_cells[name.lower()] += words
    return RawRows(
        Relation.of(query, session.describe(query)),
        {key: _common(given) for key, given in notations.items()},
        text_bytes=sum(part.text_bytes for part in parts),
        csv=tuple(files for part in parts for files in part.csv),
        layouts=tuple(dict.fromkeys(layout for part in parts for layout in part.layouts)),
        left_out=tuple(dict.fromkeys(note for part in parts for note in part.left_out)),
        error_cells=dict(error_cells),
        styles=frozenset(style for part in parts for style in part.styles),
        int96=any(part.int96 for part in parts),
    )


def combined(session: Session, parts: Sequence[Relation]) -> Relation:
    """Typed rows as one relation. Whole numbers in one part and fractions in another are numbers in both."""
    return convert(session, lined_up(session, [RawRows(rows) for rows in parts]), Expected(), ReadOptions()).relation


def _common(notations: set[Notation]) -> Notation:
    if len(notations) == 1:
        return notations.pop()
    return "values" if notations <= {"values", "cells"} else "mixed"


def _walk(siblings: Sequence[Field]) -> Iterator[Field]:
    for field in siblings:
        yield field
        yield from _walk(field.children())


def _agree(field_types: set[str]) -> bool:
    """Whether the engine can give these types a common one that changes no value."""
    shapes, kinds = {types.shape(type_) for type_ in field_types}, {types.kind(type_) for type_ in field_types}
    if len(field_types) < 2 or shapes in ({"struct"}, {"list"}, {"map"}):
        return True
    if kinds == {"decimal"}:
        sizes = [[int(size.name) for size in types.tree(type_).expressions] for type_ in field_types]
        return max(digits - scale for digits, scale in sizes) + max(scale for _, scale in sizes) <= 38
    return len(kinds) == 1 and kinds != {"other"} and "UINT128" not in field_types
