"""200 monitors by day, measured together and with one Spark query each."""

from datetime import date
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from benchmarks.checks.data import SEED, write
from benchmarks.checks.suites import WIDE_COLUMNS
from benchmarks.checks.workloads import prepare
from benchmarks.drift.speed import best
from benchmarks.harness import print_header, print_row
from dq_assets.drift.measure.measurer import Measurer
from dq_assets.drift.measure.profile import Profile
from dq_assets.drift.replay import DriftReport, ReplayOptions, dated_rows
from dq_assets.engines.registry import open_engine
from dq_assets.engines.spark.session import session_of

DAYS = 100
COLUMNS = [name for name in WIDE_COLUMNS if not name.startswith("grade")][:25]
MONITORS = {
    "null_rate": "count_if({0} IS NULL) / count(*)",
    "zero_rate": "count_if({0} = 0) / count({0})",
    "mean": "avg({0})",
    "stddev": "stddev_samp({0})",
    **{f"p{share}": f"percentile({{0}}, {share / 100})" for share in (25, 50, 75, 99)},
}


def dated_file(scale: float) -> tuple[str, int]:
    """Numbers of the `wide` workload, 5% of them made NULL, in order of day and in ten row groups."""
    wide = prepare("wide", scale)
    path = wide.data.with_stem(f"monitors_{wide.rows}")
    if not path.exists():
        random = np.random.default_rng(SEED)
        frame = pl.read_parquet(wide.data, columns=COLUMNS).select(
            *(pl.when(pl.Series(random.random(wide.rows) >= 0.05)).then(name) for name in COLUMNS),
            day=pl.lit(date(2024, 1, 1)) + pl.duration(days=pl.int_range(wide.rows) * DAYS // wide.rows),
        )
        write(path, frame.iter_slices(max(1, wide.rows // 10)))
    return str(path), wide.rows


def one_by_one(spark: Any, path: str, columns: list[str]) -> pl.DataFrame:
    spark.read.parquet(path).createOrReplaceTempView("data")
    found = [
        (day, column, monitor, value)
        for column, (monitor, sql) in product(columns, MONITORS.items())
        for day, value in spark.sql(f"SELECT day, {sql.format(column)} FROM data GROUP BY day").collect()
    ]
    return pl.DataFrame(found, {"day": pl.Date, "column": str, "monitor": str, "value": float}, orient="row")


def by_us(path: str) -> pl.DataFrame:
    """As `dq drift` measures, from opening the file on."""
    monitors = [{"monitor": name, "columns": COLUMNS} for name in MONITORS]
    drift = ReplayOptions(date_column="day", dimensions=[], min_rows=1, automatic=False, monitors=monitors)
    with open_engine() as local:
        engine = local.named("spark")
        rows, sizes = dated_rows(engine, path, drift, DriftReport())
        return pl.concat(Measurer(engine, drift, lambda *_: rows, Profile()).in_stretches(rows, sizes))


def compare(path: str, rows: int, settings: dict[str, str]) -> None:
    print(f"### {len(COLUMNS) * len(MONITORS)} monitors: {rows:,} rows, {len(COLUMNS)} columns, {DAYS} days\n")
    print_header("Way", "Warm, s")
    with session_of(settings) as spark:
        # The queries are too slow to run twice, so they warm up on one column of each kind.
        one_by_one(spark, path, COLUMNS[:3])
        theirs, expected = best(lambda: one_by_one(spark, path, COLUMNS), times=1)
        print_row("one query a monitor", f"{theirs:.2f}")
        by_us(path)
        ours, found = best(lambda: by_us(path), times=1)
        print_row("dq-assets", f"{ours:.2f}")
    found = found.filter(pl.col("monitor") != "row_count").select(expected.columns)
    assert_frame_equal(found, expected, check_row_order=False, rel_tol=1e-9, abs_tol=1e-12)
    print(f"\nAll {len(found):,} values agree. The queries' time divided by ours: {theirs / ours:.1f}x.")
