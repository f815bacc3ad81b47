"""Numbers the segments and the categories, up to their caps. The first to appear keep their places."""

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

Value = tuple[Any, ...]


@dataclass
class Coding:
    """Code 0 is the pool, and `values[0]` has code 1."""

    columns: tuple[str, ...]
    cap: int
    values: list[Value]
    as_text: bool = False

    def keys(self, schema: Schema) -> dict[str, tuple[exp.Expr, str]]:
        """The columns in types that JSON can hold."""
        kept = () if self.as_text else ("integer", "boolean")
        found = {}
        for name in self.columns:
            type_ = (
                {"integer": "BIGINT", "boolean": "BOOLEAN"}[kind]
                if (kind := types.kind(schema[name])) in kept
                else TEXT
            )
            found[name] = trees.cast(trees.column(name), type_), type_
        return found


def admit(engine: Engine, rows: Relation, codings: Sequence[Coding]) -> None:
    """Adds the values that are new in these rows, the earliest and then the commonest first, in one scan."""
    if not (open_ := [each for each in codings if len(each.values) < each.cap]):
        return
    keys = [
        {f"dq_{place}_{at}": key for at, key in enumerate(each.keys(rows.schema).values())}
        for place, each in enumerate(open_)
    ]
    keyed = rows.with_columns({name: key for each in keys for name, key in each.items()})
    which = exp.Case(
        ifs=[
            exp.If(this=trees.template("GROUPING(:x) = 0", x=trees.column(next(iter(each)))), true=trees.literal(place))
            for place, each in enumerate(keys)
        ]
    )
    facts = [
        trees.named(which, "dq_coding"),
        trees.named(exp.Min(this=trees.column(DAY)), "dq_first"),
        trees.template("COUNT(*) AS dq_rows"),
    ]
    names = [name for each in keys for name in each]
    order = ", ".join(["dq_first", "dq_rows DESC", *names])
    counted = exp.Subquery(this=grouped(keyed, [list(each) for each in keys], facts))
    query = trees.select(map(trees.column, ["dq_coding", *names]), counted).order_by(order, copy=False)
    most = 2 * max(each.cap for each in open_)
    query = query.qualify(f"ROW_NUMBER() OVER (PARTITION BY dq_coding ORDER BY {order}) <= {most}", copy=False)
    known = [dict.fromkeys(each.values) for each in open_]
    for row in engine.records(query):
        known[row["dq_coding"]][tuple(row[name] for name in keys[row["dq_coding"]])] = None
    for each, values in zip(open_, known, strict=True):
        each.values = list(values)[: each.cap]


def coded(engine: Engine, rows: Relation, codings: dict[str, Coding]) -> Relation:
    """The rows with a column of codes under each of these names."""
    query = trees.select([exp.Column(this=exp.Star(), table=trees.identifier("dq_rows"))], None)
    query.set(
        "from_", exp.From(this=exp.Subquery(this=rows.select(), alias=exp.TableAlias(this=trees.identifier("dq_rows"))))
    )
    for name, coding in codings.items():
        keys = list(coding.keys(rows.schema).values())
        kinds = {
            f"{name}_{at}": {TEXT: pl.String, "BIGINT": pl.Int64, "BOOLEAN": pl.Boolean}[type_]
            for at, (_, type_) in enumerate(keys)
        }
        book = engine.from_frame(
            pl.DataFrame(coding.values, kinds, orient="row", strict=False).with_row_index(f"{name}_code", 1)
        )
        same = [
            trees.template(":a IS NOT DISTINCT FROM :b", a=key, b=trees.column(own))
            for (key, _), own in zip(keys, kinds, strict=True)
        ]
        query.append("joins", exp.Join(this=engine.persist(book).source, side="LEFT", on=trees.both(*same)))
        query.append(
            "expressions",
            trees.named(trees.template("CAST(COALESCE(:x, 0) AS SMALLINT)", x=trees.column(f"{name}_code")), name),
        )
    return Relation(
        exp.Subquery(this=query), Schema({**rows.schema, **dict.fromkeys(codings, "SMALLINT")}), size=rows.size
    )
