"""The SQL database of attempts and their results."""
