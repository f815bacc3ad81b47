"""Opens the ledger's database, migrates it, and hands out the locks that order its writers."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock, Timeout

from dq_assets.errors import DqError
from dq_assets.ledger.records import new_id
from dq_assets.ledger.tables import REVISION


class Database:
    def __init__(self, url: str | sa.URL, base: Path, locks: Path) -> None:
        self._locks, self._current = locks, threading.local()
        try:
            address = sa.make_url(url)
            if address.get_backend_name() == "sqlite":
                file = base / (address.database or "")
                file.parent.mkdir(parents=True, exist_ok=True)
                self._engine = sa.create_engine(address.set(database=str(file)), connect_args={"timeout": 60})
                sa.event.listen(self._engine, "connect", _prepare_sqlite)
                sa.event.listen(self._engine, "begin", _begin_sqlite)
            else:
                self._engine = sa.create_engine(address, pool_pre_ping=True)
        except (sa.exc.ArgumentError, ValueError):
            raise DqError("`ledger` is not a SQLAlchemy URL, such as sqlite:///ledger.db.", base / "dq.yaml") from None
        except ImportError as error:
            raise DqError(f"The ledger's driver is not installed. Run `pip install {error.name}`.") from None
        if self._revision() != REVISION:
            with self.lock("migration"):
                self._migrate()

    @contextmanager
    def connect(self, write: bool = False) -> Iterator[sa.Connection]:
        """One transaction. Inside another, it is part of that one."""
        if outer := getattr(self._current, "connection", None):
            yield outer
            return
        try:
            with self._engine.connect().execution_options(dq_write=write) as connection, connection.begin():
                self._current.connection = connection
                try:
                    yield connection
                finally:
                    self._current.connection = None
        except sa.exc.DBAPIError as error:
            address = self._engine.url.set(query={}).render_as_string(hide_password=True)
            raise DqError(f"The ledger at {address} failed: {str(error.orig).strip().splitlines()[0]}") from None

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Held by one process at a time. The system releases it if that process dies."""
        with self._lock(name):
            yield

    @contextmanager
    def lease(self, name: str | None = None) -> Iterator[str]:
        """A new lock, by which others can tell that this process is still at work."""
        name = name or new_id()
        try:
            with self._lock(name):
                yield name
        finally:
            (self._locks / name).unlink(missing_ok=True)

    def is_held(self, lease: str) -> bool:
        if not (self._locks / lease).exists():
            return False
        try:
            self._lock(lease).acquire(blocking=False).lock.release()
        except Timeout:
            return True
        (self._locks / lease).unlink(missing_ok=True)
        return False

    def _lock(self, name: str) -> FileLock:
        self._locks.mkdir(parents=True, exist_ok=True)
        return FileLock(self._locks / name)

    def _revision(self) -> str | None:
        with self.connect() as connection:
            if not sa.inspect(connection).has_table("alembic_version"):
                return None
            return connection.scalar(sa.text("SELECT version_num FROM alembic_version"))  # type: ignore[no-any-return]

    def _migrate(self) -> None:
        from alembic import command, config

        if (found := self._revision() or "") > REVISION:
            raise DqError(
                f"The ledger has format {found}, from a newer dq-assets; this one knows up to {REVISION}. "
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
