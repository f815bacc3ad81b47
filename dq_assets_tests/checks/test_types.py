import warnings
from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest

import dq_assets
from dq_assets_tests.checks.running import outcome, run
from dq_assets_tests.shop import DAILY, LOADED, result

FOUR = [1, 2, 3, 10, None]

pytestmark = pytest.mark.usefixtures("on_both_engines")


@pytest.mark.parametrize(
    ("values", "check", "expected"),
    [
        (FOUR, {"type": "size", "max": 4}, ("fail", 5)),
        (FOUR, {"type": "between", "min": 2, "max": 3}, ("fail", 0.6)),
        (FOUR, {"type": "between", "min": 1.5}, ("fail", 0.8)),
        (FOUR, {"type": "exclusion", "values": [10, "x"]}, ("fail", 0.8)),
        (FOUR, {"type": "mean", "min": 4, "max": 4}, ("pass", 4)),
        (FOUR, {"type": "sum", "max": 15}, ("fail", 16)),
        (FOUR, {"type": "median", "min": 3}, ("fail", 2.5)),
        (FOUR, {"type": "quantile", "q": 0.75, "max": 5}, ("pass", 4.75)),
        (FOUR, {"type": "distinct", "min": 4}, ("pass", 4)),
        ([1, 3, 5], {"type": "stddev", "max": 2}, ("pass", 2)),
        ([Decimal("0.1"), Decimal("0.2")], {"type": "median", "min": 0.15}, ("pass", 0.15)),
        ({"a": [1, 2, 3], "b": [6, 4, 2]}, {"type": "correlation", "columns": ["a", "b"], "min": 0}, ("fail", -1)),
        ({"a": [1, 2], "b": [6, 6]}, {"type": "correlation", "columns": ["a", "b"], "min": 0}, ("no_data", None)),
        (["æø", "abc", None], {"type": "length", "max": 2}, ("fail", 2 / 3)),
        ([True, False], {"type": "containment", "values": [True]}, ("fail", 0.5)),
        ([date(2026, 1, 2)], {"type": "min", "min": "2026-01-03"}, ("fail", date(2026, 1, 2))),
        ([datetime(2026, 1, 2, 9)], {"type": "between", "max": "2026-01-02"}, ("pass", 1)),
        ([datetime(2026, 1, 2, 9)], {"type": "max", "max": "2026-01-02T08:59:00"}, ("fail", datetime(2026, 1, 2, 9))),
        ([datetime(2026, 1, 2, 9, tzinfo=UTC)], {"type": "between", "min": "2026-01-02T10:00:00+01:00"}, ("pass", 1)),
        (["007", "12"], {"type": "max", "max": 10}, ("fail", 12)),
        (["1", "n/a"], {"type": "non_negative"}, ("error", None)),
        (FOUR, {"type": "sql", "query": "select * from orders where x > 2;"}, ("fail", 2)),
        (FOUR, {"type": "max", "max": 2, "query": "select x % 3 as x from data"}, ("pass", 2)),
        (FOUR, {"type": "python", "function": lambda frame: frame.filter(pl.col("x") > 2)}, ("fail", 2)),
        (FOUR, {"type": "python", "function": lambda frame: pl.col("x") < 10}, ("fail", 1)),
        (FOUR, {"type": "python", "function": lambda frame: frame.height == 1, "where": "x = 10"}, ("pass", True)),
        (FOUR, {"type": "python", "function": lambda frame: None}, ("error", None)),
        ({"a": [1], "b": ["x"], "c": [1]}, {"type": "schema", "columns": {"a": "int"}}, ("fail", 2)),
    ],
    ids=lambda each: each.get("type", "") if isinstance(each, dict) else "",
)
def test_rows_in_verdict_out(values, check, expected):
    assert outcome(values, **check) == expected


@pytest.mark.parametrize(
    ("format_", "good", "bad"),
    [
        ("email", ["a.b+c@d-e.co.uk", "søren@æble.dk"], ["a@b", "a b@c.dk", "a..b@c.dk", "a@c.dk\n", ""]),
        ("uuid", ["123E4567-e89b-12d3-a456-426614174000"], ["123e4567"]),
        ("url", ["https://a.dk:80/x?y#z", "s3://bucket"], ["a.dk", "http://", "http://a b"]),
        (
            "ip",
            ["192.0.2.255", "::1", "2001:db8::8a2e:7334", "1:2:3:4:5:6:7:8", "::ffff:192.0.2.1"],
            ["192.0.2.256", "1::2::3", "1:2:3"],
        ),
        ("date", ["2024-02-29"], ["2026-02-29", "1/2/2026"]),
        ("number", ["-1.5e3", ".5", "007"], ["1,5", "nan", "1_0"]),
        ("json", ['{"a": [1]}', "1"], ["{a: 1}", ""]),
    ],
)
def test_formats(format_, good, bad):
    assert [each["x"] for each in run([*good, None, *bad], type="format", format=format_).samples] == bad


@pytest.mark.parametrize(
    ("limits", "status", "severity"),
    [
        ({"threshold": 0.7}, "pass", "block"),
        ({"threshold": "71%"}, "fail", "block"),
        ({"max_failed_rows": 3}, "pass", "block"),
        ({"max_failed_rows": 2}, "fail", "block"),
        ({"threshold": 0.5, "warn_threshold": 0.9}, "fail", "warn"),
        ({"threshold": 0.8, "warn_threshold": 0.9}, "fail", "block"),
    ],
)
def test_the_limits_of_a_share_check(limits, status, severity):
    found = run([-1] * 3 + [1] * 7, type="non_negative", **limits)
    assert (found.status, found.severity) == (status, severity)


def test_by_must_hold_in_each_group():
    rows = {"city": ["a", "a", "b", "b", None], "x": [1, 2, 1, None, 1]}
    assert run(rows, type="unique", column="x", by="city").status == "pass"
    assert run(rows, type="size", threshold=2, by="city", where="city is not null").status == "pass"
    found = run(rows, type="complete", column="x", threshold=0.7, by=["city"])
    assert (found.value, "1 of 3 groups failed, worst city=b" in found.message) == (0.5, True)


def test_a_failure_says_where_it_gathers_only_when_it_does():
    carriers = ["MQ", "AA", "UA", "DL"] * 25
    gathered = run(
        {"carrier": carriers, "x": [None if each == "MQ" and at else 1 for at, each in enumerate(carriers)]},
        type="complete",
        column="x",
    )
    assert (
        gathered.message
        == "Expected x to be present in every row; 24 of 100 rows (24%) failed, all of them in carrier=MQ (96% of its rows)."
    )
    spread = run(
        {"carrier": carriers, "country": ["US"] * 100, "x": [None] * 24 + [1] * 76}, type="complete", column="x"
    )
    assert spread.message.endswith("failed.")


@pytest.mark.parametrize("library", ["polars", "pandas"])
def test_a_pandera_model_from_a_file(tmp_path, library):
    (tmp_path / "m.py").write_text(
        f"import pandera.{library} as pa\nclass Orders(pa.DataFrameModel):\n    x: int = pa.Field(gt=0)\n"
    )
    (tmp_path / "c.yaml").write_text("checks: [{type: pandera, model: 'm.py:Orders'}]")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        found = [dq_assets.check(pl.DataFrame({name: [1, -5, 2]}), tmp_path / "c.yaml").checks[0] for name in "xy"]
    assert (found[0].failed_rows, found[0].samples, found[1].status) == (1, ({"x": -5},), "fail")


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, ("pass", 0)),
        ({"metric": "sum", "column": "net"}, ("fail", 1)),
        ({"metric": "sum(net)", "tolerance": "2%"}, ("pass", 1)),
        ({"metric": "count(distinct id)", "where": "id < 3", "to_where": "id < 2"}, ("fail", 1)),
        ({"keys": ["id"]}, ("fail", 3)),
        ({"keys": ["id"], "metric": "sum(net)", "tolerance": 1}, ("fail", 2)),
        ({"by": "id", "where": "id < 3", "to_where": "id < 3"}, ("pass", 0)),
    ],
)
def test_reconcile(tmp_path, keys, expected):
    (tmp_path / "other.csv").write_text("id,net\n1,10\n2,21\n4,30\n")
    assert (
        outcome({"id": [1, 2, 3], "net": [10, 20, 30]}, type="reconcile", to=str(tmp_path / "other.csv"), **keys)
        == expected
    )


def test_reconcile_in_a_project_compares_the_same_day(shop):
    shop.table("raw.t", LOADED)
    shop.table(
        "mart.t", DAILY + "checks: [{type: reconcile, to: raw.t, metric: sum(n)}]", "select n from raw.t where n < 5"
    )
    shop.land(1, "n", "1")
    shop.land(2, "n", "1", "5")
    shop.run("raw.t", 1, 2)
    assert shop.lights("mart.t", 1, 2) == ["green", "red"]


@pytest.mark.parametrize(
    ("against", "changes"),
    [
        ("yesterday", [None, 0.1, 1, 0]),
        ("trailing mean", [None, 0.1, 115 / 105, 5 / 105]),
        ("last_week", [None, None, None, 0.1]),
    ],
)
def test_change_compares_with_published_days_only(shop, against, changes):
    shop.table("raw.t", LOADED + f"checks: [{{type: change, metric: sum(n), against: {against}, max: 20%}}]")
    for day, n in ((1, 100), (2, 110), (3, 220), (8, 110)):
        shop.land(day, "n", str(n))
    attempts = shop.run("raw.t", 1, 2, 3, 8)
    assert [result(each, "change").value for each in attempts] == pytest.approx(changes)
    assert [each.light for each in attempts] == ["red" if (each or 0) > 0.2 else "green" for each in changes]


def test_freshness_in_a_backfill_counts_to_the_days_end(shop):
    shop.table("raw.t", LOADED + "checks: [{type: freshness, column: at, max_age: 2h}]")
    shop.land(1, "at", "2026-01-01 22:30:00")
    assert result(shop.run("raw.t", 1)[0], "freshness_at").value == 1.5
