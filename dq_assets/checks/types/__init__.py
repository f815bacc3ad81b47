"""Importing a module here registers its check types."""

from dq_assets.checks.types import aggregates, custom, keys, size, values

__all__ = ["aggregates", "custom", "keys", "size", "values"]
