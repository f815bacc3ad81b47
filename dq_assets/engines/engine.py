"""The engine seam: what runs query trees and writes Parquet. `registry.py` lists the engines."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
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
    local: Engine  # The engine that parses text files, which may be this one.

    @abstractmethod
    def named(self, name: str) -> Engine:
        """The engine of this name that shares this one's scratch folder and settings."""

    @abstractmethod
    def scope(self) -> AbstractContextManager[None]:
        """Frees the rows and scratch files that were made inside."""

    @abstractmethod
    def interrupt(self) -> None: ...

    # Queries

    @abstractmethod
    def rows(self, query: exp.Expr) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def stream(self, query: exp.Expr) -> Iterator[tuple[Any, ...]]:
        """The rows, without holding them all. No other query may run until the last is read."""

    @abstractmethod
    def records(self, query: exp.Expr) -> list[dict[str, Any]]: ...

    @abstractmethod
    def frame(self, query: exp.Expr) -> pl.DataFrame: ...

    @abstractmethod
    def describe(self, query: exp.Expr) -> Schema: ...

    def count(self, relation: Relation) -> int:
        [(rows,)] = self.rows(relation.select(exp.Count(this=exp.Star())))
        return int(rows)

    # Rows in

    @abstractmethod
    def register_filesystem(self, path: Path, options: storage.Options | None = None) -> None:
        """Lets queries read and write the path's object store."""

    @abstractmethod
    def attach(self, file: Path) -> str:
        """Opens a DuckDB file for reading, and returns the name that it goes by."""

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

    @abstractmethod
    def cache(self, relation: Relation, text_bytes: int) -> Relation:
        """Parses rows from so many bytes of text once, for several readers."""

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


def _storable(name: str, type_: str) -> exp.Expr:
    column = trees.column(name)
    stored = trees.cast(column, types.storable(type_))
    if not types.has_nanoseconds(type_):
        return stored
    name = next(path.name for path in paths.leaves(Schema({name: type_})) if types.has_nanoseconds(path.type))
    return trees.template(
        "IF(:back IS DISTINCT FROM :x, ERROR(:why), :stored)",
        back=trees.cast(stored, type_),
        x=column,
        why=types.nanoseconds_refusal(name),
        stored=stored,
    )
