"""One table's published partitions, pinned at one moment, as rows to read."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import reduce

from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.partitions import PartitionRef
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.runs.recover import recovered
from dq_assets.sources.conversion.convert import convert
from dq_assets.sources.conversion.union import combined
from dq_assets.sources.database_source import origin_of
from dq_assets.sources.file_source import Origin
from dq_assets.sources.reader import reading
from dq_assets.sources.wanted import Expected
from dq_assets.sql import paths
from dq_assets.sql.relation import Relation, parquet_as
from dq_assets.sql.types import Schema
from dq_assets.status.source_changes import changed_days
from dq_assets.status.state import version_of
from dq_assets.stores.delta.integrity import LOST


class PublishedTable:
    def __init__(
        self, project: Project, engine: Engine, table: Table, first: date | None = None, last: date | None = None
    ) -> None:
        """`partitions` will hold the days from `first` to `last`, or all of them."""
        self._project, self._engine, self.table = project, engine, table
        with recovered(project, table, *((first, last) if table.partition else ())) as current:
            self._snapshot, self.partitions = current.snapshot, current.partitions
        self._origin = origin_of(engine, table, project.folder.root) if table.file.external else None
        self._read: set[date | None] = set()

    def readable(self) -> list[date | None]:
        """The days that are whole, and as they were audited."""
        versions = {day: version_of(self.table, partition) for day, partition in self.partitions.items()}
        return [day for day, version in versions.items() if version and not version.partial]

    def rows(self, days: Sequence[date | None] | None = None) -> Relation:
        """The rows of these published days, or of all."""
        if self._origin:
            return self._external(self._origin, days)
        for day in self._snapshot.files if days is None else days:
            if day in self.partitions and self.partitions[day].altered == LOST:
                name = PartitionRef(self.table.name, day)
                raise DqError(f"Files of {name} were lost from the lake. `dq run {self.table.name}` builds it again.")
        schema = self._snapshot.schema or Schema(self.table.file.columns)
        if not schema and days is None:
            raise DqError(f"{self.table.name} has not been published yet. Run `dq run {self.table.name}`.")
        if not schema:
            raise DqError(
                f"Nothing of {self.table.name} is published yet, so its columns are not known. Declare `columns:`."
            )
        if not (days and self.table.file.columns):
            return replace(self._snapshot, schema=schema).relation(days)
        # A column or field that was dropped must fail the SQL that still reads it, not read as NULL.
        versions = filter(None, (self.partitions[day].published for day in days))
        had = reduce(Schema.merged, (Schema(version.schema) for version in versions), Schema())
        kept = schema.within(paths.declaring(had, self.table.file.columns))
        return (
            replace(self._snapshot, schema=Schema((name, schema[name]) for name in kept)).relation(days).conformed(kept)
        )

    def confirm(self) -> None:
        """Someone else's files can change at any time, so what was read must still be what was audited."""
        if self._origin:
            with self._engine.scope():
                origin = origin_of(self._engine, self.table, self._project.folder.root)
                changed = changed_days(self._project, origin, self.partitions, self._read & self.partitions.keys())
            if changed:
                raise DqError(f"{self.table.name} changed while it was being read. Run the day again.")

    def _external(self, origin: Origin, days: Sequence[date | None] | None) -> Relation:
        known = self.partitions if days is not None else self._project.attempts.partitions(self.table.name)
        audited = {day: each.published for day, each in known.items() if each.published}
        chosen = [day for day, each in known.items() if version_of(self.table, each)] if days is None else days
        self._read |= set(chosen)
        if not chosen:
            if not audited:
                raise DqError(
                    f"No partition of {self.table.name} has passed its checks. Run `dq run {self.table.name}`."
                )
            return parquet_as(Schema(list(audited.values())[-1].schema), [])
        parts = []
        for day in chosen:
            # Each day is read as it was audited. Days that share a source are read together.
            alike = [version for own, version in audited.items() if own == day or origin.shared]
            styles = frozenset(style for version in alike for style in version.styles or ())
            types = Schema(audited[day].schema if day in audited else {})
            wanted = Expected(Schema(self.table.file.columns), types, styles=styles)
            with reading(origin.located(day)):
                parts.append(convert(self._engine, origin.rows(day, wanted), wanted, origin.source).relation)
        return combined(self._engine, parts)
