"""Drift: series of numbers in, limits and verdicts out. Nothing here reads data."""
