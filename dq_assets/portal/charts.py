"""Charts as data. `static/portal.js` draws them with Plotly."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from dq_assets.checks.check import ShareCheck
from dq_assets.status.history import CheckHistory

Chart = dict[str, Any]


def chart(x: Sequence[Any], y: Sequence[Any], unit: str = "", **more: Any) -> Chart:
    """`unit` is `share`, `bytes` or nothing. Only days and numbers go in, so no one's text reaches the library."""
    return {"x": list(map(str, x)), "y": _numbers(y), "unit": unit, **more}


def of_series(points: Sequence[Mapping[str, Any]], share: bool) -> Chart:
    limits = {name: _numbers([row[name] for row in points]) for name in ("lower", "upper", "base_lower", "base_upper")}
    marked = [index for index, row in enumerate(points) if row["status"] == "breach"]
    days, values = [row["day"] for row in points], [row["value"] for row in points]
    return chart(days, values, "share" if share else "", marked=marked, **limits)


def of_check(history: CheckHistory) -> Chart | None:
    days = [attempt.partition_key or f"{attempt.started:%Y-%m-%d %H:%M:%S}" for attempt, _ in history.results]
    values = _numbers([result.value for _, result in history.results])
    if not history.check or sum(value is not None for value in values) < 2:
        return None
    share = isinstance(history.check, ShareCheck) or history.check.type_name == "change"
    marked = [index for index, (_, result) in enumerate(history.results) if result.failed]
    limits = [bound for bound in _numbers(history.check.bounds()) if bound is not None]
    return chart(days, values, "share" if share else "", marked=marked, limits=limits)


def _numbers(values: Sequence[Any]) -> list[float | None]:
    return [float(f"{value:.9g}") if isinstance(value, int | float | Decimal) else None for value in values]
