"""Attempts, their results, and which attempt stands for each partition."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from dq_assets.ledger import rows
from dq_assets.ledger.database import Database
from dq_assets.ledger.marks import touch
from dq_assets.ledger.masks import UNMASKED, Mask
from dq_assets.ledger.records import Attempt, PartitionRecord, Waiver
from dq_assets.ledger.tables import attempts, partitions, results, waivers
from dq_assets.partitions import PartitionRef, format_key, parse_key

Partitions = Mapping[date | None, PartitionRecord]
_CHUNK = 500  # Well inside every database's limit on parameters.


class Attempts:
    def __init__(self, database: Database, mask: Mask = UNMASKED) -> None:
        self._database, self._mask = database, mask

    def start(self, started: Sequence[Attempt], reported: bool = False) -> None:
        with self._database.connect(write=True) as connection:
            connection.execute(
                attempts.insert(), [{**rows.attempt_row(each), "reported": reported} for each in started]
            )

    def save(self, changed: Sequence[Attempt], standing: Sequence[PartitionRecord] = ()) -> None:
        """Updates the attempts and where their partitions stand, all or nothing."""
        with self._database.connect(write=True) as connection:
            if changed:
                update = attempts.update().where(attempts.c.id == sa.bindparam("key"))
                connection.execute(update, [{**rows.attempt_row(each), "key": each.id} for each in changed])
            if judged := [each for each in changed if each.results]:
                stale = results.delete().where(results.c.attempt_id == sa.bindparam("key"))
                connection.execute(stale, [{"key": each.id} for each in judged])
                found = [rows.result_row(each, *numbered) for each in judged for numbered in enumerate(each.results)]
                connection.execute(results.insert(), found)
            if standing:
                _point(connection, standing)
                for table in {each.latest.table for each in standing}:
                    touch(connection, table)

    def amend(self, changes: Mapping[str, Mapping[str, Any]]) -> None:
        """Sets the same few fields of each attempt, by its id. Others may be changing its other fields."""
        if changes:
            update = attempts.update().where(attempts.c.id == sa.bindparam("key"))
            with self._database.connect(write=True) as connection:
                connection.execute(update, [{**rows.attempt_columns(new), "key": id_} for id_, new in changes.items()])

    def partitions(self, table: str, first: date | None = None, last: date | None = None) -> Partitions:
        """The table's partitions that were tried, in order."""
        query = sa.select(attempts, partitions.c.latest_id, partitions.c.published_id, partitions.c.altered).join_from(
            partitions, attempts, attempts.c.id.in_([partitions.c.latest_id, partitions.c.published_id])
        )
        query = query.where(partitions.c.table_name == table).order_by(partitions.c.partition_key)
        if first and last:
            query = query.where(partitions.c.partition_key.between(format_key(first), format_key(last)))
        with self._database.connect() as connection:
            found = connection.execute(query).mappings().all()
        by_id = {row["id"]: self._mask.attempt(rows.attempt_of(row)) for row in found}
        return {
            by_id[row["id"]].partition_key: PartitionRecord(
                by_id[row["latest_id"]], by_id.get(row["published_id"]), row["altered"]
            )
            for row in found
        }

    def published_before(self, table: str, day: date | None, count: int) -> list[Attempt]:
        """The nearest published days or, for an unpartitioned table, its last versions. The oldest first."""
        if day is None:
            query = sa.select(attempts).where(attempts.c.table_name == table, attempts.c.outcome == "published")
            return self._read(query.order_by(attempts.c.id.desc()).limit(count))[::-1]
        query = sa.select(attempts).join_from(partitions, attempts, attempts.c.id == partitions.c.published_id)
        query = query.where(partitions.c.table_name == table, partitions.c.partition_key < format_key(day))
        query = query.where(partitions.c.altered.is_(None))
        return self._read(query.order_by(partitions.c.partition_key.desc()).limit(count))[::-1]

    def styles(self, table: str) -> frozenset[tuple[str, str]]:
        """The decimal marks and orders of dates that the table's published days were written in, by column."""
        query = sa.select(attempts.c.source_styles).where(partitions.c.table_name == table)
        query = query.join_from(partitions, attempts, attempts.c.id == partitions.c.published_id)
        with self._database.connect() as connection:
            return frozenset((name, style) for pairs in connection.scalars(query) for name, style in pairs or ())

    def rejected(self) -> list[Attempt]:
        """The versions, of any table, whose rows have since failed a new check."""
        return self._read(sa.select(attempts).where(attempts.c.rejected_by > ""))

    def lineage(self, table: str, first: datetime, last: datetime) -> list[tuple[str, Mapping[PartitionRef, str]]]:
        """The versions that the table was building between these times, in order, with the versions that they read."""
        query = sa.select(attempts.c.id, attempts.c.inputs).order_by(attempts.c.ended_at, attempts.c.partition_key)
        query = query.where(
            attempts.c.ended_at >= rows.stored_time(first), attempts.c.started_at <= rows.stored_time(last)
        )
        with self._database.connect() as connection:
            found = connection.execute(query.where(attempts.c.table_name == table, attempts.c.outcome == "published"))
            return [(row.id, rows.parse_versions(row.inputs)) for row in found]

    def published_ids(self, table: str) -> dict[date | None, str]:
        """The version of each partition that is whole: its day was over, and its files are as they were audited."""
        query = sa.select(partitions.c.partition_key, partitions.c.published_id)
        query = query.join_from(partitions, attempts, attempts.c.id == partitions.c.published_id)
        query = query.where(partitions.c.table_name == table, partitions.c.altered.is_(None), ~attempts.c.partial)
        with self._database.connect() as connection:
            return {parse_key(key): id_ for key, id_ in connection.execute(query)}

    def waive(self, waiver: Waiver) -> None:
        row = (
            waiver.attempt,
            waiver.table,
            format_key(waiver.partition_key),
            waiver.checks,
            waiver.reason,
            waiver.by,
            rows.stored_time(waiver.at),
        )
        with self._database.connect(write=True) as connection:
            connection.execute(waivers.delete().where(waivers.c.attempt_id == waiver.attempt))
            connection.execute(waivers.insert().values(row))

    def waivers(self, table: str) -> list[Waiver]:
        query = sa.select(waivers).where(waivers.c.table_name == table).order_by(waivers.c.attempt_id)
        with self._database.connect() as connection:
            return [
                Waiver(table, parse_key(key), attempt, tuple(checks), reason, by, rows.read_time(at))
                for attempt, _, key, checks, reason, by, at in connection.execute(query)
            ]

    def get(self, ids: Iterable[str]) -> list[Attempt]:
        return [
            each for chunk in _chunks(ids) for each in self._read(sa.select(attempts).where(attempts.c.id.in_(chunk)))
        ]

    def history(self, table: str, day: date | None) -> list[Attempt]:
        """Every attempt at the partition, oldest first."""
        mine = (attempts.c.table_name == table) & (attempts.c.partition_key == format_key(day))
        return self._read(sa.select(attempts).where(mine).order_by(attempts.c.id))

    def history_of(self, table: str) -> list[Attempt]:
        return self._read(sa.select(attempts).where(attempts.c.table_name == table))

    def published_tables(self) -> dict[str, str]:
        """The latest version of each table that has put files in the lake."""
        query = sa.select(attempts.c.table_name, sa.func.max(attempts.c.id)).group_by(attempts.c.table_name)
        with self._database.connect() as connection:
            return {row[0]: row[1] for row in connection.execute(query.where(attempts.c.table_version.is_not(None)))}

    def tallies(self, table: str, first: date) -> list[tuple[date | None, str, int, int]]:
        """For each partition from this day on and each type of check: how many results stand, and how many failed."""
        failed = sa.func.sum(sa.case((results.c.failed, 1), else_=0))
        query = sa.select(partitions.c.partition_key, results.c.check_type, sa.func.count(), failed)
        query = query.join_from(partitions, results, results.c.attempt_id == partitions.c.latest_id)
        query = query.where(
            partitions.c.table_name == table, ~partitions.c.partition_key.between("0", str(first - timedelta(1)))
        )
        with self._database.connect() as connection:
            found = connection.execute(query.group_by(partitions.c.partition_key, results.c.check_type))
            return [(parse_key(key), type_, count, int(bad)) for key, type_, count, bad in found]

    def arrivals(self, table: str) -> dict[date | None, datetime]:
        """When each partition got its first verdict."""
        query = sa.select(attempts.c.partition_key, sa.func.min(attempts.c.ended_at))
        query = query.where(
            attempts.c.table_name == table, attempts.c.light.is_not(None), attempts.c.ended_at.is_not(None)
        )
        with self._database.connect() as connection:
            return {
                parse_key(key): rows.read_time(at)
                for key, at in connection.execute(query.group_by(attempts.c.partition_key))
            }

    def unreported(self, table: str | None = None) -> list[Attempt]:
        """Attempts that Dagster has not been told of, whether they have ended or not."""
        query = sa.select(attempts).where(attempts.c.reported == sa.false()).order_by(attempts.c.id)
        return self._read(query.where(attempts.c.table_name == table) if table else query)

    def mark_reported(self, reported: Iterable[Attempt]) -> None:
        with self._database.connect(write=True) as connection:
            for chunk in _chunks(each.id for each in reported):
                connection.execute(attempts.update().where(attempts.c.id.in_(chunk)).values(reported=True))

    def forget_samples(self, table: str, before: datetime, dry_run: bool) -> int:
        """Those of attempts that had ended by then and no longer stand. Returns the number of results."""
        standing = sa.exists().where(
            partitions.c.table_name == table, attempts.c.id.in_([partitions.c.latest_id, partitions.c.published_id])
        )
        old = sa.select(attempts.c.id).where(
            attempts.c.table_name == table, attempts.c.ended_at <= rows.stored_time(before), ~standing
        )
        with self._database.connect(write=True) as connection:
            query = sa.select(results.c.attempt_id, results.c.position, results.c.samples).where(
                results.c.attempt_id.in_(old), results.c.failed
            )
            found = [{"key": id_, "place": place} for id_, place, samples in connection.execute(query) if samples]
            if found and not dry_run:
                same = (results.c.attempt_id == sa.bindparam("key")) & (results.c.position == sa.bindparam("place"))
                connection.execute(results.update().where(same).values(samples=[]), found)
        return len(found)

    def with_results(self, bare: Sequence[Attempt]) -> list[Attempt]:
        found = defaultdict(list)
        with self._database.connect() as connection:
            for chunk in _chunks(each.id for each in bare):
                query = sa.select(results).where(results.c.attempt_id.in_(chunk)).order_by(results.c.position)
                for row in connection.execute(query).mappings():
                    found[row["attempt_id"]].append(rows.result_of(row))
        return [self._mask.attempt(replace(each, results=tuple(found[each.id]))) for each in bare]

    def _read(self, query: sa.Executable) -> list[Attempt]:
        with self._database.connect() as connection:
            return [self._mask.attempt(rows.attempt_of(row)) for row in connection.execute(query).mappings().all()]


def _point(connection: sa.Connection, standing: Sequence[PartitionRecord]) -> None:
    pointers = [
        {
            "table_name": each.latest.table,
            "partition_key": format_key(each.latest.partition_key),
            "latest_id": each.latest.id,
            "published_id": each.published and each.published.id,
            "altered": each.altered,
        }
        for each in standing
    ]
    same = (partitions.c.table_name == sa.bindparam("table_name")) & (
        partitions.c.partition_key == sa.bindparam("partition_key")
    )
    connection.execute(partitions.delete().where(same), pointers)
    connection.execute(partitions.insert(), pointers)


def _chunks(ids: Iterable[str]) -> list[list[str]]:
    given = list(ids)
    return [given[start : start + _CHUNK] for start in range(0, len(given), _CHUNK)]
