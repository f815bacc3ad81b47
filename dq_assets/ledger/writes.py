"""The writes of jobs outside the project."""

from typing import Any

import sqlalchemy as sa

from dq_assets.clock import now
from dq_assets.ledger.database import Database
from dq_assets.ledger.records import new_id
from dq_assets.ledger.rows import read_time, stored_time
from dq_assets.ledger.tables import writes


def add_write(database: Database, **columns: Any) -> None:
    with database.connect(write=True) as connection:
        connection.execute(writes.insert().values(id=new_id(), ended_at=stored_time(now()), **columns))


def latest_writes(database: Database, limit: int) -> list[dict[str, Any]]:
    with database.connect() as connection:
        found = connection.execute(sa.select(writes).order_by(writes.c.id.desc()).limit(limit)).mappings()
        return [{**row, "ended_at": read_time(row["ended_at"])} for row in found]
