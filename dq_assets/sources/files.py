"""Files, folders and other teams' Delta and Hudi tables, as a source."""

import time
import zlib
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property, reduce
from pathlib import Path

from sqlglot import exp

from dq_assets.config.dated_paths import any_day, dated
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError, did_you_mean
from dq_assets.partitions import PartitionKey
from dq_assets.sources.conversion.convert import convert
from dq_assets.sources.conversion.union import lined_up
from dq_assets.sources.expected import Expected
from dq_assets.sources.formats.delta_table import delta_bytes
from dq_assets.sources.formats.hudi_table import hudi_bytes
from dq_assets.sources.locate import FileListing, format_of, locate
from dq_assets.sources.partition_rows import for_partition, key_of_row
from dq_assets.sources.raw import RawRows, counted
from dq_assets.sources.reader import read_parts, reading
from dq_assets.sources.source import Source
from dq_assets.sources.spec import SourceSpec
from dq_assets.sql import paths, trees, types
from dq_assets.sql.relation import Relation, parquet_as
from dq_assets.sql.types import TEXT, Schema
from dq_assets.storage import is_remote

_KEY, _PART = "dq_day_of_row", "dq_part_of_row"
_MOST_HASHED = 2**30  # Bytes. Auditing a larger source in place again is no dearer than hashing it.
_MARKER_LEAD = 60  # Seconds.


@dataclass(frozen=True)
class _Content:
    """What a shared source holds for one partition."""

    rows: int = 0
    digest: str = ""
    parts: Sequence[int] = ()  # The groups of files that its rows are in.


class FileSource(Source):
    is_cheap_to_poll = True

    def __init__(
        self, engine: Engine, spec: SourceSpec, keys: Sequence[PartitionKey] = (), timeout: float | None = None
    ) -> None:
        super().__init__(engine, spec, keys, timeout)
        self._listings: dict[PartitionKey, tuple[FileListing, str]] = {}  # Each with its signature then.
        self._digests: dict[str, str | None] = {}
        self._typed: dict[Expected, RawRows] = {}

    def location(self, key: PartitionKey) -> str:
        return self._listing(key).path

    def exists(self, key: PartitionKey) -> bool:
        return bool(self._listing(key).files)

    def has_rows(self, key: PartitionKey) -> bool:
        return self.exists(key) and (not self.is_shared or key in self._contents)

    def is_complete(self, key: PartitionKey, is_first: bool, seen: Collection[str], settle: timedelta) -> bool:
        listing, marker = self._listing(key), self._marker(key)
        try:
            stats = [file.stat() for file in listing.files]
            written = max(stat.st_mtime for stat in stats)
            touched = written if is_remote(listing.root) else max(stat.st_ctime for stat in stats)
            marker_lead = written - marker.stat().st_mtime if marker else None
        except FileNotFoundError:
            return False
        if marker_lead is not None and marker_lead <= 0:
            return True
        # A marker that is much older than the files is an earlier delivery's. But a copy can bring it a little early,
        # and a correction often comes without one.
        if marker_lead is not None and is_first and marker_lead > _MARKER_LEAD:
            return False
        if listing.kind != "files":  # A commit is whole.
            return True
        # A copy can keep its original's time, and another machine's clock can be ahead. So two signs must agree.
        cutoff = time.time() - settle.total_seconds()
        signs = [touched <= cutoff, written <= cutoff, self.signature(key) in seen]
        return signs.count(True) >= 2 and not (listing.root / "_temporary").exists()  # Spark and Hadoop write there.

    def check_present(self, was_published: bool) -> None:
        """A copy stays as it was published, so nothing else would tell that its one source has vanished."""
        is_expected = self.spec.is_copied and not self.config.by_day and not self.config.rolling
        if is_expected and not self.exists(None) and was_published:
            raise DqError(
                f"There is nothing at {self.location(None)} any more. What was published stays. "
                "If files are meant to be taken away, set `rolling: true` on the source."
            )

    def missing_marker(self, key: PartitionKey) -> Path | None:
        marker = self._marker(key)
        return marker if marker and not marker.exists() else None

    @classmethod
    def stamp(cls, spec: SourceSpec, keys: Sequence[PartitionKey] | None = None) -> str:
        if keys is None or not spec.config.by_day:
            return locate(any_day(spec.config.path), spec.root, None, spec.storage_options).signature
        return " ".join(_locate(spec, key).signature for key in keys)

    def signature(self, key: PartitionKey) -> str:
        return self._first_look(key)[1]

    def has_changed(self, key: PartitionKey) -> bool:
        return _locate(self.spec, key).signature != self.signature(key)

    def digest(self, key: PartitionKey) -> str | None:
        if not self.is_shared:
            return self._digest_of_files(key)
        keys = [key, None] if self.spec.keeps_stray_rows else [key]
        contents = [self._contents.get(key, _Content()) for key in keys]
        schemas = sorted({repr(self._parts[part].relation.schema) for content in contents for part in content.parts})
        return "/".join([*(content.digest for content in contents), f"{zlib.crc32(repr(schemas).encode()):x}"])

    def file_sizes(self, key: PartitionKey) -> dict[str, int] | None:
        listing = self._listing(key)
        if not self.config.by_day or listing.is_one_file:
            return None
        return {listing.name_of(file): file.stat().st_size for file in listing.files}

    def shares_a_folder(self) -> bool:
        return self.is_shared and self.exists(None) and not self._listing(None).is_one_file

    def rows(self, key: PartitionKey, expected: Expected) -> RawRows:
        return self._rows_in_shared_files(key, expected) if self.is_shared else self._rows_in_own_files(key, expected)

    def reading(self, key: PartitionKey) -> AbstractContextManager[None]:
        return reading(self._listing(key))

    def bytes(self, key: PartitionKey, rows: int) -> int:
        """The size of the partition's files; of shared files, its share by rows."""
        listing = self._listing(key)
        measure = {"delta": delta_bytes, "hudi": hudi_bytes}.get(listing.kind)
        size = measure(listing) if measure else sum(file.stat().st_size for file in listing.files)
        total = sum(self._counts.values()) if self.is_shared else 0
        return size * rows // total if total else size

    def file_count(self, key: PartitionKey) -> int:
        return len(self._listing(key).files)

    def prepare(self, expected: Expected) -> None:
        if self.is_shared and self.exists(None) and expected not in self._typed:
            self.digest(None)
            self._typed[expected] = self._typed_with_keys(expected)

    @cached_property
    def _counts(self) -> Mapping[PartitionKey, int]:
        return {key: content.rows for key, content in self._contents.items()}

    @property
    def _deletes_rows(self) -> bool:
        listing = self._listing(None)
        return listing.kind != "files" or (self.config.format or format_of(listing.files[0])) == "duckdb"

    def _first_look(self, key: PartitionKey) -> tuple[FileListing, str]:
        key = key if self.config.by_day else None
        if key not in self._listings:
            listing = _locate(self.spec, key)
            self.engine.register_filesystem(listing.root, self.spec.storage_options)
            self._listings[key] = listing, listing.signature
        return self._listings[key]

    def _listing(self, key: PartitionKey) -> FileListing:
        return self._first_look(key)[0]

    def _marker(self, key: PartitionKey) -> Path | None:
        name = self.spec.file.freshness.ready_file
        return self._listing(key).root / dated(name, key) if name else None

    def _digest_of_files(self, key: PartitionKey) -> str | None:
        """An object store's signature is of the content already."""
        listing = self._listing(key)
        if listing.path not in self._digests:
            is_skipped = is_remote(listing.root) or not listing.files
            if not is_skipped and not self.spec.is_copied:
                is_skipped = sum(file.stat().st_size for file in listing.files) > _MOST_HASHED
            self._digests[listing.path] = None if is_skipped else listing.digest
        return self._digests[listing.path]

    def _read(self, key: PartitionKey, expected: Expected) -> list[RawRows]:
        listing = self._listing(key).without(self._marker(key))
        return read_parts(self.engine, listing, self.config, self.engine.scratch, expected)

    def _rows_in_own_files(self, key: PartitionKey, expected: Expected) -> RawRows:
        spec, column, parts = self.spec, self.spec.partition_column, self._read(key, expected)
        _check_declared_columns(parts, expected, self.location(key))
        if column and spec.file.days_sharing_files and not all(_has(part, column) for part in parts):
            raise DqError(
                f"These files are those of several days, and have no column `{column}` to tell a row's day by, so each "
                "day would get all their rows. Name the year, month and day in the path.",
                self.location(key),
            )
        raw = lined_up(self.engine, parts) if parts else _no_rows(expected)
        kept = for_partition(self.engine, raw, spec.file, spec.scheme, key, expected.styles)
        if spec.keeps_stray_rows or not column:
            return kept
        filtered = self.engine.count(raw.relation) - self.engine.count(kept.relation)
        return _leaving_out(kept, filtered, "another day or none")

    # Shared files are read once, and split by the partition column.

    def _rows_in_shared_files(self, key: PartitionKey, expected: Expected) -> RawRows:
        self.prepare(expected)
        raw, keeps_strays = self._typed[expected], self.spec.keeps_stray_rows
        parts = [self._parts[part] for part in self._contents.get(key, _Content()).parts]
        _check_declared_columns(parts, expected, self.location(key))
        # A partition has the columns and fields of its own files, so one that they lack is seen to be lost, not NULL.
        in_files = reduce(Schema.merged, dict.fromkeys(part.relation.schema for part in parts), Schema())
        schema = Schema(
            (name, type_)
            for name, type_ in raw.relation.schema.items()
            if name not in (_KEY, _PART) and (not parts or name in in_files)
        )
        belongs = trees.template(
            ":x = :key OR :x IS NULL" if keeps_strays else ":x = :key", x=trees.column(_KEY), key=key
        )
        rows = Relation.of(raw.relation.select(*map(trees.column, schema), where=belongs), schema)
        raw = replace(raw, relation=rows.conformed(schema.within(in_files)) if parts else rows)
        return _leaving_out(raw, 0 if keeps_strays else self._counts.get(None, 0), "no day")

    @cached_property
    def _parts(self) -> list[RawRows]:
        with self.reading(None):
            return self._read(None, Expected(Schema(self.spec.file.columns)))

    @cached_property
    def _all_rows(self) -> RawRows | None:
        return self._numbered(self._parts) if self._parts else None

    def _numbered(self, parts: Sequence[RawRows]) -> RawRows:
        """As one relation, in which each row has the number of its part."""
        numbered = [
            replace(part, relation=part.relation.with_columns({_PART: (trees.literal(index), "INT")}))
            for index, part in enumerate(parts)
        ]
        with self.reading(None):
            raw = lined_up(self.engine, numbered)
            return replace(raw, relation=self.engine.cache(raw.relation, raw.text_bytes))

    def _key_of_row(self, rows: Relation) -> exp.Expr:
        column = str(self.spec.partition_column)
        if not paths.column_of(rows.schema, column):
            raise DqError(
                f"There is no column `{column}` to split the rows into days by, and no `{{date}}` in the path. "
                f"{did_you_mean(column, rows.schema.keys() - {_PART})}",
                self.location(None),
            )
        return key_of_row(self.engine, rows, self.spec.file, self.spec.scheme)

    @cached_property
    def _contents(self) -> Mapping[PartitionKey, _Content]:
        if self._all_rows is None:
            return {}
        rows = self._all_rows.relation
        # NULLs count for nothing, so a column that only later files have changes no earlier partition.
        cell_hash = "IF(:x IS NULL, 0, CAST(HASH(:name, :x) AS HUGEINT))"
        names = [name for name in rows.schema if name != _PART]
        cells = [trees.template(cell_hash, name=name.lower(), x=trees.column(name)) for name in names]
        checksum = trees.template("SUM(HASH(LIST_SUM(:cells)))", cells=exp.Array(expressions=cells))
        parts = trees.template("LIST(DISTINCT :x)", x=trees.column(_PART))
        query = rows.select(self._key_of_row(rows), exp.Count(this=exp.Star()), checksum, parts)
        with self.reading(None):
            totals = self.engine.rows(query.group_by("1", copy=False))
        return {key: _Content(count, f"{total:x}", parts) for key, count, total, parts in totals}

    def _typed_with_keys(self, expected: Expected) -> RawRows:
        """All rows, typed by what the whole source shows, so that no partition's types depend on which are run."""
        raw = self._all_rows or _no_rows(expected, self.spec.partition_column)
        with self.reading(None):
            nested = (path for path in paths.walk(raw.relation.schema) if types.shape(path.type))
            if any(expected.type_at(path) == TEXT for path in nested):  # Published as JSON text, so read as that.
                raw = self._numbered(self._read(None, expected))
            typed = convert(self.engine, raw, expected, self.config)
            rows = typed.relation.with_columns({_KEY: (self._key_of_row(typed.relation), "DATE")})
            if len(self._keys) > 1 and self._read_in_process:  # Any other engine reads the files themselves.
                in_range = ":x BETWEEN :first AND :last OR :x IS NULL"
                asked = trees.template(in_range, x=trees.column(_KEY), first=min(self._keys), last=max(self._keys))
                rows = self.engine.persist(rows.where(asked))
        # A value that does not fit is its own partition's fault alone, so each converts those columns again.
        return replace(raw, relation=rows, untyped=typed.notes.untyped, styles=typed.notes.styles)


def _locate(spec: SourceSpec, key: PartitionKey) -> FileListing:
    return locate(spec.config.path, spec.root, key, spec.storage_options)


def _has(part: RawRows, name: str) -> bool:
    return paths.find(part.relation.schema, name) is not None


def _leaving_out(raw: RawRows, rows: int, whose: str) -> RawRows:
    return replace(raw, left_out=(*raw.left_out, f"{counted(rows, 'row')} of {whose}")) if rows else raw


def _check_declared_columns(parts: Sequence[RawRows], expected: Expected, location: str) -> None:
    for name in expected.declared:
        if len({_has(part, name) for part in parts}) > 1:
            raise DqError(f"Some of the partition's files lack the declared column `{name}`. Fix them.", location)


def _no_rows(expected: Expected, partition_column: str | None = None) -> RawRows:
    """For a file too empty to name its columns."""
    if not expected.declared and not expected.published:
        raise DqError(
            "The source is empty: it has not even a header. Wait for it to be written, or declare `columns:`."
        )
    holders = {paths.column_of(expected.published, name) for name in expected.declared}
    known = Schema(item for item in expected.published.items() if item[0] in holders or not expected.declared)
    schema = paths.with_types(known, expected.declared)
    if partition_column and not paths.column_of(schema, partition_column):
        schema = Schema({partition_column: "DATE"}).merged(schema)
    return RawRows(parquet_as(schema, []))
