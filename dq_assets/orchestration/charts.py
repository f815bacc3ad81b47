"""A series in its band, as an image in Dagster's metadata."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any

import dagster as dg


def band_chart(title: str, course: Sequence[Mapping[str, Any]]) -> dg.MetadataValue[str]:
    from matplotlib.figure import Figure

    def column(name: str) -> list[float]:
        return [float("nan") if row[name] is None else row[name] for row in course]

    figure, days = Figure(figsize=(7, 2.6), dpi=80), [row["day"] for row in course]
    axes = figure.add_axes((0.09, 0.16, 0.89, 0.72))
    axes.fill_between(days, column("lower"), column("upper"), color="#e3ebf8", linewidth=0, label="alerting limits")
    axes.fill_between(
        days, column("base_lower"), column("base_upper"), color="#b9cdee", linewidth=0, label="base limits"
    )
    axes.plot(days, column("value"), color="#1f3a68", linewidth=1.2)
    breaches = [row for row in course if row["status"] == "breach"]
    axes.plot(
        [row["day"] for row in breaches], [row["value"] for row in breaches], "X", color="#c0262d", label="breach"
    )
    axes.set_title(title[:90], loc="left", fontsize=10, parse_math=False)
    ticks = days[::-14]
    axes.set_xticks(ticks, [f"{day:%b} {day.day}" for day in ticks])
    axes.legend(loc="upper left", frameon=False, fontsize=8, ncols=3)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(image := io.BytesIO(), format="png")
    return dg.MetadataValue.md(
        f"![The series in its band](data:image/png;base64,{base64.b64encode(image.getvalue()).decode()})"
    )
