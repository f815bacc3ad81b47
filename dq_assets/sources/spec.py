"""What a source needs to know of its table."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from dq_assets.config.source import SourceConfig
from dq_assets.config.table import TableFile
from dq_assets.partitions import PartitionScheme


@dataclass(frozen=True)
class SourceSpec:
    config: SourceConfig
    file: TableFile
    scheme: PartitionScheme
    root: Path  # Relative paths start here.
    storage_options: Mapping[str, str] = field(repr=False)
    is_copied: bool  # Its rows are kept elsewhere once they are published.

    @property
    def partition_column(self) -> str | None:
        return self.file.partition.column if self.file.partition else None

    @property
    def is_shared(self) -> bool:
        """All partitions are in the same files or table."""
        return bool(self.file.partition) and not self.config.by_day

    @property
    def keeps_stray_rows(self) -> bool:
        """Rows of no partition, or of another, are left for a check to find."""
        return bool(self.file.partition and self.file.partition.outside != "filter")

    def partitioned_by(self, column: str | None, timezone: str) -> SourceSpec:
        assert self.file.partition
        partition = self.file.partition.model_copy(update={"column": column})
        scheme = replace(self.scheme, timezone=timezone)
        return replace(self, file=self.file.model_copy(update={"partition": partition}), scheme=scheme)
