"""Reads YAML as dbt does, to which `no` is false, `010` is 8 and `1.10` is 1.1."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, ScalarNode
from ruamel.yaml.error import YAMLError
from ruamel.yaml.resolver import VersionedResolver

from dq_assets.config.yaml_reader import read_text, read_yaml
from dq_assets.errors import DqError

# Text to dbt's PyYAML, though not to YAML 1.1; and times, which SQL reads as they are written.
_TEXT = re.compile(r"[yYnN=]|[-+]?[\d_]+[eE][-+]?\d+|[-+]?[\d_.]+[eE]\d+|\d{4}-\d.*")


class _Resolver(VersionedResolver):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        is_text = kind is ScalarNode and _TEXT.fullmatch(value)
        return self.DEFAULT_SCALAR_TAG if is_text else super().resolve(kind, value, implicit)


def read_typed(path: Path) -> Any:
    read_yaml(path, expand=False)  # For its limits and its errors, which say where.
    yaml = YAML(typ="safe", pure=True)
    yaml.Resolver, yaml.version = _Resolver, (1, 1)
    try:
        return yaml.load(read_text(path)) or {}
    except YAMLError as error:
        raise DqError(f"dbt cannot read this YAML: {getattr(error, 'problem', error)}.", path) from None


def as_text(value: Any) -> Any:
    """Each scalar as Jinja pastes it into SQL."""
    if isinstance(value, Mapping):
        return {str(key): as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_text(item) for item in value]
    return None if value is None else str(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
