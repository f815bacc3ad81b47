"""Proposes a table file from the sample, and tries it on the history."""
