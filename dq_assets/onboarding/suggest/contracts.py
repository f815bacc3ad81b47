"""Suggests `columns:`, which must hold on every day of the history."""

from collections.abc import Sequence

from dq_assets.checks.wording import listing
from dq_assets.onboarding.suggest.proposal import Proposal
from dq_assets.onboarding.table_files import type_text
from dq_assets.sql import paths, types
from dq_assets.sql.types import Schema

MOST_NAMED = 20  # Columns, in one comment.


def is_steady(name: str, days: Sequence[Schema]) -> bool:
    """Whether every day has the column or field."""
    return all(paths.find(day, name) for day in days)


def for_days(proposal: Proposal, days: Sequence[Schema]) -> Proposal:
    """What is declared is required. Without `columns:` a column may come, but not go once two days in a row had it."""
    if not (changing := _changing(proposal, days)):
        return proposal
    for name in changing:
        present = [paths.find(day, name) is not None for day in days]
        if (True, True, False) in zip(present, present[1:], present[2:], strict=False):
            return _only_steady(proposal, days)
    return _undeclared(proposal, days)


def loosened(proposal: Proposal, days: Sequence[Schema]) -> Proposal:
    """The next contract to try, after one that some day broke."""
    declares_all = proposal.keys["columns"] == proposal.inferred
    return _undeclared(proposal, days) if declares_all else _only_steady(proposal, days)


def _changing(proposal: Proposal, days: Sequence[Schema]) -> list[str]:
    """The outermost columns and fields that some day lacks."""
    different = list(set(days))
    walked = paths.walk(_inferred(proposal), enter=lambda path: is_steady(path.name, different))
    return [path.name for path in walked if not is_steady(path.name, different)]


def _inferred(proposal: Proposal) -> Schema:
    return Schema((name, types.canonical(type_)) for name, type_ in proposal.inferred.items())


def _undeclared(proposal: Proposal, days: Sequence[Schema]) -> Proposal:
    changing = _changing(proposal, days)
    why = f"not every day has these: {listing(changing, MOST_NAMED)}" if changing else "some days would not fit it"
    return proposal.with_key("columns", None, f"There is no `columns:`, as {why}. Each day is held to the days before.")


def _only_steady(proposal: Proposal, days: Sequence[Schema]) -> Proposal:
    changing = _changing(proposal, days)
    pruned = {name: _without(paths.Path(name, type_), changing) for name, type_ in _inferred(proposal).items()}
    if not changing or not any(pruned.values()):
        return proposal
    names = listing(changing, MOST_NAMED)
    note = f"A day that has another column or field is yellow. Not every day has these: {names}."
    return proposal.with_key("columns", {name: type_text(type_) for name, type_ in pruned.items() if type_}, note)


def _without(path: paths.Path, left_out: Sequence[str]) -> str | None:
    """Its type without these fields; None if nothing is left."""
    if path.name in left_out:
        return None
    if not (children := paths.children(path)):
        return path.type
    parts = {child.steps[-1].name: type_ for child in children if (type_ := _without(child, left_out))}
    return types.holding("list" if types.ITEMS in parts else "struct", parts) if parts else None
