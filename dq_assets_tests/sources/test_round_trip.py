"""Any table of awkward values, written by a format's usual writer, is published equal."""

import csv
import gzip
import json
import os
import random
import re
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import cycle

import deltalake
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from dq_assets_tests.shop import DAILY, Shop, jan

TABLES = int(os.environ.get("DQ_ROUND_TRIPS", "6"))
WORDS = ["Århus", " padded ", 'a "quote"', "a,b;c", "two\nlines", "NA", "null", "=1+1", "\\N", "😀", "{}", "[1]", "-"]
# Text that a careless reader takes for something else. Not even in CSV is it anything but text.
CODES = [["007", "12"], ["192.168.100.200", "10.120.130.140"], ["101,102,103", "204,305"], ["12E3", "5"], ["+45", "7"]]
CODES += [["12-11-10", "01-02-03"], ["912 345 678"], ["nan", "inf"], ["2026-02-30"], ["1e999", "1.5"]]
# And text that only a format with types can tell from a number or a date.
STRINGS = [["1.10", "1.1"], ["5", "6"], ["true"], ["1.234,50"], ["1,234"]]
PLAIN = {
    pa.int64(): [0, -1, 2**31, 2**53 + 1, 2**63 - 1, -(2**63)],
    pa.float64(): [0.1 + 0.2, 1 / 3, 1.5e-12, 1e22, 5e-324, 1.7976931348623157e308, -2.5, 123456789.125],
    pa.decimal128(38, 18): [
        Decimal(text) for text in ("12345678901234567.89", "1.000000000000000001", "-0.5", "9007199254740993")
    ],
    pa.decimal128(38, 0): [Decimal("89450100000000000011"), Decimal("89450100000000000012")],
    pa.bool_(): [True, False],
    pa.date32(): [date(1965, 3, 15), date(2026, 1, 2), date(9999, 12, 31), date(1582, 10, 4)],
    pa.timestamp("us"): [datetime(2026, 3, 8, 2, 30), datetime(1969, 12, 31, 23, 59, 59, 999999)],
    pa.timestamp("us", "UTC"): [datetime(2026, 11, 1, 5, 30, tzinfo=UTC), datetime(2026, 1, 2, 3, 0, 0, 1, UTC)],
    pa.null(): [None],
}
EXCEL = {
    pa.int64(): [0, -1, 2**31, 2**53],
    pa.float64(): [0.7999999999999999, 1 / 3, 1.5e-12, 1e22, -2.5, 1.234],
    pa.bool_(): [True, False],
    pa.date32(): [date(1965, 3, 15), date(2026, 1, 2)],
    pa.timestamp("us"): [datetime(2026, 3, 8, 2, 30), datetime(2026, 1, 1, 23, 59, 59)],
}


def random_column(rng, pools, depth):
    """A type, and a function that draws a value of it."""
    kind = rng.choice(["plain", "plain", "list", "struct"] if depth else ["plain"])
    if kind == "plain":
        type_, pool = rng.choice(pools)
        pool = pool if type_ == pa.string() else rng.sample(pool, rng.randint(1, len(pool)))
        order = cycle(pool)
        return type_, lambda: None if rng.random() < 0.1 else next(order)
    if kind == "list":
        type_, draw = random_column(rng, pools, depth - 1)
        return pa.list_(type_), lambda: rng.choice([None, [], [draw() for _ in range(3)], [draw()]])
    fields = {name: random_column(rng, pools, depth - 1) for name in rng.sample(["a", "B c", "d.e", 'f"', "x"], 2)}
    return (
        pa.struct({name: type_ for name, (type_, _) in fields.items()}),
        lambda: None if rng.random() < 0.2 else {name: draw() for name, (_, draw) in fields.items()},
    )


def random_table(rng, values, texts, depth):
    pools = [*values.items(), *((pa.string(), pool) for pool in (WORDS, *texts))]
    columns = {f"c{letter}": random_column(rng, pools, depth) for letter in "abcdefgh"}
    rows = range(rng.choice([12, 250]))
    arrays = {name: pa.array([draw() for _ in rows], type_) for name, (type_, draw) in columns.items()}
    return pa.table({"id": list(rows), **arrays})


def as_json(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)}: {as_json(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_json, value)) + "]"
    return (
        format(value, "f") if isinstance(value, Decimal) else json.dumps(value, default=lambda time: time.isoformat())
    )


def write_csv(table, path):
    with gzip.open(path, "wt", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([table.column_names, *(row.values() for row in table.to_pylist())])


def write_excel(table, path):
    with xlsxwriter.Workbook(
        path, {"default_date_format": "yyyy-mm-dd hh:mm:ss", "strings_to_formulas": False}
    ) as book:
        sheet = book.add_worksheet()
        for index, row in enumerate([table.column_names, *(row.values() for row in table.to_pylist())]):
            sheet.write_row(index, 0, row)


def write_parts(table, path):
    path.mkdir()
    for start in (0, 5):
        rows = table.to_pylist()[start : 5 if start == 0 else None]
        (path / f"{start}.jsonl").write_text("\n".join(map(as_json, rows)), encoding="utf-8")


FORMATS = {  # The writer, the values and the text that it can hold, and how deep they may be nested.
    "a.csv.gz": (write_csv, PLAIN, CODES, 0),
    "a.csv": (lambda table, path: pl.DataFrame(table).write_csv(path), PLAIN, CODES, 0),
    "a.json": (lambda table, path: path.write_text(as_json(table.to_pylist())), PLAIN, CODES + STRINGS, 3),
    "parts": (write_parts, PLAIN, CODES + STRINGS, 3),
    "a.parquet": (pq.write_table, PLAIN, CODES + STRINGS, 3),
    "a.xlsx": (write_excel, EXCEL, CODES + STRINGS, 0),
}


def exactly(number):
    return Decimal(number) if isinstance(number, float) and 2**53 <= abs(number) <= 2**63 else Decimal(str(number))


def is_same(written, published):
    if isinstance(written, dict) and isinstance(published, dict):
        return written.keys() == published.keys() and all(is_same(written[key], published[key]) for key in written)
    if isinstance(written, list) and isinstance(published, list):
        return len(written) == len(published) and all(map(is_same, written, published, strict=False))
    if isinstance(written, date) and isinstance(published, str):  # A string in a nested field stays one.
        return written.isoformat() == published
    if isinstance(written, Decimal) and isinstance(published, str | float):  # As does a CSV's code of 20 digits.
        return written == Decimal(str(published))
    return written == published and isinstance(written, bool) == isinstance(published, bool)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("seed", range(TABLES))
def test_a_table_is_published_equal(tmp_path, name, seed):
    write, *holds = FORMATS[name]
    table = random_table(random.Random(f"{name} {seed}"), *holds)
    shop = Shop(tmp_path, "timezone: America/New_York")
    write(table, tmp_path / name)
    shop.table("raw.t", f"load: {{path: {name}}}")
    for _ in range(2):  # The second time, it has published types to keep.
        [attempt] = shop.run("raw.t")
        assert attempt.light == "green", (attempt.message, attempt.results)
        published = deltalake.DeltaTable(tmp_path / ".dq/lake/raw/t").to_pyarrow_table().sort_by("id")
        for column in table.column_names:
            pairs = zip(table[column].to_pylist(), published[column].to_pylist(), strict=True)
            assert [pair for pair in pairs if not is_same(*pair)] == [], table.schema.field(column)


@pytest.mark.parametrize("name", ["a.csv", "a.json", "a.parquet"])
@pytest.mark.parametrize("seed", range(TABLES))
def test_numbers_of_any_type_are_published_equal_or_refused_by_name(tmp_path, name, seed):
    """Each day has numbers of another type, and some tables declare yet another."""
    rng = random.Random(f"{name} {seed}")
    numbers = [(type_, [*pool, *map(type(pool[0]), ["1", "7"])]) for type_, pool in list(PLAIN.items())[:4]]
    numbers.append((pa.decimal128(9, 3), [Decimal("1.125"), Decimal("2.500"), Decimal("17")]))
    declared = rng.choice(["{}", "{}", "{n: bigint}", "{n: int}", '{n: "decimal(20,2)"}', '{n: "decimal(38,18)"}'])
    shop = Shop(tmp_path)
    shop.table("raw.t", f'load: {{path: "{{date}}{name}"}}\n{DAILY}columns: {declared}')
    published = {}
    for day in range(1, 6):
        type_, pool = rng.choice(numbers)
        values = rng.sample(pool, rng.randint(1, 2))
        FORMATS[name][0](pa.table({"n": pa.array(values, type_)}), tmp_path / f"{jan(day)}{name}")
        [attempt] = shop.run("raw.t", day)
        if attempt.light == "red":
            assert re.search(r"`n`|; n holds", " ".join([attempt.message, *(one.message for one in attempt.results)]))
            continue
        published[jan(day)] = sorted(map(exactly, values))
        rows = deltalake.DeltaTable(tmp_path / ".dq/lake/raw/t").to_pyarrow_table().to_pylist()
        for own, expected in published.items():
            stored = sorted(exactly(row["n"]) for row in rows if row["day"] == own)
            # A float's last digit is noise: 0.1 + 0.2 is the decimal 0.30.
            assert stored in (expected, [Decimal("0.3") if float(value) == 0.1 + 0.2 else value for value in expected])


@pytest.mark.parametrize("zone", [None, "UTC"])
@pytest.mark.parametrize("nest", [lambda array: array, lambda array: pa.StructArray.from_arrays([array], ["x"])])
def test_nanoseconds_are_kept_or_refused_by_name(tmp_path, zone, nest):
    shop = Shop(tmp_path)
    shop.table("raw.t", "load: {path: a.parquet}")
    for nanoseconds, light in ((0, "green"), (999, "red")):
        times = pa.array([1_767_225_599_999_999_000 + nanoseconds], pa.timestamp("ns", zone))
        pq.write_table(pa.table({"at": nest(times)}), tmp_path / "a.parquet")
        [attempt] = shop.run("raw.t")
        assert attempt.light == light
    assert re.search(r"`at(\.x)?` has nanoseconds.*`truncate_nanoseconds`", attempt.message)
    shop.table("raw.t", "load: {path: a.parquet, truncate_nanoseconds: true}")
    assert shop.lights("raw.t") == ["green"]
    assert "2025-12-31 23:59:59.999999" in shop.rows('select "at"::text from raw.t')[0][0]
