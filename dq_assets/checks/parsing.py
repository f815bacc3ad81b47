"""Turns the entries of a `checks:` list into checks, each with a name of its own."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from sqlglot import exp

from dq_assets.checks import types as _  # noqa: F401  (registers the types)
from dq_assets.checks.check import TYPES, Check
from dq_assets.errors import DqError, nearest
from dq_assets.project import yaml_file
from dq_assets.project.model import parse
from dq_assets.sql import user_sql


@dataclass(frozen=True)
class Placed:
    check: Check
    where: str


def parse_checks(entries: Sequence[Any], fallback_place: object) -> list[Placed]:
    found = []
    for position, entry in enumerate(entries, 1):
        where = yaml_file.where(entry) or f"{fallback_place}, check {position}"
        found += [Placed(check, where) for check in _parse(entry, where).split()]
    return found


def with_names(placed: Iterable[tuple[Placed, str]], reserved: Iterable[str] = ()) -> list[Check]:
    """Names each check, putting its prefix before a default name. Names that users gave must differ."""
    pairs, taken = list(placed), {name.lower() for name in reserved}
    for each, _prefix in pairs:
        if each.check.name.lower() in taken:
            raise DqError(f"Another check is named `{each.check.name}`. Give this one another `name`.", each.where)
        taken |= {each.check.name.lower()} - {""}
    checks = []
    for each, prefix in pairs:
        name = each.check.name
        if not name:
            name = stem = prefix + each.check.default_name()
            suffix = 1
            while name.lower() in taken:
                suffix += 1
                name = f"{stem}_{suffix}"
            taken.add(name.lower())
        checks.append(each.check.model_copy(update={"name": name}))
    return checks


def sql_of(check: Check, day: date | None, dialect: str) -> Iterator[exp.Expr]:
    """Every piece of SQL that the user wrote in the check."""
    yield from (user_sql.expression(text, day, dialect) for text in check.expressions())
    if check.query:
        yield user_sql.query(check.query, day, dialect)


def _parse(entry: Any, where: str) -> Check:
    if not isinstance(entry, Mapping) or not isinstance(entry.get("type"), str):
        raise DqError("A check needs a `type`, as in `{type: complete, column: city}`.", where)
    name = entry["type"].strip().lower()
    if name not in TYPES:
        raise DqError(
            f"`{entry['type']}` is not a check type. {nearest(name, TYPES)}", yaml_file.where(entry, "type") or where
        )
    keys = yaml_file.Entries({key: value for key, value in entry.items() if key != "type"})
    keys.where, keys.places = where, getattr(entry, "places", {})
    return parse(TYPES[name], keys, where)
