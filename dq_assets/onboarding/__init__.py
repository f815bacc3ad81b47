"""Writes table files: from a team's data (`onboard`: `sample`, then `suggest`), or from another tool's rules."""
