"""Runs checks on rows, for a table's run or for data that is in no project."""
