"""Measures monitors by day and segment: rows in, series out. It knows nothing of limits."""
