"""A project table's drift asset."""

from datetime import timedelta
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest

from dq_assets.drift.measure.measurer import Measurer
from dq_assets.engines.registry import open_engine
from dq_assets.ledger.records import Run
from dq_assets.runs.drift import update_drift
from dq_assets.runs.execute import run_table
from dq_assets.status.drift import drift_due
from dq_assets_tests.drift.days import day, near, orders, replay, spoil

IN_RIBE = pl.col("city") == "Ribe"


class Followed:
    def __init__(self, shop):
        self.shop = shop

    def describe(self, drift="{dimensions: [city]}", more=""):
        self.shop.table(
            "raw.orders",
            f'load: {{path: "in/{{date}}.parquet"}}\npartition: {{column: day, start: {day(0)}}}\ndrift: {drift}\n{more}',
        )

    def load(self, rows):
        parts = rows.partition_by("day", as_dict=True)
        for (each,), own in parts.items():
            own.write_parquet(self.shop.write(f"in/{each}.parquet", b""))
        project = self.shop.project
        with open_engine() as engine, project.database.lease() as lease:
            run_table(project, engine, project.table("raw.orders"), [each for (each,) in parts], Run(), lease)

    def judge(self, *numbers):
        """Returns the days that were scanned."""
        project = self.shop.project
        with (
            open_engine() as engine,
            patch.object(Measurer, "measure", autospec=True, side_effect=Measurer.measure) as measure,
        ):
            update_drift(project, engine, project.table("raw.orders"), [day(each) for each in numbers])
        return [(each - day(0)).days for call in measure.call_args_list for each in call.args[2]]

    def drifted(self):
        return [
            (each - day(0)).days
            for each, record in self.shop.project.drift.days("raw.orders").items()
            if record.breaches
        ]

    def series(self, columns, where):
        return self.shop.rows(f"select distinct {columns} from raw.orders__statistics where {where} order by all")

    @property
    def incidents(self):
        return self.shop.dq("incidents", "--json").json


@pytest.fixture
def table(shop):
    found = Followed(shop)
    found.describe()
    return found


def test_the_first_run_profiles_90_days_and_later_ones_scan_one(table):
    table.load(orders(near(60, 97)))
    assert table.judge(95) == list(range(5, 96))
    assert table.judge(96) == [96]
    assert table.series("day, status", f"monitor = 'row_count' and segment = '{{}}' and day >= '{day(94)}'") == [
        (str(day(94)), "history"),
        (str(day(95)), "ok"),
        (str(day(96)), "ok"),
    ]
    assert table.series(
        "lower <= base_lower and base_lower < expected and base_upper <= upper", "status = 'ok' and monitor = 'mean'"
    ) == [(True,)]


def test_day_by_day_it_finds_what_a_replay_finds(table):
    rows = spoil(orders(near(300, 36)), "net", None, [30, 31], IN_RIBE).filter((pl.col("day") != day(34)) | ~IN_RIBE)
    table.load(rows)
    table.judge(*range(29))
    for number in range(29, 36):
        table.judge(number)
    replayed = replay(rows, dimensions=["city"])
    assert len(replayed.incidents) == 2
    assert [{key: each[key] for key in replayed.incidents[0]} for each in table.incidents] == replayed.incidents
    limits = sorted((each["lower"], each["upper"]) for each in replayed.breaches)
    stored = sorted(table.shop.rows("select lower, upper from raw.orders__statistics where status = 'breach'"))
    assert np.array(stored) == pytest.approx(np.array(limits))


def test_mended_data_withdraws_its_incident_and_a_rerun_keeps_the_id(table):
    rows = orders(near(300, 33))
    table.load(spoil(rows, "net", None, [30], IN_RIBE))
    table.judge(*range(33))
    table.judge(30)
    assert [(each["id"], each["status"]) for each in table.incidents] == [(1, "closed")]
    table.load(rows.filter(pl.col("day") == day(30)))
    assert drift_due(table.shop.project, table.shop.project.table("raw.orders")) == [day(30)]
    assert table.judge(30) == [30]
    assert ([each["status"] for each in table.incidents], table.drifted()) == (["withdrawn"], [])


def test_a_withheld_day_is_not_history(table):
    table.describe(more="checks: [{type: size, threshold: 50}]")
    table.load(orders([100, 100, 3, 100]))
    assert table.judge(3) == [0, 1, 3]


@pytest.mark.parametrize(("said", "drifted"), [(None, [30, 31, 32, 33, 34]), ("expected", [30, 31, 34])])
def test_expected_accepts_the_new_level(table, said, drifted):
    table.load(orders([*near(200, 30), *near(600, 4), 200 if said else 600]))
    table.judge(*range(32))
    if said:
        assert "new level is accepted" in table.shop.dq("feedback", 1, said).out
    table.judge(32, 33, 34)
    assert table.drifted() == drifted


@pytest.mark.parametrize(("said", "drifted"), [(None, [30, 40, 44]), ("false-alarm", [30, 44])])
def test_false_alarm_widens_the_limits(table, said, drifted):
    counts = near(400, 45)
    counts[30], counts[40], counts[44] = 220, 220, 40
    table.describe("{}")
    table.load(orders(counts))
    table.judge(*range(32))
    if said:
        table.shop.dq("feedback", 1, said)
    table.judge(*range(32, 45))
    assert table.drifted() == drifted


@pytest.mark.parametrize(("said", "again"), [(None, False), ("real", True)])
def test_real_leaves_its_days_out_of_training(table, said, again):
    counts = near(400, 39)
    counts[20] = counts[29] = counts[38] = 200
    table.describe("{}")
    table.load(orders(counts))
    table.judge(*range(31))
    for each in table.incidents if said else ():
        table.shop.dq("feedback", each["id"], said)
    table.judge(*range(31, 39))
    assert (38 in table.drifted()) == again


def test_feedback_says_what_is_wrong(table):
    assert "There is no incident 9" in table.shop.dq("feedback", 9, "real").err
    assert "Did you mean `expected`?" in table.shop.dq("feedback", 9, "expect").err


def test_monitors_follow_from_what_each_column_is(table):
    table.describe("{exclude: [status]}", "sensitive: [pay]")
    extra = {
        "month": pl.col("day").dt.month(),
        "gift": pl.col("net") > 90,
        "pay": pl.col("net"),
        "tags": pl.concat_list("city"),
        "serial": pl.col("order_id"),
    }
    table.load(orders([90] * 5).with_columns(**extra))
    table.judge(4)
    found = dict(
        table.shop.rows(
            "select coalesce(\"column\", ''), list_sort(list(distinct monitor)) from raw.orders__statistics group by 1"
        )
    )
    keys = ["duplicate_rate", "negative_rate", "null_rate", "zero_rate"]
    assert found == {
        "": ["duplicate_rate", "row_count"],
        **dict.fromkeys(["day", "month", "tags"], ["null_rate"]),  # noqa: RUF024
        **dict.fromkeys(["order_id", "serial"], keys),
        "gift": ["false_rate", "null_rate"],
        "pay": ["distinct_count", "null_rate"],
        "city": ["category_share", "distinct_count", "empty_rate", "null_rate"],
        "tags[]": ["category_share", "distinct_count", "empty_rate", "null_rate"],
        "net": [
            "distinct_count",
            "mean",
            "negative_rate",
            "null_rate",
            "p1",
            "p25",
            "p50",
            "p75",
            "p99",
            "stddev",
            "zero_rate",
        ],
    }


def test_new_columns_are_picked_up_and_dropped_ones_retired(table):
    rows = orders(near(100, 24))
    table.load(rows.filter(pl.col("day") < day(22)))
    table.describe(more="columns: {day: date, order_id: bigint, city: text, status: text, gross: double}")
    table.load(rows.filter(pl.col("day") >= day(22)).rename({"net": "gross"}))
    table.judge(*range(24))
    assert table.series('"column", status', f"day = '{day(23)}' and monitor = 'mean'") == [("gross", "learning")]
    assert table.drifted() == []


def test_monitors_of_ones_own_filters_fixed_limits_and_a_source_of_truth(table):
    table.shop.write("cities.csv", "name\nAarhus\nOdense\nSkagen\nVejle\n")
    table.shop.table("raw.cities", "load: {path: cities.csv}")
    table.shop.run("raw.cities")
    table.describe("""
      include: [net]
      monitors:
        - {name: large, columns: [net, order_id], sql: "avg(({{ column }} > 100)::int)"}
        - {name: void_orders, monitor: row_count, where: status = 'void', max: 2}
        - {monitor: mean, column: net, min: 500}
        - {monitor: key_coverage, column: city, to: raw.cities, to_column: name}
        - {monitor: entity_ratio, column: city, to: raw.cities, to_column: name}
    """)
    rows = orders([300])
    table.load(rows)
    table.judge(0)
    wanted = rows.select(
        entity_ratio=0.75,
        key_coverage=(~IN_RIBE).mean(),
        large=(pl.col("net") > 100).mean(),
        void_orders=(pl.col("status") == "void").sum(),
    ).row(0, named=True)
    found = dict(table.series("monitor, value", "\"column\" is distinct from 'order_id'"))
    assert {name: found[name] for name in wanted} == pytest.approx(wanted)
    assert sorted(each["sentence"].rpartition("; ")[2] for each in table.incidents) == [
        "at least 500 is allowed.",
        "at most 2 is allowed.",
    ]


@pytest.mark.parametrize(
    ("drift", "message"),
    [
        ("{monitors: [{monitor: meen, column: net}]}", "Did you mean `mean`?"),
        ("{monitors: [{name: a, sql: net}]}", "must be an aggregate"),
        ("{monitors: [{sql: avg(net)}]}", "Give it a `name`"),
        ("{monitors: [{name: a, sql: 'avg({{ colum }})'}]}", "The Jinja cannot be filled in"),
        ("{monitors: [{name: a, sql: max(email)}]}", "values of a sensitive column"),
        ("{dimensions: [email]}", "cannot be a dimension"),
        ("{dimensions: [[a, b, c, d, e, f]]}", "at most 5"),
        ("{detector: profet}", "Did you mean `prophet`?"),
    ],
)
def test_mistakes_are_named(table, drift, message):
    table.describe(drift, "sensitive: [email]")
    assert message in table.shop.dq("validate").err


def test_segments_past_the_cap_are_pooled_and_small_ones_only_counted(table):
    table.describe("{dimensions: [status, [city, status]], max_segments: 3, min_rows: 50}")
    table.load(orders([400, 400]))
    table.judge(0)
    table.judge(1)
    counts = table.series("segment, value", f"monitor = 'row_count' and day = '{day(1)}' and segment like '%city%'")
    assert (len(counts), sum(value for _, value in counts)) == (4, 400)
    assert counts[0][0] == '{"city": "(other)", "status": "(other)"}'
    assert table.series("monitor", """segment = '{"status": "void"}'""") == [("row_count",)]


def test_an_erratic_series_is_muted_until_it_settles(table):
    table.describe("{include: [city]}")
    table.load(orders([*np.exp(np.random.default_rng(0).uniform(3, 7, 35)).astype(int), *near(300, 30)]))
    table.judge(34, 64)
    assert table.series("status, reason", "monitor = 'row_count' and status != 'history'") == [
        ("muted", "It moves too much from day to day to be foretold."),
        ("ok", None),
    ]


def test_delay_waits_for_late_data(shop):
    shop.table("raw.t", "load: {path: t.csv}")
    today = shop.project.table("raw.t").today()
    shop.write("t.csv", "day,n\n" + "".join(f"{today - timedelta(back)},1\n" for back in (1, 2, 3, 4)))
    shop.table(
        "raw.t",
        f"load: {{path: t.csv}}\npartition: {{column: day, start: {today - timedelta(4)}}}\ndrift: {{delay: 2}}",
    )
    assert shop.dq("run").code == 0
    assert [(today - each).days for each in shop.project.drift.days("raw.t")] == [4, 3]


def test_an_unpartitioned_table_is_followed_by_daily_snapshot(shop):
    shop.table("raw.t", "load: {path: t.csv}\ndrift:")
    first = shop.project.table("raw.t").today()
    for number, rows in enumerate([2, 3]):
        shop.write("t.csv", "n\n" + "1\n" * rows)
        with patch("dq_assets.project.table.Table.today", return_value=first + timedelta(number)):
            assert shop.dq("run").code == 0
    assert shop.rows("select value, status from raw.t__statistics where monitor = 'row_count' order by day") == [
        (2, "learning"),
        (3, "learning"),
    ]


def test_dagster_shows_the_breaches_and_a_chart(table):
    import dagster as dg

    from dq_assets.orchestration.instance import open_instance

    table.load(spoil(orders(near(300, 21)), "net", None, [20], IN_RIBE))
    ended = table.shop.dq("run", "--partition", day(20))
    assert (ended.code, "net is missing in 100% of rows at city=Ribe" in ended.out) == (1, True)
    with open_instance(table.shop.project) as instance:
        event = instance.get_latest_materialization_event(dg.AssetKey(["raw", "orders__drift"])).asset_materialization
    assert event.partition == str(day(20))
    assert "city=Ribe" in event.metadata["breaching"].value
    assert "data:image/svg+xml" in event.metadata["chart"].value


def test_new_limits_need_no_scan_and_a_new_monitor_does(table):
    table.load(orders([50, 50, 50]))
    table.judge(0, 1, 2)
    table.describe("{dimensions: [city], sensitivity: high, monitors: [{monitor: mean, column: net, max: 1}]}")
    assert (table.judge(0, 1, 2), table.drifted()) == ([], [0, 1, 2])
    table.describe("{dimensions: [city], monitors: [{name: top, sql: max(net)}]}")
    assert (table.judge(0, 1, 2), table.drifted()) == ([0, 1, 2], [])
