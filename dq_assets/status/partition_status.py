"""One partition's status, as people and programs are told it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dq_assets.ledger.records import Attempt, Blocker, Incident
from dq_assets.results import Light, plain
from dq_assets.status.state import State


@dataclass(frozen=True)
class PartitionStatus:
    latest: Attempt
    state: State
    published: Attempt | None = None
    cause: str = ""  # Why it is in this state, where its latest attempt does not say.
    blockers: Sequence[Blocker] = ()
    stale_inputs: tuple[str, ...] = ()  # What has changed since the published version read it.
    predates: str = ""  # What has been edited since it was published, such as "its checks".
    incidents: tuple[Incident, ...] = ()  # Drift on this day that no one has accepted.
    next_: str = ""  # The command that builds it, if it waits for one.
    may_be_audited: bool = False  # `dq audit` would say something new of its rows in the lake.

    @property
    def light(self) -> Light | None:
        """Of its latest attempt, unless something has overruled that since."""
        return "red" if self.state == "red" else self.latest.light if self.is_published else None

    @property
    def is_published(self) -> bool:
        return self.state in ("green", "yellow", "stale", "partial", "late") and self.published == self.latest

    @property
    def reason(self) -> str:
        if self.cause:
            return self.cause
        latest = self.latest
        notes = [
            latest.message or ", ".join(latest.findings),
            f"{latest.quarantined:,} quarantined" if latest.quarantined else "",
            "" if not self.is_published else "rolled back" if latest.restores else "waived" if latest.waived else "",
            f"left out: {', '.join(latest.left_out)}" if latest.left_out else "",
            f"predates a change to {self.predates}" if self.predates else "",
            *(f"drift, incident {incident.id}" for incident in self.incidents),
        ]
        return "; ".join(filter(None, notes))

    def to_dict(self) -> dict[str, Any]:
        latest, old = self.latest, self.published
        version = old and {
            "attempt": old.id,
            "version": old.version,
            "light": old.light,
            "rows": old.rows,
            "at": old.ended,
        }
        fields: dict[str, Any] = {
            "table": latest.table,
            "partition": latest.partition_key,
            "state": self.state,
            "light": self.light,
            "published": self.is_published,
            "waived": latest.waived and self.is_published,
            "incidents": [incident.id for incident in self.incidents],
            "late": self.state == "late",
            "rolled_back": latest.restores is not None,
            "outdated": bool(self.predates),
            "rows": latest.rows,
            "bytes": latest.bytes,
            "quarantined": latest.quarantined,
            "left_out": latest.left_out,
            "failed_checks": latest.findings,
            "reason": self.reason,
            "next": self.next_ or None,
            "attempt": latest.id or None,
            "run_id": latest.run.id or None,
            "ended": latest.ended,
            "staging": latest.staging,
            "published_version": version,
        }
        if self.blockers:
            fields["blocked_by"] = [
                {"table": blocker.table, "partition": blocker.partition_key} for blocker in self.blockers
            ]
        if self.stale_inputs:
            fields["stale_inputs"] = self.stale_inputs
        return dict(plain(fields))
