"""The project's tables as a graph: each with its checks and inputs, in the order in which they can run."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from dq_assets.checks import privacy
from dq_assets.checks.check import Check
from dq_assets.checks.parsing import Placed, parse_checks, sql_of, with_names
from dq_assets.checks.suites import is_suite_file
from dq_assets.checks.types.schema import SchemaCheck
from dq_assets.errors import DqError, nearest, placed_at
from dq_assets.ledger.records import Attempt, now
from dq_assets.pipeline.following.plan import check_entries
from dq_assets.project.folder import Folder
from dq_assets.project.model import parse
from dq_assets.project.source import Source
from dq_assets.project.table import Input, Partitioning, TableFile, days_between
from dq_assets.project.user_code import UserCode
from dq_assets.project.yaml_file import read_text, read_yaml, where
from dq_assets.sql import types, user_sql
from dq_assets.sql.types import Schema

BUILT_IN_CHECKS = ("schema", "in_partition", "not_emptied", "quarantined_share")
DRIFT_CHECK, ON_TIME_CHECK = "drift", "on_time"
_SECRETS: Any = {"url", "storage_options"}  # A new password is no reason to run anything again.
# The keys that cannot change a verdict. The checks count as they were parsed.
_NO_VERDICT = {
    "description",
    "owner",
    "drift",
    "checks",
    "sensitive",
    "freshness",
    "schedule",
    "alerts",
    "subscribers",
    "engine",
}


@dataclass(frozen=True)
class Use:
    """How a table reads one of its inputs."""

    lookback: int
    block_on: tuple[str, ...]
    demands: tuple[Check, ...]
    feeds: bool  # Its rows go into the table, as opposed to being only compared with.
    place: str


@dataclass(frozen=True)
class Table:
    name: str
    path: Path
    file: TableFile
    timezone: str  # The project's.
    engine: str
    storage: Mapping[str, str] = field(repr=False)  # The options for its source.
    sql: str | None
    python: UserCode | None
    checks: tuple[Check, ...]
    inputs: Mapping[str, Use]
    sensitive: frozenset[str]  # Its own and those that it inherits, in lower case.
    suites: Mapping[str, tuple[str, str | None]]  # For each check from a suite: its name, and where it sends e-mail.
    config: str  # Changes with anything that could change a verdict.

    @property
    def partition(self) -> Partitioning | None:
        return self.file.partition

    @property
    def key(self) -> list[str]:
        """Of its asset in Dagster."""
        return self.file.asset.split("/") if self.file.asset else self.name.split(".")

    @property
    def row_timezone(self) -> str:
        return (self.partition and self.partition.timezone) or self.timezone

    @property
    def demands(self) -> list[Check]:
        return [check for use in self.inputs.values() for check in use.demands]

    @property
    def finding_names(self) -> list[str]:
        own = (check.name for check in (*self.checks, *self.demands))
        return [*BUILT_IN_CHECKS, *own, *([DRIFT_CHECK] if self.file.drift else [])]

    @property
    def quarantines(self) -> bool:
        outside = self.partition and self.partition.outside
        return outside == "quarantine" or any(check.severity == "quarantine" for check in self.checks)

    @property
    def runs_in_order(self) -> bool:
        """Each day reads the table's earlier days."""
        return self.name in self.inputs or any(check.looks_back for check in self.checks)

    @property
    def read_whole(self) -> set[str]:
        """The inputs of which a check reads every published day."""
        named = (item for check in (*self.checks, *self.demands) for item in check.compared_tables().items())
        return {name.lower() for name, whole in named if whole} - {self.name}

    def covers(self, day: date | None) -> bool:
        return self.partition.covers(day) if self.partition and day else not self.partition and not day

    def cuts_otherwise(self, attempt: Attempt) -> bool:
        """The attempt took its day's rows by another column, or at another zone's midnight."""
        if not self.partition or attempt.outcome != "published":
            return False
        zoned = types.kind(Schema(attempt.schema).get(self.partition.column, types.BLANK)) == "zoned"
        return attempt.config[-8 if zoned else -4 :] != self.config[-8 if zoned else -4 :]

    def today(self) -> date:
        return now().astimezone(ZoneInfo(self.timezone)).date()

    def days(self) -> Sequence[date | None]:
        """Its partitions, up to yesterday."""
        if not self.partition:
            return [None]
        return days_between(self.partition.start, min(self.partition.end or date.max, self.today() - timedelta(1)))

    def is_closed(self, day: date | None) -> bool:
        return bool(day and self.partition and self.partition.is_closed(day))


def load_tables(folder: Folder, only: str | None = None) -> dict[str, Table]:
    """With `only`, just that table and what it is built from are read, if that will do."""
    paths = folder.yaml_files()
    if not only or (tables := _ancestry(folder, paths, only)) is None:
        files = {path: raw for path in paths if not is_suite_file(raw := read_yaml(path))}
        tables = {name: _table(name, path, files[path], folder) for name, path in folder.table_names(files).items()}
    for table in tables.values():
        for name, use in table.inputs.items():
            _check_use(table, name, use, tables)
    graph = {name: sorted(table.inputs.keys() - {name}) for name, table in tables.items()}
    try:
        order = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        cycle = error.args[1]
        place = tables[cycle[1]].inputs[cycle[0]].place
        raise DqError(f"These tables form a cycle: {' -> '.join(cycle)}. Remove one of the links.", place) from None
    for name in order:
        tables[name] = _with_inherited_privacy(tables.pop(name), tables)
        _check_drift(tables[name], tables)
    return tables


def _ancestry(folder: Folder, paths: Sequence[Path], name: str) -> dict[str, Table] | None:
    by_name = {f"{path.parent.name}.{path.stem}".lower(): path for path in paths}
    tables: dict[str, Table] = {}
    waiting = [name]
    while waiting:
        if (name := waiting.pop()) not in by_name or is_suite_file(raw := read_yaml(by_name[name])):
            return None
        tables[name] = table = _table(name, by_name[name], raw, folder)
        if table.file.external:  # Reading it can audit it, and an alert names all that lies downstream.
            return None
        truths = [each.to.lower() for each in table.file.drift.monitors if each.to] if table.file.drift else []
        waiting += {*table.inputs, *truths} - tables.keys() - set(waiting)
    return tables


def _with_inherited_privacy(table: Table, tables: Mapping[str, Table]) -> Table:
    """What is sensitive in an input stays so downstream, under its own name or any that the SQL gives it."""
    names = table.sensitive.union(*(tables[name].sensitive for name in table.inputs if name != table.name))
    if names and table.sql:
        names = privacy.derived(user_sql.query(table.sql, user_sql.ANY_DAY, table.file.dialect), names)
    return replace(table, sensitive=names)


def _check_drift(table: Table, tables: Mapping[str, Table]) -> None:
    if drift := table.file.drift:
        with placed_at(table.path):
            check_entries(drift, table.sensitive, table.file.dialect)
            for name in (each.to for each in drift.monitors if each.to and each.to.lower() not in tables):
                raise DqError(f"There is no table `{name}`. {nearest(name, tables)}")


def downstream(tables: Mapping[str, Table], names: Iterable[str]) -> list[str]:
    """These tables and all that is built from them, in order."""
    found = set(names)
    for name, table in tables.items():
        if found & table.inputs.keys():
            found.add(name)
    return [name for name in tables if name in found]


def _table(name: str, path: Path, raw: Any, folder: Folder) -> Table:
    file = parse(TableFile, raw, path)
    if file.asset:  # What its I/O manager gave is kept, so that our tables read just what was checked.
        copy = folder.lake / "_assets" / name / ("{date}.parquet" if file.partition else "all.parquet")
        file = file.model_copy(update={"external": Source(path=str(copy))})
    day = user_sql.ANY_DAY if file.partition else None
    feeding = {key.lower(): where(raw, "inputs", key) or str(path) for key in file.inputs}
    sql = python = None
    if file.sql:
        sql = read_text(path.parent / file.sql, where(raw, "sql"))
        with placed_at(path.parent / file.sql):
            if (file.engine or folder.settings.engine) == "duckdb":
                user_sql.as_duckdb(sql, day, file.dialect)
            feeding |= dict.fromkeys(
                user_sql.tables(user_sql.query(sql, day, file.dialect)), str(path.parent / file.sql)
            )
    if file.python:
        python = UserCode.find(file.python, path.parent, where(raw, "python"))
    settings = {key.lower(): value or Input() for key, value in file.inputs.items()}
    # Every table has the schema check, so asking for it changes nothing.
    placed = [(name, each) for each in parse_checks(file.checks, path.parent, path) if each.check != SchemaCheck()]
    own = len(placed)
    for key, given in settings.items():
        placed += [
            (key, replace(each, prefix=f"{key.replace('.', '_')}_"))
            for each in parse_checks(given.checks, path.parent, path)
        ]
    for position, (_, each) in enumerate(placed):
        if each.check.severity == "quarantine" and (position >= own or file.external):
            raise DqError(
                "Rows can be quarantined only from a table that this project writes. Use `block` or `warn`.", each.where
            )
    if file.external and file.partition and file.partition.outside == "quarantine":
        raise DqError(
            "An external table cannot quarantine rows. Use `block` or `filter`.", where(raw, "partition", "outside")
        )
    checks = with_names([each for _, each in placed], [*BUILT_IN_CHECKS, DRIFT_CHECK, ON_TIME_CHECK])
    compared = {other: each.where for _, each in placed for other in _tables_of(each, day, file) if other != name}
    inputs = {}
    for key, place in (compared | feeding).items():
        given = settings.get(key, Input())
        demands = tuple(check for (subject, _), check in zip(placed[own:], checks[own:], strict=True) if subject == key)
        inputs[key] = Use(given.lookback, given.block_on, demands, key in feeding and not file.source, place)
    settled = file.model_dump(
        exclude={**dict.fromkeys(_NO_VERDICT, True), **dict.fromkeys(("load", "external"), _SECRETS)}
    )
    zone = (file.partition and file.partition.timezone) or folder.settings.timezone
    # Its end tells how rows are cut into days, for `cuts_otherwise`.
    cut = fingerprint(zone)[:4] + fingerprint(file.partition and file.partition.column.lower())[:4]
    config = fingerprint(settled, [vars(each) for each in checks], sql, python and python.text)[:24] + cut
    sensitive = frozenset(each.lower() for each in file.sensitive)
    suites = {
        check.name: (each.suite[0], each.suite[1].email if each.suite[1].email_on_failure else None)
        for (_, each), check in zip(placed, checks, strict=True)
        if each.suite
    }
    waivable = ["not_emptied", "quarantined_share", *(each.name for each in checks)]
    for waived in (name for each in file.waivers for name in each.checks if name not in waivable):
        raise DqError(f"There is no check `{waived}` to waive. {nearest(waived, waivable)}", where(raw, "waivers"))
    storage = (
        folder.settings.storage_options
        if not file.source or file.source.storage_options is None
        else file.source.storage_options
    )
    return Table(
        name,
        path,
        file,
        folder.settings.timezone,
        file.engine or folder.settings.engine,
        storage,
        sql,
        python,
        tuple(checks[:own]),
        inputs,
        sensitive,
        suites,
        config,
    )


def _tables_of(placed: Placed, day: date | None, file: TableFile) -> list[str]:
    with placed_at(placed.where):
        named = [name for tree in sql_of(placed.check, day, file.dialect) for name in user_sql.tables(tree)]
    return named + [name.lower() for name in placed.check.compared_tables()]


def _check_use(table: Table, name: str, use: Use, tables: Mapping[str, Table]) -> None:
    if name not in tables:
        raise DqError(f"There is no table `{name}`. {nearest(name, tables)}", use.place)
    other = tables[name]
    if use.lookback and not (table.partition and other.partition):
        raise DqError(f"`lookback` needs both {table.name} and {name} to be daily.", use.place)
    if other is table and (not use.lookback or table.file.source):
        raise DqError(
            f"{name} reads itself, which is a cycle. A built table can read its own earlier days with "
            f"`inputs: {{{name}: {{lookback: 1}}}}`.",
            use.place,
        )
    findings = other.finding_names
    if DRIFT_CHECK in use.block_on and (not other.file.drift or other is table):
        raise DqError(f"`block_on: drift` needs another table that has `drift:`, and {name} is not one.", table.path)
    for finding in use.block_on:
        if finding not in findings:
            raise DqError(f"`block_on`: {name} has no check `{finding}`. {nearest(finding, findings)}", table.path)


def fingerprint(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
