"""Measures every monitor of a stretch of days, in a few scans of each column however many monitors there are."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from itertools import islice

import polars as pl
from sqlglot import exp

from dq_assets.config.drift import Drift
from dq_assets.drift.measure.encoding import Coding, admit, coded
from dq_assets.drift.measure.layers import Layer, layers
from dq_assets.drift.measure.plan import DATE, Planned, Truth, permitted, plan
from dq_assets.drift.measure.profile import Profile
from dq_assets.drift.monitors import MONITORS, ROW_COUNT, SHARE
from dq_assets.drift.roles import MAX_CATEGORIES
from dq_assets.drift.series import POOLED, WHOLE, Series
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError, located_at
from dq_assets.metrics.segments import DAY, by_segment, grouped
from dq_assets.privacy import Sensitive
from dq_assets.sql import nested, paths, trees, types
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import Schema

MEASURED = pl.Schema(
    {"day": pl.Date(), **dict.fromkeys(Series._fields, pl.String()), "value": pl.Float64(), "rows": pl.Float64()}
)
_LABELS = {"column": pl.String, "monitor": pl.String}
MAX_SERIES = 500_000
_TOGETHER = 16  # Categories in one query: each grouping set carries the keys of all the others.
_WIDE = 50
_CELLS = 30_000_000  # In one stretch, which bounds memory.


def stretches(rows_by_day: Mapping[date, int], columns: int, most_days: int = 100) -> Iterator[list[date]]:
    stretch: list[date] = []
    for day in sorted(rows_by_day):
        if len(stretch) == most_days or (
            stretch and sum(rows_by_day[each] for each in (*stretch, day)) * columns > _CELLS
        ):
            yield stretch
            stretch = []
        stretch.append(day)
    if stretch:
        yield stretch


class Measurer:
    def __init__(
        self,
        engine: Engine,
        drift: Drift,
        truth: Truth,
        profile: Profile,
        known: Sequence[Series] = (),
        sensitive: Sensitive | None = None,
        dialect: str = "duckdb",
    ) -> None:
        """`known` are the series of earlier days, whose segments and categories keep their places under the caps."""
        self._engine, self._truth, self._profile = engine, truth, profile
        self._sensitive, self._dialect = sensitive or Sensitive(), dialect
        self._drift = permitted(drift, self._sensitive, dialect)
        self._values: dict[tuple[bool, tuple[str, ...]], list[tuple[object, ...]]] = defaultdict(list)
        for each in known:
            if each.monitor == ROW_COUNT and POOLED not in each.where.values():
                self._values[False, tuple(each.where)].append(tuple(each.where.values()))
            elif each.monitor == SHARE and each.segment == WHOLE and each.category != POOLED:
                self._values[True, (str(each.column),)].append((each.category,))

    def in_stretches(self, rows: Relation, sizes: Mapping[date, int]) -> Iterator[pl.DataFrame]:
        for days in stretches(sizes, len(paths.leaves(rows.schema))):
            within = trees.template(":x BETWEEN :first AND :last", x=trees.column(DATE), first=days[0], last=days[-1])
            yield self.measure(replace(rows.where(within), size=sum(sizes[day] for day in days)), days)

    def measure(self, rows: Relation, days: Sequence[date]) -> pl.DataFrame:
        """The rows have their day in `DATE`. The result has the columns of `MEASURED`."""
        with self._engine.scope():
            # A wide table is measured in portions, and binding all its columns for each would cost more than a copy.
            width, local = len(rows.schema), self._engine.in_process
            kept = local and width > _WIDE and (rows.size or _CELLS) * width <= _CELLS
            own, *of_items = layers(
                self._engine.persist(rows) if kept else rows, self._drift, self._sensitive, self._dialect
            )
            return pl.concat(
                [self._measure(own, days), *(self._of_items(layer, rows.schema, days) for layer in of_items)]
            )

    def _of_items(self, layer: Layer, schema: Schema, days: Sequence[date]) -> pl.DataFrame:
        """The number of items is a series only in the segments that the items themselves make."""
        measured = self._measure(layer, days)
        own = [
            {layer.rows.schema.name(name) for name in group}
            for group in layer.drift.dimensions
            if nested.lists_of(schema, group) == layer.lists
        ]
        segments = [text for text in measured["segment"].unique() if set(json.loads(text)) in own]
        is_count = pl.col("column").is_null() & (pl.col("monitor") == ROW_COUNT)
        return measured.filter(~is_count | pl.col("segment").is_in(segments))

    def _measure(self, layer: Layer, days: Sequence[date]) -> pl.DataFrame:
        rows, schema, drift = layer.rows, layer.rows.schema, layer.drift
        columns = [name for name in layer.columns if name != DATE]
        self._profile.learn(self._engine, rows, days, columns, self._sensitive)
        roles = self._profile.roles(schema, columns, self._sensitive)
        planned = plan(drift, schema, roles, self._truth, days, self._dialect)
        for each in (one for one in planned if one.name not in MONITORS):  # So that an error can say whose SQL it is.
            with located_at(f"the monitor `{each.name}`"):
                [type_] = self._engine.describe(rows.select(each.metric.sql())).values()
                if types.kind(type_) not in (*types.NUMBERS, "boolean", "blank"):
                    raise DqError(f"It must give a number, not {type_}.")
        named = dict.fromkeys(tuple(dict.fromkeys(map(schema.name, group))) for group in drift.dimensions)
        dimensions = {f"dq_segment_{at}": self._coding(each, False) for at, each in enumerate(named)}
        listed = [name for name, role in roles.items() if role in MONITORS[SHARE].roles]
        categories = {f"dq_category_{at}": self._coding((name,), True) for at, name in enumerate(listed)}
        number = trees.template("CAST(DATE_DIFF('day', :first, :x) AS SMALLINT)", first=days[0], x=trees.column(DATE))
        rows = replace(rows.with_columns({DAY: (number, "SMALLINT")}), size=rows.size)
        codings = [*dimensions.values(), *categories.values()]
        for at in range(0, len(codings), _TOGETHER):
            admit(self._engine, rows, codings[at : at + _TOGETHER])
        self._values |= {(each.as_text, each.columns): each.values for each in codings}
        if (series := len(planned) * (1 + sum(len(each.values) for each in dimensions.values()))) > MAX_SERIES:
            raise DqError(
                f"This would be {series:,} series, over the limit of {MAX_SERIES:,}. "
                "Lower `max_segments`, or follow fewer columns or dimensions."
            )
        rows = coded(self._engine, rows, dimensions)
        parts = [self._monitors(rows, dimensions, planned)]
        for at in range(0, len(categories), _TOGETHER):
            parts += self._shares(rows, dimensions, dict(islice(categories.items(), at, at + _TOGETHER)))
        return self._tidied(parts, days, schema, list(roles))

    def _coding(self, columns: tuple[str, ...], category: bool) -> Coding:
        cap = MAX_CATEGORIES if category else self._drift.max_segments
        return Coding(columns, cap, self._values[category, columns][:cap], as_text=category)

    def _monitors(self, rows: Relation, dimensions: dict[str, Coding], planned: Sequence[Planned]) -> pl.LazyFrame:
        names = {metric: "" for each in planned for metric in (each.metric, each.rows)}
        names = {metric: str(place) for place, metric in enumerate(names)}
        wide = by_segment(self._engine, rows, list(dimensions), list(names)).with_columns(segment=_segment(dimensions))
        large = (pl.col("segment") == WHOLE) | (pl.col(names[planned[0].rows]) >= self._drift.min_rows)
        # Monitors are stacked by the segments that they skip, since a query for each would cost more than measuring.
        alike: dict[tuple[bool, str | None], list[Planned]] = defaultdict(list)
        segmenting = {column for each in dimensions.values() for column in each.columns}
        for each in planned:
            alike[each.name == ROW_COUNT, each.column if each.column in segmenting else None].append(each)
        parts = []
        for (everywhere, column), group in alike.items():
            own = wide if everywhere else wide.filter(large & ~_is_within(column, dimensions))
            labels = pl.DataFrame([(each.column, each.name) for each in group], _LABELS, orient="row")
            parts.append(
                labels.join(own.select(DAY, "segment"), how="cross", maintain_order="left_right").with_columns(
                    value=pl.concat([own[names[each.metric]] for each in group]),
                    rows=pl.concat([own[names[each.rows]] for each in group]),
                )
            )
        return pl.concat(parts).lazy().with_columns(category=pl.lit(None, pl.String))

    def _shares(
        self, rows: Relation, dimensions: dict[str, Coding], categories: dict[str, Coding]
    ) -> Iterator[pl.LazyFrame]:
        sets = [[DAY, category, *each] for category in categories for each in ([], *([name] for name in dimensions))]
        counts = grouped(
            coded(self._engine, rows, categories), sets, [trees.named(exp.Count(this=exp.Star()), "count")]
        )
        wide = self._engine.frame(counts).with_columns(segment=_segment(dimensions))
        for name, coding in categories.items():
            labels = pl.Series([POOLED, *(value for (value,) in coding.values)], dtype=pl.String)
            own = wide.filter(pl.col(name).is_not_null() & ~_is_within(coding.columns[0], dimensions))
            own = own.with_columns(category=labels.gather(own[name])).drop_nulls("category")
            total = pl.col("count").sum().over(DAY, "segment").cast(pl.Float64)
            yield (
                own.lazy()
                .select(
                    DAY,
                    "segment",
                    "category",
                    column=pl.lit(coding.columns[0]),
                    monitor=pl.lit(SHARE),
                    value=pl.col("count") / total,
                    rows=total,
                )
                .filter((pl.col("segment") == WHOLE) | (pl.col("rows") >= self._drift.min_rows))
            )

    def _tidied(
        self, parts: Sequence[pl.LazyFrame], days: Sequence[date], schema: Schema, columns: Sequence[str]
    ) -> pl.DataFrame:
        found = pl.concat(parts, how="diagonal").with_columns(day=pl.lit(days[0]) + pl.duration(days=DAY))
        since = pl.col("column").replace_strict(
            {name: self._profile.since(name, schema) for name in columns}, default=date.min, return_dtype=pl.Date
        )
        # A value that rests on a handful of a segment's rows is as uncertain as a small segment's.
        thin = (pl.col("segment") != WHOLE) & (pl.col("rows") < self._drift.min_rows) & (pl.col("monitor") != ROW_COUNT)
        value = pl.when(pl.col("value").is_finite() & ~thin).then("value")
        measured = found.filter(pl.col("day") >= since).with_columns(value=value).select(MEASURED.names()).collect()
        empty = [(day, None, ROW_COUNT, WHOLE, None, 0, 0) for day in set(days) - set(measured["day"].unique())]
        return pl.concat([measured, pl.DataFrame(empty, MEASURED, orient="row")])


def _segment(dimensions: Mapping[str, Coding]) -> pl.Expr:
    labels = []
    for name, coding in dimensions.items():
        values = [(POOLED,) * len(coding.columns), *coding.values]
        texts = [json.dumps(dict(zip(coding.columns, each, strict=True)), ensure_ascii=False) for each in values]
        labels.append(pl.lit(pl.Series(texts)).gather(pl.col(name)))
    return pl.coalesce(*labels, pl.lit(WHOLE))


def _is_within(column: str | None, dimensions: Mapping[str, Coding]) -> pl.Expr:
    """The segments that the column itself makes, in which it has nothing to tell."""
    own = [pl.col(name).is_not_null() for name, coding in dimensions.items() if column in coding.columns]
    return pl.any_horizontal(pl.lit(False), *own)
