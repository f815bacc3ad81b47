"""Alerts, and the outbox of their messages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, TypedDict

import sqlalchemy as sa

from dq_assets.clock import now
from dq_assets.ledger.database import Database
from dq_assets.ledger.masks import UNMASKED, Mask
from dq_assets.ledger.rows import read_time, storable, stored_time
from dq_assets.ledger.tables import alerts, outbox

Kind = Literal["red", "late", "crashed", "yellow", "drift", "blocked", "check", "warning"]
# Apprise's message types, and "close": it resolves an on-call incident, and is sent to no other service.
Tone = Literal["info", "warning", "failure", "success", "close"]


class Sighting(TypedDict):
    """When one cause of an alert was last seen, and on which partitions."""

    at: str
    days: list[str]


@dataclass
class Alert:
    """One trouble, however many days it touches."""

    subject: str  # A table, or the key of another asset.
    kind: Kind
    causes: list[str]  # Such as the names of checks.
    days: list[str]  # The partitions that still have it.
    batch: str = ""  # The backfill or command that last touched it.
    title: str = ""
    body: str = ""
    audience: list[list[str]] = field(default_factory=list)  # Each route's name, and the hash of its URL.
    opened_at: datetime = field(default_factory=now)
    touched_at: datetime = field(default_factory=now)
    closed_at: datetime | None = None
    called_off: bool = False  # The last that its audience heard was that it is over.
    sightings: dict[str, Sighting] = field(default_factory=dict)  # By cause.
    id: int | None = None


@dataclass
class Message:
    alert_id: int | None
    route: str
    url_hash: str
    tone: Tone
    title: str
    body: str
    not_before: datetime
    tries: int = 0
    last_error: str | None = None
    ended_at: datetime | None = None
    recipients: dict[str, list[str]] = field(default_factory=dict)  # A hash of each, with its status and the reason.
    destination: str | None = None  # Once tried, a hash of the on-call account that it went to, or empty.
    rejected_since: datetime | None = None
    id: int | None = None

    @property
    def is_recovery(self) -> bool:
        return self.tone in ("success", "close")


class AlertLedger:
    def __init__(self, database: Database, mask: Mask = UNMASKED) -> None:
        self._database, self._mask = database, mask

    def alerts(
        self, subject: str | None = None, only_open: bool = False, batch: str = "", limit: int | None = None
    ) -> list[Alert]:
        """The newest first. With `only_open`, also those that `batch` closed."""
        query = sa.select(alerts).order_by(alerts.c.id.desc()).limit(limit)
        query = query.where(alerts.c.subject == subject) if subject else query
        query = query.where(alerts.c.closed_at.is_(None) | (alerts.c.batch == (batch or "-"))) if only_open else query
        return [self._mask.alert(Alert(**row)) for row in self._read(query)]

    def key(self, alert_id: int | None) -> str:
        """Tells the alert from all others, also from another project's."""
        found = self._read(sa.select(alerts.c.opened_at).where(alerts.c.id == alert_id))
        return "".join(f"dq-{alert_id}-{each['opened_at']:%Y%m%d%H%M%S%f}" for each in found)

    def waiting(self, route: str | None = None) -> list[Message]:
        return self._messages(outbox.c.ended_at.is_(None), *([outbox.c.route == route] if route else []))

    def messages(self, first_alert: int) -> list[Message]:
        return self._messages(outbox.c.alert_id >= first_alert)

    def opening(self, recovery: Message) -> Message | None:
        """The message that a recovery calls off."""
        earlier = self._messages(outbox.c.alert_id == recovery.alert_id, outbox.c.id < recovery.id)
        return next((sent for sent in reversed(earlier) if sent.route == recovery.route and not sent.is_recovery), None)

    def url_hashes(self, alert_id: int | None) -> set[str]:
        """Of the routes that the alert was addressed to."""
        found = self._read(sa.select(alerts.c.audience).where(alerts.c.id == alert_id))
        return {url_hash for row in found for _, url_hash in row["audience"]}

    def save(self, records: Sequence[Alert | Message]) -> None:
        with self._database.connect(write=True) as connection:
            for record in records:
                table = alerts if isinstance(record, Alert) else outbox
                row = {
                    key: stored_time(each)
                    if isinstance(each, datetime)
                    else storable(each)
                    if isinstance(each, str)
                    else each
                    for key, each in vars(record).items()
                    if key != "id"
                }
                if record.id:
                    connection.execute(table.update().where(table.c.id == record.id).values(row))
                else:
                    key: Any = connection.execute(table.insert().values(row)).inserted_primary_key
                    record.id = key[0]

    def _messages(self, *conditions: sa.ColumnElement[bool]) -> list[Message]:
        rows = self._read(sa.select(outbox).where(*conditions).order_by(outbox.c.id))
        return [self._mask.message(Message(**row)) for row in rows]

    def _read(self, query: sa.Executable) -> list[Mapping[str, Any]]:
        """A NULL is left out, so that its field takes its default."""
        with self._database.connect() as connection:
            return [
                {
                    name: read_time(value) if isinstance(value, datetime) else value
                    for name, value in row.items()
                    if value is not None
                }
                for row in connection.execute(query).mappings()
            ]
