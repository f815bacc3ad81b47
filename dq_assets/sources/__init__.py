"""Reads outside data. One reader serves project tables and the commands that need no project."""
