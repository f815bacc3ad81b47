"""A table's file while it is being worked out."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dq_assets.config.yaml_writer import table_text
from dq_assets.partitions import PartitionKey

Entry = Mapping[str, Any]
Suggestion = tuple[Entry, str]  # A check, with its evidence.

_ORDER = ("load", "partition", "allow_empty", "max_quarantined", "columns", "sensitive", "drift", "waivers")


@dataclass(frozen=True)
class Proposal:
    keys: Mapping[str, Any]
    notes: Mapping[str, str]  # The comment on each key, and under "" on the file.
    checks: Sequence[Suggestion]
    inferred: Mapping[str, str]  # The type of every column, whether or not it is declared.

    def with_key(self, key: str, value: Any, note: str = "") -> Proposal:
        """None removes the key."""
        return replace(self, keys={**self.keys, key: value}, notes={**self.notes, key: note})

    def with_waiver(self, checks: Sequence[str], days: Sequence[PartitionKey], reason: str) -> Proposal:
        waivers = [*(self.keys.get("waivers") or ()), {"checks": checks, "dates": days, "reason": reason}]
        return self.with_key("waivers", waivers, "Without these, some days of the history would be red. Look at them.")

    def without_waivers_of(self, checks: Collection[str]) -> Proposal:
        if not (given := self.keys.get("waivers")):
            return self
        pruned = [{**waiver, "checks": [name for name in waiver["checks"] if name not in checks]} for waiver in given]
        waivers = [waiver for waiver in pruned if waiver["checks"]]
        return self.with_key("waivers", waivers, self.notes["waivers"]) if waivers else self.with_key("waivers", None)

    def text(self) -> str:
        keys = {key: self.keys[key] for key in _ORDER if self.keys.get(key) is not None}
        # What is said of a key that is left out is said of the file.
        absent = [note for key, note in self.notes.items() if note and key not in keys]
        return table_text(keys, self.checks, {**self.notes, "": " ".join(absent)})
