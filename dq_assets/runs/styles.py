"""The decimal marks and orders of dates that a table's published partitions were written in."""

from contextlib import suppress

from dq_assets.errors import DqError
from dq_assets.ledger.attempts import Attempts
from dq_assets.ledger.records import Attempt
from dq_assets.partitions import PartitionKey
from dq_assets.project.table import Table
from dq_assets.sources.expected import Styles
from dq_assets.sources.source import Source
from dq_assets.sql.types import Schema

_PARTITIONS_READ_AGAIN = 5


def published_styles(ledger: Attempts, table: Table, source: Source, key: PartitionKey) -> Styles:
    """Ledger format 0002 did not record them, so the last partitions that have none are read for theirs."""
    if source.config.by_day:
        versions = ledger.published_before(table.name, key, _PARTITIONS_READ_AGAIN)
        read = {version.id: _styles_of(table, source, version) for version in versions if version.styles is None}
        ledger.amend({id_: {"styles": styles} for id_, styles in read.items() if styles is not None})
    return ledger.styles(table.name)


def _styles_of(table: Table, source: Source, version: Attempt) -> list[tuple[str, str]] | None:
    expected = table.store.expected(Schema(version.schema), frozenset())
    with suppress(DqError), source.engine.scope():
        if source.exists(version.partition_key):
            return sorted(source.typed_rows(source.engine, version.partition_key, expected).notes.styles)
    return None
