"""The formats in which numbers, truth values, dates and times are written as text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import get_args

from sqlglot import exp

from dq_assets.config.source import ReadOptions
from dq_assets.sources.raw import Notation
from dq_assets.sql import trees, types

_ANY: tuple[Notation, ...] = get_args(Notation)
_TEXT: tuple[Notation, ...] = ("text",)
_PRINTED: tuple[Notation, ...] = ("values", "cells")


@dataclass(frozen=True)
class TextFormat:
    type: str  # What a column in this format is taken to be.
    pattern: str  # Reads the same in Python and in the engines.
    reading: str = ":x"  # SQL that turns the text `:x` into something that casts to the type.
    style: str | None = None  # `.` or `,` for the decimal mark; `dmy` or `mdy`. Styles can be each other's rivals.
    # Where it may be guessed. One that loses something, such as a leading zero, needs a declared type.
    guessed_in: tuple[Notation, ...] = _TEXT
    has_short_year: bool = False
    is_stated: bool = False  # It is the source's `date_format`.

    def matches(self, values: Iterable[str]) -> bool:
        return all(map(_compiled(self.pattern).fullmatch, values))

    def convert(self, text: exp.Expr, type_: str, may_round: bool = False) -> exp.Expr:
        """The value, or NULL where the text is not in this format or the type cannot hold it exactly.

        With `may_round`, a fraction may have more digits than a float holds.
        """
        plain = trees.template(self.reading, x=text)
        value = trees.try_cast(plain, type_)
        fits = self._fits(text)
        if exact := self._exactness(type_, may_round):
            fits = trees.both(fits, trees.template(exact, plain=plain, value=value))
        return trees.template("CASE WHEN :fits THEN :value END", fits=fits, value=value)

    def roughly(self, text: exp.Expr) -> exp.Expr:
        """The value as a float or a timestamp, exact or not; NULL where the text is not in this format."""
        type_ = "TIMESTAMP" if types.kind(self.type) in types.TIMES else "DOUBLE"
        value = trees.try_cast(trees.template(self.reading, x=text), type_)
        return trees.template("CASE WHEN :fits THEN :value END", fits=self._fits(text), value=value)

    def _fits(self, text: exp.Expr) -> exp.Expr:
        return trees.template("REGEXP_FULL_MATCH(:x, :pattern)", x=text, pattern=f" *(?:{self.pattern}) *")

    def _exactness(self, type_: str, may_round: bool) -> str | None:
        """SQL that is true if `:value` is all of `:plain`, since a cast rounds in silence."""
        kind, written = types.kind(type_), types.kind(self.type)
        if kind == "float":
            return _fits_float(6 if type_ == "REAL" else 15, may_round)
        if kind in ("integer", "decimal") and written != "integer":
            return f"CASE WHEN {_AS_TEXT} = :plain THEN TRUE ELSE {_digits(':plain')} = {_digits(_AS_TEXT)} END"
        if written == "timestamp" and type_ not in ("TIMESTAMP", "TIMESTAMPTZ"):
            return "TRY_CAST(:plain AS TIMESTAMP) = :value"
        return None


_AS_TEXT = "CAST(:value AS TEXT)"


def _fits_float(safe_digits: int, may_round: bool) -> str:
    """Whether the text is the float as some program prints it. The quick tests come first.

    NumPy prints more digits than it needs, and Stata rounds 17 digits to 16 with halves upwards.
    """
    seventeen = "TRY_CAST(LEFT(REPLACE(PRINTF('%.16e', ABS(:value)), '.', ''), 17) AS BIGINT)"
    sixteen = f"RTRIM(CAST(({seventeen} + 5) // 10 AS TEXT), '0')"
    reprinted = f"PRINTF('%.*e', GREATEST(LENGTH({_digits(':plain')}) - 1, 0), :value)"
    return f"""CASE
        WHEN LENGTH(:plain) <= {safe_digits} AND ABS(:value) BETWEEN 1e-37 AND 1e37 THEN TRUE
        WHEN {_AS_TEXT} = :plain THEN TRUE
        WHEN REGEXP_FULL_MATCH(:plain, '[ +0-9-]+') THEN TRY_CAST(:value AS HUGEINT) = TRY_CAST(:plain AS HUGEINT)
        WHEN {may_round} AND ISFINITE(:value) AND :value <> 0 THEN TRUE
        ELSE {_digits(":plain")} IN ({_digits(_AS_TEXT)}, {_digits(reprinted)}, {sixteen})
    END"""


def _digits(number: str) -> str:
    """SQL for a number's significant digits."""
    return f"TRIM(REGEXP_REPLACE({number}, '[eE].*|[^0-9]', '', 'g'), '0')"


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)


def _strptime(formats: Iterable[str], text: str = "TRIM(:x)") -> str:
    return f"TRY_STRPTIME({text}, {trees.to_sql(trees.literal(list(formats)))})"


_WHOLE = r"-?(?:0|[1-9]\d*)"
_POWER = r"(?:[eE][+-]?\d{1,3})?"
_NOT_FINITE = "[+-]?(?:NaN|nan|inf|Inf|Infinity)"
_SPACES = " \xa0\u202f\u2009"  # French and SI thousands marks.
_APOSTROPHES = "'\u2019"  # Swiss ones.
_MINUS = "\u2212"  # As Nordic locales write it.
_PRINTED_NUMBER = rf"{_WHOLE}(?:\.\d+)?{_POWER}|{_NOT_FINITE}"
_LONG_TYPES = ("DECIMAL(38, 18)", "DECIMAL(38, 28)", "DECIMAL(38, 8)")  # For fractions that no float holds.

INTEGER = TextFormat("BIGINT", _WHOLE, guessed_in=(*_TEXT, *_PRINTED, "mixed"))
FRACTION = TextFormat(
    "DOUBLE",
    # 12E3 is a code, and so is a whole number of over 18 digits.
    rf"-?(?:0|[1-9]\d{{0,17}})(?:\.|(?:e[+-]?|E[+-])\d{{1,3}})?|[+-]?(?:0|[1-9]\d*)?\.\d+{_POWER}|{_NOT_FINITE}",
    style=".",
)
ROUNDED_CELL = TextFormat("DOUBLE", _PRINTED_NUMBER, "PRINTF('%.15g', TRY_CAST(:x AS DOUBLE))", guessed_in=())


def _grouped(thousands: str, decimal_mark: str) -> list[TextFormat]:
    """Numbers with any of these thousands marks, whole and with a fraction."""
    whole = rf"[-{_MINUS}]?(?:0|[1-9]\d{{0,17}}|[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+)"
    bare = f"REGEXP_REPLACE(REPLACE(:x, '{_MINUS}', '-'), {trees.to_sql(trees.literal(f'[{thousands}]'))}, '', 'g')"
    if decimal_mark == ",":
        return [
            TextFormat("BIGINT", whole, bare, ","),
            TextFormat("DOUBLE", rf"{whole}(?:,\d+{_POWER})?", f"REPLACE({bare}, ',', '.')", ","),
        ]
    return [TextFormat("BIGINT", whole, bare, "."), TextFormat("DOUBLE", rf"{whole}(?:\.\d+)?", bare, ".")]


_UNMISTAKABLE = _SPACES + _APOSTROPHES
_NUMBERS = (
    INTEGER,
    TextFormat("BIGINT", r"[+-]?\d+", guessed_in=()),
    TextFormat("DECIMAL(38, 0)", _WHOLE, guessed_in=("values",)),
    TextFormat("DOUBLE", _PRINTED_NUMBER, guessed_in=_PRINTED),
    *(TextFormat(type_, _PRINTED_NUMBER, guessed_in=("values",)) for type_ in _LONG_TYPES),
    # Beside numbers, a string is one only if it is written as that number would be: 1.10 is not.
    TextFormat("DOUBLE", rf"{_WHOLE}(?:\.0|\.\d*[1-9])?(?:e[+-]\d+)?", guessed_in=("mixed",)),
    FRACTION,
    TextFormat("DOUBLE", rf"[+-]?(?:\d+\.?|\d*\.\d+){_POWER}|(?i:[+-]?(?:nan|inf|infinity))", ":x", ".", ()),
    replace(_grouped(_UNMISTAKABLE, ".")[0], style=None),
    *_grouped("," + _UNMISTAKABLE, "."),
    *_grouped("." + _UNMISTAKABLE, ","),
    *(replace(FRACTION, type=type_) for type_ in _LONG_TYPES),
)
_TRUTHS = (
    TextFormat("BOOLEAN", "(?i:true|false)", "TRIM(:x)", guessed_in=(*_TEXT, *_PRINTED, "mixed")),
    TextFormat("BOOLEAN", "(?i:true|false|t|f|yes|no|y|n|1|0)", "TRIM(:x)", guessed_in=()),
)

_ISO = r"\d{4}-\d\d-\d\d"
_YEAR_FIRST = r"(?:1[5-9]|2[01]|99)\d\d(?:-\d\d?-|/\d\d?/)\d\d?"  # 4711-1-2 is a code.
_MICROSECONDS = r"\.\d{1,6}0*"
_CLOCK = rf"\d\d?:\d\d(?::\d\d(?:{_MICROSECONDS})?)?"
_ZONE = r" ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?)"
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", " %I:%M:%S.%f %p")
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"
# DuckDB casts `10:00Z` and `10:00:00 +02:00` only as `10:00:00Z` and `10:00:00+02:00`.
_ZONED = r"REGEXP_REPLACE(REGEXP_REPLACE(TRIM(:x), ' ([+Z-])', '\1'), '([T ]\d+:\d+)([+Z-]| UTC)', '\1:00\2')"
_ENDLESS = "|-?infinity"  # As PostgreSQL writes an open end.

ISO_DATE = TextFormat("DATE", _ISO, guessed_in=_ANY)
ISO_TIMESTAMP = TextFormat("TIMESTAMP", f"{_ISO}(?:[T ]{_CLOCK})?", guessed_in=_ANY)
ISO_ZONED = TextFormat("TIMESTAMPTZ", f"{_ISO}[T ]{_CLOCK}{_ZONE}", _ZONED, guessed_in=_ANY)
NANOSECONDS = re.compile(r":\d\d\.\d{6}0*[1-9]")


def _dated(pattern: str, formats: Iterable[str], style: str | None, text: str = "TRIM(:x)") -> list[TextFormat]:
    """A way to write a date, alone and with a time of day."""
    formats = list(formats)
    with_clock, short = [day + clock for day in formats for clock in _CLOCKS], "%y" in formats[0]
    timed = f"{pattern}(?: {_CLOCK}(?: (?i:am|pm))?)?"
    return [
        TextFormat("DATE", pattern, _strptime(formats, text), style, has_short_year=short),
        TextFormat("TIMESTAMP", timed, _strptime(with_clock, text), style, has_short_year=short),
    ]


_SLASHES = "REPLACE(TRIM(:x), '-', '/')"
_WORDS = "REGEXP_REPLACE(TRIM(:x), '[-, ]+', ' ', 'g')"
_WRITTEN_TIMES = (
    TextFormat("DATE", _YEAR_FIRST + _ENDLESS),
    TextFormat("TIMESTAMP", f"{_YEAR_FIRST}(?:[T ]{_CLOCK})?{_ENDLESS}"),
    TextFormat("TIMESTAMPTZ", f"{_YEAR_FIRST}[T ]{_CLOCK}{_ZONE}{_ENDLESS}", _ZONED),
    # A time with no zone among times that have one is the project's, but only where the column is known to be zoned.
    TextFormat("TIMESTAMPTZ", f"{_YEAR_FIRST}(?:[T ]{_CLOCK}(?:{_ZONE})?)?{_ENDLESS}", _ZONED, guessed_in=()),
    _dated(_YEAR_FIRST, ["%Y/%m/%d"], None, _SLASHES)[1],
    *_dated(r"\d{4}\.\d\d\.\d\d", ["%Y.%m.%d"], None),
    *_dated(r"\d\d?\.\d\d?\.\d{4}", ["%d.%m.%Y"], None),
    *_dated(r"\d\d?[/-]\d\d?[/-]\d{4}", ["%d/%m/%Y"], "dmy", _SLASHES),
    *_dated(r"\d\d?[/-]\d\d?[/-]\d{4}", ["%m/%d/%Y"], "mdy", _SLASHES),
    *_dated(r"\d\d?/\d\d?/\d\d", ["%d/%m/%y"], "dmy"),
    *_dated(r"\d\d?/\d\d?/\d\d", ["%m/%d/%y"], "mdy"),
    *_dated(rf"\d\d?[ -]{_MONTH}[ -]\d{{4}}", ["%d %b %Y", "%d %B %Y"], None, _WORDS),
    *_dated(rf"\d\d?-{_MONTH}-\d\d", ["%d %b %y"], None, _WORDS),
    *_dated(rf"{_MONTH} \d\d?,? \d{{4}}", ["%b %d %Y", "%B %d %Y"], None, _WORDS),
    TextFormat("DATE", r"\d{8}", _strptime(["%Y%m%d"]), guessed_in=()),
)
# A string is the only way for JSON to write a time, and a common one in a spreadsheet.
_TIMES = (
    ISO_DATE,
    ISO_TIMESTAMP,
    ISO_ZONED,
    *(replace(time, guessed_in=("text", "strings")) if time.guessed_in else time for time in _WRITTEN_TIMES),
)
_IPV4 = re.compile(r"(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)(?:\.(?=\d)|$)){4}")
_TRIPLES = re.compile(r"\d{3}(?:\D\d{3})*")


def are_codes(values: Iterable[str]) -> bool:
    """Whether values that could be numbers with thousands marks are as likely addresses, phone numbers or lists."""
    values = list(values)
    in_triples = all(map(_TRIPLES.fullmatch, values)) and any(len(value) > 7 for value in values)
    return in_triples or all(map(_IPV4.fullmatch, values))


def text_formats(options: ReadOptions) -> tuple[TextFormat, ...]:
    """Every format that the options allow, the plainest first."""
    return _allowed(options.decimal, options.date_format, options.first_year, options.truncate_nanoseconds)


@cache
def _allowed(decimal: str | None, stated: str | None, first_year: int | None, truncate: bool) -> tuple[TextFormat, ...]:
    numbers = [number for number in _NUMBERS if decimal is None or number.style in (None, decimal)]
    times = [text_format for text_format in _TIMES if not (stated and text_format.style)]
    allowed = [*(_stated(stated) if stated else ()), *numbers, *_TRUTHS, *times]
    if truncate:  # As DuckDB's cast does.
        allowed = [replace(exact, pattern=exact.pattern.replace(_MICROSECONDS, r"\.\d+")) for exact in allowed]
    return tuple(_in_century(text_format, first_year) for text_format in allowed)


def _in_century(text_format: TextFormat, first_year: int | None) -> TextFormat:
    """By itself, strptime puts a two-digit year between 1969 and 2068."""
    if not (first_year and text_format.has_short_year):
        return text_format
    year = f"YEAR({text_format.reading})"
    shift = f"{first_year} + (({year} - {first_year}) % 100 + 100) % 100 - {year}"
    return replace(text_format, reading=f"{text_format.reading} + TO_YEARS(CAST({shift} AS INT))", has_short_year=False)


def _stated(date_format: str) -> list[TextFormat]:
    if date_format.lower() == "excel":  # Only a column that is declared or used as a date is read so.
        seconds = "TO_SECONDS(ROUND(TRY_CAST(:x AS DOUBLE) * 86400))"
        return [TextFormat("TIMESTAMP", r"\d{5}(?:\.\d+)?", f"TIMESTAMP '1899-12-30' + {seconds}", guessed_in=())]
    fields = {"%Y": r"\d{4}", "%b": _MONTH, "%B": _MONTH, "%f": r"\d+", "%z": _ZONE}
    fields |= dict.fromkeys(("%a", "%A", "%p", "%Z"), "[A-Za-z]+")
    pieces = re.findall(r"%-?.|.", date_format)
    pattern = "".join(fields.get(piece, r"\d{1,3}") if piece[0] == "%" else re.escape(piece) for piece in pieces)
    stated = _dated(pattern, [date_format], None)
    if re.search("%-?[HI]", date_format):
        stated = [replace(stated[0], type="TIMESTAMPTZ" if "%z" in date_format.lower() else "TIMESTAMP")]
    elif all(piece[0] == "%" for piece in pieces):
        # With digits alone, as in %Y%m%d, it would claim every column of numbers that happen to look like dates.
        return [replace(stated[0], guessed_in=())]
    return [replace(text_format, guessed_in=_ANY, is_stated=True) for text_format in stated]
