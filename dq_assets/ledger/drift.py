"""Reads and writes drift's records: the days that were measured, column profiles, incidents and requests."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import sqlalchemy as sa

from dq_assets.clock import now
from dq_assets.ledger.database import Database
from dq_assets.ledger.masks import UNMASKED, Mask
from dq_assets.ledger.records import DriftDay, Incident, Recompute
from dq_assets.ledger.stamps import touch
from dq_assets.ledger.tables import drift_days, drift_profiles, incidents, recomputes


class DriftLedger:
    def __init__(self, database: Database, mask: Mask = UNMASKED) -> None:
        self._database, self._mask = database, mask

    def days(self, table: str, first: date | None = None, last: date | None = None) -> dict[date, DriftDay]:
        query = sa.select(*(column for column in drift_days.c if column.key != "table")).order_by(drift_days.c.day)
        query = query.where(drift_days.c.table == table, drift_days.c.day.between(first or date.min, last or date.max))
        return {row["day"]: self._mask.drift_day(table, DriftDay(**row)) for row in self._database.read(query)}

    def profile(self, table: str) -> dict[str, list[Any]]:
        profiles = self._database.read_pairs(sa.select(drift_profiles).where(drift_profiles.c.table == table))
        return profiles.get(table) or {}

    def incidents(self, table: str | None = None, id_: int | None = None) -> list[Incident]:
        query = sa.select(incidents).order_by(incidents.c.id)
        if table:
            query = query.where(incidents.c.table == table)
        if id_ is not None:
            query = query.where(incidents.c.id == id_)
        return [self._mask.incident(_incident_of(**row)) for row in self._database.read(query)]

    def ask(self, table: str, first: date, last: date, by: str) -> None:
        """Queues these days to be evaluated again."""
        insert = recomputes.insert().values(table=table, first=first, last=last, asked_by=by, asked_at=now())
        with self._database.connect(write=True) as connection:
            connection.execute(insert)
            touch(connection, table)

    def requests(self) -> list[Recompute]:
        query = sa.select(*recomputes.c["id", "table", "first", "last"]).where(recomputes.c.done_at.is_(None))
        return [Recompute(**row) for row in self._database.read(query.order_by(recomputes.c.id))]

    def answered(self, requests: Sequence[Recompute]) -> None:
        """Takes the requests off the queue."""
        ids = [request.id for request in requests]
        self._database.write(recomputes.update().where(recomputes.c.id.in_(ids)).values(done_at=now()))

    def save(
        self,
        table: str,
        changed: Sequence[Incident],
        days: Sequence[DriftDay] = (),
        profile: Mapping[str, Any] | None = None,
    ) -> None:
        """All or nothing. An incident that has no table yet is new, and gets its id here."""
        database = self._database
        with database.connect(write=True) as connection:
            for incident in changed:
                incident.closed_at = None if incident.open else incident.closed_at or now()
                if incident.table:
                    database.write(incidents.update().where(incidents.c.id == incident.id), [_row_of(incident)])
                else:
                    incident.table, incident.found_at = table, now()
                    incident.id = database.insert(incidents, _row_of(incident))
            rows = [{"table": table, **vars(record)} for record in days]
            same_day = (drift_days.c.table == table) & (drift_days.c.day == sa.bindparam("day"))
            database.write(drift_days.delete().where(same_day), rows)
            database.write(drift_days.insert(), rows)
            if profile is not None:
                database.write(drift_profiles.delete().where(drift_profiles.c.table == table))
                database.write(drift_profiles.insert().values(table=table, profile=profile))
            touch(connection, table)


def _row_of(incident: Incident) -> dict[str, Any]:
    """`last` and `status` are stored for the SQL views."""
    row = {**vars(incident), "last": incident.last, "status": incident.status}
    del row["id"], row["withdrawn"]
    return row


def _incident_of(last: date, status: str, **fields: Any) -> Incident:
    return Incident(**fields, withdrawn=status == "withdrawn")
