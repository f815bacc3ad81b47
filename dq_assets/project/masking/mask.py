"""Masks a project's records as they are read, for the tables whose newest marks have not been erased yet."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from dq_assets.ledger.attempts import Attempts
from dq_assets.ledger.database import Database
from dq_assets.ledger.drift import DriftLedger
from dq_assets.ledger.erasure import stored_attempts, subject_and_kind
from dq_assets.ledger.masks import Mask
from dq_assets.ledger.properties import read_properties
from dq_assets.ledger.records import Alert, Attempt, DriftDay, Incident, Message
from dq_assets.project.drift import DriftFingerprint
from dq_assets.project.masking.alerts import AlertMask
from dq_assets.project.masking.attempts import masked_attempt
from dq_assets.project.masking.series import HiddenSeries
from dq_assets.project.table import Table

_FRESH_FOR = 2  # Seconds after which the portal notices that another process has erased.


def erased_property(table: str) -> str:
    """The property that holds the key of the marks under which the table was last erased."""
    return f"erased {table}"


class TableMask:
    """One table's records under its present marks."""

    def __init__(self, database: Database, table: Table) -> None:
        self._database, self._table = database, table

    def attempt(self, attempt: Attempt) -> Attempt:
        if attempt.outcome == "published" and not attempt.results:
            return attempt
        return masked_attempt(self._table, attempt, self._published_columns)

    @cached_property
    def series(self) -> HiddenSeries:
        fingerprint = DriftFingerprint.of(self._table) if self._table.file.drift else None
        days = DriftLedger(self._database).days(self._table.name).values()
        return HiddenSeries(
            self._table, {day.day for day in days if not (fingerprint and fingerprint.has_values_of(day))}
        )

    @cached_property
    def alerts(self) -> AlertMask:
        messages, incidents = {}, DriftLedger(self._database).incidents(self._table.name)
        for old in stored_attempts(self._database, self._table.name, only_failed=True):
            new = self.attempt(old)
            messages[old.message] = new.message
            messages |= {one.message: other.message for one, other in zip(old.results, new.results, strict=True)}
        sentences = {incident.id: self.incident(incident).sentence for incident in incidents}
        messages |= {incident.sentence: sentences[incident.id] for incident in incidents}
        return AlertMask({old: new for old, new in messages.items() if old and old != new}, sentences)

    def incident(self, incident: Incident) -> Incident:
        return self.series.incident(incident) if self._table.sensitive.hides_any else incident

    @cached_property
    def _published_columns(self) -> list[str]:
        attempts = Attempts(self._database)
        ids = attempts.published_ids(self._table.name) if self._table.file.source else {}
        return [name for attempt in attempts.get(sorted(ids.values())[-1:]) for name in attempt.schema]


class ProjectMask(Mask):
    def __init__(self, database: Database, sensitive_tables: Sequence[Table]) -> None:
        self._database, self._tables = database, sensitive_tables
        self._pending: dict[str, TableMask] | None = None
        self._read_at = 0.0

    def pending(self, table: str) -> TableMask | None:
        """The table's mask, unless it needs none."""
        return self._all_pending().get(table)

    def refresh(self) -> None:
        self._pending = None

    def attempt(self, attempt: Attempt) -> Attempt:
        return mask.attempt(attempt) if (mask := self.pending(attempt.table)) else attempt

    def alert(self, alert: Alert) -> Alert:
        title, body = self._texts(alert.subject, alert.kind, alert.title, alert.body)
        return replace(alert, title=title, body=body)

    def message(self, message: Message) -> Message:
        if not self._all_pending():
            return message
        subject, kind = subject_and_kind(self._database, message.alert_id)
        title, body = self._texts(
            subject, "resolved" if message.tone == "success" else kind, message.title, message.body
        )
        return replace(message, title=title, body=body)

    def incident(self, incident: Incident) -> Incident:
        return mask.incident(incident) if (mask := self.pending(incident.table)) else incident

    def drift_day(self, table: str, day: DriftDay) -> DriftDay:
        return mask.series.day(day) if day.notes and (mask := self.pending(table)) else day

    def _texts(self, subject: str, kind: str, title: str, body: str) -> tuple[str, str]:
        mask = self.pending(subject.partition("__")[0])  # A drift asset's alerts count as its table's.
        return mask.alerts(kind, title, body) if mask else (title, body)

    def _all_pending(self) -> dict[str, TableMask]:
        pending = self._pending
        if pending is None or (pending and time.monotonic() - self._read_at > _FRESH_FOR):
            properties = read_properties(self._database) if self._tables else {}
            self._pending = pending = {
                table.name: (pending or {}).get(table.name) or TableMask(self._database, table)
                for table in self._tables
                if properties.get(erased_property(table.name)) != table.sensitive.key
            }
            self._read_at = time.monotonic()
        return pending
