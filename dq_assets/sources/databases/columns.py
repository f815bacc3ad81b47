"""The types of a database's columns, as the database itself describes them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from dq_assets.sql.types import BLANK, TEXT

ANY_DECIMAL = "any decimal"  # It has no fixed precision, or more than the lake's 38 digits.
UNTYPED = "untyped"  # Only the values have types, as in SQLite.


TypeOf = Callable[[str], str | None]  # Gives the table's type of a column, if it has one.


@dataclass(frozen=True)
class DbColumn:
    name: str
    type: str  # Ours, or one of the two above. For an array, that of its items.
    reading: str = ":x"  # Turns the database's text into text that casts to the type.
    selected: Callable[[Any], Any] | None = None  # What to select, where the column's own text would not do.
    is_array: bool = False
    is_wide: bool = False  # It can hold more than our type, so a table may keep it as the database's text.
    is_fractional: bool = False  # Untyped, but declared for fractions, which SQLite stores as integers when whole.


def columns_of(connection: sa.Connection, cursor: Any, expected_type: TypeOf) -> list[DbColumn]:
    """The columns of a query that the driver has run."""
    if connection.dialect.driver == "pymysql":
        # The public description leaves out the sign and the character set.
        columns = [_of_mysql(field, expected_type(field.name)) for field in cursor._result.fields]
    elif connection.dialect.driver == "psycopg":
        columns = [
            _of_postgresql(connection, column.name, column.type_code, cursor.pgresult.fmod(index))
            for index, column in enumerate(cursor.description)
        ]
    else:
        columns = [DbColumn(name, UNTYPED) for name, *_ in cursor.description]
    as_text = {column.name for column in columns if column.is_wide and expected_type(column.name) == TEXT}
    return [DbColumn(column.name, TEXT) if column.name in as_text else column for column in columns]


def send_text(connection: sa.Connection, cursor: Any) -> None:
    """Has the driver hand over these columns as the database wrote them. Python's types hold less."""
    driver: Any = connection.connection.driver_connection
    if connection.dialect.driver == "pymysql":
        driver.decoders = {}
    elif connection.dialect.driver == "psycopg":
        from psycopg.types.string import TextLoader

        connection.exec_driver_sql(
            "SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres; SET LOCAL bytea_output = hex; "
            "SET LOCAL extra_float_digits = 3; SET LOCAL client_encoding = UTF8"
        )
        for column in cursor.description:
            driver.adapters.register_loader(column.type_code, TextLoader)


def _decimal(name: str, precision: int, scale: int) -> DbColumn:
    if 0 <= scale <= precision <= 38:
        return DbColumn(name, f"DECIMAL({precision}, {scale})")
    return DbColumn(name, ANY_DECIMAL, is_wide=True)


_BC = r"REGEXP_REPLACE(:x, '^(\S+)(.*) BC$', '\1 (BC)\2')"
# By the name of the function that prints the type, which a domain shares with its base type. Any other is text.
_POSTGRESQL = {
    **dict.fromkeys(("int2out", "int4out", "int8out", "oidout"), ("BIGINT", ":x")),
    **dict.fromkeys(("json_out", "jsonb_out"), ("JSON", ":x")),
    "boolout": ("BOOLEAN", ":x"),
    "float4out": ("REAL", ":x"),
    "float8out": ("DOUBLE", ":x"),
    "byteaout": ("BLOB", "UNHEX(SUBSTRING(:x, 3))"),
    "date_out": ("DATE", _BC),
    "timestamp_out": ("TIMESTAMP", _BC),
    "timestamptz_out": ("TIMESTAMPTZ", _BC),
    "time_out": ("TIME", ":x"),
    "interval_out": ("INTERVAL", "REPLACE(:x, '+', '')"),
}
_PRINTED_BY = sa.text(
    "SELECT CAST(COALESCE(item.typoutput, it.typoutput) AS text), item.oid IS NOT NULL "
    "FROM pg_catalog.pg_type it LEFT JOIN pg_catalog.pg_type item ON item.typarray = it.oid AND item.typdelim = ',' "
    "WHERE it.oid = :oid"
)


def _of_postgresql(connection: sa.Connection, name: str, oid: int, modifier: int) -> DbColumn:
    printer, is_array = connection.execute(_PRINTED_BY, {"oid": oid}).one()
    if printer == "numeric_out":
        column = _decimal(name, *divmod(modifier - 4, 2**16))
    elif printer == "cash_out":  # Its text has the marks of the server's locale.
        plain = sa.ARRAY(sa.Numeric) if is_array else sa.Numeric()
        column = DbColumn(name, ANY_DECIMAL, selected=lambda value: sa.cast(value, plain), is_wide=True)
    else:
        column = DbColumn(name, *_POSTGRESQL.get(printer, (TEXT, ":x")))
    return replace(column, is_array=True, is_wide=True) if is_array else column


def _of_mysql(field: Any, expected: str | None) -> DbColumn:
    from pymysql.constants import FIELD_TYPE as TYPE
    from pymysql.constants import FLAG

    name, code, unsigned = field.name, field.type_code, bool(field.flags & FLAG.UNSIGNED)
    plain = {
        **dict.fromkeys((TYPE.TINY, TYPE.SHORT, TYPE.INT24, TYPE.LONG, TYPE.LONGLONG, TYPE.YEAR), "BIGINT"),
        TYPE.DOUBLE: "DOUBLE",
        TYPE.TIME: "INTERVAL",  # From -838 to 838 hours.
        TYPE.JSON: "JSON",
        TYPE.NULL: BLANK,
    }
    times = {TYPE.DATE: "DATE", TYPE.DATETIME: "TIMESTAMP", TYPE.TIMESTAMP: "TIMESTAMPTZ"}
    if code == TYPE.LONGLONG and unsigned:
        return DbColumn(name, "DECIMAL(20, 0)", is_wide=True)
    if code == TYPE.BIT and expected != "BLOB":
        type_ = "BIGINT" if field.length < 64 else "DECIMAL(20, 0)"
        return DbColumn(name, type_, selected=lambda value: value.op("|")(sa.literal_column("0")))
    if code == TYPE.FLOAT:  # Its own text has only six digits.
        return DbColumn(name, "REAL", selected=lambda value: value.op("*")(sa.literal_column("1e0")))
    if code in (TYPE.DECIMAL, TYPE.NEWDECIMAL):  # The length counts the sign and the point.
        return _decimal(name, field.length - (not unsigned) - bool(field.scale), field.scale)
    if code in times:
        return DbColumn(name, times[code], ":x || '+00'" if code == TYPE.TIMESTAMP else ":x", is_wide=True)
    if code in plain:
        return DbColumn(name, plain[code])
    if field.flags & FLAG.SET and expected == "TEXT[]":
        return DbColumn(name, "TEXT[]", "IF(:x = '', [], STRING_SPLIT(:x, ','))")
    if field.charsetnr == 63:  # Binary. The cast is for vectors, which the driver would read as ASCII.
        return DbColumn(name, "BLOB", "UNHEX(:x)", selected=lambda value: sa.cast(value, sa.BINARY))
    return DbColumn(name, TEXT)
