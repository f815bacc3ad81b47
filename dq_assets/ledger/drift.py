"""Which days have been measured and judged, what is known of each table's columns, and the incidents."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple
from datetime import date
from typing import Any

import sqlalchemy as sa

from dq_assets.clock import now
from dq_assets.ledger.database import Database
from dq_assets.ledger.drift_records import BreachInterval, DriftDay, Incident, Recompute
from dq_assets.ledger.marks import touch
from dq_assets.ledger.masks import UNMASKED, Mask
from dq_assets.ledger.rows import read_time, storable, stored_time
from dq_assets.ledger.tables import drift_days, drift_profiles, incidents, recomputes
from dq_assets.partitions import parse_key
from dq_assets.results import plain


class DriftLedger:
    def __init__(self, database: Database, mask: Mask = UNMASKED) -> None:
        self._database, self._mask = database, mask

    def days(self, table: str, first: date | None = None, last: date | None = None) -> dict[date, DriftDay]:
        query = sa.select(drift_days).where(drift_days.c.table_name == table).order_by(drift_days.c.day)
        query = query.where(drift_days.c.day.between(first or date.min, last or date.max))
        with self._database.connect() as connection:
            days = [DriftDay(*row[1:-1], notes=tuple(row[-1])) for row in connection.execute(query)]  # type: ignore[misc]
        return {day.day: self._mask.drift_day(table, day) for day in days}

    def profile(self, table: str) -> dict[str, list[Any]]:
        with self._database.connect() as connection:
            return (
                connection.scalar(sa.select(drift_profiles.c.glimpses).where(drift_profiles.c.table_name == table))
                or {}
            )

    def incidents(self, table: str | None = None, id_: int | None = None) -> list[Incident]:
        query = sa.select(incidents).order_by(incidents.c.id)
        query = query.where(incidents.c.table_name == table) if table else query
        with self._database.connect() as connection:
            rows = connection.execute(query if id_ is None else query.where(incidents.c.id == id_)).mappings().all()
        return [self._mask.incident(_incident_of(row)) for row in rows]

    def ask(self, table: str, first: date, last: date, by: str) -> None:
        """Queues these days to be judged again."""
        row = {
            "table_name": table,
            "first_day": first,
            "last_day": last,
            "asked_by": by,
            "asked_at": stored_time(now()),
        }
        with self._database.connect(write=True) as connection:
            connection.execute(recomputes.insert().values(row))
            touch(connection, table)

    def requests(self) -> list[Recompute]:
        query = sa.select(*recomputes.c[:4]).where(recomputes.c.done_at.is_(None)).order_by(recomputes.c.id)
        with self._database.connect() as connection:
            return [Recompute(*row) for row in connection.execute(query)]

    def answered(self, requests: Sequence[Recompute]) -> None:
        done = recomputes.update().where(recomputes.c.id.in_([each.id for each in requests]))
        with self._database.connect(write=True) as connection:
            connection.execute(done.values(done_at=stored_time(now())))

    def save(
        self,
        table: str,
        changed: Sequence[Incident],
        days: Sequence[DriftDay] = (),
        profile: Mapping[str, Any] | None = None,
    ) -> None:
        """All or nothing. An incident that has no table yet is new, and gets its id here."""
        with self._database.connect(write=True) as connection:
            for incident in changed:
                incident.closed_at = None if incident.open else incident.closed_at or now()
                if incident.table:
                    connection.execute(incidents.update().where(incidents.c.id == incident.id).values(_row(incident)))
                else:
                    incident.table, incident.found_at = table, now()
                    key: Any = connection.execute(incidents.insert().values(_row(incident))).inserted_primary_key
                    incident.id = key[0]
            if days:
                same = (drift_days.c.table_name == table) & (drift_days.c.day == sa.bindparam("key"))
                connection.execute(drift_days.delete().where(same), [{"key": each.day} for each in days])
                connection.execute(
                    drift_days.insert(),
                    [dict(zip(drift_days.c.keys(), (table, *astuple(each)), strict=True)) for each in days],
                )
            if profile is not None:
                connection.execute(drift_profiles.delete().where(drift_profiles.c.table_name == table))
                connection.execute(drift_profiles.insert().values(table_name=table, glimpses=profile))
            touch(connection, table)


def _row(incident: Incident) -> dict[str, Any]:
    return {
        "table_name": incident.table,
        "first_day": incident.first,
        "last_day": incident.last,
        "status": incident.status,
        "sentence": storable(incident.sentence),
        "series": list(incident.series),
        "spells": [plain(vars(each)) for each in incident.spells],
        "found_at": stored_time(incident.found_at),
        "closed_at": stored_time(incident.closed_at),
        "feedback": incident.feedback,
        "feedback_by": incident.feedback_by,
    }


def _incident_of(row: Mapping[Any, Any]) -> Incident:
    spells = [
        BreachInterval(
            tuple(each["series"]),
            date.fromisoformat(each["first"]),
            date.fromisoformat(each["last"]),
            float(each["value"]),
            float(each["expected"]),
            [list(map(float, weekday)) for weekday in each["held"]],
            parse_key(each["ended"]),
            each["lasting"],
        )
        for each in row["spells"]
    ]
    times = read_time(row["found_at"]), read_time(row["closed_at"])
    lead, withdrawn = tuple(row["series"]), row["status"] == "withdrawn"
    return Incident(
        row["id"],
        row["first_day"],
        lead,
        row["sentence"],
        spells,
        row["table_name"],
        *times,
        withdrawn,
        row["feedback"],
        row["feedback_by"],
    )
