"""A stamp for each table, which changes whenever its partitions, results, incidents or requests do."""

import sqlalchemy as sa

from dq_assets.ledger.database import Database
from dq_assets.ledger.records import new_id
from dq_assets.ledger.tables import change_stamps


def touch(connection: sa.Connection, table: str) -> None:
    """Gives the table a new stamp."""
    update = change_stamps.update().where(change_stamps.c.table == table).values(stamp=new_id())
    if not connection.execute(update).rowcount:
        connection.execute(change_stamps.insert().values(table=table, stamp=new_id()))


def read_stamps(database: Database) -> dict[str, str]:
    return database.read_pairs(sa.select(change_stamps))
