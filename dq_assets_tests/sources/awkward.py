"""Seeded awkward values, and a table's published rows to compare with them."""

import math
import os
import struct
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import duckdb
from deltalake import DeltaTable

ROUNDS = int(os.environ.get("DQ_ROUND_TRIPS", "2"))
_TEXTS = [
    "",
    " ",
    "NULL",
    "null",
    "a,b",
    'say "hi"',
    "it's",
    "{x}",
    "[1]",
    "back\\slash",
    "å😀",
    "a\nb\t",
    "007",
    "1.10",
    "2026-01-01",
    "%s :x",
]


def text(random):
    return random.choice(_TEXTS) + random.choice(["", "", *_TEXTS])


def integer(random, bits=64, signed=True):
    least, most = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1)
    return random.choice([least, most, 0, min(2**53 + 1, most), random.randint(least, most)])


def double(random, finite=False):
    edges = [
        0.1,
        1.5e-12,
        1 / 3,
        5e-324,
        1.7976931348623157e308,
        1e22,
        3.0,
        *([] if finite else [math.inf, -math.inf, math.nan]),
    ]
    return random.choice([*edges, random.uniform(-1, 1) * 10.0 ** random.randint(-300, 300)])


def single(random):
    value = random.choice([0.1, 16777215.0, 1.2345678, random.uniform(-1, 1) * 10.0 ** random.randint(-30, 30)])
    return struct.unpack("f", struct.pack("f", value))[0]


def decimal(random, digits, scale):
    most = 10**digits - 1
    return Decimal(f"{random.choice([most, -most, 0, 1, random.randint(-most, most)])}e-{scale}")


def binary(random):
    return random.choice([b"", b"\x00", b"\\x00", b"abc", random.randbytes(9)])


def day(random):
    return random.choice([date(1000, 1, 1), date(9999, 12, 30), date(1582, 10, 10), date(1965, 2, 28)])


def moment(random):
    return datetime.combine(day(random), datetime.min.time()) + timedelta(microseconds=random.randrange(86400 * 10**6))


def instant(random):
    return datetime(1971, 1, 1, tzinfo=UTC) + timedelta(microseconds=random.randrange(2 * 10**15))


def some(random, make, count):
    return [None if random.random() < 0.2 else make(random) for _ in range(count)]


def lists_of(make):
    return lambda random: some(random, make, random.randrange(4))


def comparable(value):
    """NaN equals itself, and text never equals a number."""
    if isinstance(value, list | tuple):
        return [comparable(item) for item in value]
    if isinstance(value, dict):
        return {key: comparable(item) for key, item in value.items()}
    return ("NaN",) if value != value else value


def published(shop, table, columns="*"):
    """The rows in the lake's own files, in the order of `id`, with their types."""
    files = DeltaTable(shop.root / ".dq/lake/raw" / table).file_uris()
    with duckdb.connect() as connection:
        connection.execute("set timezone = 'UTC'")
        query = (
            f"select {columns} from read_parquet({files}, hive_partitioning = false, union_by_name = true) order by id"
        )
        rows = connection.sql(query)
        values = zip(*rows.fetchall(), strict=True)
        return dict(zip(rows.columns, map(comparable, values), strict=True)), dict(
            zip(rows.columns, map(str, rows.types), strict=True)
        )
