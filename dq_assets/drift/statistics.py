"""The statistics table: a row for each series and day, with its value, its limits and its verdict."""

from collections.abc import Iterator, Sequence
from datetime import date

import numpy as np
import polars as pl
from sqlglot import exp

from dq_assets.drift.detect import diagnosis
from dq_assets.drift.detect.incidents import Judged
from dq_assets.drift.series import Catalogue, History, Series
from dq_assets.engines.engine import Engine
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation, parquet_as
from dq_assets.sql.types import TEXT, Schema
from dq_assets.stores.delta.lake import Snapshot

KEY = list(Series._fields)
_NUMBERS = ("value", "rows", "expected", "base_lower", "base_upper", "lower", "upper")
SCHEMA = Schema(
    {
        "day": "DATE",
        "series": "BIGINT",
        **dict.fromkeys(KEY, TEXT),
        **dict.fromkeys(_NUMBERS, "DOUBLE"),
        "status": TEXT,
        "reason": TEXT,
    }
)


def stored(snapshot: Snapshot, days: Sequence[date] | None = None) -> Relation:
    return snapshot.relation(days) if snapshot.files else parquet_as(SCHEMA, [])


def add_days(history: History, measured: pl.DataFrame) -> Iterator[date]:
    """Adds the measured days to the history one at a time, in order, and yields each once it is in."""
    keys = measured.group_by(KEY).agg(first=pl.col("day").min()).sort("first", *KEY)
    keys = keys.with_columns(place=history.catalogue.add([Series(*row) for row in keys.select(KEY).iter_rows()]))
    yield from _added(history, measured.join(keys, on=KEY, nulls_equal=True))


def add_stored(engine: Engine, history: History, rows: Relation) -> list[date]:
    """The same for stored days. Their keys are read once a series, not once a day."""
    ids = {series.id: place for place, series in enumerate(history.catalogue.series)}
    found = engine.frame(rows.select(*map(trees.column, ("day", "series", "value", "rows"))))
    if len(unknown := found["series"].unique().filter(~found["series"].unique().is_in(list(ids)))):
        wanted = exp.In(
            this=trees.column("series"), query=exp.Subquery(this=engine.from_frame(unknown.to_frame()).select())
        )
        keys = engine.rows(
            rows.select(*map(trees.column, ["series", *KEY]), where=wanted).distinct().order_by("1", copy=False)
        )
        ids |= zip(
            (row[0] for row in keys), history.catalogue.add([Series(*row[1:]) for row in keys]).tolist(), strict=True
        )
    return (
        list(_added(history, found.with_columns(place=pl.col("series").replace_strict(ids, return_dtype=pl.Int32))))
        if ids
        else []
    )


def _added(history: History, placed: pl.DataFrame) -> Iterator[date]:
    for (day,), own in sorted(placed.select("day", "place", "value", "rows").partition_by("day", as_dict=True).items()):
        assert isinstance(day, date)
        history.add(day, *(own[name].to_numpy() for name in ("place", "value", "rows")))
        yield day


class Frames:
    """Makes each day's rows."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._keys = (
            catalogue,
            pl.DataFrame(schema={"series": pl.Int64, **dict.fromkeys(KEY, pl.String)}),
        )

    def judged(self, judged: Judged) -> pl.DataFrame:
        each, past = judged.verdicts, judged.verdicts.past
        numbers = (each.value, each.rows, each.expected, past.base_lower, past.base_upper, each.lower, each.upper)
        states = [each.breach, each.reason == diagnosis.LEARNING, each.reason != diagnosis.FINE, np.isnan(each.value)]
        status = pl.Series(["breach", "learning", "muted", "no_data", "ok"]).gather(np.select(states, range(4), 4))
        reason = pl.Series([None, *diagnosis.REASONS[1:]]).gather(each.reason)
        return self._frame(each.day, numbers, status, reason).filter(each.live)

    def history(self, day: date, values: np.ndarray, rows: np.ndarray) -> pl.DataFrame:
        """A day that was measured only so that later ones can be judged."""
        numbers = (values, rows.astype(float), *[np.full(len(values), np.nan)] * 5)
        return self._frame(day, numbers, pl.lit("history"), pl.lit(None, pl.String)).filter(~np.isnan(rows))

    def _frame(
        self, day: date, numbers: Sequence[np.ndarray], status: pl.Series | pl.Expr, reason: pl.Series | pl.Expr
    ) -> pl.DataFrame:
        if new := self._catalogue.series[len(self._keys) :]:
            self._keys = pl.concat(
                [self._keys, pl.DataFrame([(each.id, *each) for each in new], self._keys.schema, orient="row")]
            )
        columns = {name: pl.Series(each, nan_to_null=True) for name, each in zip(_NUMBERS, numbers, strict=True)}
        return self._keys.with_columns(day=pl.lit(day), **columns, status=status, reason=reason).select(list(SCHEMA))
