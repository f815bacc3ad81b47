"""The engine seam: what runs query trees and writes Parquet. `registry.py` lists the engines."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from sqlglot import exp

from dq_assets import storage
from dq_assets.partitions import PartitionKey
from dq_assets.sql import paths, trees, types
from dq_assets.sql.relation import Relation, read_parquet
from dq_assets.sql.types import Schema

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Written:
    relation: Relation
    files: dict[str, int]  # The rows in each.
    bytes: int

    @property
    def rows(self) -> int:
        return sum(self.files.values())


class Engine(ABC):
    """Every query is a sqlglot tree that means what it does in DuckDB. A failed one raises `QueryError`."""

    frame_library: ClassVar[str]  # The package whose frames a Python builder gets and returns.
    frame_name: ClassVar[str]  # And what people call those.
    in_process: ClassVar[bool]  # Its rows are in this process's memory, so small queries and copies are cheap.
    timezone: str
    storage_options: storage.Options
    scratch: Path  # A folder that is emptied when the innermost `scope` ends.
    local: LocalEngine  # Parses text files, and holds what engines share. It is this engine if that is `in_process`.

    def named(self, name: str) -> Engine:
        """The engine of this name that shares this one's scratch folder and settings."""
        return self.local.named(name)

    def scope(self) -> AbstractContextManager[None]:
        """Frees the rows and scratch files that were made inside."""
        return self.local.scope()

    @abstractmethod
    def interrupt(self) -> None: ...

    # Queries

    @abstractmethod
    def rows(self, query: exp.Expr) -> list[tuple[Any, ...]]: ...

    def stream(self, query: exp.Expr) -> Iterator[tuple[Any, ...]]:
        """The rows of files, without holding them all. No other query may run until the last is read."""
        return self.local.stream(query)

    @abstractmethod
    def records(self, query: exp.Expr) -> list[dict[str, Any]]: ...

    @abstractmethod
    def frame(self, query: exp.Expr) -> pl.DataFrame: ...

    @abstractmethod
    def describe(self, query: exp.Expr) -> Schema: ...

    def count(self, relation: Relation) -> int:
        [(rows,)] = self.rows(relation.select(exp.Count(this=exp.Star())))
        return int(rows)

    def check_translatable(self, queries: Iterable[exp.Expr], schemas: Mapping[str, Schema]) -> None:  # noqa: B027
        """Raises for SQL that DuckDB takes and this engine would not, as far as these tables' columns show."""

    # Rows in

    def register_filesystem(self, path: Path, options: storage.Options | None = None) -> None:
        """Lets queries read and write the path's object store."""
        self.local.register_filesystem(path, options)

    def attach(self, file: Path) -> str:
        """Opens a DuckDB file for reading, and returns the name that it goes by."""
        return self.local.attach(file)

    @abstractmethod
    def bind(self, name: str, relation: Relation) -> None:
        """Lets users' SQL read the rows as `schema.table`."""

    @abstractmethod
    def from_user_sql(self, text: str, key: PartitionKey, dialect: str) -> Relation: ...

    @abstractmethod
    def from_frame(self, frame: Any) -> Relation: ...

    @abstractmethod
    def persist(self, relation: Relation) -> Relation:
        """Computes the rows once, for several readers."""

    def cache(self, relation: Relation, text_bytes: int) -> Relation:
        """Parses rows from so many bytes of text once, for several readers."""
        return self.persist(relation)

    # Rows out

    @abstractmethod
    def builder_frame(self, relation: Relation) -> Any:
        """The rows as a Python builder gets them."""

    @abstractmethod
    def export(self, query: exp.Expr, path: Path, format_: Literal["csv", "parquet"]) -> int: ...

    @abstractmethod
    def write_files(self, query: exp.Expr, folder: Path, name: str) -> dict[Path, int]:
        """Writes `name-0.parquet` and so on, and returns the rows in each."""

    def write(self, relation: Relation, folder: Path, name: str = "part") -> Written:
        """Writes the rows as Parquet, in types that Delta can hold."""
        columns = [trees.named(_storable(name, type_), name) for name, type_ in relation.schema.items()]
        files = self.write_files(relation.select(*columns), folder, name)
        schema = Schema({name: types.written(type_) for name, type_ in relation.schema.items()})
        rows = {str(file): count for file, count in files.items()}
        size = sum(file.stat().st_size for file in files)
        return Written(Relation(read_parquet(rows), schema, tuple(rows), sum(rows.values())), rows, size)


class LocalEngine(Engine):
    """An engine in this process. It overrides every method that `Engine` leaves to `local`."""

    in_process = True

    @abstractmethod
    def array(self, query: exp.Expr) -> Any:
        """The query's one column as a NumPy array, masked where it is NULL."""

    @abstractmethod
    def persist_arrays(self, arrays: dict[str, Any]) -> Relation: ...

    @abstractmethod
    def cursor(self) -> AbstractContextManager[LocalEngine]:
        """The same database for another thread. It sees persisted rows, but not frames."""


def lossless_cast(column: exp.Expr, type_: str, to: str, error: str) -> exp.Expr:
    """A cast from `type_` that fails the query on a value that it would change."""
    result = trees.cast(column, to)
    checked = "IF(:back IS DISTINCT FROM :x, ERROR(:error), :result)"
    return trees.template(checked, back=trees.cast(result, type_), x=column, error=error, result=result)


def _storable(name: str, type_: str) -> exp.Expr:
    if not types.has_nanoseconds(type_):
        return trees.cast(trees.column(name), types.storable(type_))
    field = next(path.name for path in paths.leaves(Schema({name: type_})) if types.has_nanoseconds(path.type))
    return lossless_cast(trees.column(name), type_, types.storable(type_), types.nanoseconds_refusal(field))
