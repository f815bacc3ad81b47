"""Writes the workloads' files from a fixed seed, a chunk at a time, with pyarrow's defaults as pandas would."""

import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from benchmarks.checks.suites import CURRENCIES, GRADES, PLATFORMS, STATUSES, WIDE_COLUMNS, orders_checks

SEED = 2013
CHUNK = 1024 * 1024  # pyarrow's default row group, so the file is what one call would write
CITIES = [f"City {number}" for number in range(200)]
NAMES = ["ana", "ben", "chen", "dara", "emil", "fatima", "goran", "hana", "ivan", "julia", "kofi", "lena"]
DOMAINS = ["example.com", "example.org", "mail.example.net"]


def write_orders(path: Path, rows: int, *, bad_share: float = 0, text_key: bool = False) -> None:
    """In the format that the path says. But for Excel, memory does not grow with `rows`."""
    write(path, orders(rows, bad_share, text_key))


def write_wide(path: Path, rows: int) -> None:
    random = np.random.default_rng(SEED)
    makers = {
        "count": lambda size: random.integers(0, 1000, size),
        "price": lambda size: random.gamma(2, 30, size).round(2),
        "score": lambda size: random.random(size).round(3),
        "grade": lambda size: pick(random, GRADES, size),
    }
    sizes = (min(CHUNK, rows - start) for start in range(0, rows, CHUNK))
    write(path, (pl.DataFrame({name: makers[name.split("_")[0]](size) for name in WIDE_COLUMNS}) for size in sizes))


def write_flights(path: Path) -> None:
    from dq_assets.demo.writing import data_file

    with zipfile.ZipFile(data_file("flights.csv.zip")) as archive:
        write(path, [pl.read_csv(archive.read("flights.csv"), null_values="NA", try_parse_dates=True)])


def write(path: Path, frames: Iterable[pl.DataFrame]) -> None:
    # Renamed at the end, so that an interrupted run leaves nothing that looks cached.
    partial = path.with_suffix(".partial")
    frames = iter(frames)
    with partial.open("wb") as file:
        if path.suffix == ".csv":
            for number, frame in enumerate(frames):
                frame.write_csv(file, include_header=number == 0, datetime_format="%Y-%m-%d %H:%M:%S")
        elif path.suffix == ".jsonl":
            for frame in frames:
                frame.write_ndjson(file)
        elif path.suffix == ".xlsx":
            pl.concat(frames).write_excel(file)
        else:
            first = next(frames).to_arrow()
            with pq.ParquetWriter(file, first.schema) as writer:
                writer.write_table(first)
                for frame in frames:
                    writer.write_table(frame.to_arrow())
    partial.replace(path)


def orders(rows: int, bad_share: float, text_key: bool) -> Iterator[pl.DataFrame]:
    for start in range(0, rows, CHUNK):
        random = np.random.default_rng([SEED, start])
        size = min(CHUNK, rows - start)
        position = np.arange(start, start + size)
        customer = pl.Series(random.integers(0, max(1, rows // 2), size))
        amount = (random.gamma(2, 30, size) + 1).round(2)
        # 100 days in the order that they happened, to the minute.
        ordered = np.datetime64("2024-01-01", "us") + (position * 144_000 // rows).astype("timedelta64[m]")
        frame = pl.DataFrame(
            {
                "order_id": scatter(position, rows) + 1,
                "customer_id": customer,
                "email": pl.Series(NAMES).gather(customer % len(NAMES))
                + customer.cast(pl.String)
                + "@"
                + pl.Series(DOMAINS).gather(customer // len(NAMES) % len(DOMAINS)),
                "city": pick(random, CITIES, size),
                "platform": pick(random, PLATFORMS, size),
                "status": pick(random, STATUSES, size),
                "currency": pick(random, CURRENCIES, size),
                "quantity": random.integers(1, 21, size),
                "amount": amount,
                "discount": (amount * random.choice([0, 0, 0.05, 0.1, 0.25], size)).round(2),
                "rating": pl.Series(random.integers(1, 6, size)).set(pl.Series(random.random(size) < 0.4), None),
                "ordered_at": ordered,
                "shipped_at": ordered + random.integers(1800, 72 * 3600, size).astype("timedelta64[s]"),
            }
        )
        if bad_share:
            frame = spoil(frame, random, bad_share)
        if text_key:
            frame = frame.with_columns(order_id="ORD-" + pl.col("order_id").cast(pl.String).str.zfill(12))
        yield frame


def pick(random: np.random.Generator, values: list[str], size: int) -> pl.Series:
    """Early values are the common ones, as in real categories."""
    weights = 1 / np.arange(1, len(values) + 1)
    return pl.Series(values).gather(random.choice(len(values), size, p=weights / weights.sum()))


def scatter(position: np.ndarray, rows: int) -> np.ndarray:
    """Distinct numbers below `2 * rows`, in no order. Each step can be undone, so no shuffle need be held in memory."""
    bits = rows.bit_length()
    key = position.astype(np.uint64)
    for odd in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        key = key * np.uint64(odd) & np.uint64(2**bits - 1)
        key ^= key >> np.uint64(bits // 2 + 1)
    return key.astype(np.int64)


def spoil(frame: pl.DataFrame, random: np.random.Generator, share: float) -> pl.DataFrame:
    """Gives that share of the rows one fault each, spread evenly over every check but size."""
    faults = [(check["column"], None) for check in orders_checks(0) if check["type"] == "complete"]
    faults += [
        ("quantity", pl.lit(0)),
        ("amount", pl.col("amount") + 100_000),
        ("rating", pl.lit(6)),
        ("platform", pl.lit("fax")),
        ("status", pl.lit("lost")),
        ("currency", pl.lit("usd")),
        ("discount", pl.col("amount") + 1),
        ("shipped_at", pl.col("ordered_at") - pl.duration(days=1)),
        ("email", pl.col("email").str.replace("@", " at ")),
        ("order_id", pl.col("order_id").reverse()),
    ]
    drawn = pl.Series(np.where(random.random(len(frame)) < share, random.integers(0, len(faults), len(frame)), -1))
    for number, (column, value) in enumerate(faults):
        frame = frame.with_columns(pl.when(drawn == number).then(value).otherwise(column).alias(column))
    return frame
