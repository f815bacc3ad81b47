"""The checks that `dq check` is given: a list, a file with a `checks:` list, or a file of suites."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from dq_assets.checks.check import Check
from dq_assets.checks.parsing import LocatedCheck, parse_checks, sql_of, suite_checks, with_names
from dq_assets.checks.suites import Suite, is_suite_file, read_suites
from dq_assets.config.audit import AuditSettings
from dq_assets.config.model import Zone, parse
from dq_assets.config.source import ReadOptions
from dq_assets.config.yaml_reader import Entries, read_yaml
from dq_assets.errors import DqError, located_at
from dq_assets.sources.locate import format_of
from dq_assets.sql import user_sql


class CheckFile(AuditSettings, ReadOptions):
    timezone: Zone = Field("UTC", description="The zone of timestamps that have none.")

    @classmethod
    def normalize_keys(cls, given: dict[str, Any]) -> dict[str, Any]:
        if given.keys() <= cls.model_fields.keys():
            return super().normalize_keys(given)
        from dq_assets.config.table import TableFile  # With its drift, alerts and schedules, it is slow to import.

        # A project table's file serves too: how to read its source still holds, and the rest is ignored.
        source = given.get("load") or given.get("external")
        reading = {key: value for key, value in source.items() if key != "path"} if isinstance(source, Mapping) else {}
        ignored = TableFile.model_fields.keys() - cls.model_fields.keys()
        return super().normalize_keys({**reading, **{key: value for key, value in given.items() if key not in ignored}})


@dataclass(frozen=True)
class LoadedChecks:
    file: CheckFile
    checks: list[Check]
    base: Path
    tables: list[str]  # Those that the checks' SQL names.


def load_checks(checks: Any, data: Any, overrides: Mapping[str, Any]) -> LoadedChecks:
    location, base, suite_name = "checks", Path(), ""
    if isinstance(checks, str | os.PathLike):
        location = os.fspath(checks)
        if not Path(location).exists():
            location, _, suite_name = location.partition("#")
        checks, base = read_yaml(Path(location)), Path(location).parent
    if suite_name or is_suite_file(checks):
        file = parse(CheckFile, overrides, "options")
        entries = _of_suites(read_suites(checks, suite_name, location), data, base, location)
    else:
        keys = checks if isinstance(checks, Mapping) else {"checks": checks}
        lines = {key: line for key, line in getattr(checks, "locations", {}).items() if key not in overrides}
        file = parse(CheckFile, Entries({**keys, **overrides}, location, lines), location)
        entries = parse_checks(file.checks, base, location)
    if not entries:
        example = "`- {type: complete, column: city}`"
        raise DqError(f"There are no checks. List some under `checks:`, as in {example}.", location)
    tables: list[str] = []
    for entry in entries:
        with located_at(entry.where):
            tables += [name for tree in sql_of(entry.check, None, file.dialect) for name in user_sql.tables(tree)]
    return LoadedChecks(file, with_names(entries), base, list(dict.fromkeys(tables)))


def stem_of(data: Any) -> str | None:
    """A file's name without any ending, as a table may be called."""
    return Path(data).name.partition(".")[0].lower() if isinstance(data, str | os.PathLike) else None


def is_database(data: Any) -> bool:
    return isinstance(data, str | os.PathLike) and format_of(Path(data)) == "duckdb"


def _of_suites(suites: Mapping[str, Suite], data: Any, base: Path, file: str) -> list[LocatedCheck]:
    """The checks of the suites. A database has each suite's table; other data is one table, so they must agree."""
    if not is_database(data):
        tables = {name: {table.rpartition(".")[2] for table in suite.tables()} for name, suite in suites.items()}
        if len(suites) > 1 and len(set().union(*tables.values())) > 1:
            example = f"{file}#{next(iter(suites))}"
            suites = {name: suite for name, suite in suites.items() if tables[name] == {stem_of(data)}}
            if not suites:
                raise DqError(f"The suites are about different tables. Name one, as in `{example}`.", file)
    entries = []
    for name, suite in suites.items():
        defaults = {"query": f"SELECT * FROM {suite.tables()[0]}"} if is_database(data) and not suite.query() else {}
        entries += suite_checks(name, suite, base, file, defaults)
    return entries
