"""Comparisons that lose nothing: text as numbers or times, a check's constants in a column's type, and two types."""

import math
import re
import struct
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from fractions import Fraction
from typing import Any
from zoneinfo import ZoneInfo

from sqlglot import exp

from dq_assets.config.model import number
from dq_assets.errors import DqError
from dq_assets.sql import nested, trees, types
from dq_assets.sql.regex import found_in
from dq_assets.sql.types import BLANK, NUMBERS, TEXT

EXACT = ("integer", "decimal")

_NUMBER = r"^ *[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})? *$"
_WHOLE_NUMBER = r"^ *[+-]?[0-9]+ *$"  # Beside a decimal comma, 1.234 is no fraction.
_LONG_NUMBER = r"[1-9]\.?(?:[0-9]\.?){14,}[1-9]"  # A double keeps 15 digits.
_DAY = r"^ *[0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2}"
_CLOCK = r"[T ][0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?"
_ZONE = r"(?:Z| UTC|[+-][0-9]{2}(?::?[0-9]{2})?)"
_NANOSECONDS = r"\.[0-9]{6,}[1-9]"
_INTEGER_DIGITS = {"TINYINT": 3, "SMALLINT": 5, "INT": 10, "BIGINT": 19}


def text_as_number(name: str, text: exp.Expr, bounds: list[Decimal] | None, decimal_mark: str | None) -> exp.Expr:
    """Reads text as a double. Other text raises, and so does a number that a double would round.

    Rounding cannot carry a number past a bound, so given `bounds`, it raises only where it ends on one.
    """
    value, rounded = trees.try_cast(text, "DOUBLE"), found_in(text, _LONG_NUMBER)
    if bounds is not None:
        doubles = [float_literal(float(bound), "DOUBLE") for bound in bounds]
        rounded = trees.both(exp.In(this=value, expressions=doubles), rounded)
    return trees.template(
        "CASE WHEN :other THEN :not_number WHEN :rounded THEN :too_long ELSE :value END",
        other=trees.negated(found_in(text, _WHOLE_NUMBER if decimal_mark == "," else _NUMBER)),
        not_number=_error(name, text, "numbers. Fix it, list it in `null_values`, or declare its type in `columns:`."),
        rounded=rounded,
        too_long=_error(name, text, "numbers of up to 15 digits. Declare it as a decimal in `columns:`."),
        value=value,
    )


def text_as_times(name: str, text: exp.Expr, zoned: bool, precise: bool) -> dict[types.Kind, exp.Expr]:
    """The ISO times that name no zone and, if `zoned`, those that do. Other text raises.

    So do nanoseconds, if the check is `precise` enough to be changed by them.
    """
    dashed = trees.template("REPLACE(:x, '/', '-')", x=text)

    def read(pattern: str, type_: str) -> exp.Expr:
        whole = trees.all_of(found_in(text, pattern), trees.negated(found_in(text, _NANOSECONDS)) if precise else None)
        return trees.template("CASE WHEN :whole THEN :x END", whole=whole, x=trees.try_cast(dashed, type_))

    times: dict[types.Kind, exp.Expr] = {"zoned": read(f"{_DAY}{_CLOCK}{_ZONE} *$", "TIMESTAMPTZ")} if zoned else {}
    return times | {
        "timestamp": trees.template(
            "COALESCE(:plain, IF(:x IS NULL OR :zoned IS NOT NULL, NULL, :refusal))",
            plain=read(f"{_DAY}(?:{_CLOCK})? *$", "TIMESTAMP"),
            x=text,
            zoned=times.get("zoned"),
            refusal=_error(name, text, "dates. Fix it, list it in `null_values`, or set `date_format`."),
        )
    }


def _error(name: str, text: exp.Expr, needs: str) -> exp.Expr:
    before, after = f"`{name}` holds text such as '", f"' where this check needs {needs}"
    return trees.template("ERROR(:before || :x || :after)", before=before, x=text, after=after)


def number_or_time(value: Any) -> Decimal | date:
    """A bound or a listed value, as it was written."""
    if isinstance(value, date):
        return value
    text = str(value).strip()
    is_time = re.match(r"\d{4}-", text)
    if is_time and re.search(_NANOSECONDS, text):
        raise ValueError(f"`{text}` is finer than a microsecond")
    with suppress(ValueError):
        if not is_time:
            return number(text)
        return date.fromisoformat(text) if len(text) == 10 else datetime.fromisoformat(text)
    raise ValueError(f"`{text}` is neither a number nor a date like 2026-01-31")


def instant(moment: date, timezone: str) -> datetime:
    """An aware datetime: a date is its midnight, and a time with no zone is in the given one."""
    if isinstance(moment, str):  # As DuckDB gives a time that Python cannot hold.
        raise DqError("A date is outside the years 1 to 9999. Use `between`, which can test it.")
    moment = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
    return moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(timezone))


def time_literal(moment: date, kind: types.Kind, timezone: str) -> exp.Expr:
    """A literal for a column of that kind. Left to the engine, a zone would be dropped, or its own would be assumed."""
    if kind == "zoned":
        return trees.literal(instant(moment, timezone))
    if isinstance(moment, datetime) and moment.tzinfo:
        return trees.literal(moment.astimezone(ZoneInfo(timezone)).replace(tzinfo=None))
    return trees.literal(moment)


def nearest_float(value: Decimal | float, type_: str) -> float:
    try:
        return float(struct.unpack("f", struct.pack("f", float(value)))[0]) if type_ == "REAL" else float(value)
    except OverflowError:
        return math.copysign(math.inf, value)


def shortest(value: float, type_: str) -> Decimal:
    """The number that a float represents: the shortest that reads as it, such as 0.1."""
    texts = (f"{value:.{digits}g}" for digits in range(1, 18))
    return Decimal(next(text for text in texts if nearest_float(float(text), type_) == value))


def float_against(value: float, type_: str, constant: Decimal) -> int:
    """1 if the float is above the constant, -1 if it is below, and 0 if it represents it."""
    return 0 if Decimal(value) == constant else int(shortest(value, type_).compare(constant))


def float_literal(value: float, type_: str) -> exp.Expr:
    return trees.cast(trees.literal(repr(value)), type_)


def digits(type_: str) -> tuple[int, int]:
    """The most digits that an integer or decimal type has before its point, and after it."""
    if types.kind(type_) == "integer":
        return _INTEGER_DIGITS.get(type_, 38 if "128" in type_ or "HUGE" in type_ else 20), 0
    precision, scale = [*(int(part.name) for part in types.tree(type_).expressions), 0][:2]
    return precision - scale, scale


def in_steps_of(type_: str, constant: Decimal, upwards: bool) -> Decimal | None:
    """The constant rounded to the digits that the type has after its point. None if it is beyond all its values."""
    whole, scale = digits(type_)
    steps = (math.ceil if upwards else math.floor)(Fraction(constant) * 10**scale)
    return Decimal(f"{steps}e-{scale}") if abs(steps) < 10 ** (whole + scale) else None


def number_literal(constant: Decimal, type_: str) -> exp.Expr | None:
    """The constant in that type, or None if no value of the type equals it."""
    if types.kind(type_) == "float":
        value = nearest_float(constant, type_)
        return None if float_against(value, type_, constant) else float_literal(value, type_)
    stepped = in_steps_of(type_, constant, upwards=True)
    return trees.literal(stepped) if stepped == constant else None


@dataclass(frozen=True)
class Comparable:
    value: exp.Expr
    rounded: exp.Expr | None = None  # True where the value is only near the true one, which no float equals.

    def exactly(self) -> exp.Expr:
        """NULL where it is rounded."""
        if self.rounded is None:
            return self.value
        return trees.template("CASE WHEN NOT :rounded THEN :x END", rounded=self.rounded, x=self.value)


def common_type(name: str, left: str, right: str) -> str:
    """The type in which values of the two are compared. `name` is for the error, if there is none."""
    kinds = {types.kind(left), types.kind(right)}
    if not types.conflicts(left, right):
        merged = types.merged(left, right)
        return types.storable(merged) if types.has_blank(merged) else merged
    if shape := types.same_shape(left, right):
        ours, theirs = types.parts(left), types.parts(right)
        shared = {part: common_type(name, ours[part], theirs[part]) for part in ours.retyped(theirs)}
        # Inside a list or a struct, nothing would show that a number was rounded.
        if not any(types.kind(shared[part]) == "float" and _may_round(ours[part], theirs[part]) for part in shared):
            return types.storable(types.holding(shape, {**ours.merged(theirs), **shared}))
    elif "text" in kinds and not (types.shape(left) or types.shape(right)):
        return TEXT  # One leading zero can make a column of numbers text on one side only.
    elif kinds <= set(EXACT):
        whole, scale = map(max, zip(digits(left), digits(right), strict=True))
        if kinds == {"integer"} and whole <= _INTEGER_DIGITS["BIGINT"]:
            return "BIGINT"
        return f"DECIMAL(38, {scale})"  # A number that is too large for it raises.
    elif kinds <= set(NUMBERS):
        return "DOUBLE"
    elif kinds == {"boolean", "integer"}:
        return left if types.kind(left) == "integer" else right
    elif kinds <= {"date", "timestamp"}:
        return "TIMESTAMP_NS" if "TIMESTAMP_NS" in (left, right) else "TIMESTAMP"
    elif kinds <= set(types.TIMES) and "TIMESTAMP_NS" not in (left, right):
        return "TIMESTAMPTZ"
    raise DqError(
        f"`{name}` is {left} here and {right} there, and those cannot be compared exactly. "
        "Give them one type in `columns:`, or with `query`."
    )


def comparable(value: exp.Expr, type_: str, common: str) -> Comparable:
    if type_ == BLANK or common != "DOUBLE" or not _may_round(type_):
        return Comparable(nested.conformed(value, type_, common))
    double = trees.cast(value, "DOUBLE")
    long = found_in(trees.cast(value, TEXT), _LONG_NUMBER)
    changed = ":x IS NOT NULL AND :long AND :back IS DISTINCT FROM :x"
    return Comparable(double, trees.template(changed, x=value, long=long, back=trees.try_cast(double, type_)))


def _may_round(*types_: str) -> bool:
    return any(types.kind(type_) in EXACT and sum(digits(type_)) > 15 for type_ in types_)
