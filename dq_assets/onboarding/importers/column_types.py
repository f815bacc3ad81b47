"""A warehouse's column type as one of ours that holds all of its values."""

import re
from dataclasses import dataclass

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


@dataclass(frozen=True)
class ColumnType:
    name: str
    max_length: int | None = None


def column_type(written: str, dialect: str) -> ColumnType | None:
    """None if the name is unknown or, like a bare `array`, says too little."""
    try:
        tree = exp.DataType.build(written, dialect=dialect)
    except (SqlglotError, ValueError):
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
        own = types.canonical(tree.sql("duckdb"))
    except ValueError:
        return None
    if types.kind(own) == "integer":
        return ColumnType("bigint" if dialect in _ONE_INTEGER_TYPE else own.lower())
    return ColumnType(_BY_KIND[types.kind(own)]) if types.kind(own) in _BY_KIND else None
