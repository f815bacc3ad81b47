"""Dictionary encoding of segments and categories, up to their caps. The first values to appear keep their codes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
from sqlglot import exp

from dq_assets.engines.engine import Engine
from dq_assets.metrics.segments import DAY, grouped
from dq_assets.sql import trees, types
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import TEXT, Schema

_JSON_TYPES = {"integer": "BIGINT", "boolean": "BOOLEAN"}
_POLARS_TYPES = {TEXT: pl.String, "BIGINT": pl.Int64, "BOOLEAN": pl.Boolean}


@dataclass
class Encoding:
    """`values[0]` has code 1. Values past the cap are pooled under code 0."""

    columns: tuple[str, ...]
    cap: int
    values: list[tuple[Any, ...]]
    as_text: bool = False

    def keys(self, schema: Schema, prefix: str) -> dict[str, tuple[exp.Expr, str]]:
        """The columns as `prefix_0`, `prefix_1`, … in types that JSON can hold."""
        keys = {}
        for index, name in enumerate(self.columns):
            type_ = TEXT if self.as_text else _JSON_TYPES.get(types.kind(schema[name]), TEXT)
            keys[f"{prefix}_{index}"] = trees.cast(trees.column(name), type_), type_
        return keys


def add_new_values(engine: Engine, rows: Relation, encodings: Sequence[Encoding]) -> None:
    """Adds the values that are new in these rows, the earliest and then the commonest first, in one scan."""
    if not (unfilled := [encoding for encoding in encodings if len(encoding.values) < encoding.cap]):
        return
    keys = [encoding.keys(rows.schema, f"dq_{index}") for index, encoding in enumerate(unfilled)]
    keyed = rows.with_columns({name: key for columns in keys for name, key in columns.items()})
    sets = [list(columns) for columns in keys]
    which_set = exp.Case()
    for index, columns in enumerate(sets):
        which_set = which_set.when(trees.template("GROUPING(:x) = 0", x=trees.column(columns[0])), trees.literal(index))
    first_day = trees.named(exp.Min(this=trees.column(DAY)), "dq_first")
    counts = grouped(keyed, sets, [trees.named(which_set, "dq_set"), first_day, trees.template("COUNT(*) AS dq_rows")])
    names = [name for columns in sets for name in columns]
    order = ", ".join(["dq_first", "dq_rows DESC", *names])
    limit = 2 * max(encoding.cap for encoding in unfilled)  # Up to a cap's worth may be known already.
    query = trees.select(map(trees.column, ["dq_set", *names]), exp.Subquery(this=counts)).order_by(order, copy=False)
    query = query.qualify(f"ROW_NUMBER() OVER (PARTITION BY dq_set ORDER BY {order}) <= {limit}", copy=False)
    known = [dict.fromkeys(encoding.values) for encoding in unfilled]
    for row in engine.records(query):
        known[row["dq_set"]][tuple(row[name] for name in sets[row["dq_set"]])] = None
    for encoding, values in zip(unfilled, known, strict=True):
        encoding.values = list(values)[: encoding.cap]


def encode(engine: Engine, rows: Relation, encodings: dict[str, Encoding]) -> Relation:
    """The rows with a column of codes under each of these names."""
    source = exp.Subquery(this=rows.select(), alias=exp.TableAlias(this=trees.identifier("dq_rows")))
    query = trees.select([exp.Column(this=exp.Star(), table=trees.identifier("dq_rows"))], source)
    for name, encoding in encodings.items():
        keys = encoding.keys(rows.schema, name)
        schema = {column: _POLARS_TYPES[type_] for column, (_, type_) in keys.items()}
        codes = pl.DataFrame(encoding.values, schema, orient="row", strict=False).with_row_index(f"{name}_code", 1)
        same = [trees.template(":a IS NOT DISTINCT FROM :b", a=keys[key][0], b=trees.column(key)) for key in keys]
        dictionary = engine.persist(engine.from_frame(codes))
        query.append("joins", exp.Join(this=dictionary.source, side="LEFT", on=trees.both(*same)))
        code = trees.template("CAST(COALESCE(:x, 0) AS SMALLINT)", x=trees.column(f"{name}_code"))
        query.append("expressions", trees.named(code, name))
    with_codes = Schema({**rows.schema, **dict.fromkeys(encodings, "SMALLINT")})
    return Relation(exp.Subquery(this=query), with_codes, size=rows.size)
