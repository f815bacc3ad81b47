"""Writes table files: from a team's data, or from another tool's rules."""
