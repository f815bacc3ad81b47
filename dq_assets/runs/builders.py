"""Builds one partition's rows from its inputs, with the table's SQL or Python, and stages them."""

from collections.abc import Mapping

from dq_assets.config.user_code import UserCode
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError, QueryError
from dq_assets.ledger.records import Attempt
from dq_assets.partitions import PartitionKey
from dq_assets.project.table import Table
from dq_assets.sources.expected import Expected
from dq_assets.sources.partition_rows import for_partition
from dq_assets.sources.raw import RawRows
from dq_assets.sql.relation import Relation
from dq_assets.stores.records import Staged


def build(engine: Engine, table: Table, attempt: Attempt, inputs: Mapping[str, Relation], expected: Expected) -> Staged:
    key = attempt.partition_key
    with engine.scope():
        try:
            rows = (
                _by_python(engine, table.python, key, inputs) if table.python else _by_sql(engine, table, key, inputs)
            )
            raw = for_partition(engine, RawRows(rows), table.file, table.scheme, key, frozenset())
            return table.store.stage(engine, raw, attempt, expected)
        except QueryError as error:
            path = table.python.path if table.python else table.path.parent / str(table.file.sql)
            raise DqError(str(error), path) from None


def _by_sql(engine: Engine, table: Table, key: PartitionKey, inputs: Mapping[str, Relation]) -> Relation:
    for name, rows in inputs.items():
        engine.bind(name, rows)
    return engine.from_user_sql(table.sql or "", key, table.file.dialect)


def _by_python(engine: Engine, code: UserCode, key: PartitionKey, inputs: Mapping[str, Relation]) -> Relation:
    frames = {name: engine.builder_frame(rows) for name, rows in inputs.items()}
    with code.loaded() as function:
        frame = function(frames, key)
        frame = frame.collect() if type(frame).__name__ == "LazyFrame" else frame
    library = type(frame).__module__.partition(".")[0]
    if library not in (engine.frame_library, "polars") or not getattr(frame, "columns", None):
        returned = f"{library}.{type(frame).__name__}"
        raise DqError(f"`{code.name}` must return a {engine.frame_name} frame with columns, not {returned}.", code.path)
    return engine.from_frame(frame)
