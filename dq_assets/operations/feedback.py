"""A project's incidents, and what people say of them."""

from typing import cast, get_args

from dq_assets.alerts.triggers.quality import announce_incidents
from dq_assets.errors import DqError, did_you_mean
from dq_assets.ledger.drift_records import Feedback, Incident
from dq_assets.project.project import Project
from dq_assets.status.drift import STATISTICS

_EFFECTS = {
    "real": "Its days are left out of training. It stays open until the data is mended.",
    "expected": "The new level is accepted from the next day on.",
    "false-alarm": "The limits of its series are widened from the next day on.",
}


def effect(incident: Incident) -> str:
    over = incident.feedback == "expected" and not any(each.lasting for each in incident.spells)
    return (
        "It was over, so there is no new level; its days are left out of training."
        if over
        else _EFFECTS[str(incident.feedback)]
    )


def incident(project: Project, id_: int) -> Incident:
    if not (found := project.drift.incidents(id_=id_) if 0 < id_ < 2**31 else []):
        raise DqError(f"There is no incident {id_}. `dq incidents` lists them.")
    return found[0]


def give_feedback(project: Project, id_: int, feedback: str, user: str) -> Incident:
    if (said := feedback.lower().replace("_", "-")) not in get_args(Feedback):
        raise DqError(f"`{feedback}` is not a kind of feedback. {did_you_mean(feedback, get_args(Feedback))}")
    table = incident(project, id_).table
    with project.database.lock(table + STATISTICS):  # A run would save the incident as it had read it.
        found = incident(project, id_)
        found.feedback, found.feedback_by = cast(Feedback, said), user
        for spell in found.spells:
            spell.lasting = said == "expected" and (spell.lasting or spell.ended is None)
        with project.database.connect(write=True):
            project.drift.save(table, [found])
            if table in project.tables:
                announce_incidents(project, project.tables[table], [], [found])
    return found
