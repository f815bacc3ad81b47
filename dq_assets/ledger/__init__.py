"""The SQL database of attempts, their results, incidents and alerts."""
