"""To be deleted: import `store_summaries` from `runs.summaries`."""

from dq_assets.runs.summaries import store_summaries as store_outlines

__all__ = ["store_outlines"]
