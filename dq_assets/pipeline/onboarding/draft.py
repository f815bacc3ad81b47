"""A table as another tool's file describes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from dq_assets.project.folder import as_name
from dq_assets.project.model import number
from dq_assets.sql import trees

Entry = dict[str, Any]
NO_EQUIVALENT = "No check here says the same."


@dataclass
class Draft:
    name: str
    keys: dict[str, Any] = field(default_factory=dict)
    checks: list[tuple[str, Entry]] = field(default_factory=list)  # Each with its name in the other tool.
    left: list[tuple[str, str]] = field(default_factory=list)  # Each with why.

    def add(self, label: str, entries: list[Entry] | None, **shared: Any) -> None:
        if entries is None:
            self.skip(label, NO_EQUIVALENT)
        for entry in entries or ():
            filters = [each for each in (entry.get("where"), shared.get("where")) if each]
            where = filters[0] if len(filters) == 1 else " AND ".join(f"({each})" for each in filters) or None
            self.checks.append(
                (label, {key: value for key, value in {**entry, **shared, "where": where}.items() if value is not None})
            )

    def skip(self, label: str, why: str) -> None:
        self.left.append((label, why))


def table_name(schema: str, table: str) -> str:
    return f"{as_name(schema)}.{as_name(table)}"


def quoted(column: str) -> str:
    return trees.to_sql(trees.column(column))


def is_true(given: Mapping[str, Any], key: str, default: bool = False) -> bool:
    return str(given.get(key, default)).lower() == "true"


def in_range(column: str, least: Any, most: Any, strict: tuple[bool, bool] = (False, False)) -> list[Entry]:
    """Our bounds are inclusive, so strict ones become a rule."""
    ends = [end for end, is_strict in zip((least, most), strict, strict=True) if is_strict and end is not None]
    if not ends:
        return [{"type": "between", "column": column, "min": least, "max": most}]
    tests = [
        f"{quoted(column)} {sign}{'' if is_strict else '='} {_value(end)}"
        for sign, end, is_strict in zip("><", (least, most), strict, strict=True)
        if end is not None
    ]
    return [{"type": "rule", "condition": " AND ".join(tests)}]


def _value(text: Any) -> str:
    try:
        return str(number(text))
    except ValueError:
        return trees.to_sql(trees.literal(str(text)))
