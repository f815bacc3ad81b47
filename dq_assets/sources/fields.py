"""Takes a relation's columns apart into single values, at any depth, and puts them together again."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from sqlglot import exp

from dq_assets.sources.raw import key_of
from dq_assets.sql import trees, types
from dq_assets.sql.paths import Path, Step
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import Schema

TypedValue = tuple[exp.Expr, str]  # A value and its type.


@dataclass(frozen=True, eq=False)
class Field:
    """A column, a struct's field, a list's item, or a map's key or value."""

    path: Path
    value: exp.Expr  # In a list it is that of one item, so it means something only inside `lists`.
    lists: tuple[tuple[exp.Expr, exp.Column], ...] = ()  # Each list that holds it, with the name of its item.

    @property
    def key(self) -> str:
        return key_of(self.path)

    @property
    def type(self) -> str:
        return self.path.type

    def anywhere(self, condition: exp.Expr) -> exp.Expr:
        """True of a row if the condition on `value` is true of one of its values."""
        for values, item in reversed(self.lists):
            condition = trees.template("ARRAY_LENGTH(:items) > 0", items=trees.filtered(values, item, condition))
        return condition

    def values(self) -> exp.Expr:
        """A row's value or, in lists, all of its values."""
        values = self.value
        for items, item in reversed(self.lists):
            values = trees.transformed(items, item, values)
        return values

    def children(self) -> list[Field]:
        shape, item = types.shape(self.type), trees.column(f"dq_value_{len(self.lists)}")
        children = []
        for name, type_ in types.parts(self.type).items():
            path = self.path.then(Step("items" if shape == "list" else "field", name), type_)
            if shape == "struct":
                children.append(Field(path, trees.field(self.value, name), self.lists))
            else:
                items = self.value if shape == "list" else trees.template(f"MAP_{name.upper()}S(:x)", x=self.value)
                children.append(Field(path, item, (*self.lists, (items, item))))
        return children


def columns_of(schema: Schema) -> list[Field]:
    return [Field(Path(name, type_), trees.column(name)) for name, type_ in schema.items()]


def leaves(field: Field, is_whole: Callable[[Field], bool] = lambda field: False) -> Iterator[Field]:
    """The fields in it that hold no others, or that are to be taken whole."""
    children = [] if is_whole(field) else field.children()
    if not children:
        yield field
    for child in children:
        yield from leaves(child, is_whole)


def rebuilt(
    field: Field, replaced: Mapping[Path, TypedValue], name_of: Callable[[Path], str] | None = None
) -> TypedValue:
    """The field with other values in some of its leaves. `name_of` gives a nested field's new name."""
    if field.path in replaced or not (children := field.children()):
        return replaced.get(field.path, (field.value, field.type))
    values, part_types = zip(*(rebuilt(child, replaced, name_of) for child in children), strict=True)
    names = [name_of(child.path) if name_of else child.path.steps[-1].name for child in children]
    if list(values) == [child.value for child in children] and names == list(types.parts(field.type)):
        return field.value, field.type
    shape = types.shape(field.type)
    assert shape
    type_ = types.holding(shape, dict(zip(names, part_types, strict=True)))
    if shape == "struct":
        struct = trees.struct_of(dict(zip(names, values, strict=True)))
        return trees.template("CASE WHEN :x IS NOT NULL THEN :fields END", x=field.value, fields=struct), type_
    lists = [trees.transformed(*child.lists[-1], value) for child, value in zip(children, values, strict=True)]
    return lists[0] if shape == "list" else exp.Map(keys=lists[0], values=lists[1]), type_


def as_text(field: Field) -> TypedValue:
    """Its values printed in full. A nested one is JSON."""
    printed = trees.template("TO_JSON(:x)", x=field.value) if types.shape(field.type) else field.value
    return trees.cast(printed, types.TEXT), types.TEXT


def selected(rows: Relation, columns: Mapping[str, TypedValue]) -> Relation:
    """These columns of the rows. If they are just the columns that it has, it keeps what is known of their files."""
    schema = Schema((name, type_) for name, (_, type_) in columns.items())
    if list(schema) == list(rows.schema) and all(value == trees.column(name) for name, (value, _) in columns.items()):
        return rows
    return Relation.of(rows.select(*(trees.named(value, name) for name, (value, _) in columns.items())), schema)


def with_leaves(rows: Relation, change: Callable[[Field], TypedValue | None]) -> Relation:
    """The rows with another value in each leaf for which `change` gives one."""
    columns = {}
    for column in columns_of(rows.schema):
        changed = {leaf.path: new for leaf in leaves(column) if (new := change(leaf))}
        columns[column.path.column] = rebuilt(column, changed)
    return selected(rows, columns)
