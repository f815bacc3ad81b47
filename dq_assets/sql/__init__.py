"""SQL as data: column types, query trees, relations, and the SQL that users write."""
