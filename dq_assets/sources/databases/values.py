"""A database's values, kept as text until all have come, and then given their column's type or refused by its name."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
from sqlglot import exp

from dq_assets.errors import QueryError
from dq_assets.sources.databases.columns import ANY_DECIMAL, UNTYPED, DbColumn
from dq_assets.sql import trees, types
from dq_assets.sql.relation import Relation, Session, read_parquet
from dq_assets.sql.types import BLANK, TEXT, Schema

_SCALES = (12, 20)  # Tried first for a decimal of no fixed scale, so that later days are likely to fit too.
_LONG = "long integer"  # One that a double would round.
_UNFIT = "unfit JSON"


class ColumnValues:
    """One column's values, a batch at a time."""

    def __init__(self, column: DbColumn, expected: str | None) -> None:
        self.column, self._expected = column, expected
        self._types: set[str] = set()  # Those of the values, where the column has none.
        self._depths: set[int] = set()

    def as_text(self, values: Sequence[Any]) -> pa.Array:
        column = self.column
        if column.is_array:
            values = [value and self._array_as_json(value) for value in values]
        elif column.type == UNTYPED:
            values = [None if value is None else self._untyped_as_text(value) for value in values]
        elif column.type == "BLOB":
            values = [value.hex() if isinstance(value, bytes) else value for value in values]
        if self._parses_json:
            type_ = types.tree(self._expected or TEXT)
            if not all(_fits(json.loads(text, parse_float=Decimal), type_) for text in values if text):
                self._types.add(_UNFIT)
        return pa.array(values, pa.large_string())

    def typed(self, session: Session, texts: Relation) -> tuple[exp.Expr, str]:
        """The column of `texts` as its type, and that type."""
        column, text = self.column, trees.column(self.column.name)
        if self._parses_json and self._expected and _UNFIT not in self._types:
            return trees.try_cast(trees.cast(text, "JSON"), self._expected), self._expected
        depth = self._depth()
        lists = trees.cast(trees.cast(text, "JSON"), TEXT + "[]" * depth) if depth else text
        type_ = self._type_of_values() if column.type == UNTYPED else column.type
        reading = "UNHEX(:x)" if (column.type, type_) == (UNTYPED, "BLOB") else column.reading
        if type_ == ANY_DECIMAL:
            type_ = self._decimal_type(session, texts, lists, depth)
        elif type_ == "REAL" and self._expected_item == "DOUBLE":  # 0.1 stays 0.1, as the database shows it.
            type_, reading = "DOUBLE", "CAST(TRY_CAST(:x AS REAL) AS TEXT)"
        elif type_ == "JSON":
            type_ = TEXT
        if type_ in (TEXT, BLANK):
            return (lists, TEXT + "[]" * depth) if type_ == TEXT else (exp.null(), BLANK)
        return self._read(lists, depth, type_, reading), type_ + "[]" * depth

    @property
    def _expected_item(self) -> str:
        return (self._expected or "").rstrip("[]")

    @property
    def _parses_json(self) -> bool:
        """JSON arrives as its text, unless the table has another type for it."""
        is_json = self.column.type == "JSON" or self._types - {_UNFIT} == {"JSON"}
        return is_json and not self.column.is_array and self._expected not in (None, TEXT)

    def _refusal(self, what: str) -> QueryError:
        return QueryError(f"The column `{self.column.name}` holds {what}. Correct it, or cast it to text in a `query`.")

    def _read(self, text: exp.Expr, depth: int, type_: str, reading: str) -> exp.Expr:
        if depth:
            item = trees.column(f"dq_item_{depth}")
            return trees.transformed(text, item, self._read(item, depth - 1, type_, reading))
        example = {"decimal": ", such as NaN", **dict.fromkeys(types.TIMES, ", such as 0000-00-00")}
        return trees.template(
            "COALESCE(:value, IF(:x IS NULL, NULL, ERROR(:why)))",
            value=trees.try_cast(trees.template(reading, x=text), type_),
            x=text,
            why=str(self._refusal(f"a value that {type_} cannot hold{example.get(types.kind(type_), '')}")),
        )

    def _array_as_json(self, text: str) -> str:
        if not text.startswith("{"):
            raise self._refusal("an array whose positions do not start at 1")
        if text != "{}":
            self._depths.add(len(text) - len(text.lstrip("{")))
        return json.dumps(_array_loader().load(text.encode()))

    def _depth(self) -> int:
        """PostgreSQL's array types do not fix the number of dimensions."""
        if len(self._depths) > 1:
            raise self._refusal("arrays with different numbers of dimensions")
        expected = (self._expected or "").count("[]")
        return max(self._depths, default=expected or 1) if self.column.is_array else 0

    def _decimal_type(self, session: Session, texts: Relation, lists: exp.Expr, depth: int) -> str:
        items: exp.Expr = exp.Array(expressions=[lists])
        for _ in range(depth):
            items = exp.Flatten(this=items)
        numbers = Relation.of(texts.select(trees.named(exp.Explode(this=items), "x")), Schema())
        digits = ("LTRIM(SPLIT_PART(x, '.', 1), '-0')", "RTRIM(SPLIT_PART(x, '.', 2), '0')")
        longest = [trees.template(f"COALESCE(MAX(LENGTH({part})), 0)") for part in digits]
        [(whole, scale)] = session.rows(numbers.select(*longest))
        if whole + scale > 38:
            raise self._refusal("numbers that need more than 38 digits")
        choices = [(38, usual) for usual in (*_SCALES, scale)]
        if expected := re.fullmatch(r"DECIMAL\((\d+), (\d+)\)", self._expected_item):
            choices.insert(0, (int(expected[1]), int(expected[2])))
        return next(f"DECIMAL({size}, {after})" for size, after in choices if scale <= after <= size - whole)

    def _untyped_as_text(self, value: Any) -> str:
        try:
            type_, text = _type_and_text(value)
        except TypeError:
            raise self._refusal(f"values of the type {type(value).__name__}, which cannot be read") from None
        self._types.add(type_)
        return text

    def _type_of_values(self) -> str:
        """Mixed values become the one type that holds them all, which is text at the least."""
        seen = self._types - {_UNFIT}
        if not seen:
            return BLANK
        if seen <= {"BIGINT", "DOUBLE"} and ("DOUBLE" in seen or (self.column.is_fractional and not self._expected)):
            return "DOUBLE"
        if seen <= {"BIGINT", _LONG, ANY_DECIMAL}:
            return ANY_DECIMAL if ANY_DECIMAL in seen else "BIGINT"
        if len(seen) > 1 and "BLOB" in seen:
            raise self._refusal("both binary values and others")
        return seen.pop() if len(seen) == 1 else TEXT


def typed_rows(session: Session, columns: list[ColumnValues], batches: Iterable[Sequence[Any]], file: Path) -> Relation:
    """The rows, which pass through `file` as text."""
    schema = pa.schema([(values.column.name, pa.large_string()) for values in columns])
    with pq.ParquetWriter(file, schema) as writer:
        for batch in batches:
            cells = zip(columns, zip(*batch, strict=True), strict=True)
            writer.write_table(pa.table([values.as_text(fetched) for values, fetched in cells], schema=schema))
    texts = Relation(read_parquet([str(file)]), Schema(dict.fromkeys(schema.names, TEXT)))
    typed = {values.column.name: values.typed(session, texts) for values in columns}
    query = texts.select(*(trees.named(value, name) for name, (value, _) in typed.items()))
    return session.persist(Relation.of(query, Schema((name, type_) for name, (_, type_) in typed.items())))


@cache
def _array_loader() -> Any:
    """Parses the text of any PostgreSQL array into lists of text."""
    from psycopg import adapt, postgres, pq

    return adapt.Transformer().get_loader(postgres.types["text"].array_oid, pq.Format.TEXT)


def _type_and_text(value: Any) -> tuple[str, str]:
    match value:
        case str() | UUID():
            return TEXT, str(value)
        case bool():
            return "BOOLEAN", str(value).lower()
        case int() if abs(value) <= 2**53:
            return "BIGINT", str(value)
        case int():
            return _LONG if -(2**63) <= value < 2**63 else ANY_DECIMAL, str(value)
        case float():
            return "DOUBLE", repr(value)
        case bytes() | bytearray() | memoryview():
            return "BLOB", value.hex()
        case Decimal():
            return ANY_DECIMAL, format(value, "f")
        case datetime():
            return "TIMESTAMPTZ" if value.tzinfo else "TIMESTAMP", value.isoformat(" ")
        case date():
            return "DATE", value.isoformat()
        case time():
            return TEXT if value.tzinfo else "TIME", value.isoformat()
        case timedelta():
            return "INTERVAL", f"{value.days} days {value.seconds} seconds {value.microseconds} microseconds"
    return "JSON", json.dumps(value)


def _fits(value: Any, type_: exp.DataType) -> bool:
    """Whether parsed JSON loses nothing as this type."""
    kind = types.kind(type_.sql("duckdb"))
    match value:
        case dict():
            fields = {field.name: field.args["kind"] for field in type_.expressions} if type_.is_type("struct") else {}
            return bool(fields) and all(key in fields and _fits(item, fields[key]) for key, item in value.items())
        case list():
            return type_.is_type("array") and all(_fits(item, type_.expressions[0]) for item in value)
        case bool() | str():
            return kind == ("text" if isinstance(value, str) else "boolean")
        case int() if type_.is_type("bigint"):
            return -(2**63) <= value < 2**63
        case int() | Decimal():
            return type_.is_type("double") and Decimal(repr(float(Decimal(value)))) == value
    return True
