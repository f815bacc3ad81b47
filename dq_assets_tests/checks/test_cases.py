"""Cases that other tools get wrong."""

import time
from datetime import UTC, datetime
from decimal import Decimal

import polars as pl
import pytest

import dq_assets
from dq_assets_tests.checks.running import outcome, run
from dq_assets_tests.shop import dq

NAN = float("nan")
pytestmark = pytest.mark.usefixtures("on_both_engines")


@pytest.mark.parametrize(
    ("check", "value"),
    [
        ({"type": "size"}, 5),
        ({"type": "complete"}, 0.8),
        ({"type": "unique"}, 0.5),
        ({"type": "non_negative"}, 0.8),
        ({"type": "containment", "values": [3, 8]}, 0.8),
        ({"type": "min", "min": 0}, -2),
        ({"type": "max", "max": 0}, 8),
    ],
)
def test_null_passes_share_checks_and_stays_in_the_denominator(check, value):
    assert run([3, 3, -2, None, 8], **check).value == value


def test_nan_is_missing():
    values = [2.5, NAN, None, 7.0]
    assert outcome(values, type="complete") == ("fail", 0.5)
    assert outcome(values, type="min", min=2.5) == ("pass", 2.5)
    assert outcome(values, type="max", max=7) == ("pass", 7.0)
    assert (
        outcome(values, type="between", min=0, max=10)
        == outcome(values, type="rule", condition="x < 10")
        == ("pass", 1)
    )
    assert outcome(values, type="rule", condition="not isnan(x)") == ("fail", 0.75)
    assert outcome([NAN, NAN, 1.0], type="unique") == ("pass", 1)


def test_a_null_in_the_parent_hides_no_orphan(tmp_path):
    pl.DataFrame({"x": [10, 20, None]}).write_parquet(tmp_path / "Parent.parquet")
    assert run([10, 30, None], type="reference", to=str(tmp_path / "Parent.parquet")).failed_rows == 1


def test_a_null_among_the_allowed_values_hides_nothing():
    assert run(["S", "XL", None], type="containment", values=["S", "M", None]).failed_rows == 1


@pytest.mark.parametrize("dtype", [pl.Null, pl.String, pl.Int64])
def test_a_column_of_nulls(dtype):
    values = pl.Series([None, None], dtype=dtype)
    contained = run(values, type="containment", values=["1"])
    assert (contained.status, "0 of 2 rows tested" in contained.message) == ("pass", True)
    assert run(values, type="min", min=0).status == run(values, type="unique").status == "no_data"


def test_null_keys():
    assert outcome(["p", None, None, "q"], type="unique") == ("pass", 1.0)
    assert run(["p", None, None, "q"], type="primary_key").failed_rows == 2
    partly = run({"a": [1, 2, 2, None], "b": [None] * 4}, type="unique", columns=["a", "b"])
    assert (partly.value, partly.failed_rows, len(partly.samples)) == (1 / 3, 2, 2)


def test_every_copy_of_a_key_fails():
    result = run(list("ppqqqr"), type="unique")
    assert (result.value, result.failed_rows) == (1 / 6, 5)


def test_quarantined_and_published_rows_add_up(shop):
    shop.write("a.csv", "id,x\n1,4\n2,\n3,-1\n")
    shop.table("raw.t", "load: {path: a.csv}\nchecks: [{type: non_negative, column: x, severity: quarantine}]")
    assert shop.lights("raw.t") == ["yellow"]
    assert shop.rows("select x from raw.t") == [(4,), (None,)]
    assert shop.rows("select x, dq_failed_checks from raw.t__quarantine") == [(-1, ["non_negative_x"])]


def test_no_rows():
    empty = pl.DataFrame(schema={"x": pl.Int64})
    checks = [
        {"type": "size", "threshold": 0},
        {"type": "complete", "column": "x"},
        {"type": "sql", "query": "from data"},
    ]
    report = dq_assets.check(empty, checks)
    assert [(each.status, each.value) for each in report.checks] == [("pass", 0), ("no_data", None), ("no_data", None)]
    assert (report.light, dq_assets.check(empty, checks, allow_empty=True).light) == ("red", "green")


def test_a_filter_that_matches_nothing():
    assert "0 of 0 rows tested" in run([1], type="non_negative", where="x > 5").message
    assert run([1, 1], type="unique", where="x > 5").status == "pass"
    assert outcome([1], type="size", where="x > 5") == ("fail", 0)
    assert run([1], type="mean", min=0, where="x > 5").status == "no_data"


def test_odd_names_work_and_an_unknown_one_costs_only_its_check():
    names = ["net price", "ver.no", "group", "UnitQty"]
    checks = [{"type": "non_negative", "columns": [*names, "unitqty", "net prize"]}]
    *known, unknown = dq_assets.check(pl.DataFrame(dict.fromkeys(names, 1)), checks).checks
    assert {each.status for each in known} == {"pass"}
    assert (unknown.status, "Did you mean `net price`?" in unknown.message) == ("error", True)


def test_quotes_and_backslashes_in_values():
    assert run(["men's", "a\\b"], type="containment", values=["men's", "a\\b"]).failed_rows == 0


def test_yaml_values_stay_as_they_were_typed(tmp_path):
    (tmp_path / "c.yaml").write_text(
        "checks:\n- {type: containment, column: x, values: [NO, on, 0755, 12:45, 1.10]}\n- {type: size, threshold: 1e3}"
    )
    contained, size = dq_assets.check(
        pl.DataFrame({"x": ["NO", "on", "0755", "12:45", "1.10"]}), tmp_path / "c.yaml"
    ).checks
    assert (contained.failed_rows, size.limit) == (0, "at least 1,000")


def test_na_is_a_country_and_a_postcode_keeps_its_zero(tmp_path):
    (tmp_path / "a.csv").write_text("country,postcode\nNA,01067\n")
    checks = [{"type": "complete", "column": "country"}, {"type": "length", "column": "postcode", "min": 5, "max": 5}]
    assert [each.status for each in dq_assets.check(tmp_path / "a.csv", checks).checks] == ["pass", "pass"]
    assert [each.status for each in dq_assets.check(tmp_path / "a.csv", checks, null_values=["NA"]).checks] == [
        "fail",
        "pass",
    ]


def test_large_and_exact_numbers():
    assert run([5, -40000000000], type="non_negative").value == 0.5
    assert run([9007199254740993], type="max", max=9007199254740992).status == "fail"
    assert run([9007199254740993], type="between", max="9007199254740992").status == "fail"
    assert run([Decimal("0.10"), Decimal("0.20")], type="sum", min="0.30", max="0.30").status == "pass"
    assert run([0.1, 0.2], type="sum", min="0.30", max="0.30").status == "pass"
    assert run(pl.Series([0.1], dtype=pl.Float32), type="max", max=0.1).status == "pass"
    assert run(pl.Series([0.1], dtype=pl.Float32), type="between", min=0.1, max=0.1).status == "pass"


def test_two_bad_rows_in_fifty_thousand_show(tmp_path, on_both_engines):
    pl.DataFrame({"x": [-1, -1] + [1] * 49_998}).write_parquet(tmp_path / "a.parquet")
    (tmp_path / "c.yaml").write_text("checks: [{type: non_negative, column: x}]")
    ended = dq("check", tmp_path / "a.parquet", "--checks", tmp_path / "c.yaml", "--engine", on_both_engines)
    assert (ended.code, "2 of 50,000 rows (0.004%) failed" in ended.out, "100%" in ended.out) == (1, True, False)


@pytest.mark.parametrize("machine_zone", ["UTC", "America/Los_Angeles"])
def test_freshness_reads_a_naive_time_in_the_stated_zone(monkeypatch, machine_zone):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", machine_zone)
        time.tzset()
        check = {"type": "freshness", "column": "x", "max_age": "6h", "timezone": "Asia/Tokyo"}
        [result] = dq_assets.check(
            pl.DataFrame({"x": [datetime(2026, 1, 5, 14)]}), [check], now=datetime(2026, 1, 5, 12, tzinfo=UTC)
        ).checks
    time.tzset()
    assert (result.status, result.value) == ("fail", 7)


def test_a_pattern_is_found_anywhere_unless_anchored():
    assert run(["TMP-4", "K3"], type="pattern", regex="^TMP").failed_rows == 1
    assert run(["TMP-4", "K3"], type="pattern", regex=r"\d").failed_rows == 0


def test_one_checks_error_leaves_the_others_their_results():
    checks = [
        {"type": "complete", "column": "x"},
        {"type": "rule", "condition": "x::int > 0"},
        {"type": "unique", "column": "x"},
    ]
    report = dq_assets.check(pl.DataFrame({"x": ["1", "a"]}), checks)
    assert ([each.status for each in report.checks], report.light) == (["pass", "error", "pass"], "red")
