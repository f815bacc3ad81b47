"""Seeded faults of one to three days, each in one origin or one large carrier."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl

SEGMENTS = [("origin", each) for each in ("EWR", "JFK", "LGA")] + [
    ("carrier", each) for each in ("UA", "B6", "EV", "DL", "AA")
]
FULL = ["distance", "dest", "sched_dep_time", "sched_arr_time", "flight"]
GAPPY = ["dep_time", "arr_delay", "air_time", "tailnum"]
AMOUNTS = ["distance", "air_time"]

Change = Callable[[pl.DataFrame, str, np.random.Generator], pl.DataFrame]


def some(share: float, value: Callable[[pl.Expr], object]) -> Change:
    def change(rows: pl.DataFrame, column: str, chance: np.random.Generator) -> pl.DataFrame:
        hit, old = pl.Series(chance.random(len(rows)) < share), pl.col(column)
        return rows.with_columns(pl.when(hit).then(value(old)).otherwise(old).cast(rows.schema[column]).alias(column))

    return change


KINDS: dict[str, tuple[list[str | None], Change]] = {
    "10% NULLs in a full column": (FULL, some(0.1, lambda x: None)),
    "50% NULLs in a gappy column": (GAPPY, some(0.5, lambda x: None)),
    "unit change, ×1.609": (["distance"], some(1, lambda x: x * 1.609)),
    "unit change, ×60": (["air_time", "dep_delay", "arr_delay"], some(1, lambda x: x * 60)),
    "unit change, ÷60": (["air_time"], some(1, lambda x: x / 60)),
    "20% zeros": ([*AMOUNTS, "dep_time"], some(0.2, lambda x: 0)),
    "30% of rows lost": ([None], lambda rows, _, chance: rows.filter(chance.random(len(rows)) >= 0.3)),
    "20% of rows doubled": ([None], lambda rows, _, chance: rows.vstack(rows.filter(chance.random(len(rows)) < 0.2))),
    "a category renamed": (["dest"], some(1, lambda x: x.replace(x.mode().min(), x.mode().min().str.to_lowercase()))),
    "a segment gone": ([None], lambda rows, *_: rows.clear()),
    "10% of signs flipped": (AMOUNTS, some(0.1, lambda x: -x)),
    "15% empty text": (["dest", "tailnum"], some(0.15, lambda x: pl.lit(""))),
    "text cut short": (["tailnum"], some(1, lambda x: x.str.head(4))),
    "stuck on one value": ([*AMOUNTS, "dep_delay", "tailnum"], some(1, lambda x: x.drop_nulls().first())),
    "5% sentinels (9999)": ([*AMOUNTS, "arr_delay"], some(0.05, lambda x: 9999)),
}


@dataclass(frozen=True)
class Fault:
    kind: str
    column: str | None
    segment: tuple[str, str]
    first: date
    days: int


def inject(rows: pl.DataFrame, ordinary: list[date], seed: int) -> tuple[pl.DataFrame, list[Fault]]:
    """A fault about once a week. Each begins on an ordinary day."""
    choice, chance, faults = random.Random(seed), np.random.default_rng(seed), []
    kinds, free = choice.sample(list(KINDS), len(KINDS)), ordinary[seed % 7]
    for day in ordinary:
        if day >= free:
            kind = kinds[len(faults) % len(kinds)]
            columns, change = KINDS[kind]
            faults.append(
                fault := Fault(kind, choice.choice(columns), choice.choice(SEGMENTS), day, choice.randint(1, 3))
            )
            free = day + timedelta(fault.days + choice.randint(3, 5))
            hit = pl.col("date").is_between(day, day + timedelta(fault.days - 1)) & (
                pl.col(fault.segment[0]) == fault.segment[1]
            )
            rows = pl.concat([rows.filter(~hit), change(rows.filter(hit), fault.column, chance)])
    return rows.sort("date", maintain_order=True), faults


def found(fault: Fault, alerts: list[dict]) -> dict | None:
    """An alert on the fault's first day about its column, or about the rows where it has none."""
    return next((each for each in alerts if each["date"] == fault.first and each["column"] == fault.column), None)
