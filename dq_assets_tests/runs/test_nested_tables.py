"""Nested fields that come, go and change, and paths in a table's file."""

import json
import random
from datetime import date, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

import dq_assets
from dq_assets.errors import DqError
from dq_assets_tests.shop import DAILY, jan, result

EVENTS = 'load: {path: "in/{date}.parquet"}\n' + DAILY


def land(shop, day, *rows):
    pq.write_table(pa.Table.from_pylist(list(rows)), shop.write(f"in/{jan(day)}.parquet", b""))


def said(attempt):
    return attempt.light, result(attempt, "schema").message.partition("; ")[2].partition(". If")[0].rstrip(".")


@pytest.mark.parametrize("engine", ["duckdb", "spark"])
def test_a_struct_grows_and_takes_its_types_as_they_come(request, shop, engine):
    if engine == "spark":
        request.getfixturevalue("spark")
    shop.table("raw.e", EVENTS + f"engine: {engine}")
    land(shop, 1, {"a": {"city": "Oslo", "zip": None, "n": 1}, "lines": []})
    land(shop, 2, {"a": {"n": 1.5, "zip": 150, "city": "Rome"}, "lines": [{"qty": 2}]})
    land(shop, 3, {"a": {"floor": 3, "city": "Bern", "zip": None, "n": 2.0}, "lines": [{"sku": "x", "qty": 1}]})
    assert [said(attempt) for attempt in shop.run("raw.e", 1, 2, 3)] == [
        ("green", "none is"),
        ("green", "none is"),
        ("yellow", "new: a.floor, lines[].sku"),
    ]
    expected = [
        ({"city": "Oslo", "zip": None, "n": 1, "floor": None}, []),
        ({"city": "Rome", "zip": 150, "n": 1.5, "floor": None}, [{"qty": 2, "sku": None}]),
        ({"city": "Bern", "zip": None, "n": 2, "floor": 3}, [{"qty": 1, "sku": "x"}]),
    ]
    assert shop.rows("select a, lines from raw.e order by day") == expected
    delta = DeltaTable(shop.project.lake.folder("raw.e")).to_pyarrow_table().sort_by("day")
    assert [(row["a"], row["lines"]) for row in delta.to_pylist()] == expected
    shop.table("mart.e", DAILY + f"engine: {engine}", "select a.zip + 1 as next, a.floor as floor from raw.e")
    assert shop.lights("mart.e", 1, 2) == ["green", "green"]
    assert shop.rows("select next, floor from mart.e order by day") == [(None, None), (151, None)]


@pytest.mark.parametrize(
    ("first", "then", "light"),
    [
        (["1 Main St"], {"street": "Main St"}, "red"),
        (["red"], ["red", "blue"], "red"),
        (["unknown", {"street": "High St"}], {"street": "Main St"}, "green"),
        ([{}], {"street": "Main St"}, "green"),
    ],
)
@pytest.mark.parametrize("path", ["in/{date}.jsonl", "in/all.jsonl"])
def test_json_text_that_becomes_nested_is_red_unless_it_held_json(shop, first, then, light, path):
    shop.table("raw.e", f'load: {{path: "{path}"}}\n' + DAILY)
    lights = []
    for day, values in enumerate([first, [then]], 1):
        rows = ({"day": str(jan(day)), "a": value, "usr": {"a": value}} for value in values)
        shop.write(path.format(date=jan(day)), "\n".join(map(json.dumps, rows)))
        [attempt] = shop.run("raw.e", day)
        lights.append(attempt.light)
    assert lights == ["green", light]
    assert result(attempt, "schema").message.count("does not fit TEXT") == (2 if light == "red" else 0)


def test_a_lost_or_retyped_field_is_red_and_named(shop):
    shop.table("raw.e", EVENTS)
    whole = {"a": {"b": {"n": 1, "m": 1}}, "lines": [{"qty": 1}]}
    for day, row in enumerate(
        [
            whole,
            whole | {"lines": [{"qty": 1, "once": 1}]},
            whole,
            whole | {"a": {"b": {"n": 1}}},
            whole | {"lines": [{"qty": "one"}]},
            whole | {"a": {"b": [1]}},
            whole | {"a": {"b": None}, "lines": []},
        ],
        1,
    ):
        land(shop, day, row)
    assert [said(attempt) for attempt in shop.run("raw.e", *range(1, 8))] == [
        ("green", "none is"),
        ("yellow", "new: lines[].once"),
        ("green", "none is"),
        ("red", "missing: a.b.m"),
        ("red", "lines[].qty holds TEXT that does not fit BIGINT"),
        ("red", 'a.b holds BIGINT[] that does not fit STRUCT("n" BIGINT, "m" BIGINT)'),
        ("green", "none is"),
    ]
    waive = ("waive", "raw.e", "--reason", "meant", "--partition")
    assert (shop.dq(*waive, jan(4)).code, "cannot be waived" in shop.dq(*waive, jan(5)).err) == (0, True)


def test_a_day_has_the_fields_of_its_own_files(shop):
    shop.table("raw.e", "load: {path: 'in/*.parquet'}\n" + DAILY)
    for day, fields in enumerate([{"x": 1}, {"x": 1, "y": 1}, {"y": 1}], 1):
        land(shop, day, {"day": jan(day), "a": fields})
    assert [said(attempt)[1] for attempt in shop.run("raw.e", 1, 2, 3)] == ["none is", "new: a.y", "missing: a.x"]


def test_a_nested_json_key_that_is_absent_acts_as_a_top_level_one(shop):
    days = [
        {"x": 1},
        {"x": 1, "opt": 1},
        {"x": 1},
        None,
        None,
        {"x": 1},
        {"x": 1, "opt": 1},
        {"x": 1, "opt": 1},
        {"x": 1},
    ]
    for name, wrap in (("flat", lambda keys: keys or {"x": None}), ("deep", lambda keys: {"a": keys})):
        shop.table(f"raw.{name}", f"load: {{path: '{name}/in/{{date}}.jsonl'}}\n" + DAILY)
        for day, keys in enumerate(days, 1):
            shop.write(f"{name}/in/{jan(day)}.jsonl", json.dumps({"day": str(jan(day)), **wrap(keys)}) + "\n")
    lights = ["green", "yellow", "green", "green", "green", "green", "yellow", "green", "red"]
    assert [shop.lights(name, *range(1, 10)) for name in ("raw.flat", "raw.deep")] == [lights, lights]


def test_an_empty_file_keeps_a_declared_field_in_its_struct(shop):
    shop.table("raw.e", "load: {path: 'in/{date}.jsonl'}\nallow_empty: true\ncolumns: {a.zip: text}\n" + DAILY)
    shop.write(f"in/{jan(1)}.jsonl", '{"a": {"zip": "0150", "city": "Oslo"}}\n')
    shop.write(f"in/{jan(2)}.jsonl", "")
    assert shop.lights("raw.e", 1) + shop.lights("raw.e", 2) == ["green", "green"]
    assert list(shop.project.lake.snapshot("raw.e").schema) == ["a", "day"]


def test_columns_declares_one_field(shop):
    shop.table("raw.e", EVENTS + "columns: {id: int, a.zip: int, 'lines[].price': 'decimal(6,2)'}")
    land(shop, 1, {"id": 1, "a": {"zip": 1, "city": "Oslo"}, "lines": [{"price": 1.5}]})
    land(shop, 2, {"id": 1, "a": {"zip": 1.5, "city": "Oslo"}, "lines": []})
    land(shop, 3, {"id": 1, "a": {"city": "Oslo", "floor": 1}, "lines": []})
    assert [said(attempt) for attempt in shop.run("raw.e", 1, 2, 3)] == [
        ("green", "none is"),
        ("red", "a.zip holds DOUBLE that does not fit INT"),
        ("red", "missing: a.zip; new: a.floor"),
    ]
    assert shop.rows("select typeof(a.zip), typeof(lines[1].price) from raw.e") == [("INTEGER", "DECIMAL(6,2)")]
    assert "unknown" not in (ended := shop.dq("validate")).out + ended.err


def test_a_struct_that_is_sometimes_null_can_gain_an_inner_struct(shop):
    shop.table("raw.e", EVENTS)
    land(shop, 1, {"id": 1, "a": {"x": 1}}, {"id": 2, "a": None})
    land(shop, 2, {"id": 3, "a": {"x": 2, "geo": {"lat": 1}}})
    assert shop.lights("raw.e", 1, 2) == ["green", "yellow"]
    expected = [{"x": 1, "geo": None}, None, {"x": 2, "geo": {"lat": 1}}]
    assert shop.rows("select a from raw.e order by id") == [(value,) for value in expected]


@pytest.mark.parametrize("wrap", [lambda value: value, lambda value: {"x": value}], ids=["column", "field"])
def test_a_backfill_stores_each_day_in_the_type_that_a_later_one_brings(shop, wrap):
    shop.table("raw.e", EVENTS)
    values = [wrap(value) for value in (None, None, True)]
    for day, value in enumerate(values, 1):
        land(shop, day, {"a": value})
    assert shop.lights("raw.e", 1, 2, 3) == ["green"] * 3
    assert shop.rows("select a from raw.e order by day") == [(value,) for value in values]


def test_a_day_that_was_withheld_before_a_type_was_known_is_run_again_to_be_waived(shop):
    shop.table("raw.e", EVENTS + "checks: [{type: complete, column: a.x}]")
    land(shop, 1, {"a": {"x": None}})
    land(shop, 2, {"a": {"x": 5}})
    assert shop.lights("raw.e", 1, 2) == ["red", "green"]
    waive = ("waive", "raw.e", "--reason", "meant", "--partition", jan(1))
    assert "again" in shop.dq(*waive).err
    shop.run("raw.e", 1)
    assert (shop.dq(*waive).code, shop.rows("select a.x from raw.e order by day")) == (0, [(None,), (5,)])


def test_a_null_struct_among_shared_files_follows_later_changes_of_type(shop):
    shop.table("raw.e", "load: {path: 'in/*.parquet'}\n" + DAILY)
    for day, fields in enumerate([{"x": 1}, None, {"x": 1, "y": None}], 1):
        land(shop, day, {"day": jan(day), "a": fields})
    shop.run("raw.e", 1, 2)
    land(shop, 3, {"day": jan(3), "a": {"x": 1, "y": 5}})
    shop.run("raw.e", 3)
    assert shop.rows("select a.y from raw.e order by day") == [(None,), (None,), (5,)]


def test_a_rollback_returns_to_the_fields_of_its_time(shop):
    shop.table("raw.e", EVENTS)
    land(shop, 1, {"a": {"x": 1, "y": None}})
    shop.run("raw.e", 1)
    land(shop, 1, {"a": {"z": 3, "y": 2, "x": 2}})
    assert shop.lights("raw.e", 1) == ["yellow"]
    assert shop.dq("rollback", "raw.e", "--partition", jan(1)).code == 0
    assert shop.rows("select a from raw.e") == [({"x": 1, "y": None, "z": None},)]


def test_a_row_with_a_bad_item_is_quarantined_whole(shop):
    checks = "checks: [{type: unique, column: 'lines[].no', by: id, severity: quarantine}]"
    shop.table("raw.e", EVENTS + checks)
    land(shop, 1, {"id": 1, "lines": [{"no": 1}, {"no": 1}]}, {"id": 2, "lines": [{"no": 1}, {"no": 2}]})
    assert shop.lights("raw.e", 1) == ["yellow"]
    assert [shop.rows(f"select id, len(lines) from raw.e{end}") for end in ("", "__quarantine")] == [[(2, 2)], [(1, 2)]]


@pytest.mark.parametrize("path", ["in/{date}.parquet", "in/*.parquet"])
def test_the_partition_column_may_be_a_path(shop, path):
    shop.table("raw.e", f"load: {{path: '{path}'}}\n" + DAILY.replace("column: day", "column: meta.at"))
    land(shop, 1, {"meta": {"at": "2026-01-01T10:00:00Z"}})
    land(shop, 2, {"meta": {"at": "2026-01-02T10:00:00Z"}}, {"meta": {"at": "2026-01-03T10:00:00Z"}})
    assert shop.lights("raw.e", 1, 2) == ["green", "green" if "*" in path else "red"]
    assert list(shop.project.lake.snapshot("raw.e").schema) == ["meta"]


def events(broken):
    """Forty days, on the last of which `broken` changes each row."""
    rng, rows = random.Random(1), []
    for number in range(40):
        for _ in range(120):
            row = {
                "day": date(2026, 1, 1) + timedelta(number),
                "device": {"os": rng.choice(["ios", "web"]), "ms": rng.gauss(100, 10)},
                "lines": [{"sku": rng.choice("ab"), "price": rng.gauss(20, 2)} for _ in range(rng.randrange(4))],
            }
            rows.append(row)
            if number == 39:
                broken(row)
    return pa.Table.from_pylist(rows)


def slow_on_ios(row):
    row["device"]["ms"] *= 3 if row["device"]["os"] == "ios" else 1


def dear_b(row):
    for line in row["lines"]:
        line["price"] *= 100 if line["sku"] == "b" else 1


@pytest.mark.parametrize(
    ("broken", "options", "incidents"),
    [
        (slow_on_ios, {"dimensions": ["DEVICE.os"]}, [("device.ms", {"device.os": "ios"})]),
        (dear_b, {"dimensions": ["device.os", "lines[].sku"]}, [("lines[].price", {"lines[].sku": "b"})]),
        (dear_b, {"exclude": ["lines"]}, []),
        (slow_on_ios, {"include": ["device.os", "lines"]}, []),
        (
            dear_b,
            {
                "automatic": False,
                "monitors": [{"name": "top", "sql": "max({{ column }})", "column": "lines[].price", "max": 99}],
            },
            [("lines[].price", {})],
        ),
    ],
)
def test_drift_follows_nested_fields(broken, options, incidents):
    report = dq_assets.detect_drift(events(broken), date_column="day", detector="seasonal_median", **options)
    assert [(incident["column"], incident["segment"]) for incident in report.incidents] == incidents


def test_a_monitors_sql_and_filter_take_paths(shop):
    monitors = [
        {"name": "worth", "sql": "sum(lines[].qty * rate)"},
        {"name": "of_a", "monitor": "mean", "column": "lines[].qty", "where": "lines[].sku = 'a'"},
        {"name": "scaled", "column": "rate", "sql": "max({{ column }} * lines[].qty)", "where": "device.os = 'web'"},
        {"name": "unseen", "sql": "count(device.gone.deeper) + count(*)"},
    ]
    shop.table("raw.e", EVENTS + f"drift: {json.dumps({'automatic': False, 'monitors': monitors})}")
    lines = [{"sku": "a", "qty": 1}, {"sku": "b", "qty": 5}]
    web, ios = ({"os": name, "gone": None} for name in ("web", "ios"))
    land(shop, 1, {"rate": 2, "device": web, "lines": lines}, {"rate": 3, "device": ios, "lines": lines[1:]})
    assert shop.dq("run", "--partition", jan(1)).code == 0
    measured = dict(shop.rows("select monitor, value from raw.e__statistics"))
    assert measured == {"row_count": 2, "worth": 27, "of_a": 1, "scaled": 10, "unseen": 2}


def test_a_monitor_of_rows_cannot_filter_items():
    monitor = {"name": "ms", "monitor": "mean", "column": "device.ms", "where": "lines[].sku = 'a'"}
    with pytest.raises(DqError, match="does not measure those"):
        dq_assets.detect_drift(events(dear_b), date_column="day", monitors=[monitor])


def test_compare_looks_inside():
    first, second = (
        pa.table({"a": [{"n": n + at % 5, **more} for at in range(200)]}) for n, more in ((0, {}), (50, {"m": 1}))
    )
    found = dq_assets.compare(first, second)
    assert ([each["column"] for each in found["columns"]], found["only_in_second"]) == (["a.n"], ["a.m"])
