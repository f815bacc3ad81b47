"""Column types, as canonical DuckDB names such as `BIGINT` or `DECIMAL(12, 2)`, and schemas of them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Literal

from sqlglot import exp
from sqlglot.errors import SqlglotError

from dq_assets.errors import DqError, nearest

Kind = Literal["integer", "decimal", "float", "text", "boolean", "date", "timestamp", "zoned", "blank", "other"]

TEXT = "TEXT"
BLANK = "NULL"  # The type of a column that has held nothing but NULL, and may yet become anything.
NUMBERS = ("integer", "decimal", "float")
TIMES = ("date", "timestamp", "zoned")

_T = exp.DataType.Type
_KINDS: dict[Kind, set[exp.DType]] = {
    "integer": set(exp.DataType.INTEGER_TYPES) - {_T.BIT},
    "decimal": {_T.DECIMAL},
    "float": {_T.FLOAT, _T.DOUBLE},
    "text": set(exp.DataType.TEXT_TYPES),
    "boolean": {_T.BOOLEAN},
    "date": {_T.DATE},
    "timestamp": {_T.TIMESTAMP, _T.TIMESTAMPNTZ, _T.DATETIME, _T.TIMESTAMP_NS, _T.TIMESTAMP_MS, _T.TIMESTAMP_S},
    "zoned": {_T.TIMESTAMPTZ},
    "blank": {_T.NULL},
}
# Delta has no unsigned or 128-bit integers, and only microsecond timestamps. An overflow raises.
_STORED_AS = {
    **dict.fromkeys((_T.INT128, _T.UINT128, _T.UINT), "BIGINT"),
    **dict.fromkeys((_T.TIMESTAMP_NS, _T.TIMESTAMP_MS, _T.TIMESTAMP_S), "TIMESTAMP"),
    **dict.fromkeys((_T.TIME, _T.TIMETZ, _T.UUID, _T.ENUM, _T.JSON, _T.INTERVAL, _T.NULL, _T.BIT), TEXT),
    _T.UTINYINT: "SMALLINT",
    _T.USMALLINT: "INT",
    _T.UBIGINT: "DECIMAL(20, 0)",
}


@cache
def tree(type_: str) -> exp.DataType:
    if type_.strip('"') == BLANK:
        return exp.DataType(this=_T.NULL)
    parsed = exp.DataType.build(type_, dialect="duckdb")
    for field in parsed.find_all(exp.Identifier):
        field.set("quoted", True)  # So that one type has one spelling.
    return parsed


@cache
def canonical(type_: str) -> str:
    try:
        return tree(type_).sql("duckdb")
    except SqlglotError:
        common = ("bigint", "int", "double", "decimal(12,2)", "text", "boolean", "date", "timestamp", "timestamptz")
        raise ValueError(f"`{type_}` is not a column type. {nearest(type_, common)}") from None


@cache
def kind(type_: str) -> Kind:
    return next((name for name, members in _KINDS.items() if tree(type_).this in members), "other")


@cache
def storable(type_: str) -> str:
    """The nearest type that a Delta table can hold."""

    def replace(node: exp.Expr) -> exp.Expr:
        if not isinstance(node, exp.DataType):
            return node
        node.set("values", None)  # An array of fixed length becomes a list.
        return tree(_STORED_AS[node.this]).copy() if node.this in _STORED_AS else node

    return tree(type_).transform(replace).sql("duckdb")


def repeated(names: Iterable[object]) -> str | None:
    """The name that is given most often, in any letter case, if that is more than once."""
    counts = Counter(str(each).lower() for each in names)
    return next((name for name, times in counts.most_common(1) if times > 1), None)


class Schema(Mapping[str, str]):
    """Columns in order, with their types. Names are looked up in any letter case, as SQL does."""

    def __init__(self, columns: Mapping[str, str] | Iterable[tuple[str, str]] = ()) -> None:
        self._types = dict(columns)
        self._names = {name.lower(): name for name in self._types}

    def __getitem__(self, name: str) -> str:
        return self._types[self._names[name.lower()]]

    def __contains__(self, name: object) -> bool:
        return str(name).lower() in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._types)

    def __len__(self) -> int:
        return len(self._types)

    def __hash__(self) -> int:
        return hash(frozenset(self._types.items()))

    def __repr__(self) -> str:
        return f"Schema({self._types})"

    def name(self, name: str) -> str:
        """The column's name as this schema spells it."""
        if name not in self:
            raise DqError(f"There is no column `{name}`. {nearest(name, self)}")
        return self._names[name.lower()]

    def retyped(self, other: "Schema") -> list[str]:
        """The columns that have another type there. One that is all NULL fits any."""
        return [
            name
            for name, type_ in self.items()
            if BLANK not in (type_, other.get(name, BLANK)) and type_ != other[name]
        ]

    def merged(self, later: "Schema") -> "Schema":
        """These columns and the later ones, with the later types; a blank column tells nothing about its type."""
        known = {name: later[name] if later.get(name, BLANK) != BLANK else type_ for name, type_ in self.items()}
        return Schema(known | {name: type_ for name, type_ in later.items() if name not in self})
