"""Draws a series between its limits as an SVG image, for Dagster's metadata."""

import base64
import html
import math
from collections.abc import Mapping, Sequence
from typing import Any

import dagster as dg

from dq_assets.partitions import days_apart

_BANDS = (("lower", "upper", "#e3ebf8"), ("base_lower", "base_upper", "#b9cdee"))
_SVG = """<svg xmlns="http://www.w3.org/2000/svg" width="560" height="210" font-family="sans-serif" font-size="11">
<rect width="560" height="210" fill="white"/><text x="8" y="16">{title}</text>{shapes}
<polyline points="{line}" fill="none" stroke="#1f3a68"/><text x="70" y="203">{first:%b} {first.day}</text>
<text x="310" y="203" text-anchor="middle" fill="#666">pale: alerting limits, dark: base limits, red: breach</text>
<g text-anchor="end"><text x="64" y="34">{high:.4g}</text><text x="64" y="184">{low:.4g}</text>
<text x="550" y="203">{last:%b} {last.day}</text></g></svg>"""


def band_chart(title: str, rows: Sequence[Mapping[str, Any]]) -> dg.MetadataValue[str]:
    """`rows` are the series' statistics, in order of day."""
    numbers = [row[name] for row in rows for name in ("value", "lower", "upper") if _is_finite(row[name])]
    low, high, first, last = min(numbers, default=0), max(numbers, default=0), rows[0]["day"], rows[-1]["day"]
    width = 480 / (days_apart(first, last) + 1)

    def y(number: float) -> int:
        return round(180 - 150 * (number - low) / (high - low)) if high > low else 105

    shapes, line = [], []
    for row in rows:
        x = round(70 + width * (days_apart(first, row["day"]) + 0.5))
        for lower, upper, colour in _BANDS:
            if _is_finite(row[lower]) and _is_finite(row[upper]):
                bar = f"M{x} {y(row[lower])}V{y(row[upper])}"
                shapes.append(f'<path d="{bar}" stroke="{colour}" stroke-width="{math.ceil(width)}"/>')
        if _is_finite(row["value"]):
            line.append(f"{x},{y(row['value'])}")
            if row["status"] == "breach":
                shapes.append(f'<circle cx="{x}" cy="{y(row["value"])}" r="3.5" fill="#c0262d"/>')
    title = html.escape("".join(filter(str.isprintable, title[:90])))  # XML allows no control characters.
    svg = _SVG.format(
        title=title, shapes="".join(shapes), line=" ".join(line), low=low, high=high, first=first, last=last
    )
    image = base64.b64encode(svg.encode()).decode()
    return dg.MetadataValue.md(f"![The series in its band](data:image/svg+xml;base64,{image})")


def _is_finite(number: float | None) -> bool:
    return number is not None and math.isfinite(number)
