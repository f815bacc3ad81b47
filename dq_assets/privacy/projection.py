"""A query's columns in order, as far as they can be known without its tables' schemas."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

from dq_assets.privacy.marks import Others, Sensitive


@dataclass(frozen=True)
class Column:
    name: str  # Empty where the engine names it after its expression.
    hidden: bool

    @property
    def marks(self) -> Sensitive:
        if not self.name:
            return Sensitive(others="computed" if self.hidden else "shown")
        names = frozenset([self.name.lower()])
        return Sensitive(names, others="absent") if self.hidden else Sensitive(shown=names, others="absent")


@dataclass(frozen=True)
class Star:
    """An unknown number of columns."""

    marks: Sensitive
    origin: str = ""  # Two stars of one origin have the same columns in the same order.


Projection = Sequence[Column | Star]


def unknown(hidden: bool) -> Star:
    return Star(Sensitive(others="hidden" if hidden else "shown"))


def hides_any(projection: Projection) -> bool:
    return any(item.marks.hides_any for item in projection)


def merged(parts: Sequence[Sensitive], distinct: bool = False) -> Sensitive:
    """A name is hidden if any part may give it hidden. With `distinct`, a name that one part has is in no other."""
    hidden = frozenset[str]().union(*(part.hidden for part in parts))
    shown = frozenset[str]().union(*(part.shown for part in parts)) - hidden
    if not distinct:
        doubtful = [part for part in parts if part.others in ("computed", "hidden")]
        shown = frozenset(name for name in shown if not any(part.lookup(name) for part in doubtful))
    others: Others = max((part.others for part in parts), key=get_args(Others).index, default="absent")
    return Sensitive(hidden, shown, others, holders=hidden.difference(*(part.wholly for part in parts)))


def marks_of(projection: Projection) -> Sensitive:
    """Of columns with one name, the first keeps it. So a star cannot hide the columns that come before it."""
    parts, leading = [item.marks for item in projection], _leading(projection)
    marks = merged(parts)
    return replace(marks, shown=marks.shown | (merged(parts[:leading]).shown - marks.hidden))


def renamed(projection: Projection, names: Sequence[str]) -> Projection:
    """With a list of names, as in `t(a, b)`, which go by position."""
    known = min(_leading(projection), len(names))
    rest = projection[known:]
    columns = [Column(name, item.marks.hides_any) for name, item in zip(names[:known], projection, strict=False)]
    return [*columns, *(Column(name, hides_any(rest)) for name in names[known:]), *rest]


def stacked(left: Projection, right: Projection) -> Projection:
    """A union by position, which has the left side's names."""
    aligned: list[Column | Star] = []
    for ours, theirs in zip(left, right, strict=False):
        if isinstance(ours, Column) and isinstance(theirs, Column):
            aligned.append(Column(ours.name, ours.hidden or theirs.hidden))
        elif isinstance(ours, Star) and ours.origin and ours == theirs:
            aligned.append(ours)
        else:
            break
    rest = left[len(aligned) :]
    if hides_any(right[len(aligned) :]):
        return [*aligned, *map(_as_hidden, rest)]
    return [*aligned, *(item if isinstance(item, Column) else Star(item.marks) for item in rest)]


def _as_hidden(item: Column | Star) -> Column | Star:
    if isinstance(item, Column):
        return Column(item.name, True)
    return Star(Sensitive(item.marks.hidden | item.marks.shown, others="hidden"))


def _leading(projection: Projection) -> int:
    return next((index for index, item in enumerate(projection) if isinstance(item, Star)), len(projection))
