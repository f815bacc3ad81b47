"""The copy of each partition's state that the SQL views show."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import sqlalchemy as sa

from dq_assets.ledger.database import Database
from dq_assets.ledger.stamps import touch
from dq_assets.ledger.tables import partitions
from dq_assets.partitions import PartitionKey


class StoredState(NamedTuple):
    state: str
    has_version: bool


REMOVED = StoredState("removed", False)  # The project no longer has the partition, so no view shows it.


def store_states(
    database: Database,
    table: str,
    states: Mapping[str, StoredState],
    covers: Callable[[PartitionKey], bool] = lambda key: True,
) -> None:
    """`states` go by the id of the latest attempt, so a partition that has moved on meanwhile is left alone."""
    changes = []
    for row in database.read(sa.select(partitions).where(partitions.c.table == table)):
        key, latest = row["partition_key"], row["latest_id"]
        state = states.get(latest) if covers(key) else REMOVED
        if state and state != (row["state"], row["has_version"]):
            changes.append({"key": key, "latest": latest, "was_altered": row["altered"] or "", **state._asdict()})
    update = partitions.update().where(
        partitions.c.table == table,
        partitions.c.partition_key == sa.bindparam("key"),
        partitions.c.latest_id == sa.bindparam("latest"),
        sa.func.coalesce(partitions.c.altered, "") == sa.bindparam("was_altered"),
    )
    database.write(update, changes)


def store_broken(database: Database, table: str) -> None:
    pending = (partitions.c.table == table) & partitions.c.state.not_in(["broken", REMOVED.state])
    with database.connect(write=True) as connection:
        if connection.execute(partitions.update().where(pending).values(state="broken")).rowcount:
            touch(connection, table)  # So that its states are stored again once it is fixed.


def store_removed(database: Database, kept: Collection[str]) -> None:
    """Takes every table but these out of the views."""
    shown = database.read_column(sa.select(partitions.c.table).where(partitions.c.state != REMOVED.state).distinct())
    for table in set(shown).difference(kept):
        with database.connect(write=True) as connection:
            connection.execute(partitions.update().where(partitions.c.table == table).values(REMOVED._asdict()))
            touch(connection, table)
