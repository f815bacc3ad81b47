"""The types that one column or nested field might take, best first."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from sqlglot import exp

from dq_assets.config.source import ReadOptions
from dq_assets.sources.conversion import casts
from dq_assets.sources.conversion.text_formats import ROUNDED_CELL, Spelling, are_codes, spellings
from dq_assets.sources.fields import Field
from dq_assets.sources.raw import Notation, RawRows
from dq_assets.sources.wanted import Expected
from dq_assets.sql import trees, types
from dq_assets.sql.types import BLANK, NUMBERS, TEXT, TIMES

_READS = {  # The kinds of spelling that can be read as each kind of type.
    **dict.fromkeys(NUMBERS, ("integer", "float")),
    **dict.fromkeys(("date", "timestamp"), ("date", "timestamp")),
    "zoned": TIMES,
    "boolean": ("boolean",),
}


@dataclass(frozen=True, eq=False)
class Choice:
    type: str
    value: exp.Expr  # NULL where the field's value does not fit.
    misfit: exp.Expr | None = None  # True where it does not. None if it always does.
    spelling: Spelling | None = None
    present: exp.Expr | None = None  # With a spelling: true of a value that must fit.

    @property
    def style(self) -> str | None:
        return self.spelling.style if self.spelling else None


def of_text(
    field: Field, notation: Notation, samples: Collection[str], wanted: Expected, options: ReadOptions
) -> list[Choice]:
    """For a field of a format without fixed types. The last choice always fits."""
    type_, as_is = wanted.type_at(field.path), Choice(TEXT, field.value)
    values = {value.strip(" ") for value in samples} - {""}
    if type_ == TEXT:
        return [as_is]
    if type_ and types.shape(type_) == "struct" and values == {"{}"}:
        empty = trees.cast(trees.struct_of(dict.fromkeys(types.parts(type_), exp.null())), type_)
        value = trees.template("CASE WHEN :x = '{}' THEN :empty END", x=field.value, empty=empty)
        return [Choice(type_, value, trees.template(":x <> '{}'", x=field.value)), as_is]
    if not values:
        blank = replace(_all_null(type_), misfit=trees.template("TRIM(:x) <> ''", x=field.value))
        return [blank, as_is] if type_ or not samples else [as_is]
    guesses = [] if wanted.declared_at(field.path) else _guesses(field, notation, values, options)
    guessed = [_spelled(field.value, spelling, spelling.type, blanks=notation == "text") for spelling in guesses]
    return [*asked(field, notation, wanted, options, values), *guessed, as_is]


def _guesses(field: Field, notation: Notation, values: Collection[str], options: ReadOptions) -> list[Spelling]:
    """The spellings that all these values have, and that lose nothing of them."""
    marks = {",": ",.", ".": ",", None: ""}[options.decimal]
    if notation == "strings" and not field.path.steps and any(mark in value for mark in marks for value in values):
        notation = "text"  # The setting says that the source writes numbers as text.
    allowed = [spelling for spelling in spellings(options) if notation in spelling.guessed_in]
    if notation == "strings" and field.path.steps:
        allowed = [spelling for spelling in allowed if spelling.is_stated]
    elif notation == "text" and (are_codes(values) or not any(map(_has_digit, values))):
        allowed = [spelling for spelling in allowed if spelling.type == "BOOLEAN"]
    return [spelling for spelling in allowed if spelling.matches(values)]


def of_typed(field: Field, raw: RawRows, wanted: Expected, options: ReadOptions) -> list[Choice]:
    """For a field whose format says what it is. It is cast only to a wanted type of the same family."""
    found, type_, value = field.type, wanted.type_at(field.path), field.value
    if options.truncate_nanoseconds and types.kind(found) in TIMES and types.has_nanoseconds(found) and type_ != TEXT:
        found, value = types.storable(found), casts.in_microseconds(value, found)
    as_is = Choice(found, value)
    if type_ and found == BLANK:
        return [_all_null(type_)]
    if type_ is None or type_ == found:
        return [as_is]
    if types.kind(found) == "text" and types.kind(type_) in TIMES:  # Dates are often kept as text.
        return [*asked(field, "strings", wanted, options), as_is]
    if raw.int96 and (found, type_) == ("TIMESTAMPTZ", "TIMESTAMP"):  # In a project on UTC, they are the same.
        local = trees.cast(value, type_)
        return [Choice(type_, local, trees.template(":local <> :x AT TIME ZONE 'UTC'", local=local, x=value)), as_is]
    if not casts.can_cast(found, type_):
        return [as_is]
    may_round = wanted.is_built or bool(wanted.declared_at(field.path))
    return [Choice(type_, *casts.exact_cast(value, found, type_, wanted.is_built, may_round)), as_is]


def asked(
    field: Field, notation: Notation, wanted: Expected, options: ReadOptions, values: Collection[str] = ()
) -> list[Choice]:
    """The readings as the field's wanted type, in the spellings that all these values have."""
    type_, is_declared = wanted.type_at(field.path) or TEXT, bool(wanted.declared_at(field.path))
    kind = types.kind(type_)
    readable: Sequence[Spelling] = [one for one in spellings(options) if types.kind(one.type) in _READS.get(kind, ())]
    if kind in NUMBERS and notation in ("values", "cells"):  # These were numbers, so no mark is in doubt.
        readable = [one for one in readable if notation in one.guessed_in]
        readable += [ROUNDED_CELL] if notation == "cells" and kind != "float" else []
    elif kind in NUMBERS:
        readable = [one for one in readable if not one.guessed_in or {notation, "text"} & set(one.guessed_in)]
        readable = [one for one in readable if notation != "mixed" or one.style != ","]
    return [
        _spelled(field.value, spelling, type_, may_round=is_declared)
        for spelling in readable
        if (is_declared or kind in TIMES or spelling.guessed_in or spelling is ROUNDED_CELL)
        and spelling.matches(values)
    ]


def _has_digit(text: str) -> bool:
    return any(character.isdigit() for character in text)


def _all_null(type_: str | None) -> Choice:
    return Choice(type_, trees.cast(exp.null(), type_)) if type_ else Choice(BLANK, exp.null())


@lru_cache(maxsize=8192)
def _spelled(text: exp.Expr, spelling: Spelling, type_: str, blanks: bool = True, may_round: bool = False) -> Choice:
    """With `blanks`, text of spaces alone is a missing value."""
    value = spelling.convert(text, type_, may_round)
    present = trees.template("TRIM(:x) <> ''" if blanks else ":x IS NOT NULL", x=text)
    return Choice(
        type_, value, trees.template(":value IS NULL AND :present", value=value, present=present), spelling, present
    )
