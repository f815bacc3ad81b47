import json
import runpy
from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest
from pandera.errors import SchemaErrors

import dq_assets

NAN, INF = float("nan"), float("inf")
UUID = "123e4567-e89b-12d3-a456-426614174000"
VALUES = {
    "bigint": (pl.Int64, [-1, 0, 2, 3, 2**53 + 1]),
    "tinyint": (pl.Int8, [-128, 0, 2, 127]),
    "double": (pl.Float64, [-0.5, -0.0, 0.1, 0.10000000000000002, NAN, INF]),
    "real": (pl.Float32, [-0.5, 0.1, 0.2, NAN]),
    "decimal(12,2)": (pl.Decimal(12, 2), [Decimal("-0.01"), Decimal("0.10"), Decimal("0.11")]),
    "date": (pl.Date, [date(2026, 1, 1), date(2026, 1, 2)]),
    "text": (pl.String, ["", "a", "xa1", "a\u0663", "\u00e5", "a\u030a", "a\n", UUID, f"{UUID} ", "::1", "1e3"]),
    "boolean": (pl.Boolean, [True]),
    "blob": (pl.Binary, [b"a"]),
    "timestamp": (pl.Datetime, [datetime(2026, 1, 1)]),
    "timestamptz": (pl.Datetime("us", "UTC"), [datetime(2026, 1, 1, tzinfo=UTC)]),
}


def export(shop, columns, checks, **keys):
    shop.table("raw.orders", json.dumps({"load": {"path": "in.csv"}, "columns": columns, "checks": checks, **keys}))
    ended = shop.dq("schema", "raw.orders", "--pandera")
    assert ended.code == 0, ended.err
    return runpy.run_path(str(shop.write("model.py", ended.out)))["RawOrders"], ended.out


def passes(model, frame):
    try:
        model.validate(frame, lazy=True)
    except SchemaErrors as errors:
        assert "CHECK_ERROR" not in errors.error_counts, errors
        return False
    return True


def assert_agrees(shop, columns, checks, frames, **keys):
    model, source = export(shop, columns, checks, **keys)
    assert "Not exported" not in source
    for frame in frames:
        assert passes(model, frame) == dq_assets.check(frame, checks, **keys).passed, (source, frame)


@pytest.mark.parametrize(
    ("type_", "checks"),
    [
        *((type_, [{"type": "complete"}]) for type_ in ("real", "boolean", "blob", "timestamp", "timestamptz")),
        ("bigint", [{"type": "non_negative"}, {"type": "between", "min": 2, "max": 2**53}]),
        ("bigint", [{"type": "containment", "values": [2, None, 2**53]}]),
        ("tinyint", [{"type": "between", "min": -200, "max": 200}, {"type": "exclusion", "values": [2, 200]}]),
        ("double", [{"type": "between", "min": 0, "max": 0.1}]),
        ("double", [{"type": "containment", "values": [0, 0.1]}]),
        ("real", [{"type": "between", "max": 0.1}]),
        ("real", [{"type": "exclusion", "values": [0.1]}]),
        ("decimal(12,2)", [{"type": "between", "min": 0, "max": 0.1}]),
        ("decimal(12,2)", [{"type": "containment", "values": [0.1]}]),
        ("date", [{"type": "between", "max": "2026-01-01"}]),
        ("date", [{"type": "exclusion", "values": ["2026-01-01"]}]),
        ("text", [{"type": "containment", "values": ["a", "\u00e5"]}]),
        ("text", [{"type": "containment", "values": [None]}]),
        ("text", [{"type": "pattern", "regex": r"a\d"}]),
        ("text", [{"type": "pattern", "regex": "^a"}, {"type": "pattern", "regex": "a$"}]),
        ("text", [{"type": "length", "min": 1}, {"type": "length", "max": 1}]),
        *(("text", [{"type": "format", "format": name}]) for name in ("uuid", "ip", "number")),
    ],
)
def test_the_model_passes_the_values_that_the_checks_pass(shop, type_, checks):
    dtype, values = VALUES[type_]
    frames = [pl.DataFrame({"x": rows}, {"x": dtype}) for rows in ([], [None], *([value] for value in values))]
    assert_agrees(shop, {"x": type_}, [{**check, "column": "X"} for check in checks], frames)


@pytest.mark.parametrize(
    "check",
    [
        {"type": "unique", "column": "a"},
        {"type": "unique", "column": "a", "allow_empty": True},
        {"type": "unique", "columns": ["a", "b"]},
        {"type": "primary_key", "column": "a"},
        {"type": "primary_key", "columns": ["a", "b"]},
        {"type": "size", "min": 2, "max": 2},
    ],
)
@pytest.mark.parametrize("allow_empty", [False, True])
def test_keys_and_sizes_agree(shop, check, allow_empty):
    tables = [
        [],
        [(None, None)],
        [(1.0, "x"), (1.0, "y")],
        [(1.0, "x"), (2.0, "x")],
        [(0.0, "x"), (-0.0, "x")],
        [(None, "x"), (NAN, "x"), (1.0, "x")],
        [(None, None), (None, None), (1.0, None)],
    ]
    frames = [pl.DataFrame(rows, {"a": pl.Float64, "b": pl.String}, orient="row") for rows in tables]
    assert_agrees(shop, {"a": "double", "b": "text"}, [check], frames, allow_empty=allow_empty)


def test_a_lost_or_retyped_column_fails_and_a_new_one_does_not(shop):
    model, _ = export(shop, {"id": "bigint", "tags": "text[]"}, [])
    good = pl.DataFrame({"id": [1], "tags": [["a"]], "new": [1]})
    frames = [good, good.drop("id"), good.drop("tags"), good.with_columns(id=1.5), good.with_columns(tags=[1])]
    assert [passes(model, frame) for frame in frames] == [True, False, False, False, False]


def test_a_list_of_timestamps_has_no_zone_and_no_nanoseconds(shop):
    model, _ = export(shop, {"x": "timestamp[]"}, [])
    items = [pl.Datetime("us"), pl.Datetime("us", "UTC"), pl.Datetime("ns")]
    frames = [pl.DataFrame({"x": [[1]]}).cast(pl.List(item)) for item in items]
    assert [passes(model, frame) for frame in frames] == [True, False, False]


def test_what_would_change_its_meaning_is_listed_and_not_tested(shop, monkeypatch):
    monkeypatch.setenv("WORD", "s3cr3t-word")
    checks = {
        "warns": {"type": "complete", "column": "n", "severity": "warn"},
        "share": {"type": "complete", "column": "n", "threshold": "99%"},
        "few": {"type": "complete", "column": "n", "max_failed_rows": 1},
        "filtered": {"type": "complete", "column": "n", "where": "s = 'a'"},
        "undeclared": {"type": "complete", "column": "other"},
        "nested": {"type": "complete", "column": "a.b"},
        "fraction": {"type": "between", "column": "n", "min": 0.5},
        "text_as_number": {"type": "non_negative", "column": "s"},
        "boundary": {"type": "pattern", "column": "s", "regex": r"\bz"},
        "secret": {"type": "containment", "column": "s", "values": ["${WORD}"]},
        "average": {"type": "mean", "column": "n", "min": 5},
    }
    columns = {"n": "bigint", "s": "text", "a.b": "int", "^s$": "int", "home": "struct(city text)"}
    model, source = export(shop, columns, [{"name": name, **check} for name, check in checks.items()])
    assert [name for name in checks if f"# - {name} (" not in source] == []
    assert all(f"path {name}." in source for name in ("a.b", "^s$", "home")) and "s3cr3t" not in source
    assert passes(model, pl.DataFrame({"n": [None, 0], "s": ["a", "-1"]}))


def test_odd_names_and_values_stay_text(shop):
    odd = "'\"\\\nraise SystemExit # {0}"
    names = ["unit price", "unit_price", "class", "Config", "validate", "pl", "datetime", "_id", "1st", "\u00e5r", odd]
    checks = [
        {"type": "containment", "columns": names, "values": [odd]},
        {"type": "unique", "name": odd, "column": odd},
    ]
    frame = pl.DataFrame({name: [odd] for name in names})
    frames = [frame, *(frame.with_columns(pl.lit("x").alias(name)) for name in names)]
    assert_agrees(shop, dict.fromkeys(names, "text"), checks, frames)
    export(shop, {"x": "text"}, [{"type": "exclusion", "column": "x", "values": [odd], "severity": "warn"}])


def test_a_table_without_columns_is_an_error(shop):
    shop.table("raw.orders", "load: {path: in.csv}")
    assert "declares no `columns:`" in shop.dq("schema", "raw.orders", "--pandera").err
