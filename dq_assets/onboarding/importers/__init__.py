"""`dq import`: table files from another tool's rules, with a list of all that could not be carried over."""

from dq_assets.onboarding.importers.tables import import_rules

__all__ = ["import_rules"]
