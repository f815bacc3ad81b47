"""Which days need to be run, and which of those can start."""
