"""DuckDB, in memory."""

import re
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import duckdb
from pydantic import ByteSize, TypeAdapter
from sqlglot import UnsupportedError, exp

from dq_assets import storage
from dq_assets.engines.engine import Engine, LocalEngine
from dq_assets.errors import QueryError
from dq_assets.partitions import PartitionKey
from dq_assets.sql import trees, types, user_sql
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import Schema

if TYPE_CHECKING:
    import polars as pl

CONFIG: dict[str, Any] = {"autoinstall_known_extensions": False, "python_enable_replacements": False}
_MIN_MEMORY = 2**29
_MAX_TEXT_IN_MEMORY = 32_000_000  # Bytes.


class DuckDBEngine(LocalEngine):
    frame_library, frame_name = "polars", "Polars"

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        timezone: str,
        scratch: Path,
        storage_options: storage.Options,
        named: Callable[[str], Engine],
    ) -> None:
        self._connection = connection
        self._numbers = count()
        self._undo: list[str] = []
        self.cleanups: list[Callable[[], object]] = []
        self.scratch = self.temporary = scratch  # `scope` moves the first into folders below the second.
        self.timezone, self.storage_options, self._named_engine = timezone, storage_options, named
        self.local = self
        self._filesystems: dict[str, storage.Options] = {}
        settings = {"TimeZone": timezone, "temp_directory": str(scratch / "spill"), "parquet_metadata_cache": True}
        self._run("SET enable_progress_bar = false")
        for name, value in settings.items():
            self._run(f"SET GLOBAL {name} = {trees.to_sql(trees.literal(value))}")

    def named(self, name: str) -> Engine:
        return self._named_engine(name)

    def limit_memory(self, most: int | None, shares: int) -> None:
        """Left alone, each process would take 80% of the machine or container. Past its limit, DuckDB uses the disk."""
        if most is None:
            [(setting,)] = self._run("SELECT current_setting('memory_limit')")
            total = TypeAdapter(ByteSize).validate_python(setting)
            most = max(total // shares, min(total, _MIN_MEMORY))
        self._run(f"SET GLOBAL memory_limit = '{int(most)}B'")

    def register_filesystem(self, path: Path, options: storage.Options | None = None) -> None:
        """DuckDB takes one set of options for each protocol."""
        protocol, is_url, _ = str(path).partition("://")
        options = self.storage_options if options is None else options
        if is_url and self._filesystems.get(protocol) != options:
            import fsspec

            if protocol in self._filesystems:
                self._connection.unregister_filesystem(protocol)
            filesystem = fsspec.filesystem(protocol, **storage.fsspec_options(protocol, options))
            self._connection.register_filesystem(filesystem)
            self._filesystems[protocol] = options

    def rows(self, query: exp.Expr) -> list[tuple[Any, ...]]:
        with _explained():
            return self._connection.execute(trees.to_sql(query)).fetchall()

    def stream(self, query: exp.Expr) -> Iterator[tuple[Any, ...]]:
        with _explained():
            result = self._connection.execute(trees.to_sql(query))
            while rows := result.fetchmany(2048):
                yield from rows

    def records(self, query: exp.Expr) -> list[dict[str, Any]]:
        with _explained():
            result = self._connection.execute(trees.to_sql(query))
            names = [name for name, *_ in result.description]
            return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def describe(self, query: exp.Expr) -> Schema:
        with _explained():
            result = self._connection.sql(trees.to_sql(trees.select([exp.Star()], exp.Subquery(this=query))))
            return Schema((name, _type_name(type_)) for name, type_ in zip(result.columns, result.types, strict=True))

    def frame(self, query: exp.Expr) -> pl.DataFrame:
        with _explained():
            frame: pl.DataFrame = self._connection.sql(trees.to_sql(query)).pl()
            return frame

    def persist(self, relation: Relation) -> Relation:
        name = self._temporary("TABLE")
        [(rows,)] = self._run(f"CREATE TABLE {name} AS {trees.to_sql(relation.select())}")
        return Relation(exp.to_table(name), relation.schema, size=rows)

    def cache(self, relation: Relation, text_bytes: int) -> Relation:
        """In memory or, if there are many, on the disk."""
        if relation.files or not text_bytes:
            return relation
        if text_bytes < _MAX_TEXT_IN_MEMORY:
            return self.persist(relation)
        return self.write(relation, self.scratch, f"cached-{next(self._numbers)}").relation

    def builder_frame(self, relation: Relation) -> Any:
        return self.frame(relation.select()).lazy()

    def from_user_sql(self, text: str, key: PartitionKey, dialect: str) -> Relation:
        return self.from_sql(user_sql.as_duckdb(text, key, dialect))

    def from_sql(self, text: str, unique_names: bool = True) -> Relation:
        """The rows of a query, run as it was written."""
        name = self._temporary("VIEW")
        with _explained():
            result = self._connection.sql(text)
            if unique_names and (repeated := types.repeated(result.columns)) is not None:
                raise QueryError(f"The query returns the column `{repeated}` twice. Rename or drop one.")
            result.create_view(name)
        return self._relation(name)

    def from_frame(self, frame: Any) -> Relation:
        name = self._temporary("VIEW")
        with _explained():
            self._connection.register(name, frame)
        return replace(self._relation(name), size=len(frame))

    def persist_arrays(self, arrays: dict[str, Any]) -> Relation:
        self._connection.register(name := self._temporary("VIEW"), arrays)
        return self.persist(self._relation(name))

    def array(self, query: exp.Expr) -> Any:
        with _explained():
            [values] = self._connection.execute(trees.to_sql(query)).fetchnumpy().values()
            return values

    @contextmanager
    def cursor(self) -> Iterator[DuckDBEngine]:
        other = copy(self)
        other.local = other
        with self._connection.cursor() as other._connection:
            yield other

    def interrupt(self) -> None:
        self._connection.interrupt()

    def attach(self, file: Path) -> str:
        name = f"dq_file_{zlib.crc32(bytes(file.resolve()))}"
        self._run(f"ATTACH IF NOT EXISTS {_quoted(file)} AS {name} (READ_ONLY, TYPE duckdb)")
        self._undo.append(f"DETACH DATABASE IF EXISTS {name}")
        return name

    def export(self, query: exp.Expr, path: Path, format_: Literal["csv", "parquet"]) -> int:
        [(rows,)] = self._run(f"COPY ({trees.to_sql(query)}) TO {_quoted(path)} (FORMAT {format_})")
        return int(rows)

    def bind(self, name: str, relation: Relation) -> None:
        schema, table = (trees.to_sql(trees.identifier(part)) for part in name.split("."))
        view = f"CREATE OR REPLACE VIEW {schema}.{table} AS {trees.to_sql(relation.select())}"
        self._run(f"CREATE SCHEMA IF NOT EXISTS {schema}; {view}")

    def write_files(self, query: exp.Expr, folder: Path, name: str) -> dict[Path, int]:
        storage.make_folder(folder)
        return {(path := folder / f"{name}-0.parquet"): self.export(query, path, "parquet")}

    @contextmanager
    def scope(self) -> Iterator[None]:
        mark, cleanups, outer = len(self._undo), len(self.cleanups), self.scratch
        self.scratch = outer / f"scratch-{next(self._numbers)}"
        try:
            yield
        finally:
            while len(self.cleanups) > cleanups:
                self.cleanups.pop()()
            if self._undo[mark:]:
                self._run(";".join(reversed(self._undo[mark:])))
            del self._undo[mark:]
            shutil.rmtree(self.scratch, ignore_errors=True)
            self.scratch = outer

    def _temporary(self, kind: str) -> str:
        name = f"dq_rows_{next(self._numbers)}"
        self._undo.append(f"DROP {kind} IF EXISTS {name}")
        return name

    def _relation(self, name: str) -> Relation:
        table = exp.to_table(name)
        return Relation(table, self.describe(trees.select([exp.Star()], table)))

    def _run(self, statement: str) -> list[tuple[Any, ...]]:
        with _explained():
            return self._connection.execute(statement).fetchall()


def _quoted(path: Path) -> str:
    return trees.to_sql(trees.literal(str(path)))


def _type_name(type_: Any) -> str:
    try:
        return types.canonical(str(type_))
    except ValueError:
        raise QueryError(f"Columns of the type {type_} are not supported. Cast them to another type.") from None


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except duckdb.Error as error:
        # The first paragraph says what is wrong; the rest quotes generated SQL or lists DuckDB's own options.
        what = re.split(r"\n\s*\n|\nLINE \d|Possible (?:fixes|Solution)", str(error))[0]
        raise QueryError(re.sub(r"^[\w ]+ Error: ", "", " ".join(what.split()))) from error
    except UnsupportedError as error:
        raise QueryError(f"This SQL cannot be translated for DuckDB: {error}") from None
    except RuntimeError as error:
        if "interrupted" in str(error):  # How DuckDB's Python client reports Ctrl-C during a query.
            raise KeyboardInterrupt from None
        raise
