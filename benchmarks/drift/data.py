"""The real data sets, and which of their days are ordinary."""

import os
import zipfile
from datetime import date, timedelta
from pathlib import Path

import holidays
import polars as pl

from dq_assets.demo.writing import data_file

# A folder with online-retail/invoice-lines.parquet and italy-regions/daily-csv.tar.gz; see docs/figures.md.
PUBLIC = Path(os.environ.get("DQ_PUBLIC_DATA", "public-data"))
FLIGHTS = {"date_column": "date", "dimensions": ["origin", "carrier"], "holidays": "US"}


def flights() -> pl.DataFrame:
    with zipfile.ZipFile(data_file("flights.csv.zip")) as archive:
        rows = pl.read_csv(archive.read("flights.csv"), null_values="NA", try_parse_dates=True)
    return rows.with_columns(date=pl.date("year", "month", "day")).sort("date", maintain_order=True)


def ordinary_days(rows: pl.DataFrame) -> list[date]:
    """From April on: under 5% of flights have no dep_time, and no federal holiday is within a day."""
    near = {day + timedelta(step) for day in holidays.US(years=[2013, 2014]) for step in (-1, 0, 1)}
    shares = rows.group_by("date").agg(pl.col("dep_time").is_null().mean()).sort("date")
    return [day for day, share in shares.iter_rows() if share < 0.05 and day not in near and day >= date(2013, 4, 1)]
