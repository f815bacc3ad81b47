"""Seeded days of orders."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from dq_assets import detect_drift

MONDAY = date(2026, 1, 5)


def day(number):
    return MONDAY + timedelta(number)


def orders(counts, seed=0):
    """So many rows on each day."""
    chance, days = np.random.default_rng(seed), np.repeat(np.arange(len(counts)), counts)
    size = len(days)
    return pl.DataFrame(
        {
            "day": np.datetime64(MONDAY) + days,
            "order_id": np.arange(size),
            "city": chance.choice(["Aarhus", "Odense", "Ribe"], size),
            "status": chance.choice(["paid", "open", "void"], size, p=[0.7, 0.25, 0.05]),
            "net": chance.gamma(4, 20, size).round(2),
        }
    )


def near(level, days, seed=0):
    return list(np.random.default_rng(seed).normal(level, level * 0.03, days).astype(int))


def spoil(rows, column, value, days, where=True):
    hit = pl.col("day").is_in([day(each) for each in days]) & where
    return rows.with_columns(pl.when(hit).then(value).otherwise(column).alias(column))


def replay(rows, **options):
    return detect_drift(rows, date_column="day", **options)


def alert_days(report):
    return sorted({(each["date"] - MONDAY).days for each in report.alerts})
