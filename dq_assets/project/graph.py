"""Reads the files under `tables/` into a graph. A mistake in one breaks that table and its dependants, no others."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from dq_assets.checks.parsing import Placed, parse_checks, sql_of, with_names
from dq_assets.checks.suites import is_suite_file
from dq_assets.checks.types.schema import SchemaCheck
from dq_assets.config.folder import ProjectFolder
from dq_assets.config.model import parse
from dq_assets.config.source import SourceConfig
from dq_assets.config.table import Input, TableFile
from dq_assets.config.user_code import UserCode
from dq_assets.config.yaml_reader import read_text, read_yaml, where
from dq_assets.drift.measure.plan import check_entries
from dq_assets.errors import DqError, did_you_mean, located_at
from dq_assets.ledger.records import Fingerprint
from dq_assets.privacy import Sensitive
from dq_assets.privacy.inheritance import inherit
from dq_assets.project import fingerprints
from dq_assets.project.table import BUILT_IN_CHECKS, DRIFT_CHECK, ON_TIME_CHECK, BrokenTable, Dependency, Table
from dq_assets.redaction import redact
from dq_assets.sql import user_sql


def load_tables(folder: ProjectFolder, only: str | None = None) -> tuple[dict[str, Table], dict[str, BrokenTable]]:
    """The sound tables, inputs first, and the others. With `only`, just it and its ancestors, if that will do."""
    paths, loader = folder.yaml_files(), _Loader(folder)
    if not only or not loader.read_ancestry(paths, only):
        loader = _Loader(folder)
        loader.read(paths)
    tables = loader.linked()
    return tables, loader.broken


class _Loader:
    def __init__(self, folder: ProjectFolder) -> None:
        self.folder = folder
        self.parsed: dict[str, Table] = {}
        self.broken: dict[str, BrokenTable] = {}

    def read(self, paths: Iterable[Path]) -> None:
        for path in paths:
            with self._isolated(name := self.folder.name_of(path), path):
                if is_suite_file(raw := read_yaml(path)):
                    continue
                self.folder.check_name(path)
                if twin := self.parsed.get(name) or self.broken.get(name):
                    raise DqError(f"{twin.path} describes the same table. Remove one of them.", path)
                self.parsed[name] = _table(name, path, raw, self.folder)

    def read_ancestry(self, paths: Sequence[Path], name: str) -> bool:
        """False if the whole project is needed."""
        by_name: dict[str, list[Path]] = {}
        for path in paths:
            by_name.setdefault(self.folder.name_of(path), []).append(path)
        waiting = [name]
        while waiting:
            self.read(by_name.get(name := waiting.pop(), ()))
            # Reading an external table can audit it, and an alert names all that lies downstream.
            if name not in self.parsed or self.parsed[name].file.external:
                return False
            table = self.parsed[name]
            waiting += {*table.inputs, *_sources_of_truth(table)} - self.parsed.keys() - set(waiting)
        return True

    def linked(self) -> dict[str, Table]:
        marked: dict[str, Table] = {}
        for name in self._in_order():
            table = self.parsed[name]
            with self._isolated(name, table.path):
                marked[name] = table = _with_inherited_privacy(table, marked)
                if input_ := next((self.broken[each] for each in table.inputs if each in self.broken), None):
                    error = f"{name} depends on {input_.cause}, which has a mistake. {self.broken[input_.cause].error}"
                    self.broken[name] = BrokenTable(name, table.path, error, input_.cause, table.file)
                    continue
                for key, use in table.inputs.items():
                    _check_use(table, key, use, self.parsed)
                _check_drift(table, [*self.parsed, *self.broken])
        self.broken = {name: replace(broken, table=marked.get(name)) for name, broken in self.broken.items()}
        return {name: table for name, table in marked.items() if name not in self.broken}

    def _in_order(self) -> list[str]:
        while True:
            graph = {name: sorted(table.inputs.keys() - {name}) for name, table in self.parsed.items()}
            try:
                return [name for name in TopologicalSorter(graph).static_order() if name in self.parsed]
            except CycleError as error:
                cycle = error.args[1]
            table = self.parsed[cycle[1]]
            with self._isolated(table.name, table.path):
                message = f"These tables form a cycle: {' -> '.join(cycle)}. Remove one of the links."
                raise DqError(message, table.inputs[cycle[0]].place)

    @contextmanager
    def _isolated(self, name: str, path: Path) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Even one that no one foresaw must not take the other tables with it.
            message = str(error) if isinstance(error, DqError) else redact(f"{path}: {type(error).__name__}: {error}")
            self.broken[name] = BrokenTable(name, path, message, name, _audience(path))
            self.parsed.pop(name, None)


def _audience(path: Path) -> TableFile | None:
    for keys in (("owner", "alerts"), ("alerts",), ("owner",), ()):
        with suppress(DqError, AttributeError):
            raw = read_yaml(path, expand=keys)
            kind = {"asset": raw["asset"]} if raw.get("asset") else {"sql": ""}
            return parse(TableFile, kind | {key: raw.get(key) for key in keys})
    return None


def _sources_of_truth(table: Table) -> list[str]:
    return [each.to.lower() for each in table.file.drift.monitors if each.to] if table.file.drift else []


def _with_inherited_privacy(table: Table, tables: Mapping[str, Table]) -> Table:
    """What is sensitive in an input stays so downstream, under its own name or any that the SQL gives it."""
    inputs = {name: tables[name].sensitive for name in table.inputs if name != table.name and name in tables}
    feeding = [name for name, use in table.inputs.items() if use.feeds]
    return replace(table, sensitive=inherit(table.name, table.file, table.sql, inputs, feeding))


def _check_drift(table: Table, names: Sequence[str]) -> None:
    if drift := table.file.drift:
        with located_at(table.path):
            check_entries(drift, table.sensitive, table.file.dialect)
            for name in (each for each in _sources_of_truth(table) if each not in names):
                raise DqError(f"There is no table `{name}`. {did_you_mean(name, names)}")


def _table(name: str, path: Path, raw: Any, folder: ProjectFolder) -> Table:
    file = parse(TableFile, raw, path)
    if file.asset:  # What its I/O manager gave is kept, so that our tables read just what was checked.
        copy = folder.lake / "_assets" / name / ("{date}.parquet" if file.partition else "all.parquet")
        file = file.model_copy(update={"external": SourceConfig(path=str(copy))})
    day = user_sql.ANY_DAY if file.partition else None
    feeding = {key.lower(): where(raw, "inputs", key) or str(path) for key in file.inputs}
    sql = python = None
    if file.sql:
        sql = read_text(path.parent / file.sql, where(raw, "sql"))
        with located_at(path.parent / file.sql):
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
        # Without days, only the last version of a table that this project writes is there to compare with.
        of_others = each.check.looks_back and (position >= own or file.external)
        if (each.check.needs_days() or of_others) and not file.partition:
            raise DqError(
                "This check would have nothing to compare with. It needs a table with `partition:`.", each.where
            )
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
        input_checks = tuple(
            check for (subject, _), check in zip(placed[own:], checks[own:], strict=True) if subject == key
        )
        inputs[key] = Dependency(
            given.lookback, given.block_on, input_checks, key in feeding and not file.source, place
        )
    fingerprint = Fingerprint(
        fingerprints.of_rows(file, folder.settings.timezone, sql, python), fingerprints.of_checks(file, checks)
    )
    sensitive = Sensitive.marked(file.sensitive, file.columns)
    suites = {
        check.name: (each.suite[0], each.suite[1].email if each.suite[1].email_on_failure else None)
        for (_, each), check in zip(placed, checks, strict=True)
        if each.suite
    }
    waivable = ["not_emptied", "quarantined_share", *(each.name for each in checks)]
    for waived in (name for each in file.waivers for name in each.checks if name not in waivable):
        raise DqError(f"There is no check `{waived}` to waive. {did_you_mean(waived, waivable)}", where(raw, "waivers"))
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
        fingerprint,
    )


def _tables_of(placed: Placed, day: date | None, file: TableFile) -> list[str]:
    with located_at(placed.where):
        named = [name for tree in sql_of(placed.check, day, file.dialect) for name in user_sql.tables(tree)]
    return named + [name.lower() for name in placed.check.compared_tables()]


def _check_use(table: Table, name: str, use: Dependency, tables: Mapping[str, Table]) -> None:
    if name not in tables:
        raise DqError(f"There is no table `{name}`. {did_you_mean(name, tables)}", use.place)
    other = tables[name]
    if use.lookback and not (table.partition and other.partition):
        raise DqError(f"`lookback` needs both {table.name} and {name} to be daily.", use.place)
    for demand in (demand for demand in use.input_checks if demand.looks_back and not other.partition):
        raise DqError(f"{demand.name} would have nothing to compare with, since {name} is not daily.", use.place)
    if other.name == table.name and (not use.lookback or table.file.source):
        raise DqError(
            f"{name} reads itself, which is a cycle. A built table can read its own earlier days with "
            f"`inputs: {{{name}: {{lookback: 1}}}}`.",
            use.place,
        )
    findings = other.finding_names
    if DRIFT_CHECK in use.block_on and (not other.file.drift or other.name == table.name):
        raise DqError(f"`block_on: drift` needs another table that has `drift:`, and {name} is not one.", table.path)
    for finding in use.block_on:
        if finding not in findings:
            raise DqError(f"`block_on`: {name} has no check `{finding}`. {did_you_mean(finding, findings)}", table.path)
