"""Reads YAML into dicts and lists that remember their lines.

Scalars stay as they were typed, and the models convert them. So `NO`, `0755` and `1.10` are never changed
on their way to a list of allowed values.
"""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, ScalarNode, SequenceNode
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from dq_assets import redaction
from dq_assets.errors import DqError

MAX_BYTES = 2_000_000
MAX_DEPTH = 30
MAX_VALUES = 200_000  # Counted with aliases expanded.
_VARIABLE = re.compile(r"\$\{(\w+)\}")


class Entries(dict[str, Any]):
    """A YAML mapping, with `file:line` of itself and of each key."""

    def __init__(self, keys: Mapping[str, Any], location: str, locations: dict[Any, str]) -> None:
        super().__init__(keys)
        self.location, self.locations = location, locations

    @classmethod
    def like(cls, original: Mapping[str, Any], keys: Mapping[str, Any]) -> Entries:
        """Other keys, at the original's location if it has one."""
        return cls(keys, getattr(original, "location", ""), getattr(original, "locations", {}))


class Items(list[Any]):
    """A YAML list, with `file:line` of itself and of each item."""

    location: str
    locations: dict[Any, str]


def read_text(path: Path, named_at: object = None) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise DqError(f"The file is over the limit of {MAX_BYTES:,} bytes. Split it.", path)
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise DqError("The file is not UTF-8 text. Save it with the encoding UTF-8.", path) from None
    except OSError as error:
        raise DqError(f"Cannot read {path}: {error.strerror}.", named_at) from None


def read_yaml(path: Path, expand: bool | Collection[str] = True) -> Any:
    """`expand` fills in `${NAME}` from the environment: everywhere, nowhere, or under these top-level keys."""
    text = read_text(path)
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = 2 * MAX_DEPTH  # Its scanner is slow on deep nesting. Short of this, `_Reader` says where.
    try:
        root = yaml.compose(text)
    except MaxDepthExceededError:
        raise DqError(f"The YAML is nested more than {MAX_DEPTH} deep.", path) from None
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "Indent with spaces, not tabs." if "\\t" in str(error.problem) else "Check indentation and quotes."
        hint = "The file holds no-break spaces, as pasted text can. Retype them." if "\xa0" in text else hint
        raise DqError(f"This is not valid YAML: {error.problem}. {hint}", f"{path}:{line}") from None
    except YAMLError:
        raise DqError("This is not valid YAML: it holds control characters. Save it as UTF-8 text.", path) from None
    content = _Reader(path, expand).value(root, 0) if root is not None else None
    return Entries({}, str(path), {}) if content is None else content


def where(raw: Any, *keys: object) -> str | None:
    """`file:line` of the deepest of these keys that the YAML has."""
    location: str | None = getattr(raw, "location", None)
    for key in keys:
        if key in getattr(raw, "locations", ()):
            location, raw = raw.locations[key], raw[key]
    return location


class _Reader:
    def __init__(self, path: Path, expand: bool | Collection[str]) -> None:
        self.path, self.expand = path, expand is True
        self.expanded_keys = () if isinstance(expand, bool) else expand
        self.values = 0

    def location(self, node: Any) -> str:
        return f"{self.path}:{node.start_mark.line + 1}"

    def value(self, node: Any, depth: int) -> Any:
        self.values += 1
        if depth > MAX_DEPTH or self.values > MAX_VALUES:
            raise DqError(f"The YAML is over the limit of {MAX_DEPTH} levels or {MAX_VALUES:,} values.", self.path)
        if isinstance(node, ScalarNode):
            return None if str(node.tag).endswith(":null") else self.expanded(node)
        if isinstance(node, SequenceNode):
            items = Items(self.value(item, depth + 1) for item in node.value)
            items.location, items.locations = self.location(node), dict(enumerate(map(self.location, node.value)))
            return items
        return self.entries(node, depth)

    def entries(self, node: MappingNode, depth: int) -> Entries:
        entries, inherited = Entries({}, self.location(node), {}), []
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise DqError("A key must be a name. Put quotes around text that holds `{` or `[`.", self.location(key))
            if key.value in entries:
                first = entries.locations[key.value]
                raise DqError(f"`{key.value}` is given twice, first at {first}.", self.location(key))
            if self.expanded_keys and not depth:
                self.expand = key.value in self.expanded_keys
            parsed = self.value(value, depth + 1)
            if key.value == "<<":
                inherited += parsed if isinstance(parsed, Items) else [parsed]
            else:
                entries[key.value], entries.locations[key.value] = parsed, self.location(key)
        for parent in inherited:
            if not isinstance(parent, Entries):
                raise DqError("`<<` takes a mapping, or a list of mappings.", entries.location)
            for name in parent.keys() - entries.keys():
                entries[name], entries.locations[name] = parent[name], parent.locations[name]
        return entries

    def expanded(self, node: ScalarNode) -> str:
        def from_environment(match: re.Match[str]) -> str:
            if match[1] not in os.environ:
                raise DqError(f"The environment variable {match[1]} is not set. Export it.", self.location(node))
            return os.environ[match[1]]

        # JSON escapes an emoji as two surrogates, which ruamel leaves apart.
        node.value = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if not self.expand or "${" not in node.value:
            return str(node.value)
        text = _VARIABLE.sub(from_environment, node.value)
        for name in _VARIABLE.findall(node.value):
            redaction.remember(name, node.value, text)
        return text
