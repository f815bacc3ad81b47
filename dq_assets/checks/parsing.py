"""Turns the entries of a `checks:` list into checks, each with a unique name."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import Any

from sqlglot import exp

from dq_assets.checks import types as _  # noqa: F401  (registers the types)
from dq_assets.checks.check import TYPES, Check
from dq_assets.checks.suites import Suite, read_suites
from dq_assets.config import yaml_reader
from dq_assets.config.model import parse
from dq_assets.config.yaml_reader import Entries
from dq_assets.errors import DqError, did_you_mean, located_at
from dq_assets.partitions import PartitionKey
from dq_assets.sql import user_sql


@dataclass(frozen=True)
class LocatedCheck:
    """A check, and the `file:line` of its entry."""

    check: Check
    where: str
    prefix: str = ""  # For its default name.
    suite: tuple[str, Suite] | None = None


def parse_checks(entries: Sequence[Any], base: Path, file: object) -> list[LocatedCheck]:
    """`base` is the folder that paths in the entries are relative to."""
    checks = []
    for position, entry in enumerate(entries, 1):
        location = yaml_reader.where(entry) or f"{file}, check {position}"
        if isinstance(entry, Mapping) and "suite" in entry:
            checks += _included(entry, base, location)
        else:
            checks += [LocatedCheck(check, location) for check in _parse(entry, base, location).split()]
    return checks


def suite_checks(name: str, suite: Suite, base: Path, location: str, defaults: Mapping[str, Any]) -> list[LocatedCheck]:
    with located_at(location):
        query = suite.query()
    shared = {"query": query, **defaults} if query else defaults
    tests = [Entries.like(test, {**shared, **test}) if isinstance(test, Mapping) else test for test in suite.tests]
    return [replace(located, suite=(name, suite)) for located in parse_checks(tests, base, location)]


def with_names(entries: Sequence[LocatedCheck], reserved: Iterable[str] = ()) -> list[Check]:
    """Names each check. Names that users gave must differ; default ones are numbered."""
    taken = {name.lower() for name in reserved}
    for entry in entries:
        if entry.check.name.lower() in taken:
            raise DqError(f"Another check is named `{entry.check.name}`. Give this one another `name`.", entry.where)
        taken |= {entry.check.name.lower()} - {""}
    names = [entry.check.name or claim_name(entry.prefix + entry.check.default_name(), taken) for entry in entries]
    return [entry.check.model_copy(update={"name": name}) for entry, name in zip(entries, names, strict=True)]


def claim_name(stem: str, taken: set[str]) -> str:
    """The stem, with a number if it is taken. `taken` is in lower case, and gains the name."""
    candidates = chain([stem], (f"{stem}_{number}" for number in count(2)))
    name = next(name for name in candidates if name.lower() not in taken)
    taken.add(name.lower())
    return name


def sql_of(check: Check, key: PartitionKey, dialect: str) -> Iterator[exp.Expr]:
    """Every piece of SQL that the user wrote in the check."""
    yield from (user_sql.expression(text, key, dialect) for text in (*check.expressions(), *check.other_expressions()))
    if check.query:
        yield user_sql.query(check.query, key, dialect)


def _included(entry: Mapping[str, Any], base: Path, location: str) -> list[LocatedCheck]:
    if entry.keys() != {"suite", "severity"}:
        raise DqError(
            "A suite takes `suite: FILE#NAME` and `severity`, since its file does not say whether it blocks.", location
        )
    file, _hash, name = str(entry["suite"]).partition("#")
    with located_at(location):
        suites = read_suites(yaml_reader.read_yaml(base / file), name, base / file)
    if len(suites) > 1:
        raise DqError(f"{file} holds several suites. Name one, as in `{file}#{next(iter(suites))}`.", location)
    [(name, suite)] = suites.items()
    return suite_checks(name, suite, (base / file).parent, location, {"severity": entry["severity"]})


def _parse(entry: Any, base: Path, location: str) -> Check:
    if not isinstance(entry, Mapping) or not isinstance(entry.get("type"), str):
        raise DqError("A check needs a `type`, as in `{type: complete, column: city}`.", location)
    name = entry["type"].strip().lower()
    if name not in TYPES:
        of_type = yaml_reader.where(entry, "type") or location
        raise DqError(f"`{entry['type']}` is not a check type. {did_you_mean(name, TYPES)}", of_type)
    keys = Entries.like(entry, {key: value for key, value in entry.items() if key != "type"})
    return parse(TYPES[name], keys, location, {"base": base})
