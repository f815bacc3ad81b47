"""Paths into structs, lists and maps, in every kind of check and on both engines."""

import csv
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dq_assets

NAN = float("nan")
ROWS = [
    {
        "id": 1,
        "usr": {"geo": {"country": "DK"}, "score": 1.0, "seen": "2026-01-01T23:30:00-02:00", "gone": None},
        "geo": {"country": "XX"},
        "lines": [
            {"no": 1, "sku": "a", "qty": 2, "price": 1.5, "parts": [{"n": 1}]},
            {"no": 2, "sku": "b", "qty": -1, "price": NAN, "parts": None},
        ],
        "tags": ["x", "y"],
    },
    {
        "id": 2,
        "usr": {"geo": {"country": "SE"}, "score": NAN, "seen": "2026-01-02 01:00:00", "gone": None},
        "geo": {"country": "XX"},
        "lines": [{"no": 1, "sku": "a", "qty": 5, "price": 2.5, "parts": [{"n": 7}, {"n": None}]}],
        "tags": ["z"],
    },
    {"id": 3, "usr": {"geo": {"country": "DK"}, "score": 3.0}, "geo": None, "lines": [], "tags": []},
    {"id": 4, "usr": None, "geo": None, "lines": None, "tags": None},
]
ATTRS = pa.array(
    [[("colour", "red")], [("colour", "blue"), ("size", "m")], [], None], pa.map_(pa.string(), pa.string())
)

# Each check, its status and its value. A share is of the four rows.
CASES = [
    ({"type": "complete", "column": "USR.geo.Country"}, "fail", 0.75),
    ({"type": "complete", "column": "usr.score"}, "fail", 0.5),
    ({"type": "complete", "column": "usr.gone.deeper"}, "fail", 0),
    ({"type": "complete", "column": "attrs.size"}, "fail", 0.25),
    ({"type": "complete", "column": "lines[].price"}, "fail", 0.75),
    ({"type": "complete", "column": "lines[].parts[].n"}, "fail", 0.75),
    ({"type": "non_negative", "column": "lines[].qty"}, "fail", 0.75),
    ({"type": "non_negative", "column": "usr.gone[].qty"}, "pass", 1),
    ({"type": "between", "column": "lines[].price", "max": 2.5}, "pass", 1),
    ({"type": "between", "column": "usr.seen", "max": "2026-01-02T01:15:00"}, "fail", 0.75),
    ({"type": "containment", "column": "tags[]", "values": ["x", "z"]}, "fail", 0.75),
    ({"type": "exclusion", "column": "attrs.colour", "values": ["red"]}, "fail", 0.75),
    ({"type": "pattern", "column": "lines[].sku", "regex": "^a$"}, "fail", 0.75),
    ({"type": "length", "column": "tags", "min": 1}, "fail", 0.75),
    ({"type": "length", "column": "tags[]", "max": 1}, "pass", 1),
    ({"type": "length", "column": "attrs", "max": 1}, "fail", 0.75),
    ({"type": "length", "column": "lines[].parts", "max": 1}, "fail", 0.75),
    ({"type": "rule", "condition": "usr.geo.country <> 'DK'"}, "fail", 0.5),
    ({"type": "rule", "condition": "usr.score < 5 and lines[].price < 5"}, "pass", 1),
    ({"type": "rule", "condition": "lines[].qty * lines[].price < 10 * id - 8"}, "fail", 0.5),
    ({"type": "rule", "condition": "lines[].no in (select id from data where id > 1)"}, "fail", 0.5),
    ({"type": "rule", "condition": "id < 3 and lines[].qty <> 0"}, "fail", 0.5),
    ({"type": "rule", "condition": "id < 3 or lines[].qty is not null"}, "pass", 1),
    ({"type": "rule", "condition": "id <> 3 or not (len(lines) = 0 or lines[].qty = 0)"}, "fail", 0.75),
    ({"type": "rule", "condition": "lines[].qty > 0 and coalesce(lines[].parts[].n, 1) > 0"}, "fail", 0.75),
    ({"type": "size", "max": 2, "where": "usr.geo.country = 'DK'"}, "pass", 2),
    ({"type": "unique", "column": "usr.geo.country"}, "fail", 1 / 3),
    ({"type": "unique", "column": "tags[]"}, "pass", 1),
    ({"type": "unique", "column": "lines[].sku"}, "fail", 0),
    ({"type": "unique", "column": "lines[].sku", "by": "usr.geo.country", "where": "id < 4"}, "pass", 1),
    ({"type": "primary_key", "columns": ["id", "lines[].no"]}, "pass", 1),
    ({"type": "primary_key", "columns": ["lines[].sku", "lines[].parts[].n"]}, "fail", 0.75),
    ({"type": "reference", "column": "lines[].qty", "to": "data", "to_columns": "id"}, "fail", 0.5),
    ({"type": "reference", "column": "id", "to": "data", "to_columns": "lines[].no"}, "fail", 0.5),
    ({"type": "sum", "column": "lines[].qty", "max": 6}, "pass", 6),
    ({"type": "sum", "column": "lines[].qty", "max": 6, "where": "lines[].sku = 'a'"}, "fail", 7),
    ({"type": "sum", "column": "lines[].qty", "min": 0, "by": "lines[].sku"}, "fail", -1),
    ({"type": "mean", "column": "lines[].price", "min": 2}, "pass", 2),
    ({"type": "mean", "column": "lines[].price", "min": 1, "by": "id"}, "no_data", None),
    ({"type": "median", "column": "lines[].qty", "min": 3}, "fail", 2),
    ({"type": "max", "column": "lines[].parts[].n", "max": 6}, "fail", 7),
    ({"type": "distinct", "column": "lines[].sku", "max": 2}, "pass", 2),
    ({"type": "correlation", "columns": ["lines[].qty", "lines[].price"], "min": 0.9}, "pass", 1),
    ({"type": "freshness", "column": "usr.seen", "max_age": "1h"}, "pass", 0.5),
    ({"type": "reconcile", "to": "data", "metric": "sum", "column": "lines[].qty", "to_where": "id = 1"}, "fail", 5),
    ({"type": "reconcile", "to": "data", "keys": ["id", "lines[].no"], "to_where": "lines[].qty > 0"}, "fail", 1),
    (
        {"type": "reconcile", "to": "data", "keys": "id", "metric": "sum(lines[].qty)", "by": "usr.geo.country"},
        "pass",
        0,
    ),
    ({"type": "sql", "query": "select id, lines from data", "by": "lines[].sku", "max_failed_rows": 1}, "fail", 2),
    ({"type": "reconcile", "to": "data", "by": "lines[].sku", "to_where": "id = 1"}, "fail", 1),
]


@pytest.fixture
def events(tmp_path):
    pq.write_table(pa.Table.from_pylist(ROWS).append_column("attrs", ATTRS), path := tmp_path / "events.parquet")
    return path


@pytest.mark.parametrize("engine", ["duckdb", "spark"])
def test_paths_work_in_every_check(request, events, engine):
    if engine == "spark":
        request.getfixturevalue("spark")
    now = datetime(2026, 1, 2, 2, tzinfo=UTC)
    results = dq_assets.check(events, [check for check, *_ in CASES], engine=engine, now=now).checks
    wrong = [
        (check, result.message)
        for (check, status, value), result in zip(CASES, results, strict=True)
        if (result.status, result.value) != (status, pytest.approx(value))
    ]
    assert wrong == []


@pytest.mark.parametrize(
    ("check", "said"),
    [
        ({"type": "complete", "column": "usr.geo.contry"}, "Did you mean `usr.geo.country`?"),
        ({"type": "non_negative", "column": "lines.qty"}, "Did you mean `lines[].qty`?"),
        ({"type": "non_negative", "column": "tags"}, "as in `tags[]`"),
        ({"type": "pattern", "column": "tags", "regex": "x"}, "`tags` is a list"),
        ({"type": "format", "column": "usr", "format": "json"}, "`usr` is a struct"),
        ({"type": "length", "column": "usr", "min": 1}, "`usr` is a struct"),
        ({"type": "containment", "column": "attrs", "values": ["a"]}, "`attrs` is a map"),
        ({"type": "rule", "condition": "tags[] in (select tags[] from data where id = 2)"}, "such a list too"),
        ({"type": "size", "by": "tags"}, "`tags` is a list"),
        ({"type": "unique", "columns": ["tags[]", "lines[].no"]}, "in different lists"),
        ({"type": "sum", "column": "id", "min": 0, "where": "tags[] = 'x'"}, "does not test those"),
        ({"type": "reconcile", "to": "data", "metric": "sum(id) - sum(lines[].qty)"}, "once for each item"),
        ({"type": "complete", "column": "id", "by": "tags[]", "severity": "quarantine"}, "cannot quarantine"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(events, check, said):
    report = dq_assets.check(events, [check])
    assert (report.light, report.checks[0].status, said in report.checks[0].message) == ("red", "error", True)


def test_nan_is_missing_however_sql_reaches_it(events):
    rules = ["lines[2].price < 5", "usr['score'] < 5", "(usr).score < 5", "not isnan(usr.score)"]
    results = dq_assets.check(events, [{"type": "rule", "condition": rule} for rule in rules]).checks
    assert [result.failed_rows for result in results] == [0, 0, 0, 1]


def test_a_real_column_with_a_dot_wins():
    table = pa.table({"a": [{"b": 1}], "a.b": [-1]})
    checks = [{"type": "non_negative", "column": "a.b"}, {"type": "rule", "condition": 'a.b = 1 and "a.b" = -1'}]
    assert [result.status for result in dq_assets.check(table, checks).checks] == ["fail", "pass"]


def test_bad_rows_are_whole_rows(events, tmp_path):
    checks = [
        {"type": "non_negative", "column": "lines[].qty", "severity": "quarantine"},
        {"type": "max", "column": "lines[].qty", "max": 4},
    ]
    report = dq_assets.check(events, checks, failed_rows=(saved := tmp_path / "bad.csv"))
    assert [(sample["id"], sample["lines[].qty"]) for result in report.checks for sample in result.samples] == [
        (1, [2, -1]),
        (2, [5]),
    ]
    rows = [(row["id"], row["dq_failed_checks"]) for row in csv.DictReader(saved.read_text().splitlines())]
    assert sorted(rows) == [("1", "non_negative_lines_qty"), ("2", "max_lines_qty")]
