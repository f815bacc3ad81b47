"""The SQL database of attempts, their results, and incidents."""
