"""Alerts, and the outbox of their messages."""

from collections.abc import Sequence

import sqlalchemy as sa

from dq_assets.ledger.database import Database
from dq_assets.ledger.masks import UNMASKED, Mask
from dq_assets.ledger.records import Alert, Message
from dq_assets.ledger.tables import alerts, outbox


class AlertLedger:
    def __init__(self, database: Database, mask: Mask = UNMASKED) -> None:
        self._database, self._mask = database, mask

    def alerts(
        self, subject: str | None = None, only_open: bool = False, invocation: str = "", limit: int | None = None
    ) -> list[Alert]:
        """The newest first. With `only_open`, also those that `invocation` closed."""
        query = sa.select(alerts).order_by(alerts.c.id.desc()).limit(limit)
        if subject:
            query = query.where(alerts.c.subject == subject)
        if only_open:
            query = query.where(
                alerts.c.closed_at.is_(None) | (alerts.c.invocation == invocation if invocation else sa.false())
            )
        return [self._mask.alert(Alert(**row)) for row in self._database.read(query)]

    def key(self, alert_id: int | None) -> str:
        """Identifies the alert among all others, also among another project's."""
        opened = self._database.read_column(sa.select(alerts.c.opened_at).where(alerts.c.id == alert_id))
        return f"dq-{alert_id}-{opened[0]:%Y%m%d%H%M%S%f}" if opened else ""

    def waiting(self, route: str | None = None) -> list[Message]:
        """The messages that are neither sent nor given up."""
        return self._messages(outbox.c.ended_at.is_(None), outbox.c.route == route if route else sa.true())

    def messages(self, first_alert: int) -> list[Message]:
        return self._messages(outbox.c.alert_id >= first_alert)

    def opening(self, recovery: Message) -> Message | None:
        """The message that a recovery resolves."""
        earlier = self._messages(outbox.c.alert_id == recovery.alert_id, outbox.c.id < recovery.id)
        return next((sent for sent in reversed(earlier) if sent.route == recovery.route and not sent.is_recovery), None)

    def url_hashes(self, alert_id: int | None) -> set[str]:
        """The hashes of the routes that the alert was addressed to."""
        audiences = self._database.read_column(sa.select(alerts.c.audience).where(alerts.c.id == alert_id))
        return {url_hash for audience in audiences for _, url_hash in audience}

    def save(self, records: Sequence[Alert | Message]) -> None:
        """All or nothing. A new record gets its id here."""
        with self._database.connect(write=True):
            for record in records:
                table = alerts if isinstance(record, Alert) else outbox
                row = {name: value for name, value in vars(record).items() if name != "id"}
                if record.id:
                    self._database.write(table.update().where(table.c.id == record.id), [row])
                else:
                    record.id = self._database.insert(table, row)

    def _messages(self, *conditions: sa.ColumnElement[bool]) -> list[Message]:
        rows = self._database.read(sa.select(outbox).where(*conditions).order_by(outbox.c.id))
        return [self._mask.message(Message(**row)) for row in rows]
