"""Opens the ledger's database, migrates it, and hands out the locks that order its writers."""

import sqlite3
import sys
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from dq_assets.errors import DqError
from dq_assets.ledger.locks import FileLocks, ServerLocks
from dq_assets.ledger.records import new_id
from dq_assets.ledger.tables import REVISION
from dq_assets.sql.connecting import address_of, engine_at, failure

Query = sa.Select[*tuple[Any, ...]]


class Database:
    def __init__(self, url: str | sa.URL, base: Path, locks: Path) -> None:
        self._current, address = threading.local(), address_of(url, "ledger")
        self._locks: FileLocks | ServerLocks
        if address.get_backend_name() == "sqlite":
            file = base / (address.database or "")
            file.parent.mkdir(parents=True, exist_ok=True)
            self._engine = engine_at(address.set(database=str(file)), connect_args={"timeout": 60}, max_overflow=-1)
            sa.event.listen(self._engine, "connect", _prepare_sqlite)
            sa.event.listen(self._engine, "begin", _begin_sqlite)
            self._locks = FileLocks(locks)
        elif address.get_backend_name() in ("postgresql", "mysql", "mariadb"):
            self._engine = engine_at(
                address, pool_pre_ping=True, pool_size=3, max_overflow=-1, isolation_level="READ COMMITTED"
            )
            self._locks = ServerLocks(self._engine)
        else:
            raise DqError("The ledger can be on SQLite, PostgreSQL or MySQL.", base / "dq.yaml")
        weakref.finalize(self, self._engine.dispose)
        if self._revision() != REVISION:
            with self.lock("migration"):
                self._migrate()

    @contextmanager
    def connect(self, write: bool = False) -> Iterator[sa.Connection]:
        """One transaction. Inside another, it is part of that one."""
        if outer := getattr(self._current, "connection", None):
            yield outer
            return
        with (
            self._translate_errors(),
            self._engine.connect().execution_options(dq_write=write) as connection,
            connection.begin(),
        ):
            self._current.connection = connection
            try:
                yield connection
            finally:
                self._current.connection = None

    def read(self, query: Query) -> list[dict[str, Any]]:
        """Returns each row by its columns' keys, which are the field names of a record."""
        # Python matches interned names to a function's parameters much faster.
        keys = [sys.intern(str(key)) for key in query.selected_columns.keys()]  # noqa: SIM118
        with self.connect() as connection:
            return [dict(zip(keys, row, strict=True)) for row in connection.execute(query).all()]

    def read_column(self, query: Query) -> Sequence[Any]:
        with self.connect() as connection:
            return connection.scalars(query).all()

    def read_pairs(self, query: Query) -> dict[Any, Any]:
        """Returns the second column by the first."""
        with self.connect() as connection:
            return {row[0]: row[1] for row in connection.execute(query)}

    def write(self, statement: sa.Executable, rows: Sequence[Mapping[str, Any]] | None = None) -> None:
        """Runs the statement once, or once for each of the rows."""
        if rows is None or rows:
            with self.connect(write=True) as connection:
                connection.execute(statement, rows)

    def insert(self, table: sa.Table, row: Mapping[str, Any]) -> int:
        """Returns the id that the database gave the row."""
        with self.connect(write=True) as connection:
            primary_key: Any = connection.execute(table.insert(), row).inserted_primary_key
        return int(primary_key[0])

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        with self._translate_errors(), self._locks.held(name):
            yield

    @contextmanager
    def lease(self, name: str | None = None) -> Iterator[str]:
        """A new lock, by which others can tell that this process is still at work."""
        name = name or new_id()
        with self._translate_errors(), self._locks.held(name, once=True):
            yield name

    def is_held(self, lease: str) -> bool:
        with self._translate_errors():
            return bool(lease) and self._locks.is_held(lease)

    def released(self, leases: Iterable[str]) -> set[str]:
        """Those that no process holds. Each is asked once, since the attempts of a batch share theirs."""
        return {lease for lease in set(leases) if not self.is_held(lease)}

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.DBAPIError as error:
            raise failure("The ledger", self._engine.url, error) from None

    def _revision(self) -> str | None:
        with self.connect() as connection:
            if not sa.inspect(connection).has_table("alembic_version"):
                return None
            return connection.scalar(sa.text("SELECT version_num FROM alembic_version"))  # type: ignore[no-any-return]

    def _migrate(self) -> None:
        from alembic import command, config

        if (revision := self._revision() or "") > REVISION:
            raise DqError(
                f"The ledger has format {revision}, from a newer dq-assets; this one knows up to {REVISION}. "
                "Upgrade dq-assets."
            )
        settings = config.Config()
        settings.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with self.connect(write=True) as connection:
            settings.attributes["connection"] = connection
            command.upgrade(settings, "head")


def _prepare_sqlite(connection: sqlite3.Connection, _record: Any) -> None:
    connection.isolation_level = None  # Python's own implicit transactions leave out reads and DDL.
    connection.execute("PRAGMA journal_mode=WAL")


def _begin_sqlite(connection: sa.Connection) -> None:
    # A writer that began as a reader fails at once, without waiting, if another wrote in between.
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("dq_write") else "BEGIN")
