"""Our schemas as Delta's JSON, and back."""

import json
from typing import Any

from dq_assets.errors import DqError, located_at
from dq_assets.sql import types
from dq_assets.sql.types import BLANK, ITEMS, Schema

_DELTA = {
    "TEXT": "string",
    "BIGINT": "long",
    "INT": "integer",
    "SMALLINT": "short",
    "TINYINT": "byte",
    "DOUBLE": "double",
    "REAL": "float",
    "BOOLEAN": "boolean",
    "BLOB": "binary",
    "DATE": "date",
    "TIMESTAMPTZ": "timestamp",
    "TIMESTAMP": "timestamp_ntz",
}
_OURS = {delta: ours for ours, delta in _DELTA.items()}
_BLANK_MARK = "dq.blank"


def to_delta(schema: Schema) -> str:
    return json.dumps(_struct(schema))


def from_delta(text: str) -> Schema:
    return Schema((field["name"], _of_field(field)) for field in json.loads(text)["fields"])


def from_spark(text: str) -> Schema:
    """Spark writes its schemas as Delta does, with a few more types."""
    try:
        return from_delta(text)
    except ValueError as error:
        raise DqError(f"{error} Cast the column to another type.") from None


def _struct(fields: Schema) -> dict[str, Any]:
    return {"type": "struct", "fields": [_field(name, type_) for name, type_ in fields.items()]}


def _field(name: str, type_: str) -> dict[str, Any]:
    """Only a field has metadata, so its mark also covers the blank items or values of its lists and maps."""
    held = type_
    while types.shape(held) in ("list", "map"):
        *_, held = types.parts(held).values()
    metadata = {_BLANK_MARK: "true"} if held == BLANK else {}
    with located_at(f"`{name}`"):
        return {"name": name, "type": _delta(type_), "nullable": True, "metadata": metadata}


def _delta(type_: str) -> Any:
    parts = types.parts(type_)
    match types.shape(type_):
        case "struct":
            return _struct(parts)
        case "list":
            return {"type": "array", "elementType": _delta(parts[ITEMS]), "containsNull": True}
        case "map":
            key, value = map(_delta, parts.values())
            return {"type": "map", "keyType": key, "valueType": value, "valueContainsNull": True}
    name = types.storable(type_)
    if types.kind(name) == "decimal":
        return name.lower().replace(" ", "")
    if name not in _DELTA:
        raise DqError(f"The lake cannot hold the type {name}. Cast the column to another type.")
    return _DELTA[name]


def _of_field(field: dict[str, Any]) -> str:
    return _ours(field["type"], _BLANK_MARK in field.get("metadata", ()))


def _ours(type_: Any, blank: bool = False) -> str:
    if isinstance(type_, str):
        return BLANK if blank or type_ == "void" else types.canonical(_OURS.get(type_, type_))
    if type_["type"] == "array":
        return types.holding("list", {ITEMS: _ours(type_["elementType"], blank)})
    if type_["type"] == "map":
        return types.holding("map", {"key": _ours(type_["keyType"]), "value": _ours(type_["valueType"], blank)})
    return types.holding("struct", {field["name"]: _of_field(field) for field in type_["fields"]})
