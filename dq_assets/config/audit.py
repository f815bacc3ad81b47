"""The keys that a table's file shares with the file of `dq check`."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, WithJsonSchema
from sqlglot import Dialect

from dq_assets.config.model import Model, Names, Share, listed, parse
from dq_assets.sql import types


def _column_type(name: str) -> str:
    # To most people `float` is any real number; DuckDB's FLOAT would keep only seven digits of it.
    return types.storable(types.canonical("double" if name.lower() == "float" else name))


def known_dialect(name: str) -> str:
    Dialect.get_or_raise(name.lower())
    return name.lower()


_Dialect = Annotated[str, AfterValidator(known_dialect)]
ColumnTypes = dict[str, Annotated[str, AfterValidator(_column_type), WithJsonSchema({"type": ["string", "object"]})]]


class AuditSettings(Model):
    columns: ColumnTypes = Field({}, description="The contract: each column, or path to a nested field, and its type.")
    sensitive: Names = Field((), description="Columns or paths whose values are never shown or stored beside the data.")
    checks: tuple[Any, ...] = Field((), description="What must hold before a partition is published.")
    allow_empty: bool = Field(False, description="Accept a partition with no rows.")
    max_quarantined: Share | None = Field(
        None, description="With a greater share quarantined the partition is red. Default: 10%; 50% for up to 10 rows."
    )
    dialect: _Dialect = Field("duckdb", description="The dialect of this file's SQL.")

    @classmethod
    def normalize_keys(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A column can be marked where it is declared, as `email: {type: text, sensitive: true}`."""
        columns = given.get("columns")
        if not isinstance(columns, dict) or not any(isinstance(entry, dict) for entry in columns.values()):
            return given
        long = {name: parse(_Column, entry) for name, entry in columns.items() if isinstance(entry, dict)}
        marked = [name for name, entry in long.items() if entry.sensitive]
        types_ = {name: long[name].type if name in long else entry for name, entry in columns.items()}
        marks = {"sensitive": [*listed(given.get("sensitive") or []), *marked]} if marked else {}
        return {**given, "columns": types_, **marks}


class _Column(Model):
    type: str
    sensitive: bool = False
