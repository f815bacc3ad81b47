"""Reads the files under `tables/` into a graph. A mistake in one breaks that table and its dependants, no others."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from dq_assets.checks.suites import is_suite_file
from dq_assets.config.model import parse
from dq_assets.config.project import ProjectFolder
from dq_assets.config.table import TableFile
from dq_assets.config.yaml_reader import read_yaml
from dq_assets.drift.measure.plan import check_entries
from dq_assets.errors import DqError, did_you_mean, located_at
from dq_assets.privacy.inheritance import inherit
from dq_assets.project.parse import parse_table
from dq_assets.project.table import DRIFT_CHECK, BrokenTable, Table
from dq_assets.redaction import redact
from dq_assets.stores.delta.lake import Lake


def load_tables(
    folder: ProjectFolder, lake: Lake, only: str | None = None
) -> tuple[dict[str, Table], dict[str, BrokenTable]]:
    """The sound tables, inputs first, and the others. With `only`, just it and its ancestors, if that will do."""
    paths, loader = folder.yaml_files(), _Loader(folder, lake)
    if not only or not loader.read_ancestry(paths, only):
        loader = _Loader(folder, lake)
        loader.read(paths)
    tables = loader.linked()
    return tables, loader.broken


class _Loader:
    def __init__(self, folder: ProjectFolder, lake: Lake) -> None:
        self.folder, self.lake = folder, lake
        self.parsed: dict[str, Table] = {}
        self.broken: dict[str, BrokenTable] = {}

    def read(self, paths: Iterable[Path]) -> None:
        for path in paths:
            name = self.folder.name_of(path)
            with self._isolated(name, path):
                if is_suite_file(raw := read_yaml(path)):
                    continue
                self.folder.check_name(path)
                if twin := self.parsed.get(name) or self.broken.get(name):
                    raise DqError(f"{twin.path} describes the same table. Remove one of them.", path)
                self.parsed[name] = parse_table(name, path, raw, self.folder, self.lake)

    def read_ancestry(self, paths: Sequence[Path], name: str) -> bool:
        """False if the whole project is needed."""
        by_name: dict[str, list[Path]] = {}
        for path in paths:
            by_name.setdefault(self.folder.name_of(path), []).append(path)
        waiting = [name]
        while waiting:
            name = waiting.pop()
            self.read(by_name.get(name, ()))
            table = self.parsed.get(name)
            # Reading a table with a live source can audit it, and an alert names all that is downstream.
            if not table or table.store.live_source:
                return False
            waiting += {*table.inputs, *_compared_by_monitors(table)} - self.parsed.keys() - set(waiting)
        return True

    def linked(self) -> dict[str, Table]:
        linked: dict[str, Table] = {}
        for name in self._in_order():
            table = self.parsed[name]
            with self._isolated(name, table.path):
                linked[name] = table = _with_inherited_privacy(table, linked)
                if cause := next((self.broken[other].cause for other in table.inputs if other in self.broken), None):
                    error = f"{name} depends on {cause}, which has a mistake. {self.broken[cause].error}"
                    self.broken[name] = BrokenTable(name, table.path, error, cause, table.file)
                    continue
                for other in table.inputs:
                    _check_dependency(table, other, self.parsed)
                _check_drift(table, [*self.parsed, *self.broken])
        self.broken = {name: replace(broken, table=linked.get(name)) for name, broken in self.broken.items()}
        return {name: table for name, table in linked.items() if name not in self.broken}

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
                raise DqError(message, table.inputs[cycle[0]].location)

    @contextmanager
    def _isolated(self, name: str, path: Path) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Even one that no one foresaw must not take the other tables with it.
            message = str(error) if isinstance(error, DqError) else redact(f"{path}: {type(error).__name__}: {error}")
            self.broken[name] = BrokenTable(name, path, message, name, _audience(path))
            self.parsed.pop(name, None)


def _audience(path: Path) -> TableFile | None:
    """As much as can be read of whom a broken file's alerts go to."""
    for keys in (("owner", "alerts"), ("alerts",), ("owner",), ()):
        with suppress(DqError, AttributeError):
            raw = read_yaml(path, expand=keys)
            kind = {"asset": raw["asset"]} if raw.get("asset") else {"sql": ""}
            return parse(TableFile, kind | {key: raw.get(key) for key in keys})
    return None


def _compared_by_monitors(table: Table) -> list[str]:
    return [monitor.to.lower() for monitor in table.file.drift.monitors if monitor.to] if table.file.drift else []


def _with_inherited_privacy(table: Table, tables: Mapping[str, Table]) -> Table:
    """What is sensitive in an input stays so downstream, under its own name or any that the SQL gives it."""
    inputs = {name: tables[name].sensitive for name in table.inputs if name != table.name and name in tables}
    return replace(table, sensitive=inherit(table.name, table.file, table.sql, inputs, table.feeding_inputs))


def _check_drift(table: Table, names: Sequence[str]) -> None:
    if drift := table.file.drift:
        with located_at(table.path):
            check_entries(drift, table.sensitive, table.file.dialect)
            for name in _compared_by_monitors(table):
                if name not in names:
                    raise DqError(f"There is no table `{name}`. {did_you_mean(name, names)}")


def _check_dependency(table: Table, name: str, tables: Mapping[str, Table]) -> None:
    dependency, location = table.inputs[name], table.inputs[name].location
    if not (other := tables.get(name)):
        raise DqError(f"There is no table `{name}`. {did_you_mean(name, tables)}", location)
    if dependency.lookback and not (table.partition and other.partition):
        raise DqError(f"`lookback` needs both {table.name} and {name} to be daily.", location)
    for check in dependency.input_checks:
        if check.looks_back and not other.partition:
            raise DqError(f"{check.name} would have nothing to compare with, since {name} is not daily.", location)
    if name == table.name and (not dependency.lookback or table.source):
        raise DqError(
            f"{name} reads itself, which is a cycle. A built table can read its own earlier days with "
            f"`inputs: {{{name}: {{lookback: 1}}}}`.",
            location,
        )
    if DRIFT_CHECK in dependency.block_on and (not other.file.drift or name == table.name):
        raise DqError(f"`block_on: drift` needs another table that has `drift:`, and {name} is not one.", table.path)
    for finding in dependency.block_on:
        if finding not in other.finding_names:
            hint = did_you_mean(finding, other.finding_names)
            raise DqError(f"`block_on`: {name} has no check `{finding}`. {hint}", table.path)
