"""Rules for arithmetic."""

from sqlglot import exp

from dq_assets.engines.spark.sql import casts, times
from dq_assets.engines.spark.sql.rules import Call, plain_rule, rule
from dq_assets.engines.spark.sql.values import HUGE, Value, call, enclosed, refused_if, spark_cast, sql
from dq_assets.sql import types
from dq_assets.sql.types import BLANK, NUMBERS, TIMES

_TRIED = {"add": "TRY_ADD", "sub": "TRY_SUBTRACT", "mul": "TRY_MULTIPLY"}


def _operands(it: Call) -> list[Value]:
    """Integers and floats take the result's type first. Decimals keep their own digits."""
    if types.kind(it.type) not in NUMBERS:
        raise it.refusal()
    is_decimal = types.kind(it.type) == "decimal"
    wanted = [value.type if is_decimal and value.kind in casts.EXACT else it.type for value in it.operands]
    return [Value(enclosed(tree), type_) for tree, type_ in zip(it.taking(*wanted), wanted, strict=True)]


def _result(it: Call, tree: exp.Expr) -> exp.Expr:
    return casts.whole_number(tree, it.type) if types.kind(it.type) == "integer" else spark_cast(tree, it.type)


@rule(exp.Add, exp.Sub, exp.Mul)
def _arithmetic(it: Call) -> exp.Expr:
    if any(value.kind in TIMES for value in it.operands):
        return times.arithmetic(it)
    if it.type == BLANK:
        return it.cast(Value(it.operands[0].tree, BLANK), it.type)
    operands = _operands(it)
    left, right = (value.tree for value in operands)
    if types.kind(it.type) == "decimal":
        (one, first), (other, second) = (casts.digits(value.type) for value in operands)
        if isinstance(it.node, exp.Mul):
            room = 37 - first - second
            own = min(one, max(room - other, room // 2))
            left, right = casts.narrowed(operands[0], own, first), casts.narrowed(operands[1], room - own, second)
        else:
            left, right = (casts.narrowed(value, 37 - max(first, second), max(first, second)) for value in operands)
        if max(first + second if isinstance(it.node, exp.Mul) else 0, first, second) > casts.digits(it.type)[1]:
            raise it.refusal()
    if it.type == HUGE:  # It has more than a decimal's 38 digits.
        tried = call(_TRIED[it.node.key], left, right)
        overflows = sql(":z IS NULL AND :x IS NOT NULL AND :y IS NOT NULL", x=left, y=right, z=tried)
        return refused_if(overflows, "A number of more than 38 digits", tried)
    return _result(it, type(it.node)(this=left, expression=right))


@rule(exp.Div)
def _divide(it: Call) -> exp.Expr:
    """By zero, DuckDB gives infinity or NaN. The power has the zero's sign."""
    left, right = _operands(it)
    return spark_cast(sql("IF(:y = 0, :x * POWER(:y, -1), :x / :y)", x=left, y=right), it.type)


@rule(exp.IntDiv)
def _divide_whole(it: Call) -> exp.Expr:
    left, right = _operands(it)
    if types.kind(it.type) == "float":
        return spark_cast(sql(":x / :y", x=left, y=right), it.type)
    if casts.digits(it.type)[0] > 19:  # Spark's quotient has 64 bits.
        left = Value(casts.narrowed(left, 18, 0), it.type)
    return _result(it, call("DIV", left, right))


@rule(exp.Mod)
def _remainder(it: Call) -> exp.Expr:
    left, right = _operands(it)
    if types.kind(it.type) == "float":
        return spark_cast(sql("IF(:y = 0, :x * DOUBLE('nan'), :x % :y)", x=left, y=right), it.type)
    if types.kind(it.type) == "decimal":
        whole, scale = casts.digits(it.type)
        return _result(it, sql(":x % :y", x=casts.narrowed(left, whole, scale), y=casts.narrowed(right, whole, scale)))
    return _result(it, sql(":x % :y", x=left, y=right))


@rule(exp.Neg, exp.Abs)
def _signed(it: Call) -> exp.Expr:
    [value] = _operands(it)
    if it.type.startswith("U") and isinstance(it.node, exp.Neg):
        raise it.refusal()
    if types.kind(it.type) == "decimal" or it.type == HUGE:  # Spark's own rounds a decimal to 34 digits.
        text = "REPLACE(STRING(:x), '-', '')"
        turned = text if isinstance(it.node, exp.Abs) else f"CONCAT(IF(:x > 0, '-', ''), {text})"
        if sum(casts.digits(it.type)) > 34:
            return spark_cast(sql(turned, x=value), it.type)
    return sql("-:x" if isinstance(it.node, exp.Neg) else "ABS(:x)", x=value)


@rule(exp.Sign)
def _sign(it: Call) -> exp.Expr:
    if it.operands[0].kind not in NUMBERS:
        raise it.refusal()
    return sql("CASE WHEN ISNAN(:x) OR :x = 0 THEN 0 WHEN :x > 0 THEN 1 WHEN :x < 0 THEN -1 END", x=it.operands[0])


@rule(exp.Floor, exp.Ceil)
def _floor(it: Call) -> exp.Expr:
    [value, *others] = _operands(it)
    if others:
        raise it.refusal()
    whole = call(it.node.key.upper(), value)
    if types.kind(it.type) == "float":  # Spark's is a 64-bit integer, whose zero has no sign.
        whole = sql("IF(ABS(:x) < 4e15, IF(:whole = 0, :x * 0, :whole), :x)", x=value, whole=sql("DOUBLE(:x)", x=whole))
    return spark_cast(whole, it.type)


@rule(exp.Round)
def _round(it: Call) -> exp.Expr:
    """DuckDB rounds a float times a power of ten, and Spark the float's shortest text."""
    value, places = it.operands[0], it.number(1, 0, 15) if len(it.operands) > 1 else 0
    if types.kind(it.type) != "float":
        if value.kind not in casts.EXACT:
            raise it.refusal()
        return _result(it, call("ROUND", value, places))
    power, double = sql("DOUBLE(:x)", x=f"1e{places}"), sql("DOUBLE(:x)", x=it.cast(value, it.type))
    scaled = sql(":x * :power", x=double, power=power)
    rounded = "IF(ABS(:scaled) < DOUBLE('inf'), IF(ABS(:scaled) < 0.5e0, :x * 0, ROUND(:scaled) / :power), :x)"
    return spark_cast(sql(rounded, scaled=scaled, power=power, x=double), it.type)


def _logarithm(name: str) -> str:
    return f"CASE WHEN :x = 0 THEN DOUBLE('-inf') WHEN :x < 0 THEN DOUBLE('nan') ELSE {name}(:x) END"


@rule(exp.Log)
def _log10(it: Call) -> exp.Expr:
    if len(it.operands) > 1 and it.text(0) != "10":
        raise it.refusal()
    return sql(_logarithm("LOG10"), x=it.taking(*["DOUBLE"] * len(it.operands))[-1])


plain_rule(exp.Ln, _logarithm("LN"), "DOUBLE")
plain_rule(exp.Sqrt, "SQRT(:x)", "DOUBLE")
plain_rule(exp.Exp, "EXP(:x)", "DOUBLE")
_ONE = "(:x = 1 AND :y IS NOT NULL) OR (:x = -1 AND ABS(:y) = DOUBLE('inf'))"  # Java's power is NaN for these.
plain_rule(exp.Pow, f"IF({_ONE}, 1e0, POWER(:x, :y))", "DOUBLE", "DOUBLE")
plain_rule(exp.IsNan, ":x = DOUBLE('nan')", "DOUBLE")
plain_rule(exp.IsInf, "ABS(:x) = DOUBLE('inf')", "DOUBLE")
plain_rule("isfinite", "ABS(:x) < DOUBLE('inf')", "DOUBLE")
