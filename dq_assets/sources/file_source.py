"""A loaded or external table's source, one day at a time."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

from sqlglot import exp

from dq_assets.config.dated_paths import dated
from dq_assets.config.source import ReadOptions
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError, did_you_mean
from dq_assets.ledger.attempts import Partitions
from dq_assets.ledger.records import Attempt
from dq_assets.project.table import Table
from dq_assets.sources.conversion.convert import convert
from dq_assets.sources.conversion.partition_column import day_of
from dq_assets.sources.conversion.union import lined_up
from dq_assets.sources.formats.delta_table import delta_bytes
from dq_assets.sources.formats.hudi_table import hudi_bytes
from dq_assets.sources.locate import FileListing, format_of, locate
from dq_assets.sources.raw import RawRows, counted
from dq_assets.sources.reader import read_parts, reading
from dq_assets.sources.wanted import Expected, Styles
from dq_assets.sql import paths, trees, types
from dq_assets.sql.relation import Relation, parquet_as
from dq_assets.sql.types import TEXT, Schema
from dq_assets.storage import is_remote

_DAY, _PART = "dq_day_of_row", "dq_part_of_row"
_MOST_HASHED = 2**30  # Bytes. Auditing a larger external source again is no dearer than hashing it.


@dataclass(frozen=True)
class _Content:
    """What a source of many days holds for one."""

    rows: int = 0
    digest: str = ""
    parts: Sequence[int] = ()


class Origin:
    def __init__(self, engine: Engine, table: Table, root: Path, days: Sequence[date | None] = ()) -> None:
        """`days` are those that will be asked for, if known: only their rows are kept at hand."""
        assert table.file.source
        self._copies = engine.in_process  # Spark reads the files themselves.
        self.engine, self.table, self.root, self.source = engine.local, table, root, table.file.source
        self.shared = bool(table.partition) and not self.source.by_day  # All days lie in the same files.
        self._keeps_dayless = bool(table.partition and table.partition.outside != "filter")
        self._days = [day for day in days if day]
        self._located: dict[date | None, tuple[FileListing, str]] = {}
        self._digests: dict[str, str | None] = {}
        self._typed: dict[Expected, RawRows] = {}
        self._earlier_cuts: dict[tuple[str | None, str | None], Origin] = {}

    def located(self, day: date | None) -> FileListing:
        return self._find(day)[0]

    def signature(self, day: date | None) -> str:
        """Of the files as they were when first looked at."""
        return self._find(day)[1]

    def ready_file(self, day: date | None) -> Path | None:
        name = self.table.file.freshness.ready_file
        return self.located(day).root / dated(name, day) if name else None

    def has_changed(self, day: date | None) -> bool:
        return locate(self.source.path, self.root, day, self.table.storage).signature != self.signature(day)

    def is_there(self, day: date | None) -> bool:
        return bool(self.located(day).files)

    def has_rows(self, day: date | None) -> bool:
        """Whether anything has come for the day: its files, or its rows in files that days share."""
        return bool(self.located(day).files) and (not self.shared or day in self._contents)

    def is_gone(self, day: date | None) -> bool:
        """Nothing is there for the day, and that does not mean that its rows were deleted."""
        if self.has_rows(day) or not self.is_there(day):
            return not self.has_rows(day)
        return not self._is_database if self.source.rolling is None else self.source.rolling

    def is_awaited(self, day: date | None) -> bool:
        """Days share the source, and it has not reached this one. If no row has a day, a check will say why."""
        if not (self.shared and day) or list(self._counts) == [None]:
            return False
        return not any(other and other >= day for other in self._counts)

    def check_present(self, partitions: Partitions) -> None:
        """A loaded table stays as it was published, so nothing else would tell that its one source has vanished."""
        expected = self.table.file.load and not self.source.by_day and not self.source.rolling
        if expected and not self.is_there(None) and any(each.published for each in partitions.values()):
            raise DqError(
                f"There is nothing at {self.located(None).path} any more. What was published stays. "
                "If files are meant to be taken away, set `rolling: true` on the source."
            )

    def count(self, day: date | None) -> int:
        """The day's rows in a source that days share."""
        return self._counts.get(day, 0) + (self._counts.get(None, 0) if self._keeps_dayless else 0)

    def as_cut_for(self, version: Attempt) -> "Origin":
        """The source, split into days by the column and zone that the version had, if it still can be."""
        table, cut = self.table, (version.partition_column, version.partition_zone)
        if not (table.partition and table.is_repartitioned_since(version)):
            return self
        if cut not in self._earlier_cuts:
            partition = table.partition.model_copy(update={"column": cut[0], "timezone": cut[1]})
            earlier = self._for(replace(table, file=table.file.model_copy(update={"partition": partition})))
            try:
                earlier.count(None)
            except DqError:  # The column has gone.
                earlier = self
            self._earlier_cuts[cut] = earlier
        return self._earlier_cuts[cut]

    def files(self, day: date | None) -> dict[str, int] | None:
        """The size of each, where the day has a folder or a glob of its own."""
        located = self.located(day)
        if not self.source.by_day or located.is_one_file:
            return None
        return {located.name_of(file): file.stat().st_size for file in located.files}

    def identity(self, day: date | None) -> dict[str, Any]:
        """What an attempt records of its source."""
        return {"signature": self.signature(day), "digest": self.digest(day), "source_files": self.files(day)}

    def digest(self, day: date | None) -> str | None:
        """Tells whether the day's content changed, which a new signature need not mean."""
        if not self.shared:
            return self._digest_of_files(day)
        contents = [self._contents.get(each, _Content()) for each in ([day, None] if self._keeps_dayless else [day])]
        shapes = sorted({repr(self._parts[part].relation.schema) for each in contents for part in each.parts})
        return "/".join([*(each.digest for each in contents), f"{zlib.crc32(repr(shapes).encode()):x}"])

    def bytes(self, day: date | None, rows: int) -> int:
        """The size of the day's files; where days share files, its share by rows."""
        located = self.located(day)
        measure = {"delta": delta_bytes, "hudi": hudi_bytes}.get(located.kind)
        size = measure(located) if measure else sum(file.stat().st_size for file in located.files)
        total = sum(each.rows for each in self._contents.values()) if self.shared else 0
        return size * rows // total if total else size

    def prepare(self, wanted: Expected) -> None:
        """Reads what all days share."""
        if self.shared and self.located(None).files and wanted not in self._typed:
            self.digest(None)
            self._typed[wanted] = self._with_days(wanted)

    def rows(self, day: date | None, wanted: Expected) -> RawRows:
        """The rows that came for the day. Where days share files, rows with no day come with each of them."""
        if not self.shared:
            parts = self._read(day, wanted)
            _all_have(parts, wanted, self.located(day))
            if self.table.partition and self.table.file.days_sharing_files:
                _all_say_their_day(parts, self.table.partition.column, self.located(day))
            raw = lined_up(self.engine, parts) if parts else _nothing(wanted)
            own_day = for_day(self.engine, raw, self.table, day, self.source, wanted.styles)
            if self._keeps_dayless or not self.table.partition:
                return own_day
            return _leaving_out(
                own_day, self.engine.count(raw.relation) - self.engine.count(own_day.relation), "another day or none"
            )
        self.prepare(wanted)
        raw, own = self._typed[wanted], [self._parts[part] for part in self._contents.get(day, _Content()).parts]
        _all_have(own, wanted, self.located(day))
        # A day has the columns and fields of its own files, so that one that they lack is found to be lost, not NULL.
        names = [name for name in raw.relation.schema if not own or any(name in part.relation.schema for part in own)]
        schema = Schema((name, raw.relation.schema[name]) for name in names if name not in (_DAY, _PART))
        mine = trees.template(
            ":x = :day OR :x IS NULL" if self._keeps_dayless else ":x = :day", x=trees.column(_DAY), day=day
        )
        rows = Relation.of(raw.relation.select(*map(trees.column, schema), where=mine), schema)
        in_files = reduce(Schema.merged, dict.fromkeys(part.relation.schema for part in own), Schema())
        raw = replace(raw, relation=rows.conformed(schema.within(in_files)) if own else rows)
        return _leaving_out(raw, 0 if self._keeps_dayless else self._counts.get(None, 0), "no day")

    def _read(self, day: date | None, wanted: Expected) -> list[RawRows]:
        located = self.located(day).without(self.ready_file(day))
        return read_parts(self.engine, located, self.source, self.engine.scratch, wanted)

    def _for(self, table: Table) -> "Origin":
        return Origin(self.engine, table, self.root)

    @property
    def _is_database(self) -> bool:
        """Rows leave it one by one, not with a file."""
        located = self.located(None)
        return located.kind != "files" or (self.source.format or format_of(located.files[0])) == "duckdb"

    @cached_property
    def _counts(self) -> Mapping[date | None, int]:
        return {day: content.rows for day, content in self._contents.items()}

    def _digest_of_files(self, day: date | None) -> str | None:
        """A store's signature is of the content already."""
        located = self.located(day)
        if located.path not in self._digests:
            skipped = is_remote(located.root) or not located.files
            if not skipped and self.table.file.external:
                skipped = sum(file.stat().st_size for file in located.files) > _MOST_HASHED
            self._digests[located.path] = None if skipped else located.digest
        return self._digests[located.path]

    def _find(self, day: date | None) -> tuple[FileListing, str]:
        key = day if self.source.by_day else None
        if key not in self._located:
            located = locate(self.source.path, self.root, key, self.table.storage)
            self.engine.register_filesystem(located.root, self.table.storage)
            self._located[key] = located, located.signature
        return self._located[key]

    @cached_property
    def _parts(self) -> list[RawRows]:
        with reading(self.located(None)):
            return self._read(None, Expected(Schema(self.table.file.columns)))

    @cached_property
    def _whole(self) -> RawRows | None:
        return self._lined_up(self._parts) if self._parts else None

    def _lined_up(self, parts: Sequence[RawRows]) -> RawRows:
        numbered = [
            replace(part, relation=part.relation.with_columns({_PART: (trees.literal(place), "INT")}))
            for place, part in enumerate(parts)
        ]
        with reading(self.located(None)):
            raw = lined_up(self.engine, numbered)
            return replace(raw, relation=self.engine.cache(raw.relation, raw.text_bytes))

    def _day_of(self, relation: Relation) -> exp.Expr:
        assert self.table.partition
        column = self.table.partition.column
        if not paths.column_of(relation.schema, column):
            raise DqError(
                f"There is no column `{column}` to split the rows into days by, and no `{{date}}` in the path. "
                f"{did_you_mean(column, relation.schema.keys() - {_PART})}",
                self.located(None).path,
            )
        return day_of(self.engine, relation, column, self.table.row_timezone, self.source)

    @cached_property
    def _contents(self) -> Mapping[date | None, _Content]:
        if self._whole is None:
            return {}
        rows = self._whole.relation
        # NULLs count for nothing, so a column that only later files have changes no earlier day.
        cells = [
            trees.template(
                "IF(:x IS NULL, 0, CAST(HASH(:name, :x) AS HUGEINT))", name=name.lower(), x=trees.column(name)
            )
            for name in rows.schema
            if name != _PART
        ]
        content = trees.template("SUM(HASH(LIST_SUM(:cells)))", cells=exp.Array(expressions=cells))
        parts = trees.template("LIST(DISTINCT :x)", x=trees.column(_PART))
        query = rows.select(self._day_of(rows), exp.Count(this=exp.Star()), content, parts).group_by("1", copy=False)
        with reading(self.located(None)):
            return {day: _Content(count, f"{total:x}", parts) for day, count, total, parts in self.engine.rows(query)}

    def _with_days(self, wanted: Expected) -> RawRows:
        """All rows, typed by what the whole source shows, so that no day's types depend on which days are run."""
        assert self.table.partition
        raw = self._whole or _nothing(wanted, self.table.partition.column)
        with reading(self.located(None)):
            if any(types.shape(path.type) and wanted.type_at(path) == TEXT for path in paths.walk(raw.relation.schema)):
                raw = self._lined_up(self._read(None, wanted))  # What was published as JSON text is read as that.
            typed = convert(self.engine, raw, wanted, self.source)
            rows = typed.relation.with_columns({_DAY: (self._day_of(typed.relation), "DATE")})
            if len(self._days) > 1 and self._copies:
                asked = ":x BETWEEN :first AND :last OR :x IS NULL"
                span = trees.template(asked, x=trees.column(_DAY), first=min(self._days), last=max(self._days))
                rows = self.engine.persist(rows.where(span))
        # A value that does not fit is its own day's fault alone, so those columns are converted again by day.
        return replace(raw, relation=rows, untyped=typed.remarks.untyped, styles=typed.remarks.styles)


def for_day(
    engine: Engine, raw: RawRows, table: Table, day: date | None, options: ReadOptions, styles: Styles = frozenset()
) -> RawRows:
    """Rows that came for one day, with the partition column filled in or other days left out, as the table says."""
    rows, partition = raw.relation, table.partition
    if partition and not paths.column_of(rows.schema, partition.column):
        rows = rows.with_columns({partition.column: (trees.literal(day), "DATE")})
    elif partition and partition.outside == "filter":
        own = day_of(engine, rows, partition.column, table.row_timezone, options, styles)
        rows = rows.where(trees.template(":own = :day", own=own, day=day))
    return replace(raw, relation=rows)


def _leaving_out(raw: RawRows, rows: int, day: str) -> RawRows:
    return replace(raw, left_out=(*raw.left_out, f"{counted(rows, 'row')} of {day}")) if rows else raw


def _all_have(parts: Sequence[RawRows], wanted: Expected, located: FileListing) -> None:
    for name in wanted.declared:
        if len({paths.find(part.relation.schema, name) is None for part in parts}) > 1:
            raise DqError(f"Some of the partition's files lack the declared column `{name}`. Mend them.", located.path)


def _all_say_their_day(parts: Sequence[RawRows], column: str, located: FileListing) -> None:
    if not all(paths.find(part.relation.schema, column) for part in parts):
        raise DqError(
            f"These files are those of several days, and have no column `{column}` to tell a row's day by, so each "
            "day would get all their rows. Name the year, month and day in the path.",
            located.path,
        )


def _nothing(wanted: Expected, column: str | None = None) -> RawRows:
    """No rows, for a file too empty to name its columns."""
    holders = {paths.column_of(wanted.published, name) for name in wanted.declared}
    known = Schema((name, type_) for name, type_ in wanted.published.items() if name in holders or not wanted.declared)
    schema = paths.with_types(known, wanted.declared)
    schema = Schema({column: "DATE"} if column and not paths.column_of(schema, column) else {}).merged(schema)
    if not wanted.declared and not wanted.published:
        raise DqError(
            "The source is empty: it has not even a header. Wait for it to be written, or declare `columns:`."
        )
    return RawRows(parquet_as(schema, []))
