"""A project's incidents, and what people say of them."""

from typing import cast, get_args

from dq_assets.errors import DqError, nearest
from dq_assets.ledger.drift_records import Feedback, Incident
from dq_assets.pipeline.following.due import STATISTICS
from dq_assets.pipeline.project import Project

EFFECTS = {
    "real": "Its days are left out of training. It stays open until the data is mended.",
    "expected": "The new level is accepted from the next day on.",
    "false-alarm": "The limits of its series are widened from the next day on.",
}


def incident(project: Project, id_: int) -> Incident:
    if not (found := project.drift.incidents(id_=id_) if 0 < id_ < 2**31 else []):
        raise DqError(f"There is no incident {id_}. `dq incidents` lists them.")
    return found[0]


def give_feedback(project: Project, id_: int, feedback: str, user: str) -> Incident:
    if (said := feedback.lower().replace("_", "-")) not in get_args(Feedback):
        raise DqError(f"`{feedback}` is not a kind of feedback. {nearest(feedback, get_args(Feedback))}")
    table = incident(project, id_).table
    with project.database.lock(table + STATISTICS):  # A run would save the incident as it had read it.
        found = incident(project, id_)
        found.feedback, found.feedback_by = cast(Feedback, said), user
        project.drift.save(table, [found])
    return found
