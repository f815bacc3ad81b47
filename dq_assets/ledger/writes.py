"""The writes of jobs outside the project."""

from typing import Any

import sqlalchemy as sa

from dq_assets.clock import now
from dq_assets.ledger.database import Database
from dq_assets.ledger.records import new_id
from dq_assets.ledger.tables import writes


def add_write(database: Database, **columns: Any) -> None:
    database.write(writes.insert().values(id=new_id(), ended_at=now(), **columns))


def latest_writes(database: Database, limit: int) -> list[dict[str, Any]]:
    return database.read(sa.select(writes).order_by(writes.c.id.desc()).limit(limit))
