"""Times limits against the prophet library, and monitors against one hand-written query."""

import json
import sys
import time
from collections.abc import Callable
from datetime import date, timedelta
from typing import Any

import duckdb
import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from benchmarks.checks.workloads import prepare
from benchmarks.drift.data import flights
from benchmarks.harness import print_header, print_machine, print_row, timed
from dq_assets.config.drift import Drift
from dq_assets.drift.detect import detectors
from dq_assets.drift.detect.incidents import IncidentTracker
from dq_assets.drift.measure.measurer import Measurer
from dq_assets.drift.measure.profile import Profile
from dq_assets.drift.replay import DriftReport, ReplayOptions, dated_rows
from dq_assets.drift.series import Catalogue, History, Series
from dq_assets.engines.registry import open_engine
from dq_assets.ledger.records import BreachInterval, Incident
from dq_assets.partitions import days_between

DAYS = days_between(date(2013, 5, 1), date(2013, 7, 30))
COLUMNS = ["quantity", "amount", "discount", "rating"]
SHARES = {"p1": 0.01, "p25": 0.25, "p50": 0.5, "p75": 0.75, "p99": 0.99}
MONITORS = ["null_rate", "mean", "stddev", "zero_rate", *SHARES]


def best(work: Callable[[], Any], times: int = 3) -> tuple[float, Any]:
    runs = []
    for _ in range(times):
        began, found = time.perf_counter(), work()
        runs.append(time.perf_counter() - began)
    return min(runs), found


def real_series(count: int) -> np.ndarray:
    """Daily means of the flights by route, with noise added past the real ones. Each has gaps of its own."""
    rows, chance = flights().filter(pl.col("date").is_in(DAYS)), np.random.default_rng(0)
    means = rows.group_by("date", "origin", "dest").agg(pl.col("air_time", "dep_delay", "arr_delay").mean())
    wide = means.unpivot(index=["date", "origin", "dest"]).sort(pl.all()).pivot("date", values="value")
    real = wide.drop("origin", "dest", "variable").to_numpy()
    real = real[np.isnan(real).mean(axis=1) < 0.3]
    series = real[np.arange(count) % len(real)]
    series[len(real) :] *= chance.normal(1, 0.02, series[len(real) :].shape)
    series[:, :-1][chance.random(series[:, :-1].shape) < 0.03] = np.nan
    return series


def evaluate_a_day(count: int) -> float:
    """All that follows measuring. One series in fifty has an incident with feedback."""
    values, history = real_series(count), History(Catalogue({}))
    series = [Series(None, "row_count"), *(Series("x", "mean", json.dumps({"n": at})) for at in range(1, count))]
    values[0] = 1000
    indexes = history.catalogue.add(series)
    for at, day in enumerate(DAYS):
        history.add(day, indexes, values[:, at], np.full(count, 1000.0))
    tracker = IncidentTracker(
        history, Drift(holidays="US"), lambda *given: detectors.prophet_vectorised(*given, "US"), {}
    )
    for at in range(1, count, 50):
        first, said = DAYS[at % 80], ("real", "expected", "false-alarm")[at % 3]
        interval = BreachInterval(series[at], first, first, 2, 1, [[1, 0, 1.5]] * 7, first + timedelta(1))
        tracker.incidents.append(Incident(at, first, (f"c{at}", *series[at][1:]), "", [interval], feedback=said))
    return best(lambda: tracker.step(DAYS[-1]), times=1)[0]


def limits() -> None:
    some = real_series(40)[:, :-1]
    library = best(lambda: detectors.prophet_library(some, DAYS, "US"), times=2)[0] / 40
    print_header("Limits for one day, from 90", "Seconds", "ms a series", "Against the library", "Peak MB")
    print_row("the prophet library, 40 series", f"{library * 40:.1f}", f"{library * 1000:.0f}", "", "")
    for count in (1000, 100_000):
        done = timed([sys.executable, "-m", __spec__.name, count])
        seconds = float(done.out)
        cells = (
            f"{seconds:.1f}",
            f"{seconds / count * 1000:.2f}",
            f"{library * count / seconds:.0f}x",
            f"{done.megabytes:,.0f}",
        )
        print_row(f"dq-assets, {count:,} series, with alerting limits and incidents", *cells)
    print()


def by_hand(path: str) -> pl.DataFrame:
    each = "1 - count({0}) / count(*) {0}_null_rate, avg({0}) {0}_mean, stddev_samp({0}) {0}_stddev, "
    each += "count(*) filter ({0} = 0) / count({0}) {0}_zero_rate, "
    each += f"quantile_cont({{0}}, {list(SHARES.values())}) {{0}}"
    query = f"""
        select ordered_at::date as day, city, platform, count(*) as row_count, {", ".join(map(each.format, COLUMNS))}
        from '{path}' group by grouping sets ((day), (day, city), (day, platform))
    """
    return duckdb.connect().sql(query).pl()


def by_us(path: str) -> pl.DataFrame:
    """As `dq drift` measures, from opening the file on."""
    monitors = [{"monitor": name, "columns": COLUMNS} for name in MONITORS]
    dimensions = ["city", "platform"]
    drift = ReplayOptions(
        date_column="ordered_at", dimensions=dimensions, min_rows=1, automatic=False, monitors=monitors
    )
    with open_engine() as engine:
        rows, sizes = dated_rows(engine, path, drift, DriftReport())
        return pl.concat(Measurer(engine, drift, lambda *_: rows, Profile()).in_stretches(rows, sizes))


def monitors() -> None:
    path = str(prepare("orders", 1).data)
    theirs, wide = best(lambda: by_hand(path))
    ours, long = best(lambda: by_us(path))
    lists = [
        pl.col(name).list.get(at).alias(f"{name}_{monitor}") for name in COLUMNS for at, monitor in enumerate(SHARES)
    ]
    plain = wide.with_columns(*lists, name=pl.coalesce("city", "platform", pl.lit(""))).drop(
        "city", "platform", *COLUMNS
    )
    name = pl.col("segment").str.extract(r': "(.*)"').fill_null("")
    long = long.select(
        "day",
        name.alias("name"),
        pl.concat_str("column", "monitor", separator="_", ignore_nulls=True).alias("variable"),
        "value",
    )
    assert_frame_equal(long, plain.unpivot(index=["day", "name"]), check_row_order=False, rel_tol=1e-9)
    print_header(f"{len(long):,} values from 10 million rows; the results agree", "Seconds")
    print_row("one GROUPING SETS query", f"{theirs:.2f}")
    print_row("dq-assets", f"{ours:.2f} ({theirs / ours:.1f}x)")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(evaluate_a_day(int(sys.argv[1])))
    else:
        print_machine()
        limits()
        monitors()
