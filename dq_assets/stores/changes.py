"""Tells which partitions' sources have changed since they were audited."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any

from dq_assets.errors import DqError
from dq_assets.ledger.attempts import Attempts, Partitions
from dq_assets.ledger.records import Attempt
from dq_assets.partitions import PartitionKey
from dq_assets.stores.ageing import Ageing
from dq_assets.stores.store import TableStore

if TYPE_CHECKING:
    from dq_assets.sources.source import Source

_SAVED_TOGETHER = 50  # Partitions. Comparing can read every file, so a look that is cut short keeps what it learned.


@dataclass
class Comparison:
    changed: list[PartitionKey] = field(default_factory=list)
    unreadable: list[PartitionKey] = field(default_factory=list)  # The store's own copy is no worse for that.
    # By attempt: how the source looks now, where its content for the partition is the same.
    same: dict[str, dict[str, Any]] = field(default_factory=dict)
    aged: dict[str, dict[str, Any]] = field(default_factory=dict)  # And what is left of it, where it has aged out.


class SourceChanges:
    def __init__(
        self,
        store: TableStore[Any],
        source: Source,
        ledger: Attempts,
        partitions: Partitions,
        is_edited_since: Callable[[Attempt], bool],
    ) -> None:
        self._store, self._source, self._ledger, self._partitions = store, source, ledger, partitions
        self._is_edited_since = is_edited_since
        self.ageing = Ageing(store, source, ledger, partitions)

    def compare(self, keys: Iterable[PartitionKey]) -> Comparison:
        """Writes nothing."""
        comparison, keeps_rows = Comparison(), self._store.keeps_rows
        for key in keys:
            latest = self._partitions[key].latest
            if latest.outcome == "blocked" or not self._store.scheme.covers(key):
                continue
            if not keeps_rows and latest.outcome != "missing" and self._is_edited_since(latest):
                comparison.changed.append(key)
            elif latest.signature != self._source.signature(key) and not self.is_unproven(latest):
                try:
                    self._compare_content(key, comparison)
                except DqError, OSError:
                    is_safe = keeps_rows and latest.outcome == "published"
                    (comparison.unreadable if is_safe else comparison.changed).append(key)
        return comparison

    def changed(self, keys: Iterable[PartitionKey]) -> list[PartitionKey]:
        """Also records the partitions that only seemed to change, so that their content is not compared again."""
        changed, unreadable, waiting = list[PartitionKey](), list[PartitionKey](), iter(keys)
        while chunk := list(islice(waiting, _SAVED_TOGETHER)):
            comparison = self.compare(chunk)
            self._ledger.amend(comparison.same)
            self._ledger.amend(comparison.aged)
            changed += comparison.changed
            unreadable += comparison.unreadable
        return changed or unreadable[-1:]  # One partition is enough to tell of a broken file.

    def is_unproven(self, attempt: Attempt) -> bool:
        """An audit in place by ledger format 0002, which kept too little to tell whether the data is the same."""
        return not self._store.keeps_rows and not attempt.digest and self._matches_format_0002(attempt)

    def _matches_format_0002(self, attempt: Attempt) -> bool:
        return self._source.signature(attempt.partition_key).startswith(f"{attempt.signature}.")

    def _has_same_content(self, attempt: Attempt) -> bool:
        if attempt.outcome == "error" or not self._source.exists(attempt.partition_key):
            return False
        if attempt.digest is None:
            return self._matches_format_0002(attempt)
        return attempt.digest == self._source.digest(attempt.partition_key)

    def _compare_content(self, key: PartitionKey, comparison: Comparison) -> None:
        source, ageing, keeps_rows = self._source, self.ageing, self._store.keeps_rows
        latest, version = self._partitions[key].latest, self._partitions[key].published
        remainder = version.remainder if version and keeps_rows and source.config.rolling else None
        if remainder and remainder == ageing.remainder(key):  # It has not aged any further.
            return
        is_same = self._has_same_content(latest)
        if is_same and source.has_rows(key):
            fields = {**source.identity(key), "remainder": None}
            # After a rollback, the source is the one that was rolled back from, and not that of its rows.
            if latest.restores or not keeps_rows:
                fields |= {"source_files": latest.source_files or source.file_sizes(key), "remainder": latest.remainder}
            comparison.same[latest.id] = fields
        elif keeps_rows and (source.is_gone(key) or ageing.has_only_aged(key)):
            if version and version.remainder != ageing.remainder(key):
                comparison.aged[version.id] = {"remainder": ageing.remainder(key)}
        elif not is_same and (source.has_rows(key) or latest.outcome not in ("missing", "closed")):
            comparison.changed.append(key)
