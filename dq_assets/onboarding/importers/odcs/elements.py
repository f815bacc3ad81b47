"""Where in the data a contract's objects and properties are."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlglot import exp

from dq_assets.onboarding.importers.arguments import Untranslatable
from dq_assets.sql import trees
from dq_assets.sql.types import ITEMS


@dataclass(frozen=True)
class Element:
    """An object, a property at any depth, or the items of an array."""

    table: str
    given: Mapping[str, Any]
    steps: tuple[str, ...] = ()  # Physical names, and `[]`. An object has none.

    @property
    def path(self) -> str:
        return "".join(step if step == ITEMS or not index else f".{step}" for index, step in enumerate(self.steps))

    @property
    def label(self) -> str:
        return self.path or str(self.given["name"])

    def children(self) -> list[Element]:
        parts = [(physical_name(part), part) for part in self.given.get("properties") or ()]
        if self.steps and self.given.get("items"):
            parts.append((ITEMS, self.given["items"]))
        return [Element(self.table, part, (*self.steps, step)) for step, part in parts]

    def descendants(self) -> Iterator[Element]:
        for child in self.children():
            yield child
            yield from child.descendants()

    def child(self, name: str, key: str = "name") -> Element:
        for child in self.children():
            if name in (child.given.get(key), child.steps[-1]):
                return child
        raise Untranslatable(f"{self.label} has no property `{name}`.")

    def value(self) -> exp.Expr:
        if ITEMS in self.steps:
            raise Untranslatable("It counts the items of an array across rows.")
        return _field(exp.column(self.steps[0]), self.steps[1:])

    def key_path(self) -> str:
        """As a part of a key, which the items of an array cannot be."""
        self.value()
        return self.path

    def every(self, holds: Callable[[exp.Expr], exp.Expr]) -> exp.Expr:
        """A condition of a row: that this one holds of its value or, inside arrays, of all its values."""
        return _every(exp.column(self.steps[0]), self.steps[1:], holds)


def physical_name(given: Mapping[str, Any]) -> str:
    return str(given.get("physicalName") or given["name"])


def _field(value: exp.Expr, names: Sequence[str]) -> exp.Expr:
    for name in names:
        value = exp.Dot(this=value, expression=exp.to_identifier(name))
    return value


def _every(value: exp.Expr, steps: Sequence[str], holds: Callable[[exp.Expr], exp.Expr]) -> exp.Expr:
    if ITEMS not in steps:
        return holds(_field(value, steps))
    index = steps.index(ITEMS)
    item = exp.column(f"item_{steps.count(ITEMS)}")
    broken = trees.filtered(_field(value, steps[:index]), item, trees.negated(_every(item, steps[index + 1 :], holds)))
    return trees.template("LENGTH(:broken) = 0", broken=broken)
