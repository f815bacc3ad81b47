"""Where a table's published rows are: in the lake, or at its own source."""
