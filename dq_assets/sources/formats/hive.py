"""Hive's `key=value` folders as columns. A column of the files themselves is never replaced."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from dq_assets.sources.raw import Notation, RawRows, key_of
from dq_assets.sql import trees, types
from dq_assets.sql.types import TEXT, Schema

Keys = tuple[tuple[str, str], ...]


def keys_of(file: Path, root: Path) -> Keys:
    pairs = (part.partition("=") for part in file.parts[len(root.parts) : -1])
    return tuple((unquote(key), unquote(value)) for key, equals, value in pairs if equals and key)


def engine_can_read(keys: Sequence[Keys], root: Path, schema: Schema) -> bool:
    """Whether the engine would read these files' keys as we do, so that it can skip files by them.

    It takes every `key=value` of the whole path, lets them replace the files' columns, and reads `null` as NULL.
    """
    [names, *others] = {tuple(key for key, _ in pairs) for pairs in keys}
    is_new = not any(name in schema for name in names) and types.repeated(names) is None
    is_null = any(value.lower() in ("null", "") for pairs in keys for _, value in pairs)
    return is_new and not others and not is_null and "=" not in str(root)


def notations_of(keys: Iterable[str]) -> dict[str, Notation]:
    """A program printed them, so `1.10` was not the number 1.1."""
    return {key_of(key): "mixed" for key in keys}


def with_keys(raw: RawRows, keys: Keys) -> RawRows:
    added = {key: value for key, value in keys if key not in raw.relation.schema}
    if not added:
        return raw
    null_if_default = "NULLIF(:value, '__HIVE_DEFAULT_PARTITION__')"
    columns = {key: (trees.template(null_if_default, value=value), TEXT) for key, value in added.items()}
    return replace(raw, relation=raw.relation.with_columns(columns), untyped={**raw.untyped, **notations_of(added)})
