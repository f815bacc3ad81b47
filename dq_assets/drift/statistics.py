"""The statistics table: a row for each series and day, with its value, its limits and its status."""

from collections.abc import Iterator, Sequence
from datetime import date

import numpy as np
import polars as pl
from sqlglot import exp

from dq_assets.drift.detect import diagnosis
from dq_assets.drift.detect.incidents import DayResult
from dq_assets.drift.series import Catalogue, History, Series
from dq_assets.engines.engine import Engine
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation, parquet_as
from dq_assets.sql.types import TEXT, Schema
from dq_assets.stores.delta.lake import DeltaSnapshot

KEY = list(Series._fields)
_NUMBERS = dict.fromkeys(("value", "rows", "expected", "base_lower", "base_upper", "lower", "upper"), "DOUBLE")
SCHEMA = Schema(
    {"day": "DATE", "series": "BIGINT", **dict.fromkeys(KEY, TEXT), **_NUMBERS, "status": TEXT, "reason": TEXT}
)


def stored(snapshot: DeltaSnapshot, days: Sequence[date] | None = None) -> Relation:
    return snapshot.relation(days) if snapshot.files else parquet_as(SCHEMA, [])


def add_days(history: History, measured: pl.DataFrame) -> Iterator[date]:
    """Adds the measured days to the history one at a time, in order, and yields each once it is in."""
    keys = measured.group_by(KEY).agg(first=pl.col("day").min()).sort("first", *KEY)
    keys = keys.with_columns(index=history.catalogue.add([Series(*row) for row in keys.select(KEY).iter_rows()]))
    yield from _add_indexed(history, measured.join(keys, on=KEY, nulls_equal=True))


def add_stored(engine: Engine, history: History, rows: Relation) -> list[date]:
    """Adds stored days to the history. Their keys are read once a series, not once a day."""
    indexes = {series.id: index for index, series in enumerate(history.catalogue.series)}
    values = engine.frame(rows.select(*map(trees.column, ("day", "series", "value", "rows"))))
    unknown = values.select("series").unique().filter(~pl.col("series").is_in(list(indexes)))
    if len(unknown):
        is_unknown = exp.In(this=trees.column("series"), query=exp.Subquery(this=engine.from_frame(unknown).select()))
        query = rows.select(*map(trees.column, ["series", *KEY]), where=is_unknown).distinct().order_by("1", copy=False)
        added = {id_: Series(*key) for id_, *key in engine.rows(query)}
        indexes |= zip(added, history.catalogue.add(list(added.values())).tolist(), strict=True)
    if not indexes:
        return []
    index = pl.col("series").replace_strict(indexes, return_dtype=pl.Int32)
    return list(_add_indexed(history, values.with_columns(index=index)))


def _add_indexed(history: History, values: pl.DataFrame) -> Iterator[date]:
    by_day = values.select("day", "index", "value", "rows").partition_by("day", as_dict=True)
    for (day,), rows in sorted(by_day.items()):
        assert isinstance(day, date)
        history.add(day, rows["index"].to_numpy(), rows["value"].to_numpy(), rows["rows"].to_numpy())
        yield day


class Frames:
    """Makes each day's rows of the statistics table."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._keys = pl.DataFrame(schema={"series": pl.Int64, **dict.fromkeys(KEY, pl.String)})

    def evaluated(self, result: DayResult) -> pl.DataFrame:
        today, base = result.evaluation, result.evaluation.forecast
        numbers = (today.value, today.rows, today.expected, base.lower, base.upper, today.lower, today.upper)
        states = [today.breach, today.reason == diagnosis.LEARNING, today.reason != diagnosis.OK, np.isnan(today.value)]
        status = pl.Series(["breach", "learning", "muted", "no_data", "ok"]).gather(np.select(states, range(4), 4))
        reason = pl.Series([None, *diagnosis.REASONS[1:]]).gather(today.reason)
        return self._frame(today.day, numbers, status, reason).filter(today.live)

    def history(self, day: date, values: np.ndarray, rows: np.ndarray) -> pl.DataFrame:
        """A day with no limits, which was measured only so that later ones can be evaluated."""
        numbers = (values, rows.astype(float), *[np.full(len(values), np.nan)] * 5)
        return self._frame(day, numbers, pl.lit("history"), pl.lit(None, pl.String)).filter(~np.isnan(rows))

    def _frame(
        self, day: date, numbers: Sequence[np.ndarray], status: pl.Series | pl.Expr, reason: pl.Series | pl.Expr
    ) -> pl.DataFrame:
        if new := [(series.id, *series) for series in self._catalogue.series[len(self._keys) :]]:
            self._keys = pl.concat([self._keys, pl.DataFrame(new, self._keys.schema, orient="row")])
        columns = {name: pl.Series(array, nan_to_null=True) for name, array in zip(_NUMBERS, numbers, strict=True)}
        return self._keys.with_columns(day=pl.lit(day), **columns, status=status, reason=reason).select(list(SCHEMA))
