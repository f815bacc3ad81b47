"""The fast path for large CSV files gives what the plain SQL gives, errors included."""

import os
import random

import pytest

from dq_assets import DqError
from dq_assets.config.source import ReadOptions
from dq_assets.engines.registry import open_engine
from dq_assets.sources.conversion import convert, csv_fast
from dq_assets.sources.standalone import open_data
from dq_assets.sql.types import Schema

FILES = int(os.environ.get("DQ_CSV_FILES", "60"))
COLUMNS = [  # Usual values, and odd ones that may come late.
    (["0", "7", "-12", "9223372036854775807"], ["007", "+5", "-0", " 5", "5.0", "1e3", "9223372036854775808", "NA"]),
    (
        ["0.5", "-12.25", "3", "0.30000000000000004", "1.5e-05"],
        ["1.", ".5", "01.5", "12E3", "1e999", "nan", "0.1234567890123456789", "9007199254740993", "1_0.5", "1e-400"],
    ),
    (["2026-01-05", "1965-12-31"], ["2026-1-05 ", "2026-02-30", "0000-01-01", "infinity", "2026-01-05 10:00"]),
    (
        ["2026-01-05 10:00:00", "2026-03-08 02:30:59"],
        [
            "2026-01-05 23:59:60",
            "2026-01-05 24:00:00",
            "2026-1-05  10:00:00",
            "2026-01-05T10:00",
            "2026-01-05",
            "2026-01-05 10",
        ],
    ),
    (
        ["2026-01-05T10:00:00.123Z"],
        [
            "2026-01-05T10:00:00.123+02:00",
            "2026-01-05T10:00:00.1234567Z",
            "2026-01-05T10+02:00",
            "2026-01-05T10:00-0230",
            "2026-01-05T10:00:00+25:00",
            "2026-01-05",
        ],
    ),
    (["2026-01-05 10:00:00.000123+00:00"], ["2026-01-05 10:00:00.000123"]),
    (["25/01/2026", "01/02/2026"], ["01/25/2026"]),
    (
        ["Århus", "x^", '"a,b"', '"say ""hi"""', '""', "NA"],
        ['a"b', '"a"b', ' "a"', '"a" ', '"a\nb"', "a\rb", "\ufeffa"],
    ),
]
SPOILERS = [
    lambda row: row.rpartition(",")[0],
    lambda row: row + ",",
    lambda row: row + ",x",
    lambda row: "",
    lambda row: "," * row.count(","),
    lambda row: row + "\r",
    lambda row: '"' + row,
]


def random_file(rng):
    columns = rng.choices(COLUMNS, k=rng.randint(1, 5))
    rows = [["" if rng.random() < 0.05 else rng.choice(usual) for usual, _ in columns] for _ in range(400)]
    for index, (_, odd) in enumerate(columns):
        if rng.random() < 0.25:
            rows[rng.randrange(200, 400)][index] = rng.choice(odd)
    lines = [",".join(row) for row in rows]
    if rng.random() < 0.3:
        at = rng.randrange(100, 400)
        lines[at] = rng.choice(SPOILERS)(lines[at])
    end = rng.choice(["\n", "\r\n"])
    header = ",".join(["*", "^a.*$", "c c", "d", "e"][: len(columns)])
    return end.join([header, *lines]) + end * rng.randrange(3)


def outcome(path, options):
    with open_engine("America/New_York") as engine:
        try:
            typed = open_data(engine, path, options, Schema())
        except DqError as error:
            return str(error)
        return list(typed.relation.schema.items()), repr(engine.rows(typed.relation.select())), typed.notes


def test_it_agrees_with_the_plain_reading(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_fast, "SLICE_BYTES", 3000)
    parse, parsed = csv_fast.parse, []
    monkeypatch.setattr(csv_fast, "parse", lambda *given: parsed.append(parse(*given)) or parsed[-1])
    for seed in range(FILES):
        rng = random.Random(seed)
        (path := tmp_path / f"{seed}.csv").write_bytes(random_file(rng).encode())
        options = ReadOptions(delimiter=",", null_values=rng.choice([[], ["NA"]]))
        plain = outcome(path, options)
        with pytest.MonkeyPatch.context() as small:
            small.setattr(convert, "FAST_BYTES", 0)
            assert outcome(path, options) == plain, seed
    types = {type_ for rows in parsed if rows for type_ in rows.schema.values()}
    assert types == {"BIGINT", "DOUBLE", "DATE", "TIMESTAMP", "TIMESTAMPTZ", "TEXT"}
    assert None in parsed
