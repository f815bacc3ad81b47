"""The ways in which text spells numbers, truth values, dates and times."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from sqlglot import exp

from dq_assets.project.source import ReadOptions
from dq_assets.sql import trees, types


@dataclass(frozen=True)
class Spelling:
    type: str  # What a column in this spelling is taken to be.
    pattern: str  # Reads the same in Python and in the engines.
    reading: str = ":x"  # SQL that turns the text `:x` into something that casts to the type.
    style: str | None = None  # `.` or `,` for the decimal mark; `dmy` or `mdy`. Styles can be each other's rivals.
    on_request: bool = False  # Reading it would lose something, such as a leading zero, so it is never guessed.

    def matches(self, values: Iterable[str]) -> bool:
        fullmatch = _compiled(self.pattern).fullmatch
        return all(fullmatch(value) for value in values)

    def convert(self, text: exp.Expr, type_: str) -> exp.Expr:
        """The value, or NULL where the text is not in this spelling or the type cannot hold it exactly."""
        plain = trees.template(self.reading, x=text)
        value = trees.try_cast(plain, type_)
        fits = trees.template("REGEXP_FULL_MATCH(:x, :pattern)", x=text, pattern=f" *(?:{self.pattern}) *")
        kind = types.kind(type_)
        if kind in ("integer", "decimal") and self.type == "DOUBLE":  # A cast would round in silence.
            exact = "COALESCE(TRY_CAST(:plain AS DECIMAL(38, 18)) = :value, TRY_CAST(:plain AS DOUBLE) = :value)"
            fits = trees.both(fits, trees.template(exact, plain=plain, value=value))
        elif kind == "date" and self.type == "TIMESTAMP":
            fits = trees.both(fits, trees.template("TRY_CAST(:plain AS TIMESTAMP) = :value", plain=plain, value=value))
        return trees.template("CASE WHEN :fits THEN :value END", fits=fits, value=value)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)


def _strptime(formats: Iterable[str], text: str = "TRIM(:x)") -> str:
    return f"TRY_STRPTIME({text}, {trees.to_sql(trees.literal(list(formats)))})"


_WHOLE = r"-?(?:0|[1-9]\d{0,14})"  # Up to the 15 digits that a DOUBLE holds exactly.
_POWER = r"(?:[eE][+-]?\d{1,3})?"
_NUMBERS = (
    Spelling("BIGINT", r"-?(?:0|[1-9]\d*)"),
    Spelling("BIGINT", r"[+-]?\d+", on_request=True),
    Spelling(
        "DOUBLE",
        rf"{_WHOLE}(?:\.|(?:e[+-]?|E[+-])\d{{1,3}})?|[+-]?(?:0|[1-9]\d{{0,14}})?\.\d+{_POWER}"  # 12E3 is a code.
        r"|[+-]?(?:NaN|nan|inf|Inf|Infinity)",
        style=".",
    ),
    Spelling(
        "DOUBLE",
        rf"[+-]?(?:0*\d{{1,15}}\.?|\d*\.\d+){_POWER}|(?i:[+-]?(?:nan|inf|infinity))",
        style=".",
        on_request=True,
    ),
    Spelling("BIGINT", rf"{_WHOLE}|-?[1-9]\d{{0,2}}(?:,\d{{3}})+", "REPLACE(:x, ',', '')", "."),
    Spelling("DOUBLE", rf"(?:{_WHOLE}|-?[1-9]\d{{0,2}}(?:,\d{{3}})+)(?:\.\d+)?", "REPLACE(:x, ',', '')", "."),
    Spelling("BIGINT", rf"{_WHOLE}|-?[1-9]\d{{0,2}}(?:\.\d{{3}})+", "REPLACE(:x, '.', '')", ","),
    Spelling(
        "DOUBLE",
        rf"(?:{_WHOLE}|-?[1-9]\d{{0,2}}(?:[. \xa0]\d{{3}})+)(?:,\d+{_POWER})?",
        r"REPLACE(REGEXP_REPLACE(:x, '[. \xa0]', '', 'g'), ',', '.')",
        ",",
    ),
)
_TRUTHS = (
    Spelling("BOOLEAN", "(?i:true|false)", "TRIM(:x)"),
    Spelling("BOOLEAN", "(?i:true|false|t|f|yes|no|y|n|1|0)", "TRIM(:x)", on_request=True),
)

_ISO = r"\d{4}(?:-\d\d?-|/\d\d?/)\d\d?"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?"
_ZONE = r" ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?)"
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"
# DuckDB casts `10:00Z` and `10:00:00 +02:00` only as `10:00:00Z` and `10:00:00+02:00`.
_ZONED = r"REGEXP_REPLACE(REGEXP_REPLACE(TRIM(:x), ' ([+Z-])', '\1'), '([T ]\d+:\d+)([+Z-]| UTC)', '\1:00\2')"


def _dated(pattern: str, formats: Iterable[str], style: str | None, text: str = "TRIM(:x)") -> list[Spelling]:
    """A way to write a date, alone and with a time of day."""
    formats = list(formats)
    with_clock = [day + clock for day in formats for clock in _CLOCKS]
    return [
        Spelling("DATE", pattern, _strptime(formats, text), style),
        Spelling("TIMESTAMP", f"{pattern}(?: {_CLOCK}(?: (?i:am|pm))?)?", _strptime(with_clock, text), style),
    ]


_SLASHES = "REPLACE(TRIM(:x), '-', '/')"
_WORDS = "REGEXP_REPLACE(TRIM(:x), '[-, ]+', ' ', 'g')"
_TIMES = (
    Spelling("DATE", _ISO),
    Spelling("TIMESTAMP", f"{_ISO}(?:[T ]{_CLOCK})?"),
    Spelling("TIMESTAMPTZ", f"{_ISO}(?:[T ]{_CLOCK}(?:{_ZONE})?)?", _ZONED),
    *_dated(r"\d\d?\.\d\d?\.\d{4}", ["%d.%m.%Y"], None),
    *_dated(r"\d\d?[/-]\d\d?[/-]\d{4}", ["%d/%m/%Y"], "dmy", _SLASHES),
    *_dated(r"\d\d?[/-]\d\d?[/-]\d{4}", ["%m/%d/%Y"], "mdy", _SLASHES),
    *_dated(r"\d\d?/\d\d?/\d\d", ["%d/%m/%y"], "dmy"),
    *_dated(r"\d\d?/\d\d?/\d\d", ["%m/%d/%y"], "mdy"),
    *_dated(rf"\d\d?[ -]{_MONTH}[ -]\d{{4}}", ["%d %b %Y", "%d %B %Y"], None, _WORDS),
    *_dated(rf"\d\d?-{_MONTH}-\d\d", ["%d %b %y"], None, _WORDS),
    *_dated(rf"{_MONTH} \d\d?,? \d{{4}}", ["%b %d %Y", "%B %d %Y"], None, _WORDS),
    Spelling("DATE", r"\d{8}", _strptime(["%Y%m%d"]), on_request=True),
)


def spellings(options: ReadOptions) -> list[Spelling]:
    """Every spelling that the options allow, the plainest first."""
    numbers = [each for each in _NUMBERS if options.decimal is None or each.style in (None, options.decimal)]
    if not options.date_format:
        return [*numbers, *_TRUTHS, *_TIMES]
    return [*_stated(options.date_format), *numbers, *_TRUTHS, *(each for each in _TIMES if each.style is None)]


def _stated(date_format: str) -> list[Spelling]:
    if date_format.lower() == "excel":  # Only a column that is declared or used as a date is read so.
        seconds = "TO_SECONDS(ROUND(TRY_CAST(:x AS DOUBLE) * 86400))"
        return [Spelling("TIMESTAMP", r"\d{5}(?:\.\d+)?", f"TIMESTAMP '1899-12-30' + {seconds}", on_request=True)]
    fields = {"%Y": r"\d{4}", "%b": _MONTH, "%B": _MONTH, "%f": r"\d+", "%z": _ZONE} | dict.fromkeys(
        ("%a", "%A", "%p", "%Z"), "[A-Za-z]+"
    )
    pieces = re.findall(r"%-?.|.", date_format)
    pattern = "".join(fields.get(each, r"\d{1,3}") if each[0] == "%" else re.escape(each) for each in pieces)
    if re.search("%-?[HI]", date_format):
        return [
            Spelling("TIMESTAMPTZ" if "%z" in date_format.lower() else "TIMESTAMP", pattern, _strptime([date_format]))
        ]
    stated = _dated(pattern, [date_format], None)
    # With digits alone, as in %Y%m%d, it would claim every column of numbers that happen to look like dates.
    return (
        stated if any(each[0] != "%" for each in pieces) else [Spelling("DATE", pattern, stated[0].reading, None, True)]
    )
