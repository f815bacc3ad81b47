"""One reader for each file or table format."""
