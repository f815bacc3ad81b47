"""A table as another tool's file describes it."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dq_assets.config.project import as_name
from dq_assets.onboarding.importers.arguments import Untranslatable
from dq_assets.onboarding.importers.conditions import Entry


class ImportedRule(NamedTuple):
    """One rule of the other tool. Its checks are carried over together, or not at all."""

    label: str
    checks: list[Entry]
    name: str | None = None  # If its author gave it one.


@dataclass
class Draft:
    name: str
    keys: dict[str, Any] = field(default_factory=dict)
    rules: list[ImportedRule] = field(default_factory=list)
    left: list[tuple[str, str]] = field(default_factory=list)  # What is not carried over, and why.

    def add(self, label: str, checks: list[Entry], name: str | None = None) -> None:
        self.rules.append(ImportedRule(label, checks, name))

    def skip(self, label: str, why: str) -> None:
        self.left.append((label, why))

    @contextmanager
    def attempt(self, label: str) -> Iterator[None]:
        try:
            yield
        except Untranslatable as error:
            self.skip(label, str(error))

    def skip_rest(self, unread: Mapping[str, Any], harmless: Collection[str], holder: str) -> None:
        """Lists the keys that were not taken, but for those that are known to change no result."""
        for key, value in without(unread, harmless).items():
            if value not in (None, [], {}):
                self.skip(f"{key} of {holder}", f"`{key}` has no translation.")


def without(given: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
    return {key: value for key, value in given.items() if key not in keys}


def is_set(value: Any) -> bool:
    return str(value).lower() in ("true", "yes", "on", "1")


def table_name(schema: str, table: str) -> str:
    return f"{as_name(schema)}.{as_name(table)}"
