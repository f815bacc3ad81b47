"""What all the records of a JSON source hold at each path."""

from dataclasses import dataclass, field
from typing import Any

from dq_assets.errors import DqError
from dq_assets.sources.raw import Notation
from dq_assets.sql import types
from dq_assets.sql.types import BLANK, ITEMS, TEXT

MAX_DEPTH = 50
MOST_FIELDS = 1000  # A nested object with more keys is a lookup, not a record.
_UNKNOWN = "JSON"  # What DuckDB calls an empty object, and the items of a list that differ in kind.


@dataclass
class Shape:
    kinds: set[str] = field(default_factory=set)  # `object`, `array`, or DuckDB's name for a plain value's type.
    fields: dict[str, "Shape"] = field(default_factory=dict)  # By key, in lower case.
    items: "Shape | None" = None
    keys: list[str] = field(default_factory=list)  # The ways in which its own key is spelled.

    def add(self, structure: Any, depth: int = 0) -> None:
        """Takes in one record, as DuckDB's `json_structure` describes it."""
        if depth > MAX_DEPTH:
            raise DqError(f"The JSON is nested deeper than the limit of {MAX_DEPTH} levels.")
        if isinstance(structure, dict):
            self.kinds.add("object")
            for key, inner in structure.items() if not (depth and len(self.fields) > MOST_FIELDS) else ():
                shape = self.fields.get(name := name_of(key).lower()) or self.fields.setdefault(name, Shape())
                shape.keys += [] if key in shape.keys else [key]
                shape.add(inner, depth + 1)
        elif isinstance(structure, list):
            self.kinds.add("array")
            self.items = self.items or Shape()
            self.items.add(structure[0], depth + 1)
        elif structure != "NULL":
            self.kinds.add(structure)

    @property
    def parts(self) -> dict[str, "Shape"]:
        """Its fields or its items. Where it holds values of several forms it has none, and is kept as JSON text."""
        if self.items and self.kinds == {"array"}:
            return {ITEMS: self.items}
        return self.named_fields if self.kinds - {_UNKNOWN} == {"object"} and len(self.fields) <= MOST_FIELDS else {}

    @property
    def named_fields(self) -> dict[str, "Shape"]:
        return {name_of(shape.keys[0]): shape for shape in self.fields.values()}

    @property
    def type(self) -> str:
        if parts := self.parts:
            return types.holding("list" if self.items else "struct", {name: part.type for name, part in parts.items()})
        return TEXT if self.kinds else BLANK

    @property
    def notation(self) -> Notation:
        if self.kinds == {"VARCHAR"}:
            return "strings"
        return "values" if self.kinds <= {"UBIGINT", "BIGINT", "DOUBLE", "BOOLEAN"} else "mixed"

    def notations(self, path: str) -> dict[str, Notation]:
        """Of each path in it that is read as text."""
        found: dict[str, Notation] = {path.lower(): self.notation} if self.type == TEXT else {}
        for name, part in self.parts.items():
            found |= part.notations(path + ITEMS if self.items else f"{path}.{name}")
        return found

    @property
    def has_odd_keys(self) -> bool:
        """Whether DuckDB would miss a key in it: an empty one, or one in another letter case."""
        return len(self.keys) > 1 or self.keys == [""] or any(part.has_odd_keys for part in self.parts.values())


def name_of(key: str) -> str:
    return key or "unnamed"
