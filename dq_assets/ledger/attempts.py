"""Reads and writes attempts, their results and waivers, and which attempts count for each partition."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from typing import Any

import sqlalchemy as sa

from dq_assets.ledger.database import Database, Query
from dq_assets.ledger.masks import UNMASKED, Mask
from dq_assets.ledger.records import Attempt, Fingerprint, PartitionRecord, Run, Waiver
from dq_assets.ledger.stamps import touch
from dq_assets.ledger.tables import attempts, partitions, results, waivers
from dq_assets.partitions import PartitionKey, PartitionRef
from dq_assets.results import Result

Partitions = Mapping[PartitionKey, PartitionRecord]

_CHUNK = 500  # Well inside every database's limit on parameters.
_RUN_COLUMNS = ("run_id", "job_name", "step_name", "run_by", "job_id", "batch_id")  # In the order of `Run`'s fields.
_SELECT = sa.select(*(column for column in attempts.c if column.key not in ("domain", "failed_checks", "reported")))
_UPDATE = attempts.update().where(attempts.c.id == sa.bindparam("attempt_id"))
_IS_PUBLISHED = attempts.c.id == partitions.c.published_id
_IS_CURRENT = attempts.c.id.in_([partitions.c.latest_id, partitions.c.published_id])


class Attempts:
    def __init__(self, database: Database, mask: Mask = UNMASKED) -> None:
        self._database, self._mask = database, mask

    def start(self, started: Sequence[Attempt], reported: bool = False) -> None:
        self._database.write(attempts.insert(), [{**_row_of(attempt), "reported": reported} for attempt in started])

    def save(self, changed: Sequence[Attempt], current: Sequence[PartitionRecord] = ()) -> None:
        """Updates the attempts and makes `current` their partitions' records, all or nothing."""
        write = self._database.write
        audited = [{"attempt_id": attempt.id} for attempt in changed if attempt.results]
        result_rows = [
            {"attempt_id": attempt.id, "position": position, **vars(result)}
            for attempt in changed
            for position, result in enumerate(attempt.results)
        ]
        partition_rows = [
            {
                "table": record.latest.table,
                "partition_key": record.latest.partition_key,
                "latest_id": record.latest.id,
                "published_id": record.published and record.published.id,
                "altered": record.altered,
            }
            for record in current
        ]
        same_partition = [column == sa.bindparam(column.key) for column in partitions.primary_key]
        with self._database.connect(write=True) as connection:
            write(_UPDATE, [{**_row_of(attempt), "attempt_id": attempt.id} for attempt in changed])
            write(results.delete().where(results.c.attempt_id == sa.bindparam("attempt_id")), audited)
            write(results.insert(), result_rows)
            write(partitions.delete().where(*same_partition), partition_rows)
            write(partitions.insert(), partition_rows)
            for table in {record.latest.table for record in current}:
                touch(connection, table)

    def amend(self, changes: Mapping[str, Mapping[str, Any]]) -> None:
        """Sets the same few fields of each attempt, by its id. Others may be changing its other fields."""
        self._database.write(_UPDATE, [{**fields, "attempt_id": id_} for id_, fields in changes.items()])

    def partitions(self, table: str, first: PartitionKey = None, last: PartitionKey = None) -> Partitions:
        """The table's partitions that were tried, in order."""
        query = _SELECT.add_columns(*partitions.c["latest_id", "published_id", "altered"])
        query = query.join_from(partitions, attempts, _IS_CURRENT).where(partitions.c.table == table)
        if first and last:
            query = query.where(partitions.c.partition_key.between(first, last))
        pointers, by_id = {}, {}
        for row in self._database.read(query.order_by(partitions.c.partition_key)):
            pointers[row["partition_key"]] = row.pop("latest_id"), row.pop("published_id"), row.pop("altered")
            by_id[row["id"]] = self._mask.attempt(_attempt_of(row))
        return {
            key: PartitionRecord(by_id[latest_id], by_id.get(published_id), altered)
            for key, (latest_id, published_id, altered) in pointers.items()
        }

    def published_before(self, table: str, key: PartitionKey, count: int) -> list[Attempt]:
        """The nearest published partitions or, for an unpartitioned table, its last versions. The oldest first."""
        if key is None:
            query = _SELECT.where(attempts.c.table == table, attempts.c.outcome == "published")
            return self._read(query.order_by(attempts.c.id.desc()).limit(count))[::-1]
        query = _SELECT.join_from(partitions, attempts, _IS_PUBLISHED)
        query = query.where(partitions.c.table == table, partitions.c.partition_key < key)
        query = query.where(partitions.c.altered.is_(None))
        return self._read(query.order_by(partitions.c.partition_key.desc()).limit(count))[::-1]

    def styles(self, table: str) -> frozenset[tuple[str, str]]:
        """The decimal marks and orders of dates that the table's published partitions were written in, by column."""
        query = sa.select(attempts.c.styles).join_from(partitions, attempts, _IS_PUBLISHED)
        styles = self._database.read_column(query.where(partitions.c.table == table))
        return frozenset(pair for pairs in styles for pair in pairs or ())

    def rejected(self) -> list[Attempt]:
        """The versions, of any table, whose rows have since failed a new check."""
        return self._read(_SELECT.where(attempts.c.rejected_by > ""))

    def lineage(self, table: str, first: datetime, last: datetime) -> list[tuple[str, Mapping[PartitionRef, str]]]:
        """The versions that the table was building between these times, in order, with the versions that they read."""
        query = sa.select(attempts.c.id, attempts.c.inputs).order_by(attempts.c.ended, attempts.c.partition_key)
        query = query.where(attempts.c.table == table, attempts.c.outcome == "published")
        query = query.where(attempts.c.ended >= first, attempts.c.started <= last)
        return list(self._database.read_pairs(query).items())

    def published_ids(self, table: str) -> dict[PartitionKey, str]:
        """The version of each partition that is whole: it was over, and its files are as they were audited."""
        query = sa.select(partitions.c.partition_key, attempts.c.id).join_from(partitions, attempts, _IS_PUBLISHED)
        query = query.where(partitions.c.table == table, partitions.c.altered.is_(None), ~attempts.c.partial)
        return self._database.read_pairs(query)

    def waive(self, waiver: Waiver) -> None:
        with self._database.connect(write=True) as connection:
            connection.execute(waivers.delete().where(waivers.c.attempt == waiver.attempt))
            connection.execute(waivers.insert(), vars(waiver))

    def waivers(self, table: str) -> list[Waiver]:
        query = sa.select(waivers).where(waivers.c.table == table).order_by(waivers.c.attempt)
        return [Waiver(**row) for row in self._database.read(query)]

    def get(self, ids: Iterable[str]) -> list[Attempt]:
        return [attempt for chunk in chunks(ids) for attempt in self._read(_SELECT.where(attempts.c.id.in_(chunk)))]

    def history(self, table: str, key: PartitionKey) -> list[Attempt]:
        """Every attempt at the partition, oldest first."""
        query = _SELECT.where(attempts.c.table == table, attempts.c.partition_key == key)
        return self._read(query.order_by(attempts.c.id))

    def history_of(self, table: str) -> list[Attempt]:
        """Every attempt at any of the table's partitions."""
        return self._read(_SELECT.where(attempts.c.table == table))

    def published_tables(self) -> dict[str, str]:
        """The latest version of each table that has put files in the lake."""
        query = sa.select(attempts.c.table, sa.func.max(attempts.c.id)).group_by(attempts.c.table)
        return self._database.read_pairs(query.where(attempts.c.version.is_not(None)))

    def result_counts(self, table: str, first: date) -> list[tuple[PartitionKey, str, int, int]]:
        """For each partition from this day on and each type of check: its latest results, and how many failed."""
        key, failures = partitions.c.partition_key, sa.func.sum(sa.case((results.c.failed, 1), else_=0))
        query = sa.select(key, results.c.type, sa.func.count(), failures).group_by(key, results.c.type)
        query = query.join_from(partitions, results, results.c.attempt_id == partitions.c.latest_id)
        query = query.where(partitions.c.table == table, (key >= first) | (key == None))  # noqa: E711
        with self._database.connect() as connection:
            return [(key, type_, count, int(failed)) for key, type_, count, failed in connection.execute(query)]

    def arrivals(self, table: str) -> dict[PartitionKey, datetime]:
        """When each partition first got a light."""
        query = sa.select(attempts.c.partition_key, sa.func.min(attempts.c.ended)).group_by(attempts.c.partition_key)
        query = query.where(attempts.c.table == table, attempts.c.light.is_not(None), attempts.c.ended.is_not(None))
        return self._database.read_pairs(query)

    def unreported(self, table: str | None = None) -> list[Attempt]:
        """Attempts that have not been reported to Dagster, whether they have ended or not."""
        query = _SELECT.where(attempts.c.reported == sa.false()).order_by(attempts.c.id)
        return self._read(query.where(attempts.c.table == table) if table else query)

    def mark_reported(self, reported: Iterable[Attempt]) -> None:
        self.amend({attempt.id: {"reported": True} for attempt in reported})

    def forget_samples(self, table: str, before: datetime, dry_run: bool) -> int:
        """Deletes the samples of replaced attempts that had ended by then. Returns the number of results."""
        replaced = ~sa.exists().where(partitions.c.table == table, _IS_CURRENT)
        old = sa.select(attempts.c.id).where(attempts.c.table == table, attempts.c.ended <= before, replaced)
        query = sa.select(*results.c["attempt_id", "position", "samples"])
        query = query.where(results.c.attempt_id.in_(old), results.c.failed)
        same_result = (results.c.attempt_id == sa.bindparam("id")) & (results.c.position == sa.bindparam("index"))
        with self._database.connect(write=True) as connection:
            rows = [{"id": id_, "index": index} for id_, index, samples in connection.execute(query) if samples]
            if not dry_run:
                self._database.write(results.update().where(same_result).values(samples=[]), rows)
        return len(rows)

    def with_results(self, bare: Sequence[Attempt]) -> list[Attempt]:
        by_attempt = defaultdict(list)
        with self._database.connect():
            for chunk in chunks(attempt.id for attempt in bare):
                query = sa.select(results).where(results.c.attempt_id.in_(chunk)).order_by(results.c.position)
                for row in self._database.read(query):
                    attempt_id, _ = row.pop("attempt_id"), row.pop("position")
                    by_attempt[attempt_id].append(Result(**row))
        return [self._mask.attempt(replace(attempt, results=tuple(by_attempt[attempt.id]))) for attempt in bare]

    def _read(self, query: Query) -> list[Attempt]:
        return [self._mask.attempt(_attempt_of(row)) for row in self._database.read(query)]


def _row_of(attempt: Attempt) -> dict[str, Any]:
    """Flattens the run and the fingerprint, and adds the columns that only the SQL views read."""
    row = vars(attempt) | dict(zip(_RUN_COLUMNS, vars(attempt.run).values(), strict=True))
    row["rows_fingerprint"], row["checks_fingerprint"] = attempt.fingerprint
    row["domain"], row["failed_checks"] = attempt.table.partition(".")[0], ", ".join(attempt.findings)
    del row["run"], row["fingerprint"], row["results"]
    return row


def _attempt_of(row: dict[str, Any]) -> Attempt:
    row["run"] = Run(*map(row.pop, _RUN_COLUMNS))
    row["fingerprint"] = Fingerprint(row.pop("rows_fingerprint"), row.pop("checks_fingerprint"))
    return Attempt(**row)


def chunks(ids: Iterable[str]) -> list[list[str]]:
    all_ids = list(ids)
    return [all_ids[start : start + _CHUNK] for start in range(0, len(all_ids), _CHUNK)]
