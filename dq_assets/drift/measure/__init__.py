"""Drift on real data: measures a table's or a file's days, has them judged, and keeps the results."""
