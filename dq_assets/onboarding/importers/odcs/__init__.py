"""Open Data Contract Standard files, of version 3."""
