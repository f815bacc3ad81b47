"""Converts the hashes of ledger format 0002 into fingerprints.

A hash can only be compared, so each table is converted when it is first opened with its files: an attempt whose hash
is what that format would compute for them was run under today's settings.
"""

from collections.abc import Mapping
from typing import Any

from dq_assets.hashing import short_hash
from dq_assets.ledger.attempts import Attempts
from dq_assets.ledger.database import Database
from dq_assets.ledger.properties import read_properties, write_property
from dq_assets.ledger.records import Attempt
from dq_assets.partitions import add_days, midnight
from dq_assets.project.table import Table

# The keys that format 0002 knew. It hashed their defaults too.
_TABLE = "columns allow_empty max_quarantined dialect sql python asset inputs retries timeout waivers"
_SOURCE = """
    format delimiter encoding header_row skip_rows footer_rows sheet table date_format decimal null_values path query
"""
_PARTITION = "column start end timezone days holidays outside"
_CHECK = """
    name description severity where by query allow_empty columns min max q metric to to_metric to_where keys tolerance
    against days max_failed_rows function model max_age timezone threshold warn_threshold to_columns regex format
    values condition
"""


def upgrade_tables(database: Database, tables: Mapping[str, Table], properties: Mapping[str, str]) -> None:
    for table in tables.values():
        if f"format {table.name}" not in properties:
            continue
        with database.connect(write=True):
            if f"format {table.name}" in read_properties(database):  # Another process may have been first.
                attempts, hash_ = Attempts(database), _hash_0002(table)
                history = attempts.history_of(table.name)
                attempts.amend({attempt.id: _converted(table, attempt, hash_) for attempt in history})
                write_property(database, f"format {table.name}", None)


def _converted(table: Table, attempt: Attempt, hash_: str) -> dict[str, Any]:
    """The last eight characters of a hash stood for the partition's zone and column."""
    key = attempt.partition_key
    stored, today = attempt.fingerprint.rows, table.new_attempt(key, attempt.run)
    rows, checks = today.fingerprint if stored == hash_ else attempt.fingerprint
    return {
        "rows_fingerprint": rows,
        "checks_fingerprint": checks,
        "partition_zone": today.partition_zone if stored[-8:-4] == hash_[-8:-4] else None,
        "partition_column": today.partition_column if stored[-4:] == hash_[-4:] else None,
        "partial": bool(key and attempt.light and attempt.started < midnight(add_days(key, 1), table.scheme.timezone)),
    }


def _hash_0002(table: Table) -> str:
    nested = {"load": _SOURCE, "external": _SOURCE, "partition": _PARTITION}
    known: Any = dict.fromkeys(_TABLE.split(), True) | {key: set(names.split()) for key, names in nested.items()}
    checks = [
        {key: value for key, value in vars(check).items() if key in _CHECK.split()}
        for check in (*table.checks, *_input_checks_as_written(table))
    ]
    settings = short_hash(table.file.model_dump(include=known), checks, table.sql, table.python and table.python.text)
    column = table.partition and table.partition.column.lower()
    return settings[:24] + short_hash(table.scheme.timezone)[:4] + short_hash(column)[:4]


def _input_checks_as_written(table: Table) -> list[Any]:
    return [check for name in table.file.inputs for check in table.inputs[name.lower()].input_checks]
