"""Casts between types, each with the test that finds the values which it would change."""

from sqlglot import exp

from dq_assets.sql import trees, types
from dq_assets.sql.types import NUMBERS, TEXT, TIMES

# How far a float may be from a decimal and still be it: 0.1 + 0.2 is 0.30.
_ROUNDING_NOISE = 5e-16
_SUMMING_NOISE = 1e-13  # A builder's sum of many floats is further off.


def exact_cast(value: exp.Expr, old: str, new: str, is_built: bool, may_round: bool) -> tuple[exp.Expr, exp.Expr]:
    """The cast value, and the condition that it has changed. With `may_round`, a fraction may lose digits."""
    kinds = types.kind(old), types.kind(new)
    cast = plain_cast(value, old, new)
    changed = ":x IS DISTINCT FROM :back"
    if kinds[0] == "float" and (kinds[1] == "decimal" or (kinds[1] == "float" and may_round)):
        noise = 1e-7 if "REAL" in (old, new) else _SUMMING_NOISE if is_built else _ROUNDING_NOISE
        changed += f" AND NOT COALESCE(ABS(:x - :back) <= ABS(:x) * {noise} AND :x <> FLOOR(:x), FALSE)"
    return cast, trees.template(changed, x=value, back=plain_cast(cast, new, old))


def plain_cast(value: exp.Expr, old: str, new: str) -> exp.Expr:
    """Between floats and decimals it goes by the printed digits, since a plain cast multiplies and so adds noise."""
    is_printed = {types.kind(old), types.kind(new)} == {"float", "decimal"}
    return trees.try_cast(trees.cast(value, TEXT) if is_printed else value, new)


def in_microseconds(value: exp.Expr, type_: str) -> exp.Expr:
    """A time with its nanoseconds truncated. A cast rounds them, which could move it to the next day."""
    rounded = trees.cast(value, types.storable(type_))
    is_later = trees.template(":back > :x", back=trees.cast(rounded, type_), x=value)
    return trees.template("IF(:is_later, :x - TO_MICROSECONDS(1), :x)", is_later=is_later, x=rounded)


def can_cast(old: str, new: str) -> bool:
    """Whether a typed column may be cast to the new type, provided that no value changes."""
    kinds = {types.kind(old), types.kind(new)}
    if any(kinds <= set(family) for family in (NUMBERS, ("date", "timestamp"), ("zoned",))):
        return True
    if new == TEXT and types.kind(old) in TIMES:
        return types.has_nanoseconds(old)  # The lake can hold those in no other way.
    return types.storable(old) == new
