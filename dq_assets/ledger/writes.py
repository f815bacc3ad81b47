"""The writes of jobs outside the project."""

from typing import Any

import sqlalchemy as sa

from dq_assets.clock import now
from dq_assets.ledger.database import Database
from dq_assets.ledger.records import new_id
from dq_assets.ledger.tables import writes
from dq_assets.partitions import PartitionKey, format_key


def add_write(
    database: Database,
    key: PartitionKey,
    job: str,
    table: str,
    rows: int,
    size: int | None,
    files: int | None,
    seconds: float | None,
) -> None:
    domain = "" if "/" in table else table.rpartition(".")[0]
    names = {
        "domain": domain[-255:],
        "table_name": table[-255:],
        "partition_key": format_key(key),
        "job_name": job[:255],
    }
    volumes = {"row_count": int(rows), "byte_count": size and int(size), "file_count": files and int(files)}
    database.write(writes.insert().values(id=new_id(), ended_at=now(), seconds=seconds, **names, **volumes))


def latest_writes(database: Database, limit: int) -> list[dict[str, Any]]:
    return database.read(sa.select(writes).order_by(writes.c.id.desc()).limit(limit))
