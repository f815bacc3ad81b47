"""The state of each partition, and whether it may be read. Nothing here writes."""
