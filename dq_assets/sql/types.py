"""Column types, as canonical DuckDB names such as `BIGINT` or `DECIMAL(12, 2)`, and schemas of them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Literal

from sqlglot import exp
from sqlglot.errors import SqlglotError

from dq_assets.errors import DqError, did_you_mean

Kind = Literal["integer", "decimal", "float", "text", "boolean", "date", "timestamp", "zoned", "blank", "other"]
Shape = Literal["struct", "list", "map"]

TEXT = "TEXT"
BLANK = "NULL"  # The type of a column, field or item that has held nothing but NULL, and may yet become anything.
ITEMS = "[]"  # What a list's items are called among its parts, and in a path.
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
    "zoned": {_T.TIMESTAMPTZ, _T.USERDEFINED},
    "blank": {_T.NULL},
}
_SHAPES: dict[object, Shape] = {_T.STRUCT: "struct", _T.ARRAY: "list", _T.MAP: "map"}
# DuckDB quotes the blank type. A quoted name that a type follows is a field's.
_QUOTED = re.compile(r'"(?:[^"]|"")*"(?:\s+(?=[\w"]))?|(?i:\btimestamptz_ns\b(?!\s+[\w"]))')
# sqlglot lacks this type, so it is parsed as another's, and is the only user-defined one in our trees.
_ZONED_NS, _ZONED_NS_PARSED = "TIMESTAMPTZ_NS", _T.TSTZMULTIRANGE
# Delta has no unsigned or 128-bit integers, and only microsecond timestamps. An overflow raises.
_STORED_AS = {
    **dict.fromkeys((_T.INT128, _T.UINT128, _T.UINT), "BIGINT"),
    **dict.fromkeys((_T.TIMESTAMP_NS, _T.TIMESTAMP_MS, _T.TIMESTAMP_S), "TIMESTAMP"),
    **dict.fromkeys((_T.TIME, _T.TIME_NS, _T.TIMETZ, _T.UUID, _T.ENUM, _T.JSON, _T.INTERVAL, _T.NULL, _T.BIT), TEXT),
    _T.USERDEFINED: "TIMESTAMPTZ",
    _T.UTINYINT: "SMALLINT",
    _T.USMALLINT: "INT",
    _T.UBIGINT: "DECIMAL(20, 0)",
}


@cache
def tree(type_: str) -> exp.DataType:
    if type_.strip('"') == BLANK:
        return exp.DataType(this=_T.NULL)
    parsed = exp.DataType.build(_QUOTED.sub(_for_sqlglot, type_), dialect="duckdb")
    for field in parsed.find_all(exp.Identifier):
        field.set("quoted", True)  # So that one type has one name.
    for node in parsed.find_all(exp.DataType):
        if node.this == _ZONED_NS_PARSED:
            node.set("this", _T.USERDEFINED)
            node.set("kind", _ZONED_NS)
    return parsed


def _for_sqlglot(word: re.Match[str]) -> str:
    if word[0].upper() == _ZONED_NS:
        return _ZONED_NS_PARSED.value
    return BLANK if word[0] == f'"{BLANK}"' else word[0]


@cache
def canonical(type_: str) -> str:
    try:
        return tree(type_).sql("duckdb")
    except SqlglotError:
        common = ("bigint", "int", "double", "decimal(12,2)", "text", "boolean", "date", "timestamp", "timestamptz")
        raise ValueError(f"`{type_}` is not a column type. {did_you_mean(type_, common)}") from None


@cache
def kind(type_: str) -> Kind:
    return next((name for name, members in _KINDS.items() if tree(type_).this in members), "other")


@cache
def shape(type_: str) -> Shape | None:
    """None unless the type is nested."""
    return _SHAPES.get(tree(type_).this)


@cache
def parts(type_: str) -> Schema:
    """What a nested type holds: a struct's fields, a list's `[]`, or a map's `key` and `value`."""
    inner = tree(type_).expressions
    if shape(type_) == "struct":
        fields = (field for field in inner if isinstance(field, exp.ColumnDef))
        return Schema((field.name, field.args["kind"].sql("duckdb")) for field in fields)
    names = {"list": [ITEMS], "map": ["key", "value"], None: []}[shape(type_)]
    return Schema((name, part.sql("duckdb")) for name, part in zip(names, inner, strict=False))


def holding(shape_: Shape, parts_: Mapping[str, str]) -> str:
    """The nested type that has these parts."""
    if shape_ == "list":
        return f"{parts_[ITEMS]}[]"
    if shape_ == "map":
        return f"MAP({parts_['key']}, {parts_['value']})"
    fields = (f"{exp.to_identifier(name, quoted=True).sql('duckdb')} {type_}" for name, type_ in parts_.items())
    return f"STRUCT({', '.join(fields)})"


def same_shape(left: str, right: str) -> Shape | None:
    """The shape of two types that are both structs, both lists or both maps."""
    return shape(left) if shape(left) == shape(right) else None


@cache
def has_blank(type_: str) -> bool:
    return type_ == BLANK or any(map(has_blank, parts(type_).values()))


@cache
def merged(old: str, new: str) -> str:
    """The new type, with the fields that only the old has. What is blank says nothing about its type."""
    if old != new and (shared := same_shape(old, new)):
        return holding(shared, parts(old).merged(parts(new)))
    return old if new == BLANK else new


@cache
def fitted(type_: str, other: str) -> str:
    """The first type's fields, each with the type that the other has for it. Where that has none, it keeps its own."""
    if type_ != other and (shared := same_shape(type_, other)):
        return holding(shared, parts(type_).fitted(parts(other)))
    return type_ if other == BLANK else other


@cache
def conflicts(left: str, right: str) -> bool:
    """Whether they differ in more than their fields' order, fields that one lacks, and what is blank."""
    if left != right and same_shape(left, right):
        return bool(parts(left).retyped(parts(right)))
    return left != right and BLANK not in (left, right)


@cache
def written(type_: str) -> str:
    """The type that a column has once it is stored. What is blank is stored as text, but stays blank."""
    if nested := shape(type_):
        return holding(nested, {name: written(part) for name, part in parts(type_).items()})
    return BLANK if type_ == BLANK else storable(type_)


@cache
def storable(type_: str) -> str:
    """The nearest type that a Delta table can hold."""

    def replace(node: exp.Expr) -> exp.Expr:
        if not isinstance(node, exp.DataType):
            return node
        node.set("values", None)  # An array of fixed length becomes a list.
        return tree(_STORED_AS[node.this]).copy() if node.this in _STORED_AS else node

    return tree(type_).transform(replace).sql("duckdb")


@cache
def has_nanoseconds(type_: str) -> bool:
    return type_ in ("TIMESTAMP_NS", _ZONED_NS) or any(map(has_nanoseconds, parts(type_).values()))


def nanoseconds_refusal(name: str) -> str:
    return (
        f"`{name}` has nanoseconds, and the lake holds microseconds. Declare it as text in `columns:` to keep them, "
        "or set `truncate_nanoseconds` to true on the source."
    )


def repeated(names: Iterable[object]) -> str | None:
    """The name that is given most often, in any letter case, if that is more than once."""
    counts = Counter(str(name).lower() for name in names)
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
        """The column's name in this schema's letter case."""
        if name not in self:
            raise DqError(f"There is no column `{name}`. {did_you_mean(name, self)}")
        return self._names[name.lower()]

    def retyped(self, other: Schema) -> list[str]:
        """The columns that have another type there, at any depth. What is all NULL fits any."""
        return [name for name, type_ in self.items() if conflicts(type_, other.get(name, BLANK))]

    def stored_differently(self, other: Schema) -> list[str]:
        """The columns that a file must hold in another type to be read there. A field that it lacks is just NULL."""
        return [name for name in self if name in other and conflicts(storable(self[name]), storable(other[name]))]

    def merged(self, later: Schema) -> Schema:
        """These columns and the later ones, with the later types. Nested fields are merged in the same way."""
        known = {name: merged(type_, later.get(name, BLANK)) for name, type_ in self.items()}
        return Schema(known | {name: type_ for name, type_ in later.items() if name not in self})

    def within(self, other: Schema) -> Schema:
        """Only the columns and nested fields that the other has too."""
        kept = {name: type_ for name, type_ in self.items() if name in other}
        for name, type_ in kept.items():
            if type_ != other[name] and (shared := same_shape(type_, other[name])):
                inner = parts(type_).within(parts(other[name]))
                kept[name] = holding(shared, inner) if inner else type_
        return Schema(kept)

    def without(self, other: Schema) -> Schema:
        """Only the columns and nested fields that the other lacks."""
        lacking = {}
        for name, type_ in self.items():
            if name not in other:
                lacking[name] = type_
            elif (shared := same_shape(type_, other[name])) and (inner := parts(type_).without(parts(other[name]))):
                lacking[name] = holding(shared, {**parts(type_), **inner} if shared == "map" else inner)
        return Schema(lacking)

    def fitted(self, other: Schema) -> Schema:
        """Just these columns and fields, in the types that the other schema has for them."""
        return Schema((name, fitted(type_, other.get(name, BLANK))) for name, type_ in self.items())
