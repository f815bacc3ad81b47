"""Locks that one process holds at a time, and that are released if it dies."""

import fcntl
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock


class FileLocks:
    """For SQLite, whose users share a machine."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @contextmanager
    def held(self, name: str, once: bool = False) -> Iterator[None]:
        """`once` says that the name will not be used again."""
        self._folder.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(self._folder / name):
                yield
        finally:
            if once:
                (self._folder / name).unlink(missing_ok=True)

    def is_held(self, name: str) -> bool:
        """Writes nothing, which taking a `FileLock` would. That is an `flock` too."""
        try:
            with (self._folder / name).open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False


class ServerLocks:
    """PostgreSQL's and MySQL's advisory locks, which hold across machines. Each lasts as long as its connection."""

    def __init__(self, engine: sa.Engine) -> None:
        self._engine, self._postgres = engine, engine.name == "postgresql"

    @contextmanager
    def held(self, name: str, once: bool = False) -> Iterator[None]:
        key = self._key(name)
        with self._engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            take = sa.func.pg_advisory_lock(key) if self._postgres else sa.func.get_lock(str(key), 3600)
            release = sa.func.pg_advisory_unlock(key) if self._postgres else sa.func.release_lock(str(key))
            try:
                while connection.scalar(sa.select(take)) == 0:  # MySQL's wait has timed out.
                    pass
                yield
            finally:
                with suppress(sa.exc.DBAPIError):  # If the connection is gone, so is the lock.
                    connection.scalar(sa.select(release))

    def is_held(self, name: str) -> bool:
        key = self._key(name)
        free = sa.func.pg_try_advisory_xact_lock_shared(key) if self._postgres else sa.func.is_free_lock(str(key))
        with self._engine.connect() as connection:
            return not connection.scalar(sa.select(free))

    def _key(self, name: str) -> int:
        """MySQL's locks are the whole server's, so the database's name goes in."""
        return int.from_bytes(hashlib.sha256(f"{self._engine.url.database}/{name}".encode()).digest()[:8], signed=True)
