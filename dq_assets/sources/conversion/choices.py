"""The types that one column or nested field might take, best first."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import lru_cache

from sqlglot import exp

from dq_assets.config.source import ReadOptions
from dq_assets.sources.conversion import casts
from dq_assets.sources.conversion.text_formats import ROUNDED_CELL, TextFormat, are_codes, text_formats
from dq_assets.sources.expected import Expected
from dq_assets.sources.fields import Field
from dq_assets.sources.raw import Notation, RawRows
from dq_assets.sql import trees, types
from dq_assets.sql.types import BLANK, NUMBERS, TEXT, TIMES

_READS = {  # The kinds of text format that can be read as each kind of type.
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
    text_format: TextFormat | None = None
    present: exp.Expr | None = None  # With a text format: true of a value that must fit.

    @property
    def style(self) -> str | None:
        return self.text_format.style if self.text_format else None


def of_text(
    field: Field, notation: Notation, samples: Collection[str], expected: Expected, options: ReadOptions
) -> list[Choice]:
    """For a field of a format without fixed types. The last choice always fits."""
    type_, as_is = expected.type_at(field.path), Choice(TEXT, field.value)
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
    guesses = [] if expected.declared_at(field.path) else _guesses(field, notation, values, options)
    guessed = [_parsed(field.value, guess, guess.type, blanks=notation == "text") for guess in guesses]
    return [*as_expected(field, notation, expected, options, values), *guessed, as_is]


def _guesses(field: Field, notation: Notation, values: Collection[str], options: ReadOptions) -> list[TextFormat]:
    """The formats that all these values have, and that lose nothing of them."""
    marks = {",": ",.", ".": ",", None: ""}[options.decimal]
    if notation == "strings" and not field.path.steps and any(mark in value for mark in marks for value in values):
        notation = "text"  # The setting says that the source writes numbers as text.
    allowed = [form for form in text_formats(options) if notation in form.guessed_in]
    if notation == "strings" and field.path.steps:
        allowed = [form for form in allowed if form.is_stated]
    elif notation == "text" and (are_codes(values) or not any(map(str.isdigit, "".join(values)))):
        allowed = [form for form in allowed if form.type == "BOOLEAN"]
    return [form for form in allowed if form.matches(values)]


def of_typed(field: Field, raw: RawRows, expected: Expected, options: ReadOptions) -> list[Choice]:
    """For a field whose format says what it is. It is cast only to an expected type of the same family."""
    stored, type_, value = field.type, expected.type_at(field.path), field.value
    if options.truncate_nanoseconds and types.kind(stored) in TIMES and types.has_nanoseconds(stored) and type_ != TEXT:
        stored, value = types.storable(stored), casts.in_microseconds(value, stored)
    as_is = Choice(stored, value)
    if type_ and stored == BLANK:
        return [_all_null(type_)]
    if type_ is None or type_ == stored:
        return [as_is]
    if types.kind(stored) == "text" and types.kind(type_) in TIMES:  # Dates are often kept as text.
        return [*as_expected(field, "strings", expected, options), as_is]
    if raw.int96 and (stored, type_) == ("TIMESTAMPTZ", "TIMESTAMP"):  # In a project on UTC, they are the same.
        local = trees.cast(value, type_)
        return [Choice(type_, local, trees.template(":local <> :x AT TIME ZONE 'UTC'", local=local, x=value)), as_is]
    if not casts.can_cast(stored, type_):
        return [as_is]
    may_round = expected.is_built or bool(expected.declared_at(field.path))
    return [Choice(type_, *casts.exact_cast(value, stored, type_, expected.is_built, may_round)), as_is]


def as_expected(
    field: Field, notation: Notation, expected: Expected, options: ReadOptions, values: Collection[str] = ()
) -> list[Choice]:
    """The readings as the field's expected type, in the formats that all these values have."""
    type_, is_declared = expected.type_at(field.path) or TEXT, bool(expected.declared_at(field.path))
    kind = types.kind(type_)
    readable = [form for form in text_formats(options) if types.kind(form.type) in _READS.get(kind, ())]
    if kind in NUMBERS and notation in ("values", "cells"):  # These were numbers, so no mark is in doubt.
        readable = [form for form in readable if notation in form.guessed_in]
        readable += [ROUNDED_CELL] if notation == "cells" and kind != "float" else []
    elif kind in NUMBERS:
        readable = [form for form in readable if not form.guessed_in or {notation, "text"} & set(form.guessed_in)]
        readable = [form for form in readable if notation != "mixed" or form.style != ","]
    if not is_declared and kind not in TIMES:
        readable = [form for form in readable if form.guessed_in or form is ROUNDED_CELL]
    return [_parsed(field.value, form, type_, may_round=is_declared) for form in readable if form.matches(values)]


def _all_null(type_: str | None) -> Choice:
    return Choice(type_, trees.cast(exp.null(), type_)) if type_ else Choice(BLANK, exp.null())


@lru_cache(maxsize=8192)
def _parsed(
    text: exp.Expr, text_format: TextFormat, type_: str, blanks: bool = True, may_round: bool = False
) -> Choice:
    """With `blanks`, text of spaces alone is a missing value."""
    value = text_format.convert(text, type_, may_round)
    present = trees.template("TRIM(:x) <> ''" if blanks else ":x IS NOT NULL", x=text)
    misfit = trees.template(":value IS NULL AND :present", value=value, present=present)
    return Choice(type_, value, misfit, text_format, present)
