"""Series and breaches in words."""

import math

from dq_assets.drift.monitors import COUNTS, PROPORTIONS, Monitor
from dq_assets.drift.series import Series


def shown(value: float, monitor: Monitor) -> str:
    if monitor.kind in PROPORTIONS:
        gap = min(value, 1 - value)  # Only all is 100%, and only none is 0%.
        digits = 0 if gap <= 0 or gap >= 0.095 else max(1, math.ceil(-math.log10(gap * 100)))
        return f"{value * 100:.{digits}f}".removesuffix(".0") + "%"
    if monitor.kind in COUNTS or 1000 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.4g}"


def describe_segment(series: Series) -> str:
    return ", ".join(f"{name}={_visible(value)}" for name, value in series.where.items())


def title(series: Series) -> str:
    """As in `null_rate of air_time at origin=JFK`."""
    subject = series.column if series.category is None else f"{series.column}={series.category}"
    return series.monitor + (f" of {subject}" if subject else "") + _at_segment(series)


def breach(series: Series, monitor: Monitor, value: float, lower: float, upper: float, fixed: bool) -> str:
    name = f"{series.monitor} of {series.column}" if series.column else series.monitor
    sentence = monitor.sentence.format(
        column=series.column or "rows", value=shown(value, monitor), category=_visible(series.category), name=name
    )
    if monitor.name and monitor.name != series.monitor:
        sentence += f" ({series.monitor})"
    if not monitor.sentence.startswith("{"):  # Names keep their letter case.
        sentence = sentence[0].upper() + sentence[1:]
    low, high = (None if math.isnan(limit) else shown(limit, monitor) for limit in (lower, upper))
    limits = f"at least {low}" if low else f"at most {high}"
    if low and high:
        limits = f"{low.removesuffix('%')} to {high}"
    return f"{sentence}{_at_segment(series)}; {low if low == high else limits} is {'allowed' if fixed else 'usual'}."


def _at_segment(series: Series) -> str:
    return f" at {describe_segment(series)}" if series.where else ""


def _visible(value: object) -> str:
    text = "NULL" if value is None else str(value)
    return text if text and text == text.strip() else f'"{text}"'
