"""Rules for dates and timestamps."""

import re

from sqlglot import exp

from dq_assets.engines.spark.sql import zones
from dq_assets.engines.spark.sql.rules import Call, rule
from dq_assets.engines.spark.sql.values import Value, call, spark_cast, sql
from dq_assets.sql import trees, types
from dq_assets.sql.types import TIMES

_PARTS = {
    **{name: f"{name.upper()}(:x)" for name in ("year", "quarter", "month", "day", "hour", "minute", "second")},
    "week": "WEEKOFYEAR(:x)",
    "doy": "DAYOFYEAR(:x)",
    "dow": "DAYOFWEEK(:x) - 1",
    "isodow": "WEEKDAY(:x) + 1",
}
_FUNCTIONS: dict[type[exp.Expr] | str, str] = {
    exp.Year: "year",
    exp.Quarter: "quarter",
    exp.Month: "month",
    exp.Day: "day",
    exp.DayOfMonth: "day",
    exp.Hour: "hour",
    exp.Minute: "minute",
    exp.Second: "second",
    exp.Week: "week",
    exp.WeekOfYear: "week",
    exp.DayOfYear: "doy",
    exp.DayOfWeek: "dow",
    exp.DayOfWeekIso: "isodow",
}
_CODES = {"%Y": "year", "%m": "month", "%d": "day", "%H": "hour", "%M": "minute", "%S": "second"}
_MICROSECONDS = {"hour": 3600 * 10**6, "minute": 60 * 10**6, "second": 10**6}


def _time(it: Call, index: int) -> Value:
    if it.operands[index].kind not in TIMES:
        raise it.refusal()
    return it.operands[index]


def _unit(text: str) -> str:
    return text.lower().removesuffix("s")


@rule(*_FUNCTIONS, exp.Extract, "date_part", "datepart")
def _part(it: Call) -> exp.Expr:
    named = it.node.name if isinstance(it.node, exp.Extract) and len(it.operands) == 1 else None
    part = _FUNCTIONS.get(type(it.node)) or _unit(named or it.text(0))
    if part not in _PARTS:
        raise it.refusal()
    time = _time(it, -1)
    return zones.in_calendar(time, sql(_PARTS[part], x=zones.on_clock(time, it.binder.timezone)))


@rule(exp.TimeToUnix)
def _epoch(it: Call) -> exp.Expr:
    time = _time(it, 0)
    return zones.in_calendar(time, sql(":x / 1e6", x=zones.microseconds(zones.on_clock(time, "UTC"))))


@rule(exp.TimestampTrunc, exp.DateTrunc)
def _truncated(it: Call) -> exp.Expr:
    unit, time, zone = _unit(it.node.text("unit")), _time(it, -1), it.binder.timezone
    clock = zones.on_clock(time, zone)
    if unit in ("year", "quarter", "month", "week", "day"):
        day = spark_cast(clock, "DATE")
        start = spark_cast(day if unit == "day" else call("TRUNC", day, unit), "TIMESTAMP")
        return zones.in_calendar(time, zones.instant(start, zone) if time.kind == "zoned" else start)
    if unit not in _MICROSECONDS:
        raise it.refusal()
    past = sql("PMOD(:x, :step)", x=zones.microseconds(clock), step=_MICROSECONDS[unit])
    return zones.in_calendar(time, _shifted(time, clock, sql("-:x", x=past)))


def _shifted(time: Value, clock: exp.Expr, microseconds: exp.Expr | int) -> exp.Expr:
    if time.kind == "zoned":
        return sql("TIMESTAMP_MICROS(UNIX_MICROS(:x) + :by)", x=time, by=microseconds)
    return sql("TIMESTAMPADD(MICROSECOND, :by, :x)", x=clock, by=microseconds)


@rule(exp.DateDiff)
def _boundaries_between(it: Call) -> exp.Expr:
    unit, common = _unit(it.node.text("unit")), it.binder.common_type(it.operands)
    numbered = {"year": "YEAR(:x)", "month": "YEAR(:x) * 12 + MONTH(:x)", "day": "UNIX_DATE(DATE(:x))"}
    units = numbered if types.kind(common) == "zoned" else [*numbered, *_MICROSECONDS]
    if types.kind(common) not in TIMES or unit not in units:
        raise it.refusal()

    def number(value: Value) -> exp.Expr:
        time = Value(it.cast(value, common), common)
        clock = zones.on_clock(time, it.binder.timezone)
        if unit in numbered:
            return zones.in_calendar(time, sql(numbered[unit], x=clock))
        floored = sql("(:x - PMOD(:x, :step)) DIV :step", x=zones.microseconds(clock), step=_MICROSECONDS[unit])
        return zones.in_calendar(time, floored)

    end, start = map(number, it.operands)
    return sql(":end - :start", end=end, start=start)


def arithmetic(it: Call) -> exp.Expr:
    """A date less a date, a date and a number of days, or a time and a constant interval."""
    sign = -1 if isinstance(it.node, exp.Sub) else 1
    time, other = it.operands if it.operands[0].kind in TIMES else reversed(it.operands)
    if time.kind == other.kind == "date":
        return zones.in_calendar(time, zones.in_calendar(other, call("DATEDIFF", time, other)))
    if (time.kind, other.kind) == ("date", "integer"):
        days = sql("INT(:days) * :sign", days=other, sign=sign)
        moved_day = Value(sql("DATE_FROM_UNIX_DATE(UNIX_DATE(:x) + :days)", x=time, days=days), "DATE")
        return zones.in_calendar(time, zones.in_calendar(moved_day, moved_day.tree))
    if other.type != "INTERVAL" or other.constant is None:
        raise it.refusal()
    parts = (
        "DATE_PART('year', :x) * 12 + DATE_PART('month', :x)",
        "DATE_PART('day', :x)",
        "(DATE_PART('hour', :x) * 60 + DATE_PART('minute', :x)) * 60000000 + DATE_PART('microsecond', :x)",
    )
    texts = [it.binder.text_of(trees.template(part, x=other.constant)) for part in parts]
    if None in texts:
        raise it.refusal()
    months, days_, microseconds = (sign * int(str(text)) for text in texts)
    if time.kind == "zoned" and bool(months) + bool(days_) + bool(microseconds) > 1:
        raise it.refusal()  # The order of the steps would matter at a clock change.
    clock = zones.on_clock(time, it.binder.timezone)
    if not (months or days_):
        return zones.in_calendar(time, _shifted(time, clock, microseconds))
    moved = sql(
        "TIMESTAMPADD(MICROSECOND, :us, TIMESTAMPADD(DAY, :days, TIMESTAMPADD(MONTH, :months, :x)))",
        us=microseconds,
        days=days_,
        months=months,
        x=clock,
    )
    return zones.in_calendar(time, zones.instant(moved, it.binder.timezone) if time.kind == "zoned" else moved)


@rule(exp.AtTimeZone)
def _in_zone(it: Call) -> exp.Expr:
    time, zone = _time(it, 0), it.text(1)
    if not re.fullmatch(r"UTC|[A-Z]\w+/[A-Z][\w/+-]+", zone):
        raise it.refusal()
    clock = zones.on_clock(time, zone)
    result = clock if time.kind == "zoned" else zones.instant(clock, zone)
    return result if zone == "UTC" and time.kind == "timestamp" else zones.in_calendar(time, result)


@rule(exp.TimeToStr)
def _formatted(it: Call) -> exp.Expr:
    time, pieces = _time(it, 0), re.findall(r"%.?|[^%]+", it.text(1), re.S)
    if not pieces or any(piece.startswith("%") and piece not in _CODES for piece in pieces):
        raise it.refusal()
    clock = zones.on_clock(time, it.binder.timezone)
    texts = [
        sql("LPAD(STRING(:x), :width, '0')", x=sql(_PARTS[_CODES[piece]], x=clock), width=4 if piece == "%Y" else 2)
        if piece in _CODES
        else piece
        for piece in pieces
    ]
    return zones.in_calendar(time, sql("IF(:x IS NULL, NULL, :text)", x=time, text=call("CONCAT", *texts)))
