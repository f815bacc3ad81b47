"""Dagster's SQLite event log, with its connections kept open.

Dagster makes a new engine and connection for each statement, which is most of what a backfill's events cost.
The files are the same, so the UI and the daemon read them with Dagster's own class.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import sqlalchemy as sa
from dagster._core.storage.event_log.sqlite.sqlite_event_log import INDEX_SHARD_NAME, SqliteEventLogStorage


class PooledEventLog(SqliteEventLogStorage):
    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        self._engines: dict[str, sa.Engine] = {}
        super().__init__(base_dir, inst_data)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> "PooledEventLog":
        return cls(inst_data=inst_data, **config_value)

    @cached_property
    def supports_asset_checks(self) -> bool:
        return self.has_table("asset_check_executions")  # Dagster looks this up anew for each event.

    @contextmanager
    def _connect(self, shard: str) -> Iterator[sa.Connection]:
        if shard not in self._engines:
            with super()._connect(shard):  # Creates the shard.
                pass
            for old in self._engines.keys() - {INDEX_SHARD_NAME}:
                self._engines.pop(old).dispose()
            engine = self._engines[shard] = sa.create_engine(
                self.conn_string_for_shard(shard), connect_args={"timeout": 30}
            )
            # In WAL mode this cannot corrupt the log; a power cut can lose only the last events.
            sa.event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous=NORMAL"))
        with self._db_lock, self._engines[shard].begin() as connection:
            yield connection

    def dispose(self) -> None:
        while self._engines:
            self._engines.popitem()[1].dispose()
        super().dispose()
