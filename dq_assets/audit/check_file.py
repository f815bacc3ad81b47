"""The checks that `dq check` is given: a list, a file with a `checks:` list, or a file of suites."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from dq_assets.checks.check import Check
from dq_assets.checks.parsing import Placed, parse_checks, sql_of, suite_checks, with_names
from dq_assets.checks.suites import Suite, is_suite_file, read_suites
from dq_assets.config.model import Zone, parse
from dq_assets.config.source import ReadOptions
from dq_assets.config.table import Audited, TableFile
from dq_assets.config.yaml_reader import Entries, read_yaml
from dq_assets.errors import DqError, located_at
from dq_assets.sources.locate import format_of
from dq_assets.sql import user_sql


class CheckFile(Audited, ReadOptions):
    timezone: Zone = Field("UTC", description="The zone of timestamps that have none.")

    @classmethod
    def respell(cls, given: dict[str, Any]) -> dict[str, Any]:
        # A project table's file serves too: how to read its source still holds, and the rest is left aside.
        source = given.get("load") or given.get("external")
        reading = {key: value for key, value in source.items() if key != "path"} if isinstance(source, Mapping) else {}
        aside = TableFile.model_fields.keys() - cls.model_fields.keys()
        return super().respell({**reading, **{key: value for key, value in given.items() if key not in aside}})


@dataclass(frozen=True)
class Rules:
    file: CheckFile
    checks: list[Check]
    base: Path
    tables: list[str]  # Those that the checks' SQL names.


def read_rules(checks: Any, data: Any, overrides: Mapping[str, Any]) -> Rules:
    place, base, suite_name = "checks", Path(), ""
    if isinstance(checks, str | os.PathLike):
        place, _, suite_name = (
            (os.fspath(checks), "", "") if Path(checks).exists() else os.fspath(checks).partition("#")
        )
        checks, base = read_yaml(Path(place)), Path(place).parent
    if suite_name or is_suite_file(checks):
        file = parse(CheckFile, overrides, "options")
        placed = _of_suites(read_suites(checks, suite_name, place), data, base, place)
    else:
        given = Entries({**(checks if isinstance(checks, Mapping) else {"checks": checks}), **overrides})
        given.where, given.places = (
            place,
            {k: v for k, v in getattr(checks, "places", {}).items() if k not in overrides},
        )
        file = parse(CheckFile, given, place)
        placed = parse_checks(file.checks, base, place)
    if not placed:
        raise DqError(
            "There are no checks. List some under `checks:`, as in `- {type: complete, column: city}`.", place
        )
    tables: list[str] = []
    for each in placed:
        with located_at(each.where):
            tables += [name for tree in sql_of(each.check, None, file.dialect) for name in user_sql.tables(tree)]
    return Rules(file, with_names(placed), base, list(dict.fromkeys(tables)))


def is_database(data: Any) -> bool:
    return isinstance(data, str | os.PathLike) and format_of(Path(data)) == "duckdb"


def _of_suites(suites: Mapping[str, Suite], data: Any, base: Path, place: str) -> list[Placed]:
    """A database has each suite's own table. Other data is one table, so the suites must agree on which."""
    if not is_database(data):
        about = {name: {table.rpartition(".")[2] for table in suite.tables()} for name, suite in suites.items()}
        stem = Path(data).name.partition(".")[0].lower() if isinstance(data, str | os.PathLike) else ""
        if len(set().union(*about.values())) > 1:
            chosen = {name: suite for name, suite in suites.items() if about[name] == {stem} or len(suites) == 1}
            if not chosen:
                raise DqError(
                    f"The suites are about different tables. Name one, as in `{place}#{next(iter(suites))}`.", place
                )
            suites = chosen
    placed = []
    for name, suite in suites.items():
        own_table = {"query": f"SELECT * FROM {suite.tables()[0]}"} if is_database(data) and not suite.query() else {}
        placed += suite_checks(name, suite, base, place, own_table)
    return placed
