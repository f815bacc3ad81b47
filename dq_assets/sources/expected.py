"""What a table expects of its source: the types that it declares, and those and the styles that it has published."""

from dataclasses import dataclass, field

from dq_assets.sql import types
from dq_assets.sql.paths import Path
from dq_assets.sql.types import BLANK, Schema

# Pairs of a field's key and the decimal mark or order of dates that it was written in, or `json` for JSON text.
Styles = frozenset[tuple[str, str]]


@dataclass(frozen=True)
class Expected:
    declared: Schema = field(default_factory=Schema)
    published: Schema = field(default_factory=Schema)
    marked: tuple[str, ...] = ()  # The sensitive columns.
    implied: str | None = None  # The partition column, which is filled in where a file lacks it.
    styles: Styles = frozenset()
    is_built: bool = False  # Its rows are computed, not read.

    def name(self, name: str) -> str:
        return next((schema.name(name) for schema in (self.published, self.declared) if name in schema), name)

    def type(self, name: str) -> str | None:
        return self.type_at(Path(name, BLANK))

    def type_at(self, path: Path) -> str | None:
        return self.declared_at(path) or _type_at(self.published, path)

    def declared_at(self, path: Path) -> str | None:
        """By the field's own path, or else in the type of a column or field that holds it."""
        for depth in range(len(path.steps), -1, -1):
            holder = Path(path.column, BLANK, path.steps[:depth]).name
            if holder in self.declared and (type_ := _type_at(self.declared, Path(holder, BLANK, path.steps[depth:]))):
                return type_
        return None

    def field_name(self, path: Path) -> str:
        """A nested field's name in the letter case that it was published in."""
        name = path.steps[-1].name
        siblings = types.parts(_type_at(self.published, Path(path.column, BLANK, path.steps[:-1])) or BLANK)
        return siblings.name(name) if name in siblings else name


def _type_at(schema: Schema, path: Path) -> str | None:
    type_ = schema.get(path.column, BLANK)
    for step in path.steps:
        type_ = types.parts(type_).get(step.name, BLANK)
    return None if type_ == BLANK else type_
