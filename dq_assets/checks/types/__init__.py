"""Importing a module here registers its check types."""

from dq_assets.checks.types import aggregates, comparisons, custom, freshness, keys, schema, size, text, values

__all__ = ["aggregates", "comparisons", "custom", "freshness", "keys", "schema", "size", "text", "values"]
