"""Our schemas as Delta's JSON, and back."""

import json
from typing import Any

from sqlglot import exp

from dq_assets.errors import DqError
from dq_assets.sql import trees, types
from dq_assets.sql.types import BLANK, Schema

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
    fields = [
        _field(name, types.tree(types.storable(type_)), {_BLANK_MARK: "true"} if type_ == BLANK else {})
        for name, type_ in schema.items()
    ]
    return json.dumps({"type": "struct", "fields": fields})


def from_delta(text: str) -> Schema:
    return Schema(
        (field["name"], BLANK if _BLANK_MARK in field["metadata"] else types.canonical(_ours(field["type"])))
        for field in json.loads(text)["fields"]
    )


def from_spark(text: str) -> Schema:
    """Spark writes its schemas as Delta does, with a few more types."""
    fields = json.loads(text)["fields"]
    try:
        return Schema(
            (each["name"], BLANK if each["type"] == "void" else types.canonical(_ours(each["type"]))) for each in fields
        )
    except ValueError as error:
        raise DqError(f"{error} Cast the column to another type.") from None


def _field(name: str, type_: exp.DataType, metadata: dict[str, str]) -> dict[str, Any]:
    return {"name": name, "type": _delta(type_), "nullable": True, "metadata": metadata}


def _delta(type_: exp.DataType) -> Any:
    inner = type_.expressions
    if type_.is_type("struct"):
        return {"type": "struct", "fields": [_field(each.name, each.args["kind"], {}) for each in inner]}
    if type_.is_type("array"):
        return {"type": "array", "elementType": _delta(inner[0]), "containsNull": True}
    if type_.is_type("map"):
        return {"type": "map", "keyType": _delta(inner[0]), "valueType": _delta(inner[1]), "valueContainsNull": True}
    name = type_.sql("duckdb")
    if type_.is_type("decimal"):
        return name.lower().replace(" ", "")
    if name not in _DELTA:
        raise DqError(f"The lake cannot hold the type {name}. Cast the column to another type.")
    return _DELTA[name]


def _ours(type_: Any) -> str:
    if isinstance(type_, str):
        return _OURS.get(type_, type_)
    if type_["type"] == "array":
        return f"{_ours(type_['elementType'])}[]"
    if type_["type"] == "map":
        return f"MAP({_ours(type_['keyType'])}, {_ours(type_['valueType'])})"
    fields = (f"{trees.to_sql(trees.identifier(each['name']))} {_ours(each['type'])}" for each in type_["fields"])
    return f"STRUCT({', '.join(fields)})"
