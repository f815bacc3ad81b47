from collections.abc import Mapping
from datetime import date

import polars as pl


def build(inputs: Mapping[str, pl.LazyFrame], day: date | None) -> pl.LazyFrame:
    return (
        inputs["raw.weather"]
        .group_by("origin")
        .agg(rain=pl.col("precip").sum(), top_wind=pl.col("wind_speed").max(), least_visibility=pl.col("visib").min())
        .with_columns(flight_date=pl.lit(day))
    )
