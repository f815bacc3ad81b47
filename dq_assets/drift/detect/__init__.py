"""Anomaly detection: series of numbers in; limits, breaches and incidents out. It reads no data."""
