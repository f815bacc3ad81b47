"""The published tables, as Delta Lake."""
