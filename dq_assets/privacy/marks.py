"""Which columns of a table or a query are hidden. No schema is needed, so this is known before any data is."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from typing import Literal

from dq_assets.errors import DqError
from dq_assets.sql import paths, types
from dq_assets.sql.paths import parents
from dq_assets.sql.types import ITEMS, Schema

HIDDEN = "(hidden)"

# What holds of the columns that are not named. `computed` hides those that an engine named after their expression.
Others = Literal["absent", "shown", "computed", "hidden"]


@dataclass(frozen=True)
class Sensitive:
    """`name in sensitive` says whether a column is hidden. Names are kept in lower case."""

    hidden: frozenset[str] = frozenset()
    shown: frozenset[str] = frozenset()  # Proven to come from unmarked columns.
    others: Others = "shown"
    inputs: Mapping[str, Sensitive] = field(default_factory=dict, compare=False, repr=False)
    key: str = field(default="", compare=False)  # Changes with any mark on a table or upstream; empty with none.
    # Those of `hidden` that only hold marked fields. They are hidden as a whole, but their other fields are not.
    holders: frozenset[str] = frozenset()

    @classmethod
    def marked(cls, names: Iterable[str], columns: Mapping[str, str] = Schema()) -> Sensitive:
        """A path hides the columns and fields that hold it, unless `columns` show both to be plain columns."""
        marks = {name.lower() for name in names}
        plain = {name.lower() for name, type_ in columns.items() if not types.shape(type_)}
        holders = {parent for mark in marks for parent in parents(mark) if not {mark, parent} <= plain}
        return cls(frozenset(marks | holders), holders=frozenset(holders - marks))

    def lookup(self, name: str) -> bool | None:
        """Whether the column or path is hidden, or None if there is no such column."""
        name = name.lower()
        if _bare(name) in self._bare_hidden or _unnumbered(name) in self.hidden:
            return True
        if name in self.shown:
            return False
        if self.hidden_parent(name):
            return True
        if self.others == "computed":
            return not name.isidentifier()
        if self.others == "absent":
            return False if any(parent in self.shown or parent in self.holders for parent in parents(name)) else None
        return self.others == "hidden"

    def hidden_parent(self, name: str) -> str | None:
        """The outermost column or field that the path is in and that is hidden with all its fields."""
        for parent in parents(name):
            lower = parent.lower()
            if _bare(lower) in self._bare_wholly or (lower not in self.hidden and _unnumbered(lower) in self.hidden):
                return parent
        return None

    def hides_fields(self, name: str) -> bool:
        """Whether the names of its fields are hidden too: the keys of a JSON object can be values."""
        return name in self and f"{name}.*" in self

    @property
    def wholly(self) -> frozenset[str]:
        return self.hidden - self.holders

    @cached_property
    def _bare_hidden(self) -> frozenset[str]:
        return frozenset(map(_bare, self.hidden))

    @cached_property
    def _bare_wholly(self) -> frozenset[str]:
        return frozenset(map(_bare, self.wholly))

    def __contains__(self, name: object) -> bool:
        return self.lookup(str(name)) is not False

    @property
    def hides_any(self) -> bool:
        return bool(self.hidden) or self.others in ("computed", "hidden")

    def __bool__(self) -> bool:
        """Whether sensitive values pass through the table's SQL, code or checks, so that an error could quote one."""
        return self.hides_any or any(marks.hides_any for marks in self.inputs.values())

    def of(self, table: str) -> Sensitive:
        """The marks of a table that a check names: an input, or else the table itself. A table function has no name."""
        if not table:
            return Sensitive(others="hidden" if self else "shown")
        if (other := self.inputs.get(table.lower())) is None:
            return self
        return Sensitive(other.hidden, other.shown, other.others, self.inputs, holders=other.holders)

    def type_shown(self, name: str, type_: str) -> str:
        """The type without a hidden struct's fields: those come from a JSON object's keys, which can be values."""
        if "STRUCT(" not in type_.upper() or name not in self:
            return type_
        return "STRUCT[]" if type_.endswith(ITEMS) else "STRUCT"

    def hiding(self, names: Iterable[str]) -> Sensitive:
        return self.joined(Sensitive(frozenset(name.lower() for name in names)))

    def joined(self, other: Sensitive) -> Sensitive:
        """Also hides what the other names as hidden."""
        hidden = self.hidden | other.hidden
        holders = hidden - self.wholly - other.wholly
        return Sensitive(hidden, self.shown - hidden, self.others, self.inputs, holders=holders)


def check_spelling(sensitive: Iterable[str], columns: Schema) -> None:
    """Refuses a mark that is nearly a column's name, which would leave that shown. Others may be yet to come."""
    marks, by_lower = {name.lower() for name in sensitive}, {name.lower(): name for name in columns}
    for mark in sorted(marks):
        if meant := _deeper_field(mark, marks, columns):
            raise DqError(f"`sensitive` names `{mark}`, which is not there. If you mean `{meant}`, name that too.")
        names = [mark, *parents(mark)]
        if by_lower.keys().isdisjoint(names):
            close = [match for name in names for match in get_close_matches(name, by_lower.keys() - marks, 1, 0.8)]
            if close:
                meant = by_lower[close[0]]
                raise DqError(f"`sensitive` names `{mark}`, which is not a column. Did you mean `{meant}`?")
        elif meant := _misspelt_field(mark, marks, columns):
            raise DqError(f"`sensitive` names `{mark}`, which is not a field. Did you mean `{meant}`?")


def _deeper_field(mark: str, marks: set[str], columns: Schema) -> str | None:
    """An unmarked field that the mark would name but for steps that it leaves out, as `email` does of `user.email`."""
    hidden = Sensitive.marked(marks)
    known = {_bare(path.name.lower()): path for path in paths.walk(columns)}
    steps = _bare(mark).split(".")
    if _bare(mark) in known:
        return None
    for name, path in known.items():
        *outer, last = name.split(".")
        remaining = iter(outer)
        is_meant = last == steps[-1] and all(step in remaining for step in steps[:-1])
        if is_meant and path.steps and not hidden.hides_fields(name):
            return path.name
    return None


def _misspelt_field(mark: str, marks: set[str], columns: Schema) -> str | None:
    if mark in columns:
        return None
    known = {_bare(path.name.lower()): path for path in paths.walk(columns)}  # A list gives way to its items.
    holder = next((parent for parent in reversed(parents(_bare(mark))) if parent in known), None)
    if _bare(mark) in known or not holder:
        return None
    name = _bare(mark).removeprefix(f"{holder}.").partition(".")[0]
    unmarked = (path for path in paths.children(known[holder]) if _bare(path.name.lower()) not in map(_bare, marks))
    fields = {path.steps[-1].name.lower(): path.name for path in unmarked}
    return next((fields[close] for close in get_close_matches(name, fields, 1, 0.8)), None)


def _bare(path: str) -> str:
    """A mark hides its field with or without `[]`."""
    return path.replace(ITEMS, "")


def _unnumbered(name: str) -> str:
    """An engine numbers a repeated name, as in `email_1`."""
    return re.sub(r"(?:[_:]\d+)+$", "", name)
