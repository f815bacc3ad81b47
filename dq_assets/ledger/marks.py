"""A mark for each table, which changes whenever its partitions, verdicts, incidents or requests do."""

import sqlalchemy as sa

from dq_assets.ledger.database import Database
from dq_assets.ledger.records import new_id
from dq_assets.ledger.tables import marks


def touch(connection: sa.Connection, table: str) -> None:
    if not connection.execute(marks.update().where(marks.c.table_name == table).values(mark=new_id())).rowcount:
        connection.execute(marks.insert().values(table_name=table, mark=new_id()))


def read_marks(database: Database) -> dict[str, str]:
    with database.connect() as connection:
        return {row.table_name: row.mark for row in connection.execute(sa.select(marks))}
