"""Reads a table or a query from a SQL database."""
