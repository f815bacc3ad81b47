"""DuckDB's casts, on Spark."""

from sqlglot import exp

from dq_assets.engines.spark.sql import zones
from dq_assets.engines.spark.sql.binding import Binder, infinity
from dq_assets.engines.spark.sql.values import (
    HUGE,
    Value,
    call,
    failing_if,
    refusal,
    refused_if,
    spark_cast,
    spark_type,
    sql,
)
from dq_assets.sql import trees, types
from dq_assets.sql.types import BLANK, NUMBERS, TEXT, TIMES

EXACT = ("integer", "decimal")
_BITS = {"TINYINT": 8, "SMALLINT": 16, "INT": 32, "BIGINT": 64}
_RANGES = {
    **{name: (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for name, bits in _BITS.items()},
    **{
        types.canonical(f"U{name.replace('INT', 'INTEGER') if name == 'INT' else name}"): (0, 2**bits - 1)
        for name, bits in _BITS.items()
    },
    HUGE: (1 - 10**38, 10**38 - 1),
}
_DAY = r"[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}"
_CLOCK = r"[T ](?:[01]?[0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9](?:\.[0-9]{1,9})?)?"
_OFFSET = r"(?:Z| UTC|[+-](?:0[0-9]|1[0-4])(?::?[0-5][0-9])?)"
_FRACTION = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
_ANY_NUMBER = r"(?i)\A\s*(?:[+-]*(?:0[xb][0-9a-f_]*|[0-9_.]*(?:e[+-]?[0-9_.]*)?|inf|infinity|nan.*))\s*\z"
_ANY_TIME = r"(?i)\A\s*-?(?:[0-9]+[-/\\ ][0-9]|inf|epoch)"
# For text: the spellings that both engines read alike, and all that DuckDB might read. It reads no other.
_SPELLINGS = {
    "integer": (r"[+-]?[0-9]+", _ANY_NUMBER),
    "decimal": (r"[+-]?(?:[0-9]{1,38}(?:\.[0-9]{0,38})?|\.[0-9]{1,38})", _ANY_NUMBER),
    "float": (rf"{_FRACTION}(?:[eE][+-]?[0-9]{{1,3}})?|(?i:[+-]?inf(?:inity)?|nan)", _ANY_NUMBER),
    "date": (rf"(?!0000){_DAY}(?:{_CLOCK})?", _ANY_TIME),
    "timestamp": (rf"(?!0000){_DAY}(?:{_CLOCK})?", _ANY_TIME),
    "zoned": (rf"(?!0000){_DAY}(?:{_CLOCK}{_OFFSET}?)?", _ANY_TIME),
}


def cast(binder: Binder, value: Value, to: str, safe: bool = False) -> exp.Expr:
    """If `safe`, a value that does not fit is NULL, as with TRY_CAST."""
    if value.type == to:
        return value.tree
    if value.constant is not None and (
        folded := binder.folded((trees.try_cast if safe else trees.cast)(value.constant, to), to)
    ):
        return folded.tree
    if BLANK in (value.type, to):  # Other than a column, it may be an error or an aggregate, which must stay.
        nothing = exp.null() if isinstance(value.tree, exp.Column | exp.Dot) else value.tree
        return nothing if to == BLANK else spark_cast(nothing, to)
    source, target, tree = value.kind, types.kind(to), None
    if types.same_shape(value.type, to):
        tree = None if safe else _nested(binder, value, to)
    elif target == "text":
        tree = _as_text(value, binder.timezone)
    elif source == "text":
        tree = _of_text(value, to, binder.timezone)
        tree = tree if tree is None or safe else _required(value, tree, to)
    elif {source, target} <= {*NUMBERS, "boolean"}:
        tree = _of_number(value, to, safe)
    elif {source, target} <= set(TIMES) and to not in ("TIMESTAMP_S", "TIMESTAMP_MS"):
        tree = _of_time(value, to, binder.timezone)
    if tree is None:
        raise refusal(f"A cast from {value.type} to {to}")
    return tree


def digits(type_: str) -> tuple[int, int]:
    """The most digits of an integer or decimal type, before its point and after it."""
    if types.kind(type_) == "integer":
        return len(str(_RANGES.get(type_, _RANGES[HUGE])[1])), 0
    precision, scale = [*(int(part.name) for part in types.tree(type_).expressions), 0][:2]
    return precision - scale, scale


def narrowed(value: Value, whole: int, scale: int) -> exp.Expr:
    """As a decimal with no more digits before its point. Past 38 in all, Spark would round the result instead."""
    own = digits(value.type)[0]
    if whole < 0:
        raise refusal("Arithmetic with so many decimal places")
    to = f"DECIMAL({max(min(own, whole) + scale, 1)}, {scale})"
    if own <= whole:
        return spark_cast(value.tree, to)
    fitted = spark_cast(value.tree, to, safe=True)
    return refused_if(sql(":x IS NOT NULL AND :y IS NULL", x=value, y=fitted), "Working with so long a number", fitted)


def whole_number(tree: exp.Expr, to: str, safe: bool = False) -> exp.Expr:
    """An exact whole number as an integer type, which Spark may hold in a wider one."""
    if to not in _RANGES:
        raise refusal(f"The type {to}")
    least, most = _RANGES[to]
    if least:
        return spark_cast(tree, to, safe)
    return _unless(sql(":x < 0 OR :x > :most", x=tree, most=most), spark_cast(tree, to), to, safe)


def _unless(unfit: exp.Expr, tree: exp.Expr, to: str, safe: bool) -> exp.Expr:
    if safe:
        return sql("IF(:unfit, NULL, :x)", unfit=unfit, x=tree)
    return failing_if(unfit, f"A value cannot be cast to {to}.", tree)


def _required(value: Value, attempt: exp.Expr, to: str) -> exp.Expr:
    return sql("COALESCE(:x, :error)", x=attempt, error=_unless(sql(":x IS NOT NULL", x=value), exp.null(), to, False))


def _of_number(value: Value, to: str, safe: bool) -> exp.Expr | None:
    source, target = value.kind, types.kind(to)
    if source == "boolean":
        return spark_cast(sql("INT(:x)", x=value), to, safe)
    if target == "boolean":
        return sql(":x <> 0", x=value)
    if target == "float":
        tree = spark_cast(value.tree, to)
        overflows = sql("ABS(:y) = DOUBLE('inf') AND ABS(:x) < DOUBLE('inf')", x=value, y=tree)
        return _unless(overflows, tree, to, safe) if (value.type, to) == ("DOUBLE", "REAL") else tree
    if source in EXACT:
        if target == "decimal":
            return spark_cast(value.tree, to, safe)
        return whole_number(value.tree if source == "integer" else sql("ROUND(:x)", x=value), to, safe)
    double = sql("DOUBLE(:x)", x=value)
    if target == "integer":  # Halves go to the even neighbour here, and away from zero in a decimal.
        rounded = sql("RINT(:x)", x=double)
        result = whole_number(spark_cast(rounded, "BIGINT"), to, safe)
    else:
        scale = digits(to)[1]
        rounded = sql("ROUND(:x * DOUBLE(:power))", x=double, power=f"1e{scale}")
        step = spark_cast(exp.Literal.string(f"1e-{scale}"), f"DECIMAL({scale + 1}, {scale})") if scale < 18 else None
        if step is None:
            return None
        result = spark_cast(
            sql(":x * :step", x=spark_cast(spark_cast(rounded, "BIGINT"), "DECIMAL(19, 0)"), step=step), to, safe
        )
    most = float(_RANGES.get(to, _RANGES[HUGE])[1]) * 2 if target == "integer" else 10.0 ** digits(to)[0]
    result = refused_if(sql("ABS(:x) >= 9e18", x=rounded), f"A cast of so large a float to {to}", result)
    return _unless(sql("ABS(:x) > DOUBLE(:most)", x=double, most=repr(most)), result, to, safe)


def _of_time(value: Value, to: str, zone: str) -> exp.Expr:
    target = types.kind(to)
    if to.endswith("_NS") and not value.type.endswith("_NS"):
        plain = Value(_of_time(value, types.storable(to), zone), types.storable(to))
        first, last = (spark_cast(exp.Literal.string(end), plain.type) for end in ("1678-01-01", "2262-01-01"))
        outside = sql(":x < :first OR :x > :last", x=plain, first=first, last=last)
        return refused_if(outside, "So early or late a time in nanoseconds", plain.tree)
    if target == value.kind:  # Nanoseconds reach Spark only where they are whole microseconds.
        return value.tree
    clock = zones.on_clock(value, zone)
    result = zones.instant(clock, zone) if target == "zoned" else spark_cast(clock, to)
    return zones.in_calendar(value, result, (infinity(target, -1), infinity(target, 1)))


def _of_text(value: Value, to: str, zone: str) -> exp.Expr | None:
    """NULL where the text does not fit."""
    kind = types.kind(to)
    if kind == "boolean":
        words = "CASE WHEN RLIKE(:x, :yes) THEN TRUE WHEN RLIKE(:x, :no) THEN FALSE END"
        return sql(words, x=value, yes=r"(?i)\A(?:t|true|y|yes|1)\z", no=r"(?i)\A(?:f|false|n|no|0)\z")
    if kind not in _SPELLINGS or (kind in TIMES and to not in ("DATE", "TIMESTAMP", "TIMESTAMPTZ")):
        return None
    shared, possible = _SPELLINGS[kind]
    read = spark_cast(value.tree, to, safe=True)
    if kind == "integer":
        read = whole_number(spark_cast(value.tree, HUGE, safe=True), to, safe=True)
        shared = r"(?:-(?=0*[1-9])|\+)?[0-9]{1,38}"
    elif kind == "zoned":  # Spark wants seconds before an offset.
        with_seconds = call("REGEXP_REPLACE", value, r"(?<=[0-9][T ])([0-9]+:[0-9]+)(?=[Z +-])", "$1:00")
        read = spark_cast(with_seconds, to, safe=True)
        clock = zones.instant(spark_cast(value.tree, "TIMESTAMP", safe=True), zone)
        read = sql(
            "IF(RLIKE(:x, :offset), :read, :clock)", x=value, offset=rf":[0-9.]+{_OFFSET} *\z", read=read, clock=clock
        )
    padding = "" if kind in ("timestamp", "zoned") else " *"  # After those, DuckDB looks for a zone's name.
    doubtful = refused_if(
        sql("RLIKE(:x, :any)", x=value, any=possible), f"A cast of text in so rare a spelling to {to}", exp.null()
    )
    if kind in NUMBERS:  # Such as an empty text, or a dash.
        doubtful = sql("IF(RLIKE(:x, '(?i)[0-9]|inf|nan'), :y, NULL)", x=value, y=doubtful)
    return sql(
        "IF(RLIKE(:x, :shared), :read, :other)",
        x=value,
        shared=rf"\A *(?:{shared}){padding}\z",
        read=read,
        other=doubtful,
    )


def _as_text(value: Value, zone: str) -> exp.Expr | None:
    text = spark_cast(value.tree, TEXT)
    if value.kind in ("text", "other"):
        return value.tree if spark_type(value.type) == spark_type(TEXT) else None
    if value.kind == "decimal" and not digits(value.type)[0]:
        return sql("REPLACE(:x, '0.', '.')", x=text)
    if value.kind == "float":
        return _float_as_text(value)
    if value.kind == "zoned":
        offset = sql("REGEXP_REPLACE(DATE_FORMAT(:x, 'xxxxx'), ':00$', '')", x=value)
        text = call("CONCAT", spark_cast(zones.on_clock(value, zone), TEXT), offset)
    if value.kind not in TIMES:
        return text
    return zones.in_calendar(value, text, (exp.Literal.string("-infinity"), exp.Literal.string("infinity")))


def _float_as_text(value: Value) -> exp.Expr:
    """The fewest digits that read back as it. Java's own text has an exponent sooner, and at times a digit more."""
    least, counts = (1.2e-38, (6, 7, 8, 9)) if value.type == "REAL" else (2.3e-308, (15, 16, 17))
    *shorter, longest = (sql("FORMAT_STRING(:f, DOUBLE(:x))", f=f"%.{count - 1}e", x=value) for count in counts)
    # DuckDB takes no text that lies just halfway to the next float.
    reads = "FLOAT(:y * (1 + 1e-15)) = :x AND FLOAT(:y * (1 - 1e-15)) = :x" if value.type == "REAL" else ":y = :x"
    tries = [exp.If(this=sql(reads, x=value, y=spark_cast(text, "DOUBLE")), true=text) for text in shorter]
    shortest = exp.Case(ifs=tries, default=longest)
    text = sql(
        "CASE WHEN :x = 0 THEN STRING(:x) WHEN ABS(:x) = DOUBLE('inf') THEN IF(:x > 0, 'inf', '-inf') "
        "WHEN ABS(:x) >= :small AND ABS(:x) < :large THEN REGEXP_REPLACE(STRING(:plain), '(?<![.])0+$', '') "
        "WHEN :x IS NOT NULL THEN REGEXP_REPLACE(:shortest, '[.]?0*e', 'e') END",
        x=value,
        small=spark_cast(exp.Literal.string("1e-4"), value.type),
        large=spark_cast(exp.Literal.string("1e16"), value.type),
        plain=spark_cast(shortest, "DECIMAL(38, 21)"),
        shortest=shortest,
    )
    doubtful = sql("ISNAN(:x) OR (:x <> 0 AND ABS(:x) < :least)", x=value, least=least)
    return refused_if(doubtful, "The text of NaN, or of a subnormal float,", text)


def _nested(binder: Binder, value: Value, to: str) -> exp.Expr:
    """DuckDB matches a struct's fields by name, and Spark by position."""
    own, parts = types.parts(value.type), types.parts(to)
    if types.shape(to) == "struct":
        fields = [
            cast(binder, field(value, name), type_) if name in own else spark_cast(exp.null(), type_)
            for name, type_ in parts.items()
        ]
        pairs = (part for pair in zip(parts, fields, strict=True) for part in pair)
        return sql("IF(:x IS NULL, NULL, :fields)", x=value, fields=call("NAMED_STRUCT", *pairs))

    def each(values: exp.Expr, part: str) -> exp.Expr:
        item = trees.column(f"dq_cast_{len(own[part])}")  # An inner type's name is shorter.
        body = cast(binder, Value(item, own[part]), parts[part])
        return values if body is item else call("TRANSFORM", values, exp.Lambda(this=body, expressions=[item.this]))

    if types.shape(to) == "list":
        return each(value.tree, types.ITEMS)
    return call("MAP_FROM_ARRAYS", each(call("MAP_KEYS", value), "key"), each(call("MAP_VALUES", value), "value"))


def field(struct: Value, name: str) -> Value:
    parts = types.parts(struct.type)
    holder = struct.tree if isinstance(struct.tree, exp.Dot | exp.Paren) else exp.Paren(this=struct.tree)
    return Value(exp.Dot(this=holder, expression=trees.identifier(parts.name(name))), parts[name])
