"""A source's rows before its text has been given types."""

from dataclasses import dataclass

from dq_assets.sql.relation import Relation


@dataclass(frozen=True)
class Raw:
    relation: Relation
    untyped: frozenset[str] = frozenset()  # Text columns whose format has no types, so they may hold anything.
    quoted: frozenset[str] = frozenset()  # Those that the format marks as strings: they may be dates, not numbers.
    continental: bool = False  # Separated by semicolons, so `1.234` may well be over a thousand.
