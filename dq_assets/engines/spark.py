"""Spark. It runs the same trees as DuckDB, and leaves to DuckDB only the parsing of text files."""

import re
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import date
from functools import cached_property, partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from sqlglot import exp

from dq_assets import places
from dq_assets.engines.cluster import Cluster, quiet_import
from dq_assets.engines.duck import Engine
from dq_assets.engines.spark_sql import to_spark
from dq_assets.errors import QueryError, needs
from dq_assets.sql import trees, types, user_sql
from dq_assets.sql.delta_types import from_spark
from dq_assets.sql.relation import Relation, read_parquet
from dq_assets.sql.types import Schema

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
    def __init__(self, local: Engine, cluster: Cluster) -> None:
        with quiet_import():
            needs("pyspark", "spark")
        self.local, self.timezone, self.storage, self._shared = local, local.timezone, local.storage, cluster
        self._bound: dict[str, Relation] = {}
        self._views: dict[str, str] = {}  # Of files that have been opened, and of rows that DuckDB has handed over.

    @property
    def scratch(self) -> Path:  # type: ignore[override]
        return self.local.scratch

    @cached_property
    def session(self) -> Any:
        """Its own, so that a team's settings are left alone. Their catalog is shared."""
        session = self._shared.session().newSession()
        from pyspark.logger import PySparkLogger

        for logger in (
            "SQLQueryContextLogger",
            "DataFrameQueryContextLogger",
        ):  # They print the value that a query failed on.
            PySparkLogger.getLogger(logger).disabled = True
        for name, value in {**_SETTINGS, "spark.sql.session.timeZone": self.timezone}.items():
            session.conf.set(name, value)
        return session

    def rows(self, query: exp.Expr) -> list[tuple[Any, ...]]:
        if _is_local(query):
            return self.local.rows(query)
        with _explained():
            frame = self._frame(query)
            table = frame.toDF(*map(str, range(len(frame.columns)))).toArrow()
        return list(zip(*(each.to_pylist() for each in table.columns), strict=True))

    def records(self, query: exp.Expr) -> list[dict[str, Any]]:
        return self.frame(query).to_dicts() if not _is_local(query) else self.local.records(query)

    def describe(self, query: exp.Expr) -> Schema:
        if not any(each.name.startswith(_VIEW) for each in query.find_all(exp.Table)):
            return self.local.describe(query)  # Which needs no job.
        with _explained():
            return from_spark(self._frame(query).schema.json())

    def frame(self, query: exp.Expr) -> "pl.DataFrame":
        import polars as pl

        with _explained():
            return self.local.frame(query) if _is_local(query) else pl.DataFrame(self._frame(query).toArrow())

    def keep(self, relation: Relation) -> Relation:
        """Spark reads files as quickly as a copy of them, so only what DuckDB must parse is written down."""
        return self._handed_over(relation) if _is_local(relation.source) else relation

    def lazy(self, relation: Relation) -> Any:
        with _explained():
            return self._frame(relation.select())

    def from_user_sql(self, text: str, day: date | None, dialect: str) -> Relation:
        tree = user_sql.query(text, day, dialect)
        named = user_sql.replace_tables(tree, lambda name: self._view(self._frame(self._bound[name].select())))
        with _explained():
            return self.from_frame(self.session.sql(named.sql("spark") if dialect == "spark" else to_spark(named)))

    def from_frame(self, frame: Any) -> Relation:
        if not type(frame).__module__.startswith("pyspark"):
            return self._handed_over(self.local.from_frame(frame))
        if (repeated := types.repeated(frame.columns)) is not None:
            raise QueryError(f"The query returns the column `{repeated}` twice. Rename or drop one.")
        # A global view, since the frame may be of the team's own session.
        frame.createGlobalTempView(name := self._name())
        self.local.cleanups.append(partial(self.session.catalog.dropGlobalTempView, name))
        return Relation(exp.table_(name, "global_temp"), from_spark(frame.schema.json()))

    def bind(self, name: str, relation: Relation) -> None:
        self._bound[name] = relation

    def interrupt(self) -> None:
        self.local.interrupt()
        self.session.sparkContext.cancelAllJobs()

    def attach(self, file: Path) -> str:
        return self.local.attach(file)

    def reach(self, path: Path, options: places.Options | None = None) -> None:
        self.local.reach(path, options)

    def tidy(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return self.local.tidy()

    def export(self, query: exp.Expr, path: Path, format_: Literal["csv", "parquet"]) -> int:
        files = self._write(query, self._folder(), "export")
        return self.local.export(trees.select([exp.Star()], read_parquet(map(str, files))), path, format_)

    def _write(self, query: exp.Expr, folder: Path, name: str) -> dict[Path, int]:
        # A day that is staged again has the same paths, and may have other types.
        self._views = {source: view for source, view in self._views.items() if f"/{folder.name}/" not in source}
        if _is_local(query):
            return self.local._write(query, folder, name)
        written = folder / f"_{name}"
        try:
            with _explained():
                self._frame(query).write.parquet(_for_hadoop(str(written)))
            parts = enumerate(sorted(written.glob("part-*.parquet")))
            files = [places.link(file, folder / f"{name}-{place}.parquet") for place, file in parts]
        finally:
            places.remove_tree(written)
        if not files:
            raise QueryError(
                f"Spark's files are not in {folder}. The lake must be a place that executors and this machine share."
            )
        listing = trees.select(
            map(trees.column, ["file_name", "num_rows"]), read_parquet(map(str, files), "parquet_file_metadata")
        )
        rows = dict(self.local.rows(listing))
        return {file: rows[str(file)] for file in files}

    def _frame(self, query: exp.Expr) -> Any:
        tree = query.copy()
        for node in reversed(list(tree.walk())):  # Inner nodes first.
            if isinstance(node, exp.Table) and (_is_local(node) or isinstance(node.this, exp.Anonymous)):
                new: exp.Expr = self._opened(node)
                new.set("alias", node.args.get("alias"))
            elif isinstance(node, exp.Union) and node.args.get("by_name"):
                sides = (self.session.sql(to_spark(each.unnest().copy())) for each in (node.this, node.expression))
                new = trees.select([exp.Star()], self._view(reduce(lambda a, b: a.unionByName(b, True), sides)))
            else:
                continue
            tree = new if node is tree else tree
            node.replace(new)
        return self.session.sql(to_spark(tree))

    def _opened(self, table: exp.Table) -> exp.Expr:
        source = exp.Table(this=table.this, db=table.args.get("db"), catalog=table.args.get("catalog")).copy()
        if (key := trees.to_sql(source)) not in self._views:
            if _is_local(source):
                schema = self.local.describe(trees.select([exp.Star()], source))
                source = self._handed_over(Relation(source, schema)).source  # type: ignore[assignment]
            self._views[key] = self._view(self._read(source)).name
            self.local.cleanups.append(partial(self._views.pop, key))
        return exp.to_table(self._views[key])

    def _read(self, table: exp.Table) -> Any:
        files, *given = table.this.expressions
        options = {each.this.name: each.expression for each in given}
        paths = [re.sub(r"\[([*?[])\]", r"\1", each.name) for each in files.expressions]
        # With the schema given, Spark starts no job to find it. It reads a column that a file lacks as NULL.
        schema = self.local.describe(trees.select([exp.Star()], table))
        reader = self.session.read.schema(
            ", ".join(f"{trees.identifier(name).sql('spark')} {_type(type_)}" for name, type_ in schema.items())
        )
        if options["hive_partitioning"].this:
            reader = reader.option("basePath", _for_hadoop(re.split(r"/[^/]*=", paths[0])[0]))
        return reader.parquet(*(re.sub(r"([*?[\]{}\\])", r"\\\1", _for_hadoop(each)) for each in paths))

    def _handed_over(self, relation: Relation) -> Relation:
        return self.local.write(relation, self._folder()).relation

    def _folder(self) -> Path:
        self.local.cleanups.append(partial(places.remove_tree, folder := self._shared.scratch / self._name()))
        return folder

    def _view(self, frame: Any) -> exp.Table:
        frame.createTempView(name := self._name())
        self.local.cleanups.append(partial(self.session.catalog.dropTempView, name))
        return exp.to_table(name)

    def _name(self) -> str:
        return f"{_VIEW}{uuid.uuid4().hex}"


def _is_local(tree: exp.Expr) -> bool:
    """It reads what only DuckDB can, and nothing that only Spark can."""
    tables = list(tree.find_all(exp.Table))
    if any(each.name.startswith(_VIEW) for each in tables):
        return False
    readers = {each.this.name.lower() for each in tables if isinstance(each.this, exp.Anonymous)} - {"read_parquet"}
    parses = any(each.name.upper() == "TRY_STRPTIME" for each in tree.find_all(exp.Anonymous))
    return (
        bool(readers)
        or parses
        or any(each.name.startswith("dq_rows_") or each.catalog.startswith("dq_file_") for each in tables)
    )


def _type(type_: str) -> str:
    return types.tree(types.storable(_as_in_parquet(type_))).sql("spark")


def _as_in_parquet(type_: str) -> str:
    """A file holds what has the null type as INT32, at any depth."""
    if shape := types.shape(type_):
        return types.holding(shape, {name: _as_in_parquet(part) for name, part in types.parts(type_).items()})
    return "INT" if type_ == types.BLANK else type_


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
