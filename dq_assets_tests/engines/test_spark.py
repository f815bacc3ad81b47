import sqlite3
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

import polars as pl
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings

import dq_assets
from dq_assets.engines.duckdb import DuckDBEngine
from dq_assets.engines.spark.engine import SparkEngine
from dq_assets_tests.drift.days import near, orders, replay, spoil
from dq_assets_tests.metrics.test_fast_paths import CHECKS, tables
from dq_assets_tests.servers import jobs_of
from dq_assets_tests.shop import DAILY, LOADED, dq, jan
from dq_assets_tests.sources.files import saved, zipped

pytestmark = pytest.mark.usefixtures("spark")


@settings(max_examples=3)
@given(tables())
def test_both_engines_give_the_same_answers(table):
    # With no evidence to gather, since each failed check would be a job of its own.
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr("dq_assets.audit.evidence.Evidence.add", lambda self, result, fault: result)
        pq.write_table(table, path := Path(folder, "rows [1].parquet"))
        duck, spark = (
            [
                (each.name, each.status, each.value, each.failed_rows)
                for each in dq_assets.check(path, CHECKS, engine=name).checks
            ]
            for name in ("duckdb", "spark")
        )
    assert spark == duck


def test_checks_and_monitors_share_their_jobs(spark, tmp_path):
    orders([50] * 5).write_parquet(path := tmp_path / "orders.parquet")
    counts = []
    for many in (1, 40):
        with jobs_of(spark) as checking:
            assert dq_assets.check(
                path, [{"type": "max", "column": "net", "max": 9999 + at} for at in range(many)], engine="spark"
            ).passed
        with jobs_of(spark) as measuring:
            replay(
                path,
                engine="spark",
                dimensions=["city"],
                monitors=[{"name": f"m{at}", "sql": f"avg(net + {at})"} for at in range(many)],
            )
        counts.append((len(checking), len(measuring)))
    assert counts[0] == counts[1]
    assert (counts[0][0], counts[0][1] <= 20) == (2, True)  # A scan and the merging of its parts.


def test_monitors_agree_with_duckdbs(spark):
    rows = spoil(
        orders(near(200, 20)).with_columns(gift=pl.col("net") > 90),
        "net",
        pl.col("net") * 50,
        [18],
        pl.col("city") == "Ribe",
    )
    duck, ours = replay(rows, dimensions=["city"]), replay(spark.createDataFrame(rows.to_arrow()), dimensions=["city"])
    assert (ours.series, ours.incidents) == (duck.series, duck.incidents)
    assert ours.alerts == [
        {key: pytest.approx(value) if isinstance(value, float) else value for key, value in each.items()}
        for each in duck.alerts
    ]


def test_the_command_and_spark_frames(spark, tmp_path):
    (tmp_path / "a.csv").write_text("id;day\n1;31.01.2026\n1;\n")
    (tmp_path / "c.yaml").write_text("checks: [{type: unique, column: id}, {type: max, column: day, max: 2026-02-01}]")
    ended = dq(
        "check",
        tmp_path / "a.csv",
        "--checks",
        tmp_path / "c.yaml",
        "--engine",
        "spark",
        "--json",
        "--failed-rows",
        tmp_path / "bad.csv",
    )
    assert [(each["status"], each["value"]) for each in ended.json["checks"]] == [("fail", 0), ("pass", "2026-01-31")]
    assert len((tmp_path / "bad.csv").read_text().splitlines()) == 3
    [result] = dq_assets.check(spark.range(5), [{"type": "between", "column": "id", "max": 3}]).checks
    assert (result.failed_rows, result.samples) == (1, ({"id": 4},))


BUILDER = """
    from pyspark.sql import functions as F

    def build(inputs, day):
        return inputs["mart.by_city"].agg(F.sum("total").alias("total"))
"""


def test_a_graph_that_mixes_engines(shop, monkeypatch):
    shop.write("dq.yaml", "engine: spark\ntimezone: Europe/Copenhagen")
    shop.table("raw.cities", "load: {path: cities.csv}\nengine: duckdb")
    shop.write("cities.csv", "name,rate\na,10\n")
    checks = "checks: [{type: reference, column: city, to: raw.cities, to_columns: name, severity: quarantine}, {type: unique, column: id}]\n"
    shop.table("raw.orders", "load: {path: in}\n" + DAILY.replace("day", "at") + checks + "drift:")
    times = [datetime(2026, 1, 1, hour, tzinfo=UTC) for hour in (1, 2, 22, 23, 23)]
    pl.DataFrame({"id": [1, 2, 3, 4, 4], "city": list("aaxaa"), "at": times}).write_parquet(
        shop.write("in/a.parquet", b"")
    )
    shop.table(
        "mart.by_city",
        DAILY,
        "select city, sum(id * rate) as total, {{ date }} as day from raw.orders o join raw.cities c on o.city = c.name group by all",
    )
    shop.write("tables/mart/total.py", BUILDER)
    shop.table("mart.total", "python: total.py:build\ninputs: [mart.by_city]\n" + DAILY)
    shop.table("mart.twice", "engine: duckdb\n" + DAILY, "select total * 2 as total from mart.total")
    by_driver, write = [], DuckDBEngine.write_files
    monkeypatch.setattr(
        DuckDBEngine,
        "write_files",
        lambda self, query, folder, name: by_driver.append(folder.parent.name) or write(self, query, folder, name),
    )
    assert shop.dq("validate").code == 0
    ended = shop.dq("run", "--to", jan(2))
    assert (ended.code, shop.states("mart.twice")) == (1, {1: "green", 2: "blocked"}), ended
    assert shop.rows("select total from mart.twice") == [(60,)]
    assert shop.rows("select id, dq_failed_checks from raw.orders__quarantine") == [(3, ["reference_city"])]
    assert set(by_driver) <= {"raw.cities", "mart.twice", "raw.orders__statistics", "_scratch"}
    assert not list((shop.root / ".dq/lake/_scratch").rglob("*.parquet"))


def test_text_files_are_parsed_by_the_one_reader_and_checked_on_spark(shop):
    shop.table("raw.orders", LOADED + "engine: spark\nchecks: [{type: sum, column: net, max: 1}]")
    shop.land(1, "id;net", "1;0,25")
    shop.land(2, "id;net", "1;1,25")
    assert shop.lights("raw.orders", 1, 2) == ["green", "red"]


def test_sql_that_cannot_be_translated_is_an_error_in_validate(shop):
    shop.table("mart.a", "engine: spark", "select jaro_similarity(a, 'b') as n from (select 'a' as a)")
    assert "`jaro_similarity` cannot be translated for Spark" in shop.dq("validate").err
    shop.table("mart.a", "engine: spark\ndialect: spark", "select soundex('a') as n")
    assert (shop.dq("validate").code, shop.lights("mart.a")) == (0, ["green"])


def test_a_teams_own_writes_appear_among_the_volumes(spark, shop, tmp_path):
    session = spark.newSession()
    with dq_assets.record_spark_writes(session, project=shop.root):
        session.range(100).repartition(3).write.parquet(str(tmp_path / "out"))
        session.range(5).count()
    session.range(7).write.parquet(str(tmp_path / "later"))
    dq_assets.record_write("crm.people", 12, 3400, partition="2026-01-01", project=shop.root)
    size = sum(each.stat().st_size for each in (tmp_path / "out").glob("*.parquet"))
    found = sqlite3.connect(shop.root / ".dq/ledger.db").execute(
        "select table_name, row_count, byte_count, file_count from volumes"
    )
    assert found.fetchall() == [(str(tmp_path / "out"), 100, size, 3), ("crm.people", 12, 3400, None)]


@pytest.mark.parametrize(("more", "repeated"), [([], 0), ([None, None], 0), ([0], 2), ([-32768], 2), ([2**62], 0)])
def test_a_large_whole_number_key_has_its_exact_repeats(tmp_path, more, repeated):
    pl.DataFrame({"id": [*range(-50_000, 50_001), *more]}).write_parquet(path := tmp_path / "a.parquet")
    with patch("dq_assets.audit.evidence.Evidence.add", lambda self, result, fault: result):
        [result] = dq_assets.check(path, [{"type": "unique", "column": "id"}], engine="spark").checks
    assert (result.status, result.failed_rows) == ("fail" if repeated else "pass", repeated)


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv", "a.zip"])
def test_the_readers_own_copies_are_handed_over(tmp_path, monkeypatch, name):
    """Executors cannot see this machine's temporary files."""
    monkeypatch.setattr("dq_assets.sources.conversion.convert.FAST_BYTES", 0)
    read, opened = SparkEngine._read, []
    monkeypatch.setattr(SparkEngine, "_read", lambda self, table: opened.append(table.sql()) or read(self, table))
    frame = pl.DataFrame({"net": [0.5, 1 / 3]})
    frame.write_excel(tmp_path / "a.xlsx")
    frame.write_csv(tmp_path / "a.csv")
    frame.write_parquet(tmp_path / "a.parquet")
    saved(tmp_path, zipped({"a.parquet": (tmp_path / "a.parquet").read_bytes()}), "a.zip")
    report = dq_assets.check(tmp_path / name, [{"type": "min", "column": "net", "min": 0.4}], engine="spark")
    assert report.checks[0].value == 1 / 3
    assert opened
    assert all("dq_spark_" in table for table in opened)
