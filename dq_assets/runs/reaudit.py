"""Rows that a store has already, to be audited again: after a rollback, in place, or once their source has aged."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dq_assets.ledger.records import Attempt
from dq_assets.partitions import PartitionRef
from dq_assets.project.table import Table
from dq_assets.stores.records import KeptRows

_OF_ROWS = ("accepted", "restores", "source_files", "remainder", "styles", "left_out")


@dataclass(frozen=True)
class Reaudit:
    kept: KeptRows
    latest: Attempt  # At the partition. For a rollback, the one that it is rolled back from.
    is_rollback: bool = False

    def fields(self, table: Table, input_versions: Mapping[PartitionRef, str]) -> dict[str, Any]:
        """Of the new attempt. What made the rows is as it was; the checks, and what they compare with, are today's."""

        def feeds(read: PartitionRef) -> bool:
            return table.inputs[read.table].feeds if read.table in table.inputs else not table.source

        version = self.kept.version or self.latest
        # After a rollback, only a source or an input that differs from the latest one is a correction.
        seen = self.latest if self.is_rollback else version
        fresh = table.new_attempt(version.partition_key, version.run)
        built_from = {read: id_ for read, id_ in version.inputs.items() if feeds(read)}
        fields = {
            **{name: getattr(version, name) for name in _OF_ROWS},
            "inputs": built_from | {read: id_ for read, id_ in input_versions.items() if not feeds(read)},
            "signature": seen.signature,
            "digest": seen.digest,
            "partition_column": version.partition_column or fresh.partition_column,
            "partition_zone": version.partition_zone or fresh.partition_zone,
            "fingerprint": fresh.fingerprint._replace(rows=seen.fingerprint.rows or table.fingerprint.rows),
        }
        if version.partition_key is None:
            fields["partial"] = version.partial
        if self.is_rollback:
            fields["restores"] = version.restores or version.id
            fields["accepted"] = seen.inputs if seen.accepted is None else seen.accepted
        return fields
