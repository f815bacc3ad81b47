"""Drift: `measure/` turns rows into series, and `detect/` turns series into limits and incidents."""
