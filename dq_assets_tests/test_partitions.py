"""The contract of a partition scheme, and a new grain taken through a run."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

import polars as pl
import pytest

from dq_assets.config.table import TableFile
from dq_assets.engines.registry import open_engine
from dq_assets.ledger.records import Run
from dq_assets.partitions import CalendarScheme, Daily, PartitionRef, Unpartitioned, format_key, parse_key
from dq_assets.runs.execute import run_table
from dq_assets.sql import trees
from dq_assets_tests.shop import jan


@dataclass(frozen=True)
class Monthly(CalendarScheme):
    cron = "0 0 1 * *"

    def floor(self, day):
        return day.replace(day=1)

    def step(self, key, steps):
        year, month = divmod(key.year * 12 + key.month - 1 + steps, 12)
        return date(year, month + 1, 1)

    def key_sql(self, local_time):
        return trees.template("CAST(DATE_TRUNC('month', :x) AS DATE)", x=local_time)


YEAR = {"timezone": "America/New_York", "start": date(2024, 11, 1), "end": date(2025, 11, 30)}
SCHEMES = [Unpartitioned("UTC"), Daily(**YEAR), Monthly(**YEAR)]
each_scheme = pytest.mark.parametrize("scheme", SCHEMES, ids=lambda scheme: type(scheme).__name__)


@each_scheme
def test_its_keys_are_covered_and_over_and_sort_as_their_texts(scheme):
    keys = scheme.keys()
    assert keys and all(scheme.covers(key) and scheme.is_over(key) for key in keys)
    assert [parse_key(text) for text in sorted(map(format_key, keys))] == keys
    assert [PartitionRef.parse(str(PartitionRef("raw.t", key))).key for key in keys] == keys
    assert not scheme.covers(date(2024, 10, 1)) and not scheme.covers(date(2025, 12, 1))


@each_scheme
def test_windows_leave_no_gap_across_clock_changes(scheme):
    keys = scheme.keys()
    for key, following in pairwise(keys):
        start, end = scheme.window(key)
        assert (end, scheme.shift(key, 1), scheme.shift(following, -1)) == (
            scheme.window(following).start,
            following,
            key,
        )
        assert scheme.key_at(start) == scheme.key_at(end.astimezone(UTC) - timedelta(seconds=1)) == key
    assert scheme.between(keys[0], keys[-1]) == keys == [*reversed(list(scheme.earlier(keys[-1]))), keys[-1]]


@each_scheme
def test_sql_gives_a_row_the_key_of_its_time(scheme):
    local = datetime(2025, 3, 9, 23, 30)
    with open_engine() as engine:
        [(key,)] = engine.rows(trees.select([scheme.key_sql(trees.literal(local))], None))
    assert key == scheme.key_at(datetime(2025, 3, 10, 3, 30, tzinfo=UTC))


def test_a_partition_that_is_not_over_is_listed_only_when_it_is_named(clock):
    clock("2026-01-03 04:00")
    days = Daily("America/New_York", jan(1))
    assert (days.keys(), days.keys(last=jan(9)), days.last_over()) == ([jan(1)], [jan(1), jan(2)], jan(1))


def test_keys_match_by_the_wall_clock_and_split_at_gaps():
    days, months = Daily("Asia/Tokyo"), Monthly("America/New_York")
    assert days.matching(Daily("UTC"), jan(5)) == [jan(5)]
    assert days.matching(months, jan(1)) == [jan(day) for day in range(1, 32)]
    assert months.matching(days, jan(31)) == [jan(1)]
    assert Unpartitioned("UTC").matching(days, jan(5)) == [None]
    assert days.consecutive(map(jan, (1, 2, 3, 5)), most=2) == [[jan(1), jan(2)], [jan(3)], [jan(5)]]


def test_a_new_grain_is_gated_built_and_published_with_no_other_change(shop, monkeypatch):
    daily = TableFile.scheme
    monkeypatch.setattr(
        TableFile, "scheme", lambda file, zone: Monthly(zone, file.partition.start) if file.sql else daily(file, zone)
    )
    shop.table("raw.t", "load: {path: t.csv}\npartition: {column: day, start: 2026-01-01}")
    shop.table(
        "mart.t", "partition: {column: last, start: 2026-01-01}", "select max(day) as last, sum(n)::int as n from raw.t"
    )
    shop.write("t.csv", "day,n\n" + "".join(f"{jan(day)},{day}\n" for day in range(1, 32)) + "2026-02-01,1000\n")
    shop.run("raw.t", *range(1, 31))
    assert shop.run("mart.t", 1)[0].message == "raw.t 2026-01-31 has no verdict yet."

    project = shop.project
    with project.engine() as engine, project.database.lease() as lease:
        run_table(project, engine, project.table("raw.t"), [jan(31), date(2026, 2, 1)], Run(), lease)
    assert shop.lights("mart.t", 1) == ["green"]
    assert shop.rows("select last, n from mart.t") == [("2026-01-31", 496)]
    assert pl.read_delta(str(shop.project.lake.folder("mart.t")))["last"].to_list() == [jan(31)]
