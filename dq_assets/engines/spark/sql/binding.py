"""Asks DuckDB for an expression's type, and for a constant's value."""

import re
from collections.abc import Sequence

from sqlglot import exp

from dq_assets.engines.engine import Engine
from dq_assets.engines.spark.sql.values import Value, call, spark_cast, sql
from dq_assets.sql import trees, types
from dq_assets.sql.types import BLANK, TEXT

_ENDLESS = {"date": 2**31 - 1, "timestamp": 2**63 - 1, "zoned": 2**63 - 1}  # How DuckDB stores `infinity`.
EPOCH = spark_cast(exp.Literal.string("1970-01-01"), "TIMESTAMP")


class Binder:
    def __init__(self, local: Engine) -> None:
        self._local, self.timezone = local, local.timezone
        self._types: dict[tuple[str, ...], str] = {}
        self._texts: dict[str, str | None] = {}

    def type_of(self, tree: exp.Expr, operands: Sequence[Value] = ()) -> str:
        """The tree reads the operands by their `stand_ins`. Raises DuckDB's own error if their types do not fit."""
        key = trees.to_sql(tree), *(value.type for value in operands)
        if key not in self._types:
            nulls = [
                trees.named(trees.cast(exp.null(), value.type), f"dq_operand_{index}")
                for index, value in enumerate(operands)
                if value.constant is None
            ]
            source = exp.Subquery(this=trees.select(nulls, None)) if nulls else None
            [self._types[key]] = self._local.describe(trees.select([trees.named(tree, "x")], source)).values()
        return self._types[key]

    def common_type(self, values: Sequence[Value]) -> str:
        first, *others = stand_ins(values)
        return self.type_of(exp.Coalesce(this=first, expressions=others), values)

    def union_type(self, one: str, other: str) -> str:
        if one == other:
            return one
        left, right = (trees.select([trees.cast(exp.null(), type_)], None) for type_ in (one, other))
        return self.type_of(exp.Subquery(this=exp.Union(this=left, expression=right, distinct=False)))

    def text_of(self, constant: exp.Expr) -> str | None:
        if constant.is_string:
            return constant.name
        if (key := trees.to_sql(constant)) not in self._texts:
            [(self._texts[key],)] = self._local.rows(trees.select([trees.cast(constant, TEXT)], None))
        return self._texts[key]

    def folded(self, constant: exp.Expr, type_: str) -> Value | None:
        """The constant as a literal, if Spark has one for it."""
        if types.shape(type_):
            return None
        text, kind = self.text_of(exp.Hex(this=constant) if type_ == "BLOB" else constant), types.kind(type_)
        if text is None:
            return Value(exp.null() if type_ == BLANK else spark_cast(exp.null(), type_), type_, constant)
        if type_ == "BLOB":
            return Value(call("UNHEX", text), type_, constant)
        if kind in _ENDLESS and text.endswith("infinity"):
            return Value(infinity(kind, -1 if text.startswith("-") else 1), type_, constant)
        if kind in _ENDLESS and re.search(r"BC|^\d{5}|\.\d{7}", text):
            return None
        literal = exp.Literal.string(text.replace("-nan", "nan") if kind == "float" else text)
        return Value(literal if kind in ("text", "other") else spark_cast(literal, type_), type_, constant)


def stand_ins(operands: Sequence[Value]) -> list[exp.Expr]:
    """A literal stands for itself, since DuckDB fits its type to the other operands."""
    return [
        trees.column(f"dq_operand_{index}") if value.constant is None else value.constant.copy()
        for index, value in enumerate(operands)
    ]


def infinity(kind: str, sign: int) -> exp.Expr:
    written = {"date": "DATE_FROM_UNIX_DATE(:n)", "zoned": "TIMESTAMP_MICROS(:n)"}
    return sql(written.get(kind, "TIMESTAMPADD(MICROSECOND, :n, :epoch)"), n=sign * _ENDLESS[kind], epoch=EPOCH)
