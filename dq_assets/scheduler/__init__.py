"""Which partitions need a run, and which of those can start."""
