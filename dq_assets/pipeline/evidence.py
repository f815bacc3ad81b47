"""What helps a person to mend a failed check: a few bad rows, and the query that finds them all."""

from dataclasses import replace
from typing import Any

from sqlglot import exp

from dq_assets.engines.duck import Engine
from dq_assets.results import Result, plain
from dq_assets.sql import trees

SAMPLES = 5
_COLUMNS = 30
_CHARACTERS = 200


def with_evidence(engine: Engine, result: Result, bad_rows: exp.Expr) -> Result:
    source = exp.Subquery(this=bad_rows)
    failed_rows = result.failed_rows
    if failed_rows is None:
        [(failed_rows,)] = engine.rows(trees.select([exp.Count(this=exp.Star())], source))
    schema = engine.describe(bad_rows)
    tested = [schema.name(name) for name in result.columns if name in schema]
    shown = list(dict.fromkeys([*tested, *schema]))[:_COLUMNS]
    rows = engine.records(trees.select(map(trees.column, shown), source).limit(SAMPLES, copy=False))
    samples = tuple({name: _short(plain(value)) for name, value in row.items()} for row in rows)
    return replace(result, failed_rows=failed_rows, samples=samples, query=trees.to_sql(bad_rows))


def _short(value: Any) -> Any:
    return value if len(str(value)) <= _CHARACTERS else str(value)[:_CHARACTERS] + "…"
