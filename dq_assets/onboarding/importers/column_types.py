"""A warehouse's types, where they differ from DuckDB's: those of its columns, and of its divisions."""

import re
from typing import NamedTuple

from sqlglot import exp
from sqlglot.errors import SqlglotError

from dq_assets.onboarding.importers.arguments import Untranslatable
from dq_assets.sql import types

_T = exp.DataType.Type
_BY_KIND = {"text": "text", "float": "double", "boolean": "boolean", "date": "date", "zoned": "timestamptz"}
_OTHERS = {
    **dict.fromkeys((_T.UUID, _T.TIME, _T.JSON, _T.JSONB, _T.MEDIUMTEXT, _T.LONGTEXT, _T.BPCHAR), "text"),
    **dict.fromkeys((_T.TIMESTAMP, _T.TIMESTAMPNTZ, _T.DATETIME, _T.DATETIME2), "timestamp"),
    **dict.fromkeys((_T.BINARY, _T.VARBINARY, _T.BLOB), "blob"),
    _T.TIMESTAMPLTZ: "timestamptz",
}
_ONE_INTEGER_TYPE = ("bigquery", "oracle", "snowflake", "sqlite")  # Their INT and SMALLINT hold 64 bits or more.


class ColumnType(NamedTuple):
    name: str
    max_length: int | None = None


def column_type(written: str, dialect: str) -> ColumnType | None:
    """Ours that holds all its values. None if the name is unknown or, like a bare `array`, says too little."""
    try:
        tree = exp.DataType.build(written, dialect=dialect)
    except SqlglotError, ValueError:
        return None
    # As they were written: a dialect's parser drops some, and fills in defaults that need not be the warehouse's.
    sizes = [int(size) for size in re.findall(r"[(,]\s*(-?\d+)", written)]
    if tree.this in (_T.DECIMAL, _T.BIGDECIMAL):
        precision, scale = [*sizes, 0, 0][:2]
        if not (0 < precision <= 38 and 0 <= scale <= precision):
            raise Untranslatable(f"`{written}` has no precision of up to 38 digits. Declare one in `columns:`.")
        return ColumnType(f"decimal({precision}, {scale})")
    if tree.this in _OTHERS:
        return ColumnType(_OTHERS[tree.this])
    if tree.this in exp.DataType.TEXT_TYPES:
        return ColumnType("text", sizes[0] if sizes else None)
    try:
        name = types.canonical(tree.sql("duckdb"))
    except ValueError:
        return None
    if types.kind(name) == "integer":
        return ColumnType("bigint" if dialect in _ONE_INTEGER_TYPE else name.lower())
    return ColumnType(_BY_KIND[types.kind(name)]) if types.kind(name) in _BY_KIND else None


# They give an integer in DuckDB just where they do in the warehouse. PostgreSQL's SUM and EXTRACT need not.
_TYPED_ALIKE = (exp.Count, exp.Length, exp.Cast, exp.Abs, exp.Min, exp.Max, exp.Coalesce, exp.Nullif, exp.Case, exp.If)


def with_integer_division(tree: exp.Expr) -> exp.Expr:
    """Keeps the meaning of `/` where 5 / 2 is 2, as in PostgreSQL. The tree is changed in place."""
    holder = exp.Paren(this=tree)
    for division in reversed(list(holder.find_all(exp.Div))):
        if not division.args.get("typed") or _is_fractional(division):
            continue
        if unsure := [call for call in division.find_all(exp.Func) if not isinstance(call, _TYPED_ALIKE)]:
            raise Untranslatable(
                f"Whether its division of `{unsure[0].sql()}` drops the remainder depends on the warehouse's types. "
                "Multiply by 1.0 first."
            )
        # DuckDB's `//` too drops the remainder only of two integers.
        division.replace(exp.IntDiv(this=division.this, expression=division.expression))
    result: exp.Expr = holder.this.pop()
    return result


def _is_fractional(value: exp.Expr) -> bool:
    value = value.unnest()
    if isinstance(value, exp.Add | exp.Sub | exp.Mul | exp.Div):
        return _is_fractional(value.left) or _is_fractional(value.right)
    if isinstance(value, exp.Cast):
        return value.to.this in exp.DataType.REAL_TYPES
    return isinstance(value, exp.Avg) or (value.is_number and not value.is_int)
