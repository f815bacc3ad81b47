"""A table or query in a SQL database. Only the needed columns and days leave it, a batch at a time."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import cached_property
from pathlib import Path
from time import monotonic
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from dq_assets.config.source import SourceConfig
from dq_assets.errors import DqError, did_you_mean
from dq_assets.partitions import PartitionKey, add_days, midnight
from dq_assets.sources.databases.columns import DbColumn, TypeOf, columns_of, send_text
from dq_assets.sources.databases.values import ColumnValues, typed_rows
from dq_assets.sql.connecting import address_of, engine_at, failure, shown
from dq_assets.sql.relation import Relation, Session
from dq_assets.sql.types import repeated
from dq_assets.storage import check_readable

_BATCH = 100_000
_QUARTER = 900  # Seconds. Every time zone's days begin on a quarter of an hour.
_LOCK_SECONDS = 30


class SqlSource:
    def __init__(
        self,
        source: SourceConfig,
        base: Path,
        columns: Sequence[str],
        day_column: str | None,
        timezone: str,
        timeout: float,
    ) -> None:
        """With no `columns`, all are read. `timeout` is in seconds, for each query."""
        address = address_of(source.url or "", "url")
        if address.drivername == "sqlite":
            address = address.set(database=str(base / (address.database or "")))
        self._address, self._zone = address, ZoneInfo(timezone)
        self._source, self._declared, self._day_column = source, columns, day_column
        self._engine = engine_at(self._address, poolclass=sa.NullPool)
        self._mysql = self._engine.name in ("mysql", "mariadb")
        self._timeout, self.sums_itself = timeout, self._mysql or self._engine.name == "postgresql"
        self.name = f"{shown(self._address)} ({source.table or 'query'})"

    @property
    def is_there(self) -> bool:
        """SQLite would create a file that is not."""
        if self._engine.name != "sqlite":
            return True
        check_readable(file := Path(self._address.database or ""))
        return file.exists()

    def contents(self, first: date | None = None, last: date | None = None) -> dict[PartitionKey, tuple[int, int]]:
        """Each day's number of rows and their checksum. PostgreSQL and MySQL work that out; others send the rows."""
        by_day: dict[PartitionKey, tuple[int, int]] = defaultdict(lambda: (0, 0))
        if not self.is_there:
            return {}
        day = self._day
        key = sa.null() if day is None else self._date
        if self._zoned:
            key = sa.func.floor((sa.func.unix_timestamp(day) if self._mysql else sa.extract("epoch", day)) / _QUARTER)
        sums = [sa.func.count(), self._checksum] if self.sums_itself else self._columns
        query = sa.select(key.label("dq_day"), *sums).select_from(self._rows).where(self._within(first, last))
        query = query.group_by(sa.text("dq_day")) if self.sums_itself and day is not None else query
        with self._connect() as connection:
            rows: Iterable[Any] = connection.execute(query)
            for value, count, checksum in rows if self.sums_itself else _summed(rows):
                value = self._day_of(value)
                by_day[value] = by_day[value][0] + count, by_day[value][1] + int(checksum or 0)
        return dict(by_day)

    def fetch(self, session: Session, day: PartitionKey, expected_type: TypeOf, file: Path) -> Relation:
        """The day's rows, and those that have no day. They pass through `file`."""
        sources, within = self._columns, self._within(day, day)
        with self._connect() as connection:
            columns = self._described(connection, expected_type)
            selected = [
                source if column.selected is None else sa.type_coerce(column.selected(source), sa.types.NULLTYPE)
                for column, source in zip(columns, sources, strict=True)
            ]
            query = sa.select(*selected).where(within)
            with connection.execute(query.limit(0)) as nothing:
                send_text(connection, nothing.cursor)
            values = [ColumnValues(column, expected_type(column.name)) for column in columns]
            with connection.execution_options(yield_per=_BATCH).execute(query) as rows:
                return typed_rows(session, values, rows.partitions(), file)

    def _described(self, connection: sa.Connection, expected_type: TypeOf) -> list[DbColumn]:
        with connection.execute(sa.select(*self._columns).limit(0)) as nothing:
            columns = columns_of(connection, nothing.cursor, expected_type)
        declared = []
        if self._engine.name == "sqlite" and self._source.table:
            schema, _, table = self._source.table.rpartition(".")
            declared = sa.inspect(connection).get_columns(table, schema or None)
        fractional = {column["name"] for column in declared if isinstance(column["type"], sa.DECIMAL | sa.Float)}
        return [
            replace(column, name=source.name, is_fractional=source.name in fractional)
            for column, source in zip(columns, self._columns, strict=True)
        ]

    @cached_property
    def _rows(self) -> sa.FromClause:
        """Its columns have no SQLAlchemy types, which would round numbers and make SQLite's `no` true."""
        with self._connect() as connection:
            schema, _, name = (self._source.table or "").rpartition(".")
            if name and not sa.inspect(connection).has_table(name, schema or None):
                known = sa.inspect(connection).get_table_names(schema or None)
                raise DqError(f"There is no table `{name}`. {did_you_mean(name, known)}", self.name)
            if name and not self.sums_itself and self._engine.name != "sqlite":
                # Only reflection shows another database's time zones.
                return sa.Table(name, sa.MetaData(), schema=schema or None, autoload_with=connection, resolve_fks=False)
            # A colon in the user's SQL is no parameter.
            text = sa.text(str(self._source.query).strip().rstrip(";").replace(":", r"\:") + "\n")

            def rows(*columns: Any) -> sa.FromClause:
                return sa.table(name, *columns, schema=schema or None) if name else text.columns(*columns).subquery("q")

            with connection.execute(sa.select(sa.text("*")).select_from(rows()).limit(0)) as nothing:
                described = nothing.cursor.description
        if not name:
            self._refuse_repeated(column[0] for column in described)
        zoned = 7 if self._mysql else 1184  # The drivers' codes for a timestamp with a zone.
        return rows(*(sa.column(column[0], sa.TIMESTAMP(True) if column[1] == zoned else None) for column in described))

    @cached_property
    def _columns(self) -> list[Any]:
        """A declared column that is not there is left for the schema check to report."""
        needed = {name.lower() for name in (*self._declared, self._day_column or "")}
        columns = [column for column in self._rows.columns if column.name.lower() in needed] if self._declared else []
        columns = columns or list(self._rows.columns)
        self._refuse_repeated(column.name for column in columns)
        return columns

    def _refuse_repeated(self, names: Iterable[str]) -> None:
        if (name := repeated(names)) is not None:
            raise DqError(f"Several columns are named `{name}`. Rename all but one, in a `query`.", self.name)

    @cached_property
    def _day(self) -> Any:
        names = {column.name.lower(): column for column in self._rows.columns}
        if self._day_column and self._day_column.lower() not in names:
            hint = did_you_mean(self._day_column, names)
            raise DqError(f"There is no partition column `{self._day_column}`. {hint}", self.name)
        return names[self._day_column.lower()] if self._day_column else None

    @property
    def _zoned(self) -> bool:
        return self._day is not None and bool(getattr(self._day.type, "timezone", False))

    @property
    def _date(self) -> Any:
        """SQLite's times are text, and its `date` takes one with an offset to its day in UTC."""
        if self._engine.name != "sqlite":
            return sa.func.date(self._day)
        local = sa.func.dq_local_day(sa.func.strftime("%s", self._day))
        return sa.case((self._has_offset, local), else_=sa.func.date(self._day))

    @property
    def _has_offset(self) -> Any:
        return self._day.op("GLOB", is_comparison=True)("*:*[+-][0-9][0-9]:[0-9][0-9]") | self._day.like("%:%Z")

    def _local_day(self, seconds: str | None) -> str | None:
        return seconds and str(datetime.fromtimestamp(int(seconds), self._zone).date())

    def _day_of(self, key: Any) -> date | None:
        """The day that `contents` has grouped by. MySQL's 2026-01-00 is none."""
        with suppress(ValueError):
            if key is not None and self._zoned:
                return datetime.fromtimestamp(int(key) * _QUARTER, self._zone).date() if key else None
            return date.fromisoformat(str(key))
        return None

    def _within(self, first: date | None, last: date | None) -> Any:
        """A range on the column itself, which an index can serve."""
        if self._day is None or not first or not last:
            return sa.true()
        ends = [first, add_days(last, 1)]
        if self._zoned:
            ends = [midnight(day, self._zone.key).astimezone(UTC).replace(tzinfo=None) for day in ends]
        start, end = (sa.literal_column(f"'{day}'", sa.String) for day in ends)  # Bare, to take the column's type.
        within = sa.and_(self._day >= start, self._day < end)
        if self._engine.name == "sqlite":
            near = self._day.between(str(add_days(first, -2)), str(add_days(last, 3)))
            by_offset = self._date.between(str(first), str(last))
            within = near & sa.case((self._has_offset & self._date.is_not(None), by_offset), else_=within)
            return within | self._date.is_(None)
        if self._mysql:  # The zero date.
            within |= self._day < sa.literal_column("'0001-01-01'")
        return within | self._day.is_(None)

    @cached_property
    def _checksum(self) -> Any:
        if self._engine.name == "postgresql":
            return sa.func.sum(sa.func.hashtextextended(sa.cast(sa.func.row(*self._columns), sa.Text), 0))
        with self._connect() as connection:
            columns = self._described(connection, lambda name: None)
            has_md5 = _has_md5(connection)
        exact = (
            column.selected(source) if column.selected and column.type in ("REAL", "BLOB") else source
            for column, source in zip(columns, self._columns, strict=True)
        )
        row = sa.func.concat_ws(",", *(sa.func.coalesce(sa.func.hex(sa.func.concat(value)), "-") for value in exact))
        # MD5 where there is one, since the ledger's signatures were made with it and waivers are tied to them.
        return sa.func.sum(sa.func.crc32(sa.func.md5(row) if has_md5 else sa.func.sha2(row, 256)))

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        if not self.is_there:
            raise DqError("There is no such file.", self.name)
        try:
            with self._engine.connect() as connection:
                self._limit_time(connection)
                if self._engine.name == "sqlite":
                    connection.connection.create_function("dq_local_day", 1, self._local_day)
                if self._mysql:
                    connection.exec_driver_sql("SET time_zone = '+00:00'")
                    connection.exec_driver_sql("START TRANSACTION READ ONLY")
                elif self._engine.name == "postgresql":
                    connection.exec_driver_sql("SET TRANSACTION READ ONLY; SET LOCAL TIME ZONE 'UTC'")
                yield connection
        except sa.exc.SQLAlchemyError as error:
            raise failure("The database", self._address, error) from None

    def _limit_time(self, connection: sa.Connection) -> None:
        query, lock = math.ceil(self._timeout), math.ceil(min(self._timeout, _LOCK_SECONDS))
        if self._engine.name == "postgresql":
            connection.exec_driver_sql(f"SET LOCAL statement_timeout = '{query}s'; SET LOCAL lock_timeout = '{lock}s'")
        elif self._mysql:
            mariadb = getattr(connection.dialect, "is_mariadb", False)
            limit = f"max_statement_time = {query}" if mariadb else f"max_execution_time = {query * 1000}"
            connection.exec_driver_sql(f"SET SESSION {limit}, SESSION lock_wait_timeout = {lock}")
        elif self._engine.name == "sqlite":  # It waits 5 s for a lock by itself.
            deadline, driver = monotonic() + self._timeout, connection.connection.driver_connection
            assert driver
            driver.set_progress_handler(lambda: monotonic() > deadline, 100_000)


def _has_md5(connection: sa.Connection) -> bool:
    """MySQL has none from 9.6 on, and in FIPS mode it gives zeros."""
    try:
        return bool(connection.exec_driver_sql("SELECT MD5('a') <> MD5('b')").scalar())
    except sa.exc.DBAPIError:
        return False


def _summed(rows: Iterable[Any]) -> Iterator[tuple[Any, int, int]]:
    """Each row starts with its day. The sum does not depend on their order."""
    counts, sums = Counter[Any](), Counter[Any]()
    for row in rows:
        counts[row[0]] += 1
        sums[row[0]] += int.from_bytes(hashlib.blake2b(repr(row[1:]).encode(), digest_size=8).digest())
    return ((day, count, sums[day]) for day, count in counts.items())
