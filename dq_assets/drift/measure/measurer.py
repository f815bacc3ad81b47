"""Measures every monitor on a chunk of days, in a few scans of each column however many monitors there are."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from itertools import islice

import polars as pl

from dq_assets.config.drift import Drift
from dq_assets.drift.measure.encoding import Encoding, add_new_values, encode
from dq_assets.drift.measure.layers import Layer, layers
from dq_assets.drift.measure.plan import DATE, PlannedMonitor, SourceOfTruth, between_days, permitted, plan
from dq_assets.drift.measure.profile import Profile
from dq_assets.drift.monitors import MONITORS, ROW_COUNT, SHARE
from dq_assets.drift.roles import MAX_CATEGORIES
from dq_assets.drift.series import POOLED, WHOLE, Series
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError, located_at
from dq_assets.metrics.metric import Count
from dq_assets.metrics.segments import DAY, by_segment, grouped
from dq_assets.privacy import Sensitive
from dq_assets.sql import nested, paths, trees, types
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import Schema

MEASURED = pl.Schema(
    {"day": pl.Date(), **dict.fromkeys(Series._fields, pl.String()), "value": pl.Float64(), "rows": pl.Float64()}
)
MAX_SERIES = 500_000
_ENCODINGS_A_QUERY = 16  # Each grouping set carries the keys of all the others.
_WIDE_COLUMNS = 50
_MAX_CELLS = 30_000_000  # In one chunk, which bounds memory.
_IS_WHOLE = pl.col("segment") == WHOLE


def day_ranges(rows_by_day: Mapping[date, int], columns: int, most_days: int = 100) -> Iterator[list[date]]:
    """Splits the days, in order, into chunks that can be measured at once."""
    chunk: list[date] = []
    for day in sorted(rows_by_day):
        cells = sum(rows_by_day[member] for member in (*chunk, day)) * columns
        if chunk and (len(chunk) == most_days or cells > _MAX_CELLS):
            yield chunk
            chunk = []
        chunk.append(day)
    if chunk:
        yield chunk


class Measurer:
    def __init__(
        self,
        engine: Engine,
        drift: Drift,
        truth: SourceOfTruth,
        profile: Profile,
        known: Sequence[Series] = (),
        sensitive: Sensitive | None = None,
        dialect: str = "duckdb",
    ) -> None:
        """`known` are the series of earlier days, whose segments and categories come first under the caps."""
        self._engine, self._truth, self._profile = engine, truth, profile
        self._sensitive, self._dialect = sensitive or Sensitive(), dialect
        self._drift = permitted(drift, self._sensitive, dialect)
        self._encodings: dict[tuple[tuple[str, ...], bool], Encoding] = {}
        for series in known:
            if series.monitor == ROW_COUNT and POOLED not in series.where.values():
                encoding, value = self._encoding(tuple(series.where)), tuple(series.where.values())
            elif series.monitor == SHARE and series.segment == WHOLE and series.category != POOLED:
                encoding, value = self._encoding((str(series.column),), is_category=True), (series.category,)
            else:
                continue
            if len(encoding.values) < encoding.cap:
                encoding.values.append(value)

    def in_day_ranges(self, rows: Relation, sizes: Mapping[date, int]) -> Iterator[pl.DataFrame]:
        for days in day_ranges(sizes, len(paths.leaves(rows.schema))):
            yield self.measure(replace(rows.where(between_days(days)), size=sum(sizes[day] for day in days)), days)

    def measure(self, rows: Relation, days: Sequence[date]) -> pl.DataFrame:
        """Takes rows that have their day in `DATE`, and returns the columns of `MEASURED`."""
        with self._engine.scope():
            # A wide table is measured in portions, and binding all its columns for each would cost more than a copy.
            width = len(rows.schema)
            if self._engine.in_process and width > _WIDE_COLUMNS and rows.size and rows.size * width <= _MAX_CELLS:
                rows = self._engine.persist(rows)
            top, *inner = layers(rows, self._drift, self._sensitive, self._dialect)
            return pl.concat([self._measure(top, days), *(self._of_items(layer, rows.schema, days) for layer in inner)])

    def _of_items(self, layer: Layer, schema: Schema, days: Sequence[date]) -> pl.DataFrame:
        """Measures a list's items. Their number is a series only in the segments that the items themselves make."""
        measured = self._measure(layer, days)
        item_dimensions = [
            {layer.rows.schema.name(name) for name in group}
            for group in layer.drift.dimensions
            if nested.lists_of(schema, group) == layer.lists
        ]
        segments = [text for text in measured["segment"].unique() if set(json.loads(text)) in item_dimensions]
        is_count = pl.col("column").is_null() & (pl.col("monitor") == ROW_COUNT)
        return measured.filter(~is_count | pl.col("segment").is_in(segments))

    def _measure(self, layer: Layer, days: Sequence[date]) -> pl.DataFrame:
        rows, schema = layer.rows, layer.rows.schema
        columns = [name for name in layer.columns if name != DATE]
        self._profile.learn(self._engine, rows, days, columns, self._sensitive)
        roles = self._profile.roles(schema, columns, self._sensitive)
        planned = plan(layer.drift, schema, roles, self._truth, days, self._dialect)
        for monitor in planned:
            if monitor.name not in MONITORS:
                with located_at(f"the monitor `{monitor.name}`"):  # So that an error can say whose SQL it is.
                    [type_] = self._engine.describe(rows.select(monitor.metric.sql())).values()
                    if types.kind(type_) not in (*types.NUMBERS, "boolean", "blank"):
                        raise DqError(f"It must give a number, not {type_}.")

        groups = dict.fromkeys(tuple(dict.fromkeys(map(schema.name, group))) for group in layer.drift.dimensions)
        dimensions = {f"dq_segment_{index}": self._encoding(group) for index, group in enumerate(groups)}
        categorical = [(name,) for name, role in roles.items() if role in MONITORS[SHARE].roles]
        categories = {f"dq_category_{index}": self._encoding(name, True) for index, name in enumerate(categorical)}
        number = trees.template("CAST(DATE_DIFF('day', :first, :x) AS SMALLINT)", first=days[0], x=trees.column(DATE))
        rows = replace(rows.with_columns({DAY: (number, "SMALLINT")}), size=rows.size)
        for encodings in _for_each_query(dimensions | categories):
            add_new_values(self._engine, rows, list(encodings.values()))
        series = len(planned) * (1 + sum(len(encoding.values) for encoding in dimensions.values()))
        if series > MAX_SERIES:
            raise DqError(
                f"This would be {series:,} series, over the limit of {MAX_SERIES:,}. "
                "Lower `max_segments`, or monitor fewer columns or dimensions."
            )

        rows = encode(self._engine, rows, dimensions)
        parts = [self._monitors(rows, dimensions, planned)]
        for encodings in _for_each_query(categories):
            parts += self._shares(rows, dimensions, encodings)
        return self._combined(parts, days, {name: self._profile.since(name, schema) for name in roles})

    def _encoding(self, columns: tuple[str, ...], is_category: bool = False) -> Encoding:
        cap = MAX_CATEGORIES if is_category else self._drift.max_segments
        return self._encodings.setdefault((columns, is_category), Encoding(columns, cap, [], as_text=is_category))

    def _monitors(
        self, rows: Relation, dimensions: dict[str, Encoding], planned: Sequence[PlannedMonitor]
    ) -> pl.LazyFrame:
        metrics = list(dict.fromkeys(metric for monitor in planned for metric in (monitor.metric, monitor.rows)))
        names = {metric: str(index) for index, metric in enumerate(metrics)}
        wide = by_segment(self._engine, rows, list(dimensions), metrics).with_columns(segment=_segment(dimensions))
        is_large = _IS_WHOLE | (pl.col(names[planned[0].rows]) >= self._drift.min_rows)
        # Monitors are stacked by the segments that they skip, since a query for each would cost more than measuring.
        stacks: dict[tuple[bool, str | None], list[PlannedMonitor]] = defaultdict(list)
        segmenting = {column for encoding in dimensions.values() for column in encoding.columns}
        for monitor in planned:
            stacks[monitor.name == ROW_COUNT, monitor.column if monitor.column in segmenting else None].append(monitor)
        parts = []
        for (is_count, column), stack in stacks.items():
            segments = wide if is_count else wide.filter(is_large & ~_is_segment_of(column, dimensions))
            label_types = {"column": pl.String, "monitor": pl.String}
            labels = pl.DataFrame([(monitor.column, monitor.name) for monitor in stack], label_types, orient="row")
            keys = labels.join(segments.select(DAY, "segment"), how="cross", maintain_order="left_right")
            values = pl.concat([segments[names[monitor.metric]] for monitor in stack])
            sample_sizes = pl.concat([segments[names[monitor.rows]] for monitor in stack])
            parts.append(keys.with_columns(value=values, rows=sample_sizes))
        return pl.concat(parts).lazy().with_columns(category=pl.lit(None, pl.String))

    def _shares(
        self, rows: Relation, dimensions: dict[str, Encoding], categories: dict[str, Encoding]
    ) -> Iterator[pl.LazyFrame]:
        segmentings = [[], *([name] for name in dimensions)]
        sets = [[DAY, category, *codes] for category in categories for codes in segmentings]
        query = grouped(encode(self._engine, rows, categories), sets, [trees.named(Count().sql(), "count")])
        wide = self._engine.frame(query).with_columns(segment=_segment(dimensions))
        total = pl.col("count").sum().over(DAY, "segment").cast(pl.Float64)
        for name, encoding in categories.items():
            [column] = encoding.columns
            labels = pl.Series([POOLED, *(value for (value,) in encoding.values)], dtype=pl.String)
            counts = wide.filter(pl.col(name).is_not_null() & ~_is_segment_of(column, dimensions))
            counts = counts.with_columns(category=labels.gather(counts[name])).drop_nulls("category")
            shares = counts.lazy().select(DAY, "segment", "category", value=pl.col("count") / total, rows=total)
            shares = shares.filter(_IS_WHOLE | (pl.col("rows") >= self._drift.min_rows))
            yield shares.with_columns(column=pl.lit(column), monitor=pl.lit(SHARE))

    def _combined(self, parts: Sequence[pl.LazyFrame], days: Sequence[date], since: dict[str, date]) -> pl.DataFrame:
        """Leaves out each column's days before `since`, and gives a day with no rows a count of 0."""
        values = pl.concat(parts, how="diagonal").with_columns(day=pl.lit(days[0]) + pl.duration(days=DAY))
        first_day = pl.col("column").replace_strict(since, default=date.min, return_dtype=pl.Date)
        # A value from a handful of a segment's rows is as uncertain as a small segment's.
        is_small = ~_IS_WHOLE & (pl.col("rows") < self._drift.min_rows) & (pl.col("monitor") != ROW_COUNT)
        values = values.with_columns(value=pl.when(pl.col("value").is_finite() & ~is_small).then("value"))
        measured = values.filter(pl.col("day") >= first_day).select(MEASURED.names()).collect()
        empty = [(day, None, ROW_COUNT, WHOLE, None, 0, 0) for day in set(days) - set(measured["day"].unique())]
        return pl.concat([measured, pl.DataFrame(empty, MEASURED, orient="row")])


def _for_each_query(encodings: dict[str, Encoding]) -> Iterator[dict[str, Encoding]]:
    for start in range(0, len(encodings), _ENCODINGS_A_QUERY):
        yield dict(islice(encodings.items(), start, start + _ENCODINGS_A_QUERY))


def _segment(dimensions: Mapping[str, Encoding]) -> pl.Expr:
    """A row's segment as JSON, from its codes."""
    labels = []
    for name, encoding in dimensions.items():
        values = [(POOLED,) * len(encoding.columns), *encoding.values]
        texts = [json.dumps(dict(zip(encoding.columns, value, strict=True)), ensure_ascii=False) for value in values]
        labels.append(pl.lit(pl.Series(texts)).gather(pl.col(name)))
    return pl.coalesce(*labels, pl.lit(WHOLE))


def _is_segment_of(column: str | None, dimensions: Mapping[str, Encoding]) -> pl.Expr:
    """The segments that the column itself makes, in which it is constant."""
    tests = [pl.col(name).is_not_null() for name, encoding in dimensions.items() if column in encoding.columns]
    return pl.any_horizontal(pl.lit(False), *tests)
