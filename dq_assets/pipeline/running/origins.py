"""The origin that suits a table's source: files, or a database."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property
from pathlib import Path

from dq_assets.engines.duck import Engine
from dq_assets.pipeline.catalog import Table, fingerprint
from dq_assets.pipeline.running.origin import Origin
from dq_assets.project.source import ReadOptions
from dq_assets.sources.conversion import Wanted
from dq_assets.sources.locate import Located
from dq_assets.sources.raw import Raw
from dq_assets.sources.reader import lined_up, read_parts
from dq_assets.sql import trees

Contents = dict[date | None, tuple[int, int]]


def origin_of(engine: Engine, table: Table, root: Path, days: Sequence[date | None] = ()) -> Origin:
    return (DatabaseOrigin if table.file.source and table.file.source.url else Origin)(engine, table, root, days)


class DatabaseOrigin(Origin):
    """A day's signature is the checksum of its rows, so it needs no digest."""

    def __init__(self, engine: Engine, table: Table, root: Path, days: Sequence[date | None] = ()) -> None:
        from dq_assets.sources.database import SqlSource

        super().__init__(engine, table, root, days)
        column = table.partition.column if table.partition else None
        self._database = SqlSource(self.source, root, list(table.file.columns), column, table.row_timezone)
        self._bytes: dict[date | None, int] = {}

    @cached_property
    def _by_day(self) -> Contents:
        days = self._days or [each for each in self.table.days() if each]
        return self._database.contents(min(days, default=None), max(days) if self._days else self.table.today())

    def located(self, day: date | None) -> Located:
        return Located(self._database.name, self.root, ())

    def signature(self, day: date | None) -> str:
        return self._signed(self._by_day, day)

    def has_changed(self, day: date | None) -> bool:
        return self._signed(self._database.contents(day, day), day) != self.signature(day)

    def is_there(self, day: date | None) -> bool:
        return True

    def has_rows(self, day: date | None) -> bool:
        return day is None or day in self._by_day

    def digest(self, day: date | None) -> None:
        return None

    def bytes(self, day: date | None, rows: int) -> int:
        """As Parquet, since a database does not say what a day takes."""
        return self._bytes[day]

    def prepare(self, wanted: Wanted) -> None:
        return

    def rows(self, day: date | None, wanted: Wanted) -> Raw:
        files = self._database.fetch(day, self.engine.scratch)
        self._bytes[day] = sum(each.stat().st_size for each in files)
        located = Located(self._database.name, self.engine.scratch, tuple(files))
        raw = lined_up(
            self.engine, read_parts(self.engine, located, ReadOptions(format="parquet"), self.engine.scratch)
        )
        if self.table.partition and not self._keeps_dayless:
            dated = trees.template(":x IS NOT NULL", x=trees.column(self.table.partition.column))
            return replace(raw, relation=raw.relation.where(dated))
        return raw

    def _signed(self, contents: Contents, day: date | None) -> str:
        return fingerprint(contents.get(day), contents.get(None) if self._keeps_dayless else None)
