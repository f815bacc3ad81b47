"""A check means what it says: it loses nothing in a cast, drops no group, and has no key without an effect."""

from datetime import UTC, date, datetime
from decimal import Decimal
from fractions import Fraction
from statistics import mean, median

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dq_assets
from dq_assets.errors import DqError
from dq_assets_tests.checks.running import outcome, run
from dq_assets_tests.shop import LOADED, result

BIG = 2**53
COLUMNS = {
    "pm": ["2024/03/27 11:04:57 PM"],
    "zoned_text": ["2026-01-01T23:30:00-02:00"],
    "nanos_text": ["2026-01-01 00:00:00.000000001"],
    "long_text": [str(BIG + 1)],
    "nan_text": ["nan"],
    "big": [BIG + 1],
    "double": [float(BIG)],
    "real": pa.array([16777216.0], pa.float32()),
    "tenth": pa.array([0.1], pa.float32()),
    "fine": pa.array([Decimal("1.000000000000000001")], pa.decimal128(38, 18)),
    "day": [date(2026, 1, 2)],
    "naive": [datetime(2026, 1, 2, 9)],
    "zoned": [datetime(2026, 1, 1, 23, 30, tzinfo=UTC)],
}
# In Copenhagen's time.
CASES = [
    ({"type": "max", "column": "pm", "max": "2024-03-27 12:00:00"}, "error"),
    ({"type": "between", "column": "zoned_text", "max": "2026-01-01"}, "fail"),
    ({"type": "max", "column": "zoned_text", "max": "2026-01-02T01:00:00Z"}, "fail"),
    ({"type": "median", "column": "zoned_text", "max": "2026-01-02"}, "error"),
    ({"type": "between", "column": "nanos_text", "max": "2026-01-01T00:00:00"}, "error"),
    ({"type": "between", "column": "nanos_text", "max": "2026-01-01"}, "pass"),
    ({"type": "between", "column": "long_text", "max": BIG}, "error"),
    ({"type": "non_negative", "column": "long_text"}, "pass"),
    ({"type": "sum", "column": "long_text", "min": 0}, "error"),
    ({"type": "non_negative", "column": "nan_text"}, "error"),
    ({"type": "between", "column": "big", "max": f"{BIG}.{'9' * 30}"}, "fail"),
    ({"type": "between", "column": "big", "min": "-1e60", "max": "1e60"}, "pass"),
    ({"type": "mean", "column": "big", "max": BIG}, "fail"),
    ({"type": "median", "column": "big", "max": BIG}, "fail"),
    ({"type": "median", "column": "big", "min": BIG + 1, "max": BIG + 1}, "pass"),
    ({"type": "containment", "column": "big", "values": [BIG, "1e60", 0.5]}, "fail"),
    ({"type": "between", "column": "double", "min": BIG + 1}, "fail"),
    ({"type": "min", "column": "double", "min": BIG + 1}, "fail"),
    ({"type": "containment", "column": "double", "values": [BIG + 1]}, "fail"),
    ({"type": "between", "column": "real", "min": 16777217, "max": "1e60"}, "fail"),
    ({"type": "min", "column": "real", "min": 16777217}, "fail"),
    ({"type": "between", "column": "tenth", "min": 0.1, "max": 0.1}, "pass"),
    ({"type": "max", "column": "tenth", "min": 0.1, "max": 0.1}, "pass"),
    ({"type": "quantile", "q": 0.9, "column": "fine", "max": 1}, "fail"),
    ({"type": "between", "column": "fine", "max": 1}, "fail"),
    ({"type": "containment", "column": "day", "values": ["2026-01-02 09:00:00"]}, "fail"),
    ({"type": "containment", "column": "naive", "values": ["2026-01-02T09:00:00Z"]}, "fail"),
    ({"type": "containment", "column": "naive", "values": ["2026-01-02T08:00:00Z"]}, "pass"),
    ({"type": "containment", "column": "naive", "values": ["2026-01-02 09:00:00 PM"]}, "error"),
    ({"type": "between", "column": "zoned", "min": "2026-01-02", "max": "2026-01-02"}, "pass"),
    ({"type": "reference", "column": "big", "to": "data", "to_columns": "double"}, "fail"),
    ({"type": "reference", "column": "double", "to": "data", "to_columns": "big"}, "fail"),
    ({"type": "reference", "column": "big", "to": "data", "to_columns": "long_text"}, "pass"),
    ({"type": "reference", "column": "day", "to": "data", "to_columns": "naive"}, "fail"),
    ({"type": "reference", "column": "day", "to": "data", "to_columns": "big"}, "error"),
]


@pytest.fixture(params=["duckdb", "spark"])
def engine(request):
    if request.param == "spark":
        request.getfixturevalue("spark")
    return request.param


def test_no_cast_loses_anything(engine):
    checks = [check for check, _ in CASES]
    results = dq_assets.check(pa.table(COLUMNS), checks, engine=engine, timezone="Europe/Copenhagen").checks
    assert [
        (check, got.message) for (check, status), got in zip(CASES, results, strict=True) if got.status != status
    ] == []


def test_a_nanosecond_past_a_bound_fails():
    table = pa.table({"at": pa.array([1], pa.timestamp("ns"))})
    checks = [{"type": type_, "column": "at", "max": "1970-01-01T00:00:00"} for type_ in ("between", "max", "min")]
    assert [got.status for got in dq_assets.check(table, checks).checks] == ["fail"] * 3


def test_a_deviation_that_doubles_cannot_see_is_refused():
    assert outcome([2**60, 2**60 + 1], type="stddev", max=0) == ("error", None)
    assert outcome([2**60, 2**61], type="stddev", min=1)[0] == "pass"


NEAR_BIG = st.integers(-3, 3).map(lambda step: 2**60 + step) | st.integers(-3, 3)


@settings(max_examples=25)
@given(st.lists(NEAR_BIG, min_size=1, max_size=5), NEAR_BIG)
def test_aggregates_of_integers_are_exact(values, bound):
    truths = {"median": median(map(Fraction, values)), "mean": mean(map(Fraction, values)), "sum": sum(values)}
    checks = [{"type": type_, "column": "x", side: bound} for type_ in truths for side in ("min", "max")]
    passed = [got.status == "pass" for got in dq_assets.check(pa.table({"x": values}), checks).checks]
    assert passed == [holds for truth in truths.values() for holds in (truth >= bound, truth <= bound)]


def test_a_group_with_no_values_has_no_data():
    rows = {"city": ["a", "b", "b"], "x": [5, None, None]}
    empty = run(rows, type="mean", column="x", min=1, by="city")
    assert (empty.failed, empty.message.endswith("worst city=b: there are no values.")) == (True, True)
    assert not run(rows, type="mean", column="x", min=1, by="city", allow_empty=True).failed
    assert run(rows, type="distinct", column="x", min=1, by="city", where="city = 'a'").status == "pass"


@pytest.mark.parametrize(
    ("ours", "theirs", "tolerance", "differing"),
    [
        ([2.001, 2.01, 5.5, None], [2.0042, 2.0, 5.52, 0.0], "0.01", 2),
        ([101, 102], [100, 100], "1%", 1),
        ([BIG + 1, 7], [float(BIG), 7.0], "0.5", 1),
        ([{"a": 1.0, "b": "x"}, {"a": 1.0, "b": "x"}], [{"b": "x", "a": 1.005}, {"b": "y", "a": 1.0}], "0.01", 1),
    ],
)
def test_reconcile_applies_its_tolerance_to_rows(engine, tmp_path, ours, theirs, tolerance, differing):
    ids = list(range(len(ours)))
    pq.write_table(pa.table({"id": ids, "net": theirs}), other := tmp_path / "other.parquet")
    check = {"type": "reconcile", "to": str(other), "keys": "id", "tolerance": tolerance}
    [got] = dq_assets.check(pa.table({"id": ids, "net": ours}), [check], engine=engine).checks
    assert (got.value, list(got.samples[0])) == (differing, ["id", "rows_here", "rows_there", "net_here", "net_there"])


def test_reconcile_compares_whole_rows_and_whole_sums(tmp_path):
    pq.write_table(pa.table({"id": [1, 1], "a": ["x", "y"], "n": [2**60, 1]}), other := tmp_path / "other.parquet")
    ours = {"id": [1, 1], "a": ["y", "x"], "n": [2**60, 1]}
    assert outcome(ours, type="reconcile", to=str(other), keys="id") == ("fail", 1)
    assert outcome(ours, type="reconcile", to=str(other), keys="id", metric="sum(n)") == ("pass", 0)
    assert outcome(ours | {"n": [2**60, 2]}, type="reconcile", to=str(other), keys="id", metric="sum(n)") == ("fail", 1)


def test_a_filter_reaches_every_aggregate_of_a_metric_and_no_subquery():
    check = {"type": "reconcile", "to": "data", "where": "x = 1", "to_metric": "max(4)"}
    assert outcome({"x": [1, 2]}, metric="sum(x) + fsum(x) + (select count(*) from data)", **check) == ("pass", 0)


@pytest.mark.parametrize(
    "check",
    [
        {"type": "change", "max": 0.1, "days": 3},
        {"type": "schema", "where": "x > 0"},
        {"type": "schema", "by": "x"},
        {"type": "size", "allow_empty": True},
        {"type": "size", "threshold": 5, "warn_threshold": 5},
        {"type": "size", "max": 5, "warn_threshold": 6},
        {"type": "complete", "column": "x", "max_failed_rows": 0, "warn_threshold": 0.9},
        {"type": "reconcile", "to": "data", "keys": "x", "to_metric": "sum(x)"},
        {"type": "exclusion", "column": "x", "values": [None]},
        {"type": "sum", "column": "x", "max": "2026-01-01"},
    ],
    ids=str,
)
def test_a_key_with_no_effect_is_refused(check):
    with pytest.raises(DqError, match=r"no effect|never|cannot be dates"):
        run({"x": [1]}, **check)


@pytest.mark.parametrize(
    "yaml",
    [
        "load: {path: in/t.csv}\nchecks: [{type: change, against: last_week, max: 10%}]",
        "external: {path: in/t.csv}\nchecks: [{type: change, max: 10%}]",
        LOADED + "inputs: {raw.other: {checks: [{type: change, max: 10%}]}}",
    ],
)
def test_a_change_that_could_never_compare_is_refused(shop, yaml):
    shop.table("raw.other", "load: {path: in/t.csv}")
    shop.table("raw.t", yaml)
    assert "nothing to compare with" in shop.dq("validate").err


def test_change_runs_its_query_on_earlier_days_too(shop):
    shop.table("raw.t", LOADED + "checks: [{type: change, max: 0, query: 'select * from raw.t where n > 1'}]")
    shop.land(1, "n", "1", "2")
    shop.land(2, "n", "2", "2")
    assert result(shop.run("raw.t", 1, 2)[1], "change").value == 1


@pytest.mark.parametrize("key", ["where", "to_where", "metric", "to_metric"])
def test_a_table_that_a_check_names_anywhere_is_an_input(shop, key):
    shop.write("in/a.csv", "id\n1\n")
    for name in ("raw.a", "raw.ok"):
        shop.table(name, "load: {path: in/a.csv}")
        shop.run(name)
    sql = "id in (select raw.ok.id from raw.ok)" if "where" in key else "count(*) * (select max(id) from raw.ok)"
    shop.table("mart.t", f"checks: [{{type: reconcile, to: raw.a, {key}: '{sql}'}}]", "select * from raw.a")
    assert ("raw.ok" in shop.project.table("mart.t").inputs, shop.lights("mart.t")) == (True, ["green"])
