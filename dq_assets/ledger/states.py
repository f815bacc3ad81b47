"""The copy of each partition's state that the SQL views show."""

from collections.abc import Callable, Collection, Mapping
from datetime import date
from typing import NamedTuple

import sqlalchemy as sa

from dq_assets.ledger.database import Database
from dq_assets.ledger.marks import touch
from dq_assets.ledger.tables import partitions
from dq_assets.partitions import parse_key


class StoredState(NamedTuple):
    state: str
    has_version: bool


REMOVED = StoredState("removed", False)  # The project no longer has the partition, so no view shows it.


def store_states(
    database: Database,
    table: str,
    states: Mapping[str, StoredState],
    covers: Callable[[date | None], bool] = lambda day: True,
) -> None:
    """`states` go by the id of the latest attempt, so a partition that has moved on meanwhile is left alone."""
    own = partitions.c.table_name == table
    with database.connect() as connection:
        stored = connection.execute(sa.select(partitions).where(own)).all()
    changes = [
        {"key": row.partition_key, "latest": row.latest_id, "was": row.altered or "", **state._asdict()}
        for row in stored
        if (state := states.get(row.latest_id) if covers(parse_key(row.partition_key)) else REMOVED)
        if state != (row.state, row.has_version)
    ]
    same = (partitions.c.partition_key == sa.bindparam("key")) & (partitions.c.latest_id == sa.bindparam("latest"))
    same &= sa.func.coalesce(partitions.c.altered, "") == sa.bindparam("was")
    if changes:
        with database.connect(write=True) as connection:
            connection.execute(partitions.update().where(own, same), changes)


def store_broken(database: Database, table: str) -> None:
    pending = (partitions.c.table_name == table) & partitions.c.state.not_in(["broken", REMOVED.state])
    with database.connect(write=True) as connection:
        if connection.execute(partitions.update().where(pending).values(state="broken")).rowcount:
            touch(connection, table)  # So that its states are stored again once it is fixed.


def store_removed(database: Database, kept: Collection[str]) -> None:
    """For every table but these."""
    shown = sa.select(partitions.c.table_name).where(partitions.c.state != REMOVED.state).distinct()
    with database.connect() as connection:
        removed = [table for table in connection.execute(shown).scalars() if table not in kept]
    for table in removed:
        with database.connect(write=True) as connection:
            connection.execute(partitions.update().where(partitions.c.table_name == table).values(REMOVED._asdict()))
            touch(connection, table)
