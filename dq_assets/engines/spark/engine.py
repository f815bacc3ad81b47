"""Spark. It runs the same trees as DuckDB, and leaves to DuckDB only the parsing of text files."""

import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from sqlglot import exp

from dq_assets import storage
from dq_assets.engines.duckdb import DuckDBEngine
from dq_assets.engines.engine import Engine, lossless_cast
from dq_assets.engines.spark.session import Cluster, quiet_import
from dq_assets.engines.spark.sql import Columns, Translator, name_of, refusal, spark_type, to_sql
from dq_assets.errors import QueryError, needs
from dq_assets.partitions import PartitionKey
from dq_assets.sql import trees, types, user_sql
from dq_assets.sql.delta_types import from_spark
from dq_assets.sql.relation import Relation, parquet_as, read_parquet
from dq_assets.sql.types import BLANK, Schema

if TYPE_CHECKING:
    import polars as pl

_VIEW = "dq_spark_"
_SETTINGS = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.variable.substitute": "false",  # Or `${…}` in someone's text would be read as a variable.
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.sources.partitionColumnTypeInference.enabled": "false",
}


class SparkEngine(Engine):
    frame_library, frame_name, in_process = "pyspark", "Spark", False
    local: DuckDBEngine

    def __init__(self, local: DuckDBEngine, cluster: Cluster) -> None:
        with quiet_import():
            needs("pyspark", "spark")
        self.local, self.timezone, self._cluster = local, local.timezone, cluster
        self.storage_options = local.storage_options
        self._bound: dict[str, Relation] = {}
        self._views: dict[str, str] = {}  # Of files that have been opened, and of rows that DuckDB has handed over.
        self._schemas: dict[str, Schema] = {}  # Of each view, as DuckDB would have it.

    @property
    def scratch(self) -> Path:  # type: ignore[override]
        return self.local.scratch

    @cached_property
    def session(self) -> Any:
        """Its own, so that a team's settings are left alone. Their catalog is shared."""
        session = self._cluster.session().newSession()
        from pyspark.logger import PySparkLogger

        # These print the value that a query failed on.
        for logger in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
            PySparkLogger.getLogger(logger).disabled = True
        for name, value in {**_SETTINGS, "spark.sql.session.timeZone": self.timezone}.items():
            session.conf.set(name, value)
        return session

    def rows(self, query: exp.Expr) -> list[tuple[Any, ...]]:
        with self._fetched(query) as result:
            return self.local.rows(result)

    def records(self, query: exp.Expr) -> list[dict[str, Any]]:
        with self._fetched(query) as result:
            return self.local.records(result)

    def describe(self, query: exp.Expr) -> Schema:
        is_own_dialect = any(user_sql.dialect_of(node) == "spark" for node in query.walk())
        if not (is_own_dialect or any(table.name in self._schemas for table in query.find_all(exp.Table))):
            return self.local.describe(query)  # Which needs no job.
        with _explained():
            return _schema(*self._frame(query))

    def frame(self, query: exp.Expr) -> pl.DataFrame:
        with self._fetched(query) as result:
            return self.local.frame(result)

    def check_translatable(self, queries: Iterable[exp.Expr], schemas: Mapping[str, Schema]) -> None:
        translator = Translator(self.local, lambda table: (table.copy(), schemas.get(user_sql.table_name(table))))
        for query in queries:
            translator.query(query)

    @contextmanager
    def _fetched(self, query: exp.Expr) -> Iterator[exp.Expr]:
        """A query of the result for DuckDB, so that both engines give the same Python values."""
        if self._is_local(query):
            yield query
            return
        with _explained():
            frame, columns = self._frame(query)
            table = as_arrow(frame)
        with self.local.scope():
            result = self.local.from_frame(table)
            selected, columns = [], columns or [(name, "") for name in frame.columns]
            for stored, (name, type_) in zip(result.schema, columns, strict=True):
                value = trees.cast(trees.column(stored), type_) if type_ else trees.column(stored)
                selected.append(trees.named(value, name or stored))
            yield result.select(*selected)

    def persist(self, relation: Relation) -> Relation:
        """Spark reads files as quickly as a copy of them, so only what DuckDB must parse is written down."""
        return self._handed_over(relation) if self._is_local(relation.source) else relation

    def builder_frame(self, relation: Relation) -> Any:
        with _explained():
            return self._frame(relation.select())[0]

    def from_user_sql(self, text: str, key: PartitionKey, dialect: str) -> Relation:
        tree = user_sql.query(text, key, dialect)
        with _explained():
            if dialect == "spark":
                named = user_sql.replace_tables(tree, lambda name: self._view(self.builder_frame(self._bound[name])))
                return self.from_frame(self.session.sql(named.sql("spark")))
            # DuckDB finds what it would not run, and names the columns.
            empty = user_sql.replace_tables(tree.copy(), lambda name: parquet_as(self._bound[name].schema, []).source)
            schema = self.local.from_sql(trees.to_sql(empty)).schema
            frame, _ = self._frame(user_sql.replace_tables(tree, lambda name: self._bound[name].source))
            return Relation(self._view(frame.toDF(*schema), schema), schema)

    def from_frame(self, frame: Any) -> Relation:
        if not type(frame).__module__.startswith("pyspark"):
            return self._handed_over(self.local.from_frame(frame))
        if (repeated := types.repeated(frame.columns)) is not None:
            raise QueryError(f"The query returns the column `{repeated}` twice. Rename or drop one.")
        # A global view, since the frame may be of the team's own session.
        frame.createGlobalTempView(name := self._name())
        self.local.cleanups.append(partial(self.session.catalog.dropGlobalTempView, name))
        self._schemas[name] = from_spark(frame.schema.json())
        return Relation(exp.table_(name, "global_temp"), self._schemas[name])

    def bind(self, name: str, relation: Relation) -> None:
        self._bound[name] = relation

    def interrupt(self) -> None:
        self.local.interrupt()
        self.session.sparkContext.cancelAllJobs()

    def export(self, query: exp.Expr, path: Path, format_: Literal["csv", "parquet"]) -> int:
        files = self.write_files(query, self._folder(), "export")
        return self.local.export(trees.select([exp.Star()], read_parquet(map(str, files))), path, format_)

    def write_files(self, query: exp.Expr, folder: Path, name: str) -> dict[Path, int]:
        # A day that is staged again has the same paths, and may have other types.
        for source in [source for source in self._views if f"/{folder.name}/" in source]:
            del self._views[source]
        if self._is_local(query):
            return self.local.write_files(query, folder, name)
        written = folder / f"_{name}"
        try:
            with _explained():
                self._frame(query)[0].write.parquet(_for_hadoop(str(written)))
            parts = enumerate(sorted(written.glob("part-*.parquet")))
            files = [storage.link(file, folder / f"{name}-{index}.parquet") for index, file in parts]
        finally:
            storage.remove_tree(written)
        if not files:
            advice = "The lake must be a place that executors and this machine share."
            raise QueryError(f"Spark's files are not in {folder}. {advice}")
        footers = read_parquet(map(str, files), "parquet_file_metadata")
        rows = dict(self.local.rows(trees.select(map(trees.column, ["file_name", "num_rows"]), footers)))
        return {file: rows[str(file)] for file in files}

    def _is_local(self, tree: exp.Expr) -> bool:
        """It reads what only DuckDB can, and nothing that only Spark can."""
        tables = list(tree.find_all(exp.Table))
        if any(table.name.startswith(_VIEW) for table in tables):
            return False
        parses = any(call.name.upper() == "TRY_STRPTIME" for call in tree.find_all(exp.Anonymous))
        return parses or any(map(self._is_local_table, tables))

    def _is_local_table(self, table: exp.Table) -> bool:
        if not isinstance(table.this, exp.Anonymous):
            return table.name.startswith("dq_rows_") or table.catalog.startswith("dq_file_")
        if table.this.name.lower() != "read_parquet":
            return True
        # Executors cannot see the reader's own copies, such as that of a workbook.
        files = (file.name for file in table.this.expressions[0].expressions)
        return any(file.startswith(f"{self.local.temporary}/") and _VIEW not in file for file in files)

    def _frame(self, query: exp.Expr) -> tuple[Any, Columns | None]:
        tree, columns = self._translator.query(query)
        return self.session.sql(to_sql(tree)), columns

    @cached_property
    def _translator(self) -> Translator:
        return Translator(
            self.local, self._opened, lambda query: from_spark(self.session.sql(to_sql(query)).schema.json())
        )

    def _opened(self, table: exp.Table) -> tuple[exp.Expr, Schema]:
        """The view that Spark reads for a table, and the columns that DuckDB would find in it."""
        source = exp.Table(this=table.this, db=table.args.get("db"), catalog=table.args.get("catalog")).copy()
        if table.name in self._schemas:
            return source, self._schemas[table.name]
        if user_sql.dialect_of(table):
            raise refusal(f"{name_of(table.this)} in FROM")
        if (key := trees.to_sql(source)) not in self._views:
            schema = self.local.describe(trees.select([exp.Star()], source))
            is_readable = not self._is_local(source) and all(map(_is_readable, schema.values()))
            files = Relation(source, schema) if is_readable else self._copied(Relation(source, schema))
            self._views[key] = self._view(self._read(files.source), schema).name
            self.local.cleanups.append(partial(self._views.pop, key, None))
        return exp.to_table(self._views[key]), self._schemas[self._views[key]]

    def _read(self, table: exp.Expr) -> Any:
        files, *given = table.this.expressions
        options = {option.this.name: option.expression for option in given}
        paths = [re.sub(r"\[([*?[])\]", r"\1", file.name) for file in files.expressions]
        # With the schema given, Spark starts no job to find it. It reads a column that a file lacks as NULL.
        schema = self.local.describe(trees.select([exp.Star()], table))
        columns = (f"{trees.identifier(name).sql('spark')} {_type(type_)}" for name, type_ in schema.items())
        reader = self.session.read.schema(", ".join(columns))
        if options["hive_partitioning"].this:
            reader = reader.option("basePath", _for_hadoop(re.split(r"/[^/]*=", paths[0])[0]))
        return reader.parquet(*(re.sub(r"([*?[\]{}\\])", r"\\\1", _for_hadoop(path)) for path in paths))

    def _handed_over(self, relation: Relation) -> Relation:
        """The same rows and types, where Spark can read them."""
        copy = self._copied(relation)
        if copy.schema == relation.schema:
            return copy
        view = self._view(self._read(copy.source), relation.schema)
        return Relation(view, relation.schema, size=copy.size)

    def _copied(self, relation: Relation) -> Relation:
        """As Parquet, with text for the types that Spark lacks."""

        def for_spark(name: str, type_: str) -> exp.Expr:
            column, stored = trees.column(name), spark_type(type_).sql("duckdb")
            if "_NS" not in type_:
                return trees.cast(column, stored) if "HUGEINT" in type_ or "INT128" in type_ else column
            error = refusal(f"The column `{name}`, which has nanoseconds,")
            return lossless_cast(column, type_, stored, str(error))

        query = relation.select(*(trees.named(for_spark(name, type_), name) for name, type_ in relation.schema.items()))
        return self.local.write(Relation.of(query, self.local.describe(query)), self._folder()).relation

    def _folder(self) -> Path:
        self.local.cleanups.append(partial(storage.remove_tree, folder := self._cluster.scratch / self._name()))
        return folder

    def _view(self, frame: Any, schema: Schema | None = None) -> exp.Table:
        frame.createTempView(name := self._name())
        self._schemas[name] = schema or Schema()
        self.local.cleanups.append(partial(self.session.catalog.dropTempView, name))
        return exp.to_table(name)

    def _name(self) -> str:
        return f"{_VIEW}{uuid.uuid4().hex}"


def as_arrow(frame: Any) -> Any:
    """With the columns `c0`, `c1`, … PySpark fails on a NULL struct that has a field which is never NULL."""
    frame = frame.toDF(*(f"c{index}" for index in range(len(frame.columns))))
    if "struct<" in frame.schema.simpleString().removeprefix("struct<"):
        frame = frame.select(*(frame[field.name].cast(field.dataType) for field in frame.schema.toNullable()))
    return frame.toArrow()


def _type(type_: str) -> str:
    return spark_type(type_).sql("spark") if type_ != BLANK else "INT"


def _is_readable(type_: str) -> bool:
    """Whether Spark reads a Parquet column that DuckDB reads as this type. It lacks TIME, UUID and nanoseconds."""
    if types.shape(type_):
        return all(part != BLANK and _is_readable(part) for part in types.parts(type_).values())
    return types.storable(type_) == type_ or types.kind(type_) in ("integer", "blank")


def _schema(frame: Any, columns: Columns | None) -> Schema:
    """DuckDB's types, where the translation knows them."""
    if columns and all(name and type_ for name, type_ in columns):
        return Schema(columns)
    return from_spark(frame.schema.json())


def _for_hadoop(path: str) -> str:
    return re.sub(r"^s3://", "s3a://", path) if "://" in path else f"file:{Path(path).absolute()}"


@contextmanager
def _explained() -> Iterator[None]:
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException

    try:
        yield
    except (PySparkException, Py4JError) as error:
        # The most specific cause comes last, and the plan and the Java stack after it.
        causes = re.findall(r"\[[A-Z_.]+\] (.*?)(?: SQLSTATE|\n|$)", str(error))
        raise QueryError(causes[-1] if causes else " ".join(str(error).splitlines()[:2])[:500]) from error
