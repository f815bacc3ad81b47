"""Reads the data to onboard: its files, its settings, and the day of each row."""
