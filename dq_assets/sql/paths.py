"""What a path such as `address.city` or `lines[].qty` means in a schema: its type and its SQL.

A dot leads to a struct's field or a map's key, and `[]` to a list's items. A plain column's name is a path too.
Names match in any letter case, and a column or field whose own name holds a dot or `[]` wins.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from sqlglot import exp

from dq_assets.errors import DqError, did_you_mean
from dq_assets.sql import trees, types
from dq_assets.sql.types import BLANK, ITEMS, Schema


class Step(NamedTuple):
    kind: Literal["field", "key", "items"]
    name: str

    def __str__(self) -> str:
        return ITEMS if self.kind == "items" else f".{self.name}"


@dataclass(frozen=True)
class Path:
    column: str
    type: str  # Of one value. With `[]`, that is one item's.
    steps: tuple[Step, ...] = ()
    itemless: bool = False  # It takes `[]` of what is blank, so there are no items.

    @property
    def name(self) -> str:
        """In the schema's letter case."""
        return self.column + "".join(map(str, self.steps))

    @property
    def lists(self) -> tuple[str, ...]:
        """The lists that it goes through, outermost first: `a[]` and `a[].b[]` for `a[].b[].c`."""
        ends = [index + 1 for index, step in enumerate(self.steps) if step.kind == "items"]
        return tuple(replace(self, steps=self.steps[:end]).name for end in ends)

    def then(self, step: Step, type_: str) -> Path:
        itemless = self.itemless or (step.kind == "items" and self.type == BLANK)
        return Path(self.column, type_, (*self.steps, step), itemless)

    def sql(self) -> exp.Expr:
        """A row's value. With `[]` it is one flat list of the values of all its items."""
        if self.itemless:
            return trees.cast(exp.null(), "TEXT[]")
        if self.type == BLANK and self.steps and not self.lists:
            return exp.null()
        return _value_at(trees.column(self.column), self.steps, self.type == BLANK)


def find(schema: Schema, name: str) -> Path | None:
    if name in schema:
        return Path(schema.name(name), schema[name])
    for head, rest in reversed(_splits(name)[:-1]):
        if head in schema and (path := below(Path(schema.name(head), schema[head]), rest)):
            return path
    return None


def resolve(schema: Schema, name: str) -> Path:
    if path := find(schema, name):
        return path
    raise DqError(f"There is no column `{name}`. {suggestion(schema, name)}")


def suggestion(schema: Schema, name: str, enter: Callable[[Path], bool] = lambda path: True) -> str:
    """A hint for a path that is unknown."""
    return did_you_mean(name, [path.name for path in walk(schema, enter)] if parents(name) else schema)


def walk(schema: Schema, enter: Callable[[Path], bool] = lambda path: True) -> Iterator[Path]:
    """Each column, followed by all the fields and items in it. Maps are not entered, nor what `enter` is false of."""

    def with_children(path: Path) -> Iterator[Path]:
        yield path
        if types.shape(path.type) and enter(path):
            for child in children(path):
                yield from with_children(child)

    for name, type_ in schema.items():
        yield from with_children(Path(name, type_))


def leaves(schema: Schema) -> list[Path]:
    """The paths with no fields or items below them. A map is one."""
    return [path for path in walk(schema) if not children(path)]


def children(path: Path) -> list[Path]:
    """A struct's fields, or a list's items."""
    shape = types.shape(path.type)
    if shape not in ("struct", "list"):
        return []
    parts = types.parts(path.type).items()
    return [path.then(Step("field" if shape == "struct" else "items", name), type_) for name, type_ in parts]


def parents(name: str) -> list[str]:
    """The paths that a name may lead through: `lines` and `lines[]` for `lines[].price`."""
    return [head for head, rest in _splits(name) if rest]


def with_types(schema: Schema, declared: Mapping[str, str]) -> Schema:
    """The schema with the declared type at each declared path, as `columns:` gives them. Other fields stay.

    A field that its struct lacks is added there. A name that leads into no nested column becomes a column.
    """
    for name, type_ in sorted(declared.items(), key=lambda item: bool(parents(item[0]))):
        column = column_of(schema, name)
        column_type = type_ if column is None else _with_type(schema[column], name[len(column) :], type_)
        schema = Schema({**schema, schema.name(column) if column else name: column_type})
    return schema


def declaring(schema: Schema, declared: Mapping[str, str]) -> Schema:
    """As `with_types`, but a declared struct keeps the fields that it does not name."""
    return schema.merged(with_types(schema, declared))


def column_of(schema: Schema, name: str) -> str | None:
    """The column that a declared name is, or leads into even though the field is not there."""
    if name in schema:
        return schema.name(name)
    if path := find(schema, name):
        return path.column
    nested = (head for head in reversed(parents(name)) if head in schema and types.shape(schema[head]))
    return next(map(schema.name, nested), None)


def unnested(schema: Schema, items: str) -> tuple[exp.Expr, str]:
    """The list whose items a path such as `lines[]` names, and the type of one item."""
    whole = resolve(schema, items.removesuffix(ITEMS))
    path = whole.then(Step("items", ITEMS), types.parts(whole.type).get(ITEMS, BLANK))
    return path.sql(), path.type


def _splits(name: str) -> list[tuple[str, str]]:
    """Each way to split it into a name and further steps, the shortest name first."""
    starts = [step.start() for step in re.finditer(r"(?<=.)(?:\.|\[\])", name, re.S)]
    return [(name[:start], name[start:]) for start in (*starts, len(name))]


def below(path: Path, rest: str) -> Path | None:
    """Where further steps, such as `[].qty`, lead. What is blank may hold anything, so all below it is blank."""
    if not rest:
        return path
    shape, parts, blank = types.shape(path.type), types.parts(path.type), path.type == BLANK
    options: list[tuple[Step, str, str]] = []
    if rest.startswith(ITEMS) and (shape == "list" or blank):
        options = [(Step("items", ITEMS), parts.get(ITEMS, BLANK), rest.removeprefix(ITEMS))]
    elif rest.startswith(".") and shape == "struct":
        fields = [(head, tail) for head, tail in reversed(_splits(rest[1:])) if head in parts]
        options = [(Step("field", parts.name(head)), parts[head], tail) for head, tail in fields]
    elif rest.startswith(".") and shape == "map" and types.kind(parts["key"]) == "text":
        options = [(Step("key", head), parts["value"], tail) for head, tail in _splits(rest[1:])]
    elif rest.startswith(".") and blank:
        options = [(Step("field", head), BLANK, tail) for head, tail in _splits(rest[1:])[:1]]
    return next(filter(None, (below(path.then(step, type_), tail) for step, type_, tail in options)), None)


def _value_at(value: exp.Expr, steps: tuple[Step, ...], blank: bool) -> exp.Expr:
    for index, step in enumerate(steps):
        if step.kind == "field":
            value = trees.field(value, step.name)
        elif step.kind == "key":
            value = exp.Bracket(this=value, expressions=[trees.literal(step.name)])
        elif rest := steps[index + 1 :]:
            item = trees.column(f"dq_item_{len(rest)}")
            deeper = any(later.kind == "items" for later in rest)
            inner = exp.null() if blank and not deeper else _value_at(item, rest, blank)
            value = trees.transformed(value, item, inner)
            if deeper:  # On Spark, one NULL among the lists would make the whole NULL.
                value = exp.Flatten(this=trees.filtered(value, item, trees.template(":x IS NOT NULL", x=item)))
            return value
    return value


def _with_type(holder: str, rest: str, type_: str) -> str:
    if not rest:
        return type_
    shape, parts = types.shape(holder), types.parts(holder)
    if rest.startswith(ITEMS):
        item = _with_type(parts[ITEMS] if shape == "list" else BLANK, rest.removeprefix(ITEMS), type_)
        return types.holding("list", {ITEMS: item})
    if shape == "map":
        tail = _splits(rest[1:])[0][1] if types.shape(parts["value"]) else ""
        return types.holding("map", {**parts, "value": _with_type(parts["value"], tail, type_)})
    fields = parts if shape == "struct" else Schema()
    name = column_of(fields, rest[1:]) or _splits(rest[1:])[0][0]
    return types.holding("struct", {**fields, name: _with_type(fields.get(name, BLANK), rest[1 + len(name) :], type_)})
