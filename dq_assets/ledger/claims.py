"""Claims tell the sensor which tables a command is working through, so that it leaves them alone."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import sqlalchemy as sa

from dq_assets.clock import now
from dq_assets.ledger.database import Database
from dq_assets.ledger.records import new_id
from dq_assets.ledger.tables import claims
from dq_assets.partitions import PartitionKey

_HANDOVER = timedelta(minutes=1)  # For the process that takes over a resume to start.


@dataclass(frozen=True)
class Claim:
    tables: Sequence[str]
    lease: str
    # A waiver or a rollback of the first table's partition has yet to build the others. That outlives its process.
    resumes: bool = False
    partition_key: PartitionKey = None
    id: str = field(default_factory=new_id)
    at: datetime = field(default_factory=now)


class Claims:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, claim: Claim) -> None:
        self._database.write(claims.insert(), [vars(claim)])

    def remove(self, claim: Claim) -> None:
        self._database.write(claims.delete().where(claims.c.id == claim.id))

    def all(self) -> list[Claim]:
        return [Claim(**row) for row in self._database.read(sa.select(claims).order_by(claims.c.id))]

    @contextmanager
    def held(self, tables: Sequence[str]) -> Iterator[None]:
        with self._database.lease() as lease:
            claim = Claim(tables, lease)
            self.add(claim)
            try:
                yield
            finally:
                self.remove(claim)

    def claimed_tables(self) -> set[str]:
        """For the sensor. It drops the claims of commands that died, since it will do their work itself."""
        tables: set[str] = set()
        for claim in self.all():
            if self._database.is_held(claim.lease) or (claim.resumes and now() - claim.at < _HANDOVER):
                tables.update(claim.tables)
            else:
                self.remove(claim)
        return tables
