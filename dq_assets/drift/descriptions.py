"""Series and breaches in words."""

import math

from dq_assets.drift.monitors import Monitor
from dq_assets.drift.series import Series


def shown(value: float, monitor: Monitor) -> str:
    if monitor.kind in ("rate", "share"):
        gap = min(value, 1 - value)  # Only all is 100%, and only none is 0%.
        digits = 0 if gap <= 0 or gap >= 0.095 else max(1, math.ceil(-math.log10(gap * 100)))
        return f"{value * 100:.{digits}f}".removesuffix(".0") + "%"
    if monitor.kind in ("rows", "distinct") or 1000 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.4g}"


def place_of(series: Series) -> str:
    return ", ".join(f"{name}={_visible(value)}" for name, value in series.where.items())


def _visible(value: object) -> str:
    text = "NULL" if value is None else str(value)
    return text if text and text == text.strip() else f'"{text}"'


def title(series: Series) -> str:
    """As in `null_rate of air_time at origin=JFK`."""
    subject = series.column if series.category is None else f"{series.column}={series.category}"
    return (
        f"{series.monitor}{f' of {subject}' if subject else ''}{f' at {place}' if (place := place_of(series)) else ''}"
    )


def breach(series: Series, monitor: Monitor, value: float, lower: float, upper: float, fixed: bool) -> str:
    name = f"{series.monitor} of {series.column}" if series.column else series.monitor
    said = monitor.says.format(
        column=series.column or "rows", value=shown(value, monitor), category=_visible(series.category), name=name
    )
    if monitor.name and monitor.name != series.monitor:
        said += f" ({series.monitor})"
    if not monitor.says.startswith("{"):  # Names keep their letter case.
        said = said[0].upper() + said[1:]
    low, high = (None if math.isnan(each) else shown(each, monitor) for each in (lower, upper))
    span = f"{low.removesuffix('%')} to {high}" if low and high else f"at least {low}" if low else f"at most {high}"
    at = f" at {place}" if (place := place_of(series)) else ""
    return f"{said}{at}; {low if low == high else span} is {'allowed' if fixed else 'usual'}."
