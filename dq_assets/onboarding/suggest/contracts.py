"""Suggests `columns:`, which must hold on every day of the history."""

from collections.abc import Sequence
from contextlib import suppress

from sqlglot import exp

from dq_assets.onboarding.suggest.proposal import Proposal
from dq_assets.sql import paths, types
from dq_assets.sql.types import Schema

_NAMED = 20  # Columns, in one comment.


def spelled(type_: str) -> str:
    """The type as a person would write it, with no needless quotes around the names of fields."""
    stored = types.storable(type_)
    tree = types.tree(stored).copy()
    for field in tree.find_all(exp.Identifier):
        field.set("quoted", exp.to_identifier(field.name).quoted)
    with suppress(ValueError):
        stored = plain if types.canonical(plain := tree.sql("duckdb")) == stored else stored
    return stored if types.shape(stored) and "STRUCT" in stored else stored.lower()


def listing(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")


def is_steady(name: str, days: Sequence[Schema]) -> bool:
    """Whether every day has the column or field."""
    return all(paths.find(day, name) for day in days)


def for_days(proposal: Proposal, days: Sequence[Schema]) -> Proposal:
    """What is declared is required. Without `columns:` a column may come, but not go once two days in a row had it."""
    if not (changing := _changing(proposal, days)):
        return proposal
    presence = ("".join("x" if paths.find(day, name) else "-" for day in days) for name in changing)
    return _only_steady(proposal, days) if any("xx-" in marks for marks in presence) else _undeclared(proposal, days)


def loosened(proposal: Proposal, days: Sequence[Schema]) -> Proposal:
    """The next contract to try, after one that some day broke."""
    return (_undeclared if proposal.keys["columns"] == proposal.inferred else _only_steady)(proposal, days)


def _changing(proposal: Proposal, days: Sequence[Schema]) -> list[str]:
    """The outermost columns and fields that some day lacks."""
    schema, different = _inferred(proposal), list(set(days))
    walked = paths.walk(schema, enter=lambda path: is_steady(path.name, different))
    return [path.name for path in walked if not is_steady(path.name, different)]


def _inferred(proposal: Proposal) -> Schema:
    return Schema((name, types.canonical(type_)) for name, type_ in proposal.inferred.items())


def _undeclared(proposal: Proposal, days: Sequence[Schema]) -> Proposal:
    changing = _changing(proposal, days)
    why = f"not every day has these: {listing(changing)}" if changing else "some days would not fit it"
    return proposal.with_key("columns", None, f"There is no `columns:`, as {why}. Each day is held to the days before.")


def _only_steady(proposal: Proposal, days: Sequence[Schema]) -> Proposal:
    changing = _changing(proposal, days)
    pruned = {name: _without(paths.Path(name, type_), changing) for name, type_ in _inferred(proposal).items()}
    if not changing or not any(pruned.values()):
        return proposal
    note = f"A day that has another column or field is yellow. Not every day has these: {listing(changing)}."
    return proposal.with_key("columns", {name: spelled(type_) for name, type_ in pruned.items() if type_}, note)


def _without(path: paths.Path, left_out: Sequence[str]) -> str | None:
    """Its type without these fields; None if nothing is left."""
    if path.name in left_out:
        return None
    if not (children := paths.children(path)):
        return path.type
    parts = {child.steps[-1].name: type_ for child in children if (type_ := _without(child, left_out))}
    return types.holding("list" if types.ITEMS in parts else "struct", parts) if parts else None
