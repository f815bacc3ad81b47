"""Turns what happened to a project's tables into alerts, and sends them."""
