"""What all the records of a JSON source hold at each path."""

from dataclasses import dataclass, field, replace
from typing import Any

from dq_assets.errors import DqError
from dq_assets.sources.expected import Expected, Styles
from dq_assets.sources.raw import Notation, key_of
from dq_assets.sql import types
from dq_assets.sql.paths import Path, Step
from dq_assets.sql.types import BLANK, ITEMS, TEXT

MAX_DEPTH = 50
MOST_FIELDS = 1000  # A nested object with more keys is a lookup, not a record.
_JSON_TEXT = "json"  # The style of text that holds objects or arrays.
_UNKNOWN = "JSON"  # What DuckDB calls an empty object, and the items of a list that differ in kind.


@dataclass
class JsonShape:
    expected: Expected
    path: Path | None = None  # None for the records themselves.
    kinds: set[str] = field(default_factory=set)  # `object`, `array`, or DuckDB's name for a plain value's type.
    fields: dict[str, JsonShape] = field(default_factory=dict)  # By key, in lower case.
    items: JsonShape | None = None  # Of a list; or the values of an object that is expected as a map.
    keys: list[str] = field(default_factory=list)  # The ways in which its own key is written.

    def __post_init__(self) -> None:
        self.is_text = bool(self.path and _takes_json_text(self.expected, self.path))
        self.is_map = types.shape((self.path and self.expected.type_at(self.path)) or BLANK) == "map"

    def add(self, structure: Any, unknown: str = _UNKNOWN) -> None:
        """Takes in a value as DuckDB's `json_structure` describes it. What that leaves open is `unknown`."""
        if self.path and len(self.path.steps) > MAX_DEPTH:
            raise DqError(f"The JSON is nested deeper than the limit of {MAX_DEPTH} levels.")
        if isinstance(structure, dict):
            self.kinds.add("object")
            if not self._has_too_many_fields:
                for key, inner in structure.items():
                    self.child(key).add(inner, unknown)
        elif isinstance(structure, list):
            self.kinds.add("array")
            self.items = self.items or self._below(Step("items", ITEMS))
            self.items.add(structure[0], unknown)
        elif structure != "NULL":
            self.kinds.add(unknown if structure == _UNKNOWN else structure)

    def child(self, key: str) -> JsonShape:
        """That of the object's values under this key."""
        if self.is_map:
            self.items = self.items or self._below(Step("field", "value"))
            return self.items
        if (name := name_of(key)).lower() not in self.fields:
            self.fields[name.lower()] = self._below(Step("field", name))
        shape = self.fields[name.lower()]
        if key not in shape.keys:
            shape.keys.append(key)
        return shape

    @property
    def name(self) -> str:
        return name_of(self.keys[0])

    @property
    def form(self) -> types.Shape | None:
        """None where it is read as text: it is plain, is expected as text, or holds values of several forms."""
        if self.is_text or self._has_too_many_fields:
            return None
        if self.kinds == {"object"}:
            return "map" if self.is_map else "struct" if self.fields else None
        return "list" if self.kinds == {"array"} else None

    @property
    def parts(self) -> dict[str, JsonShape]:
        if self.form == "struct":
            return {shape.name: shape for shape in self.fields.values()}
        if self.form == "map":
            return {"key": replace(self._below(Step("field", "key")), kinds={"VARCHAR"}), "value": self.child("")}
        return {ITEMS: self.items} if self.form and self.items else {}

    @property
    def type(self) -> str:
        if self.form:
            return types.holding(self.form, {name: part.type for name, part in self.parts.items()})
        return TEXT if self.kinds else BLANK

    def notations(self) -> dict[str, Notation]:
        """Of each path in it that is read as text."""
        if self.form or not self.kinds or not self.path:
            return {path: notation for part in self.parts.values() for path, notation in part.notations().items()}
        is_printed = self.kinds <= {"UBIGINT", "BIGINT", "DOUBLE", "BOOLEAN"}
        return {key_of(self.path): "strings" if self.kinds == {"VARCHAR"} else "values" if is_printed else "mixed"}

    def styles(self) -> Styles:
        """Of each path in it whose objects or arrays are read as text."""
        if self.path and not self.form and self.kinds & {"object", "array"}:
            return frozenset([(key_of(self.path), _JSON_TEXT)])
        return frozenset(style for part in self.parts.values() for style in part.styles())

    @property
    def has_odd_keys(self) -> bool:
        """Whether DuckDB would miss a key in it: an empty one, or one in another letter case."""
        return len(self.keys) > 1 or self.keys == [""] or any(part.has_odd_keys for part in self.parts.values())

    @property
    def _has_too_many_fields(self) -> bool:
        return self.path is not None and len(self.fields) > MOST_FIELDS

    def _below(self, step: Step) -> JsonShape:
        return JsonShape(self.expected, self.path.then(step, BLANK) if self.path else Path(step.name, BLANK))


def _takes_json_text(expected: Expected, path: Path) -> bool:
    """Whether objects and arrays are kept as text here. After plain text, they are a change of type."""
    is_known = bool(expected.declared_at(path)) or (key_of(path), _JSON_TEXT) in expected.styles
    return is_known and expected.type_at(path) == TEXT


def name_of(key: str) -> str:
    return key or "unnamed"
