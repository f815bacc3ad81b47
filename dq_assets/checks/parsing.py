"""Turns the entries of a `checks:` list into checks, each with a name of its own."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from sqlglot import exp

from dq_assets.checks import types as _  # noqa: F401  (registers the types)
from dq_assets.checks.check import TYPES, Check
from dq_assets.checks.suites import Suite, read_suites
from dq_assets.config import yaml_reader
from dq_assets.config.model import parse
from dq_assets.errors import DqError, did_you_mean, located_at
from dq_assets.sql import user_sql


@dataclass(frozen=True)
class Placed:
    check: Check
    where: str
    prefix: str = ""  # For its default name.
    suite: tuple[str, Suite] | None = None


def parse_checks(entries: Sequence[Any], base: Path, fallback_place: object) -> list[Placed]:
    """`base` is the folder that the entries' own paths start at."""
    found = []
    for position, entry in enumerate(entries, 1):
        where = yaml_reader.where(entry) or f"{fallback_place}, check {position}"
        if isinstance(entry, Mapping) and "suite" in entry:
            found += _included(entry, base, where)
        else:
            found += [Placed(check, where) for check in _parse(entry, base, where).split()]
    return found


def suite_checks(name: str, suite: Suite, base: Path, where: str, defaults: Mapping[str, Any]) -> list[Placed]:
    with located_at(where):
        given = {**({"query": query} if (query := suite.query()) else {}), **defaults}
    tests = [_with(test, {**given, **test}) if isinstance(test, Mapping) else test for test in suite.tests]
    return [replace(each, suite=(name, suite)) for each in parse_checks(tests, base, where)]


def with_names(placed: Sequence[Placed], reserved: Iterable[str] = ()) -> list[Check]:
    """Names each check. Names that users gave must differ; default ones are numbered."""
    taken = {name.lower() for name in reserved}
    for each in placed:
        if each.check.name.lower() in taken:
            raise DqError(f"Another check is named `{each.check.name}`. Give this one another `name`.", each.where)
        taken |= {each.check.name.lower()} - {""}
    checks = []
    for each in placed:
        name = each.check.name
        if not name:
            name = stem = each.prefix + each.check.default_name()
            suffix = 1
            while name.lower() in taken:
                suffix += 1
                name = f"{stem}_{suffix}"
            taken.add(name.lower())
        checks.append(each.check.model_copy(update={"name": name}))
    return checks


def sql_of(check: Check, day: date | None, dialect: str) -> Iterator[exp.Expr]:
    """Every piece of SQL that the user wrote in the check."""
    yield from (user_sql.expression(text, day, dialect) for text in (*check.expressions(), *check.other_expressions()))
    if check.query:
        yield user_sql.query(check.query, day, dialect)


def _included(entry: Mapping[str, Any], base: Path, where: str) -> list[Placed]:
    if entry.keys() != {"suite", "severity"}:
        raise DqError(
            "A suite takes `suite: FILE#NAME` and `severity`, since its file does not say whether it blocks.", where
        )
    file, _hash, name = str(entry["suite"]).partition("#")
    with located_at(where):
        suites = read_suites(yaml_reader.read_yaml(base / file), name, base / file)
    if len(suites) > 1:
        raise DqError(f"{file} holds several suites. Name one, as in `{file}#{next(iter(suites))}`.", where)
    [(name, suite)] = suites.items()
    return suite_checks(name, suite, (base / file).parent, where, {"severity": entry["severity"]})


def _with(entry: Mapping[str, Any], keys: Mapping[str, Any]) -> yaml_reader.Entries:
    """Other keys at the same place in the file."""
    changed = yaml_reader.Entries(keys)
    changed.where, changed.places = getattr(entry, "where", ""), getattr(entry, "places", {})
    return changed


def _parse(entry: Any, base: Path, where: str) -> Check:
    if not isinstance(entry, Mapping) or not isinstance(entry.get("type"), str):
        raise DqError("A check needs a `type`, as in `{type: complete, column: city}`.", where)
    name = entry["type"].strip().lower()
    if name not in TYPES:
        place = yaml_reader.where(entry, "type") or where
        raise DqError(f"`{entry['type']}` is not a check type. {did_you_mean(name, TYPES)}", place)
    keys = _with(entry, {key: value for key, value in entry.items() if key != "type"})
    return parse(TYPES[name], keys, where, {"base": base})
