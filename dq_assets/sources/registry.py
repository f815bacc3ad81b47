"""Picks the source for a table's `load:` or `external:`. Each is imported only when a table needs it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from dq_assets.engines.engine import Engine
from dq_assets.partitions import PartitionKey
from dq_assets.sources.spec import SourceSpec

if TYPE_CHECKING:
    from dq_assets.sources.source import Source


def source_type(spec: SourceSpec) -> type[Source]:
    if spec.config.url:
        from dq_assets.sources.databases.source import DatabaseSource

        return DatabaseSource
    from dq_assets.sources.files import FileSource

    return FileSource


def open_source(
    engine: Engine, spec: SourceSpec, keys: Sequence[PartitionKey] = (), timeout: float | None = None
) -> Source:
    return source_type(spec)(engine, spec, keys, timeout)
