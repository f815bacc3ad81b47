"""Finds the attempts whose process has died."""

from dq_assets.clock import now
from dq_assets.ledger.records import Attempt
from dq_assets.project.project import Project

_STOPPED = "The run was stopped before it ended. Nothing was published."


def abandoned(project: Project, table: str | None = None) -> list[Attempt]:
    """As they will be recorded, unless they had committed."""
    running = [attempt for attempt in project.attempts.unreported(table) if attempt.outcome == "running"]
    dead = project.database.released(attempt.lease for attempt in running)
    return [_interrupted(attempt) for attempt in running if attempt.lease in dead]


def _interrupted(attempt: Attempt) -> Attempt:
    identity = attempt.table, attempt.partition_key, attempt.run, attempt.lease, attempt.id, attempt.started
    return Attempt(*identity, ended=now(), outcome="interrupted", message=_STOPPED)
