"""Makes a `Table` of one YAML file, with the SQL and Python that it names. No other table is looked at."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dq_assets.checks.check import Check
from dq_assets.checks.parsing import LocatedCheck, parse_checks, sql_of, with_names
from dq_assets.checks.types.schema import SchemaCheck
from dq_assets.config.model import parse
from dq_assets.config.project import ProjectFolder
from dq_assets.config.source import SourceConfig
from dq_assets.config.table import Input, TableFile
from dq_assets.config.user_code import UserCode
from dq_assets.config.yaml_reader import read_text, where
from dq_assets.engines.registry import ENGINES
from dq_assets.errors import DqError, did_you_mean, located_at
from dq_assets.ledger.records import Fingerprint
from dq_assets.partitions import PartitionKey
from dq_assets.privacy import Sensitive
from dq_assets.project import fingerprints
from dq_assets.project.table import BUILT_IN_CHECKS, DRIFT_CHECK, ON_TIME_CHECK, Dependency, Table
from dq_assets.sql import user_sql
from dq_assets.stores.delta.lake import Lake
from dq_assets.stores.registry import store_of


def parse_table(name: str, path: Path, raw: Any, folder: ProjectFolder, lake: Lake) -> Table:
    file, settings = parse(TableFile, raw, path), folder.settings
    if file.asset:  # What its I/O manager gave is kept, so that our tables read just what was checked.
        copy = folder.lake / "_assets" / name / ("{date}.parquet" if file.partition else "all.parquet")
        file = file.model_copy(update={"external": SourceConfig(path=str(copy))})
    store, engine = store_of(name, path, file, folder, lake), file.engine or settings.engine
    any_key = user_sql.ANY_DAY if file.partition else None

    feeding = {other.lower(): where(raw, "inputs", other) or str(path) for other in file.inputs}
    sql = None
    if file.sql:
        sql = read_text(path.parent / file.sql, where(raw, "sql"))
        with located_at(path.parent / file.sql):
            ENGINES[engine].check_syntax(sql, any_key, file.dialect)
            read = user_sql.tables(user_sql.query(sql, any_key, file.dialect))
        feeding |= dict.fromkeys(read, str(path.parent / file.sql))
    python = UserCode.find(file.python, path.parent, where(raw, "python")) if file.python else None

    declared_inputs = {other.lower(): given or Input() for other, given in file.inputs.items()}
    # Every table has the schema check, so asking for it changes nothing.
    own = [entry for entry in parse_checks(file.checks, path.parent, path) if entry.check != SchemaCheck()]
    of_inputs = [
        (other, replace(entry, prefix=f"{other.replace('.', '_')}_"))
        for other, given in declared_inputs.items()
        for entry in parse_checks(given.checks, path.parent, path)
    ]
    entries = [*own, *(entry for _, entry in of_inputs)]
    for index, entry in enumerate(entries):
        _check_applies(entry, file, on_own_rows=store.keeps_rows and index < len(own))
    if not store.keeps_rows and file.partition and file.partition.outside == "quarantine":
        message = "An external table cannot quarantine rows. Use `block` or `filter`."
        raise DqError(message, where(raw, "partition", "outside"))
    checks = with_names(entries, [*BUILT_IN_CHECKS, DRIFT_CHECK, ON_TIME_CHECK])

    compared = {other: entry.where for entry in entries for other in _tables_of(entry, any_key, file) if other != name}
    inputs = {}
    for other, location in (compared | feeding).items():
        given = declared_inputs.get(other, Input())
        on_it = (check for (tested, _), check in zip(of_inputs, checks[len(own) :], strict=True) if tested == other)
        feeds = other in feeding and not file.source
        inputs[other] = Dependency(given.lookback, given.block_on, tuple(on_it), feeds, location)

    _check_waivers(file, checks, where(raw, "waivers"))
    suites = {
        check.name: (entry.suite[0], entry.suite[1].email if entry.suite[1].email_on_failure else None)
        for entry, check in zip(entries, checks, strict=True)
        if entry.suite
    }
    of_rows = fingerprints.of_rows(file, settings.timezone, sql, python, store.keeps_rows)
    return Table(
        name=name,
        path=path,
        file=file,
        timezone=settings.timezone,
        engine=engine,
        store=store,
        sql=sql,
        python=python,
        checks=tuple(checks[: len(own)]),
        inputs=inputs,
        sensitive=Sensitive.marked(file.sensitive, file.columns),
        suites=suites,
        fingerprint=Fingerprint(of_rows, fingerprints.of_checks(file, checks)),
    )


def _check_applies(entry: LocatedCheck, file: TableFile, on_own_rows: bool) -> None:
    """`on_own_rows`: it tests rows that this table writes. Only those have a last version to compare with."""
    needs_partitions = entry.check.needs_days() or (entry.check.looks_back and not on_own_rows)
    if needs_partitions and not file.partition:
        raise DqError("This check would have nothing to compare with. It needs a table with `partition:`.", entry.where)
    if entry.check.severity == "quarantine" and not on_own_rows:
        raise DqError(
            "Rows can be quarantined only from a table that this project writes. Use `block` or `warn`.", entry.where
        )


def _check_waivers(file: TableFile, checks: Sequence[Check], location: object) -> None:
    waivable = ["not_emptied", "quarantined_share", *(check.name for check in checks)]
    for name in (name for waiver in file.waivers for name in waiver.checks):
        if name not in waivable:
            raise DqError(f"There is no check `{name}` to waive. {did_you_mean(name, waivable)}", location)


def _tables_of(entry: LocatedCheck, key: PartitionKey, file: TableFile) -> list[str]:
    with located_at(entry.where):
        in_sql = [name for tree in sql_of(entry.check, key, file.dialect) for name in user_sql.tables(tree)]
    return in_sql + [name.lower() for name in entry.check.compared_tables()]
