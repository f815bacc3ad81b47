"""Keeps the values of `sensitive` columns out of everything that is shown or stored beside the data."""

from dq_assets.privacy.marks import HIDDEN, Sensitive, check_spelling
from dq_assets.privacy.messages import errors_without_values, message_of

__all__ = ["HIDDEN", "Sensitive", "check_spelling", "errors_without_values", "message_of"]
