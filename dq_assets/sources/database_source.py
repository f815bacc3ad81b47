"""The origin that suits a table's source: files, or a database."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property
from pathlib import Path

from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.hashing import short_hash
from dq_assets.ledger.attempts import Partitions
from dq_assets.project.table import Table
from dq_assets.sources.file_source import Origin
from dq_assets.sources.formats.text_file import scratch_file
from dq_assets.sources.locate import FileListing
from dq_assets.sources.raw import RawRows
from dq_assets.sources.wanted import Expected
from dq_assets.sql import trees

Contents = dict[date | None, tuple[int, int]]
_QUERY_SECONDS = 3600


def origin_of(
    engine: Engine, table: Table, root: Path, days: Sequence[date | None] = (), timeout: float | None = None
) -> Origin:
    """`timeout` is the seconds that a database gets for each query."""
    if not (table.file.source and table.file.source.url):
        return Origin(engine, table, root, days)
    own = table.file.timeout.total_seconds() if table.file.timeout else _QUERY_SECONDS
    return DatabaseOrigin(engine, table, root, days, timeout or own)


class DatabaseOrigin(Origin):
    """A day's signature is the checksum of its rows, so it needs no digest."""

    def __init__(self, engine: Engine, table: Table, root: Path, days: Sequence[date | None], timeout: float) -> None:
        from dq_assets.sources.databases.query import SqlSource

        super().__init__(engine, table, root, days)
        column = table.partition.column if table.partition else None
        self._database = SqlSource(self.source, root, list(table.file.columns), column, table.row_timezone, timeout)
        self._bytes: dict[date | None, int] = {}
        self._timeout = timeout

    def _for(self, table: Table) -> Origin:
        return DatabaseOrigin(self.engine, table, self.root, (), self._timeout)

    @property
    def _by_day(self) -> Contents:
        if isinstance(self._answer, DqError):
            raise self._answer
        return self._answer

    @cached_property
    def _answer(self) -> Contents | DqError:
        """An error is kept too, or each day of a range would wait for its own time-out."""
        start = self.table.partition.start if self.table.partition else None
        try:
            return self._database.contents(min(self._days, default=start), max(self._days, default=self.table.today()))
        except DqError as error:
            return error

    @property
    def _is_database(self) -> bool:
        return True

    @cached_property
    def _counts(self) -> Mapping[date | None, int]:
        return {day: count for day, (count, _) in self._by_day.items()}

    def count(self, day: date | None) -> int:
        if day and self._days and day < min(self._days):  # Only the days being run have been asked for.
            return sum(count for count, _ in self._database.contents(day, day).values())
        return super().count(day)

    def located(self, day: date | None) -> FileListing:
        return FileListing(self._database.name, self.root, ())

    def signature(self, day: date | None) -> str:
        return self._signed(self._by_day, day)

    def has_changed(self, day: date | None) -> bool:
        return self._signed(self._database.contents(day, day), day) != self.signature(day)

    def is_there(self, day: date | None) -> bool:
        return self._database.is_there

    def check_present(self, partitions: Partitions) -> None:
        """An external table's published days tell of it themselves, as a lost source."""
        told = self.table.file.external and any(each.published for each in partitions.values())
        if not (self._database.is_there or told):
            raise DqError("There is no such file. Check the source's `url`.", self._database.name)

    def has_rows(self, day: date | None) -> bool:
        return self.is_there(day) and (day is None or day in self._by_day)

    def digest(self, day: date | None) -> None:
        return None

    def bytes(self, day: date | None, rows: int) -> int:
        """As Parquet, since a database does not say what a day takes."""
        return self._bytes[day]

    def prepare(self, wanted: Expected) -> None:
        return

    def rows(self, day: date | None, wanted: Expected) -> RawRows:
        raw = RawRows(self._database.fetch(self.engine, day, wanted.type, file := scratch_file(self.engine.scratch)))
        self._bytes[day] = file.stat().st_size
        file.unlink()
        if self.table.partition and not self._keeps_dayless:
            dated = trees.template(":x IS NOT NULL", x=trees.column(self.table.partition.column))
            return replace(raw, relation=raw.relation.where(dated))
        return raw

    def _signed(self, contents: Contents, day: date | None) -> str:
        own = contents.get(day), contents.get(None) if self._keeps_dayless else None
        if self._database.sums_itself:
            return short_hash(*own)
        # The first part is of the counts alone, as in ledger format 0002.
        return f"{short_hash(*(each and (each[0], 0) for each in own))}.{short_hash(*own)[:16]}"
