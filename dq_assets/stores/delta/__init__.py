"""The lake: each table is a Delta table."""
