"""Dagster: assets, checks, runs and the UI. No other package imports it."""
