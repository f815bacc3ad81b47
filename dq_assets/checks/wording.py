"""Numbers and lists as they appear in a check's sentence."""

import math
from collections.abc import Iterable
from decimal import Decimal
from typing import Any


def percent(share: float | Decimal) -> str:
    """A percentage, with enough digits that only all is 100% and only none is 0%."""
    gap = min(abs(float(share)), abs(1 - float(share)))
    digits = max(1, math.ceil(-math.log10(gap * 100))) if gap else 0
    text = f"{float(share) * 100:,.{digits}f}"
    return (text.rstrip("0").rstrip(".") if digits else text) + "%"


def shown(value: Any) -> str:
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).lower()
        case int():
            return f"{value:,}"
        case Decimal():
            return f"{value:,f}"
        case float():
            return f"{value:,.15g}"
    return str(value)


def rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"


def listing(items: Iterable[Any], most: int = 8) -> str:
    texts = [shown(item) for item in items]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def span(least: Any, most: Any) -> str:
    if least is not None and most is not None:
        return f"exactly {shown(least)}" if least == most else f"from {shown(least)} to {shown(most)}"
    return f"at least {shown(least)}" if least is not None else f"at most {shown(most)}"
