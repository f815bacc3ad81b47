"""What people do about drift: give feedback on an incident, or ask for days to be evaluated again."""

from datetime import date
from typing import cast, get_args

from dq_assets.alerts.triggers.quality import alert_on_incidents
from dq_assets.errors import DqError, did_you_mean
from dq_assets.ledger.records import Feedback, Incident
from dq_assets.project.drift import STATISTICS
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.status.drift import published_days

_EFFECTS = {
    "real": "Its days are left out of training. It stays open until the data is fixed.",
    "expected": "The new level is accepted from the next day on.",
    "false-alarm": "The limits of its series are widened from the next day on.",
}


def effect(incident: Incident) -> str:
    over = incident.feedback == "expected" and not any(interval.lasting for interval in incident.intervals)
    return (
        "It was over, so there is no new level; its days are left out of training."
        if over
        else _EFFECTS[str(incident.feedback)]
    )


def incident(project: Project, id_: int) -> Incident:
    if not (matches := project.drift.incidents(id_=id_) if 0 < id_ < 2**31 else []):
        raise DqError(f"There is no incident {id_}. `dq incidents` lists them.")
    return matches[0]


def give_feedback(project: Project, id_: int, feedback: str, user: str) -> Incident:
    if (kind := feedback.lower().replace("_", "-")) not in get_args(Feedback):
        raise DqError(f"`{feedback}` is not a kind of feedback. {did_you_mean(feedback, get_args(Feedback))}")
    table = incident(project, id_).table
    with project.database.lock(table + STATISTICS):  # A run would save the incident as it had read it.
        updated = incident(project, id_)
        updated.feedback, updated.feedback_by = cast(Feedback, kind), user
        for interval in updated.intervals:
            interval.lasting = kind == "expected" and (interval.lasting or interval.ended is None)
        with project.database.connect(write=True):
            project.drift.save(table, [updated])
            if table in project.tables:
                alert_on_incidents(project, project.tables[table], [], [updated])
    return updated


def recompute(project: Project, table: Table, first: date | None, last: date | None, user: str) -> list[date]:
    """Queues the published days in this span, and returns them."""
    if not table.file.drift:
        raise DqError(f"{table.name} has no `drift:`, so there is nothing to recompute.", table.path)
    days = sorted(day for day in published_days(project, table) if (first or date.min) <= day <= (last or date.max))
    if not days:
        raise DqError(f"{table.name} has no published day in that span. `dq status {table.name}` shows its days.")
    project.drift.ask(table.name, days[0], days[-1], user)
    return days
