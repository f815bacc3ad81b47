"""A loaded or external table's source, one day at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property
from pathlib import Path

from sqlglot import exp

from dq_assets.engines.duck import Engine
from dq_assets.errors import DqError, nearest
from dq_assets.pipeline.catalog import Table
from dq_assets.project.source import ReadOptions
from dq_assets.sources.conversion import Wanted, convert
from dq_assets.sources.days import day_of
from dq_assets.sources.delta_table import delta_bytes
from dq_assets.sources.locate import Located, locate
from dq_assets.sources.raw import Raw
from dq_assets.sources.reader import read, reading
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation, parquet_as
from dq_assets.sql.types import TEXT, Schema

_DAY = "dq_day_of_row"


class Origin:
    def __init__(self, engine: Engine, table: Table, root: Path, days: Sequence[date | None] = ()) -> None:
        """`days` are those that will be asked for, if known: only their rows are kept at hand."""
        assert table.file.source
        self.engine, self.table, self.root, self.source = engine, table, root, table.file.source
        self.shared = bool(table.partition) and not self.source.by_day  # All days lie in the same files.
        self._days = [day for day in days if day]
        self._located: dict[date | None, tuple[Located, str]] = {}
        self._typed: dict[Wanted, Raw] = {}

    def located(self, day: date | None) -> Located:
        return self._find(day)[0]

    def signature(self, day: date | None) -> str:
        """Of the files as they were when first looked at."""
        return self._find(day)[1]

    def has_changed(self, day: date | None) -> bool:
        return locate(self.source.path, self.root, day).signature != self.signature(day)

    def digest(self, day: date | None) -> str | None:
        """Tells whether the day's own rows changed, where a change to the files need not mean that."""
        if not self.shared:
            return None
        keeps_dayless = self.table.partition and self.table.partition.outside != "filter"
        return f"{self._digests.get(day, '')}/{self._digests.get(None, '') if keeps_dayless else ''}"

    def bytes(self, day: date | None, rows: int) -> int:
        """The size of the day's files; where days share files, its share by rows."""
        located = self.located(day)
        size = delta_bytes(located.root) if located.is_delta else sum(file.stat().st_size for file in located.files)
        total = sum(int(each.partition(":")[0]) for each in self._digests.values()) if self.shared else 0
        return size * rows // total if total else size

    def prepare(self, wanted: Wanted) -> None:
        """Reads what all days share."""
        if self.shared and self.located(None).files and wanted not in self._typed:
            self.digest(None)
            self._typed[wanted] = self._with_days(wanted)

    def rows(self, day: date | None, wanted: Wanted) -> Raw:
        """The rows that came for the day. Where days share files, rows with no day come with each of them."""
        if not self.shared:
            raw = read(self.engine, self.located(day), self.source, self.engine.scratch) or _nothing(wanted)
            return for_day(self.engine, raw, self.table, day, self.source)
        self.prepare(wanted)
        raw = self._typed[wanted]
        keeps_dayless = self.table.partition and self.table.partition.outside != "filter"
        mine = trees.template(
            ":x = :day OR :x IS NULL" if keeps_dayless else ":x = :day", x=trees.column(_DAY), day=day
        )
        schema = Schema((name, type_) for name, type_ in raw.relation.schema.items() if name != _DAY)
        return replace(raw, relation=Relation.of(raw.relation.select(*map(trees.column, schema), where=mine), schema))

    def _find(self, day: date | None) -> tuple[Located, str]:
        key = day if self.source.by_day else None
        if key not in self._located:
            located = locate(self.source.path, self.root, key)
            self._located[key] = located, located.signature
        return self._located[key]

    @cached_property
    def _whole(self) -> Raw | None:
        with reading(self.located(None)):
            raw = read(self.engine, self.located(None), self.source, self.engine.scratch)
            # Text is slow to parse, and is needed more than once.
            return replace(raw, relation=self.engine.keep(raw.relation)) if raw and raw.untyped else raw

    def _day_of(self, relation: Relation) -> exp.Expr:
        assert self.table.partition
        column = self.table.partition.column
        if column not in relation.schema:
            raise DqError(
                f"There is no column `{column}` to split the rows into days by, and no `{{date}}` in the path. "
                f"{nearest(column, relation.schema)}",
                self.located(None).path,
            )
        return day_of(self.engine, relation, column, self.table.row_timezone, self.source)

    @cached_property
    def _digests(self) -> Mapping[date | None, str]:
        if self._whole is None:
            return {}
        rows = self._whole.relation
        content = exp.Sum(this=exp.Anonymous(this="HASH", expressions=[trees.column(name) for name in rows.schema]))
        query = rows.select(self._day_of(rows), exp.Count(this=exp.Star()), content).group_by("1")
        with reading(self.located(None)):
            return {day: f"{count}:{total:x}" for day, count, total in self.engine.rows(query)}

    def _with_days(self, wanted: Wanted) -> Raw:
        """All rows, typed by what the whole source shows, so that no day's types depend on which days are run."""
        assert self.table.partition
        raw = self._whole or _nothing(wanted, self.table.partition.column)
        with reading(self.located(None)):
            typed = convert(self.engine, raw, wanted, self.source).relation
            day = trees.named(self._day_of(typed), _DAY)
            rows = Relation.of(typed.select(exp.Star(), day), Schema({**typed.schema, _DAY: "DATE"}))
            if len(self._days) > 1:
                asked = ":x BETWEEN :first AND :last OR :x IS NULL"
                span = trees.template(asked, x=trees.column(_DAY), first=min(self._days), last=max(self._days))
                rows = self.engine.keep(rows.where(span))
        # A value that does not fit is its own day's fault alone, so those columns are converted again by day.
        misfits = [wanted.name(name) for name in raw.untyped if wanted.type(name) not in (None, TEXT)]
        return replace(raw, relation=rows, untyped=frozenset(name for name in misfits if typed.schema[name] == TEXT))


def for_day(engine: Engine, raw: Raw, table: Table, day: date | None, options: ReadOptions) -> Raw:
    """Rows that came for one day, with the partition column filled in or other days left out, as the table says."""
    rows, partition = raw.relation, table.partition
    if partition and partition.column not in rows.schema:
        filled = rows.select(exp.Star(), trees.named(trees.literal(day), partition.column))
        rows = Relation.of(filled, Schema({**rows.schema, partition.column: "DATE"}))
    elif partition and partition.outside == "filter":
        own = day_of(engine, rows, partition.column, table.row_timezone, options)
        rows = rows.where(trees.template(":own = :day", own=own, day=day))
    return replace(raw, relation=rows)


def _nothing(wanted: Wanted, column: str | None = None) -> Raw:
    """No rows, for a file too empty to name its columns."""
    schema = Schema({column: "DATE"} if column else {}).merged(wanted.declared or wanted.published)
    if not schema:
        raise DqError(
            "The source is empty: it has not even a header. Wait for it to be written, or declare `columns:`."
        )
    return Raw(parquet_as(schema, []))
