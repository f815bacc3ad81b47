"""Rules for comparisons, choices between values, casts and nested values."""

from collections.abc import Sequence

from sqlglot import exp

from dq_assets.engines.spark.sql import casts
from dq_assets.engines.spark.sql.binding import Binder
from dq_assets.engines.spark.sql.rules import Call, plain_rule, rule
from dq_assets.engines.spark.sql.values import Value, call, enclosed, refusal, spark_cast, sql
from dq_assets.errors import QueryError
from dq_assets.sql import types
from dq_assets.sql.types import BLANK, ITEMS, TEXT

_EQUALITIES = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ)


def comparable(binder: Binder, values: Sequence[Value], ordered: bool = False) -> list[exp.Expr]:
    """The values in the one type in which DuckDB compares them."""
    if all(value.kind in casts.EXACT for value in values):
        whole, scale = map(max, zip(*(casts.digits(value.type) for value in values), strict=True))
        fits = whole + scale <= 38
        return [enclosed(value.tree) if fits else casts.narrowed(value, 38 - scale, scale) for value in values]
    try:
        common = values[0].type if len({value.type for value in values}) == 1 else binder.common_type(values)
    except QueryError:
        raise refusal(f"A comparison of {' with '.join(dict.fromkeys(value.type for value in values))}") from None
    check_comparable(common, ordered)
    return [enclosed(casts.cast(binder, value, common)) for value in values]


def check_comparable(type_: str, ordered: bool) -> None:
    """Their text, which Spark has, does not compare as these do. It orders NULLs in a list otherwise, too."""
    unlike = ("interval", "timetz", "map", *(("enum", "bit", "array", "struct") if ordered else ()))
    if any(part.is_type(*unlike) for part in types.tree(type_).find_all(exp.DataType)):
        raise refusal(f"{'Ordering' if ordered else 'Comparing'} values of the type {type_}")


@rule(*_EQUALITIES, exp.LT, exp.LTE, exp.GT, exp.GTE)
def _comparison(it: Call) -> exp.Expr:
    left, right = comparable(it.binder, it.operands, not isinstance(it.node, _EQUALITIES))
    return type(it.node)(this=left, expression=right)


@rule(exp.Between)
def _between(it: Call) -> exp.Expr:
    if it.node.args.get("symmetric"):
        raise it.refusal()
    value, low, high = comparable(it.binder, it.operands, ordered=True)
    return sql(":x >= :low AND :x <= :high", x=value, low=low, high=high)


@rule(exp.In)
def _in(it: Call) -> exp.Expr:
    if not it.node.expressions:
        raise it.refusal()
    value, *listed = comparable(it.binder, it.operands)
    if any(operand.kind == "float" for operand in it.operands):  # To Spark's IN, -0.0 is not 0.0.
        value, *listed = (sql(":x + FLOAT(0)", x=tree) for tree in (value, *listed))
    return exp.In(this=value, expressions=listed)


@rule(exp.Is)
def _is(it: Call) -> exp.Expr:
    value, other = it.operands
    is_null = isinstance(it.node.expression, exp.Null)
    test = sql(":x IS NULL", x=value) if is_null else sql("EQUAL_NULL(:x, :y)", x=it.cast(value, "BOOLEAN"), y=other)
    return exp.Not(this=test) if it.node.args.get("negate") else test


@rule(exp.Not)
def _not(it: Call) -> exp.Expr:
    return sql("NOT :x", x=it.cast(it.operands[0], "BOOLEAN"))


@rule(exp.Case, exp.If)
def _case(it: Call) -> exp.Expr:
    operands = list(it.operands)
    subject = operands.pop(0) if isinstance(it.node, exp.Case) and it.node.this else None

    def test(value: Value) -> exp.Expr:
        if subject is None:
            return it.cast(value, "BOOLEAN")
        left, right = comparable(it.binder, [subject, value])
        return exp.EQ(this=left, expression=right)

    default = it.cast(operands.pop(), it.type) if len(operands) % 2 else None
    pairs = zip(operands[::2], operands[1::2], strict=True)
    return exp.Case(ifs=[exp.If(this=test(when), true=it.cast(then, it.type)) for when, then in pairs], default=default)


@rule(exp.Coalesce, exp.Greatest, exp.Least)
def _one_of(it: Call) -> exp.Expr:
    if not isinstance(it.node, exp.Coalesce):
        check_comparable(it.type, ordered=True)
    values = [it.cast(value, it.type) for value in it.operands]
    return call(it.node.key.upper(), *values) if len(values) > 1 else values[0]


@rule(exp.Nullif)
def _null_if(it: Call) -> exp.Expr:
    left, right = comparable(it.binder, it.operands)
    return sql("IF(:a = :b, NULL, :x)", a=left, b=right, x=it.cast(it.operands[0], it.type))


@rule(exp.Cast, exp.TryCast, exp.Date)
def _cast(it: Call) -> exp.Expr:
    return casts.cast(it.binder, it.single(), it.type, isinstance(it.node, exp.TryCast))


plain_rule("error", "RAISE_ERROR(:x)", TEXT)


@rule(exp.Dot, exp.StructExtract, exp.Bracket)
def _part(it: Call) -> exp.Expr:
    holder, shape = it.operands[0], types.shape(it.operands[0].type)
    if holder.type == BLANK:
        return it.cast(holder, it.type)
    if shape == "struct" and (isinstance(it.node, exp.Dot) or it.operands[1].kind == "text"):
        return casts.field(holder, it.node.expression.name if isinstance(it.node, exp.Dot) else it.text(1)).tree
    if shape == "map":
        key = (
            Value(exp.Literal.string(it.node.expression.name), TEXT) if isinstance(it.node, exp.Dot) else it.operands[1]
        )
        return call("TRY_ELEMENT_AT", holder, it.cast(key, types.parts(holder.type)["key"]))
    if shape == "list" and it.node.args.get("source_offset") == 1 and (position := it.number(1, -(2**30))):
        return call("TRY_ELEMENT_AT", holder, position)
    raise it.refusal()


@rule(exp.Array)
def _list(it: Call) -> exp.Expr:
    items = (it.cast(value, types.parts(it.type)[ITEMS]) for value in it.operands)
    return call("ARRAY", *items) if it.operands else spark_cast(call("ARRAY"), it.type)


@rule(exp.Struct)
def _struct(it: Call) -> exp.Expr:
    if not all(isinstance(part, exp.PropertyEQ) for part in it.node.expressions):
        raise it.refusal()
    pairs = zip(types.parts(it.type), it.operands, strict=True)
    return call("NAMED_STRUCT", *(part for pair in pairs for part in pair))


def _items(it: Call, operand: Value) -> Value:
    """The operand, which must be a list."""
    if types.shape(operand.type) != "list":
        raise it.refusal()
    return operand


@rule(exp.ArraySize)
def _size(it: Call) -> exp.Expr:
    return call("ARRAY_SIZE", _items(it, it.single()))


@rule(exp.ArrayContains)
def _list_contains(it: Call) -> exp.Expr:
    """Spark's is NULL if the list has a NULL and no match."""
    items, wanted = _items(it, it.operands[0]), it.operands[1]
    item = Value(exp.column("dq_listed"), types.parts(items.type)[ITEMS])
    left, right = comparable(it.binder, [item, wanted])
    test = exp.Lambda(this=exp.NullSafeEQ(this=left, expression=right), expressions=[item.tree.this])
    return sql(
        "IF(:x IS NULL AND SIZE(:items) > 0, NULL, :found)", items=items, x=wanted, found=call("EXISTS", items, test)
    )


@rule(exp.Explode)
def _unnest(it: Call) -> exp.Expr:
    return exp.Explode(this=_items(it, it.single()).tree)
