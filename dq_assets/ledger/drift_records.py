"""To be deleted: import these from `records`."""

from dq_assets.ledger.records import BreachInterval, DriftDay, Feedback, Incident

__all__ = ["BreachInterval", "DriftDay", "Feedback", "Incident"]
