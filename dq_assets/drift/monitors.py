"""The built-in monitors. One entry gives a monitor's SQL, the columns that get it, its kind and its sentence."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

# What a column is, for the purpose of choosing its monitors.
Role = Literal["number", "flag", "category", "text", "code", "identifier", "key", "time", "private", "other"]

# Decides the scale of a series' residuals, its sampling error, and the least change worth an alert.
Kind = Literal["rows", "distinct", "rate", "share", "mean", "spread", "quantile", "tail", "level"]
COUNTS: tuple[Kind, ...] = ("rows", "distinct")
PROPORTIONS: tuple[Kind, ...] = ("rate", "share")
MULTIPLICATIVE: tuple[Kind, ...] = (*COUNTS, "spread")  # Their errors grow with their level.
NUMERIC: tuple[Kind, ...] = ("mean", "spread", "quantile", "tail")  # Statistics of a column's numbers.

FixedLimits = Mapping[tuple[str | None, str], tuple[float, float]]  # By column and monitor. NaN leaves a side learned.


@dataclass(frozen=True)
class Monitor:
    name: str
    kind: Kind
    sql: str  # An aggregate of `:x`.
    roles: tuple[Role, ...]
    sentence: str  # With the column and the value filled in.
    over: Literal["rows", "values"] = "values"  # Its sample: all rows, or those in which the column is present.
    of_text: bool = False
    quantile: float | None = None

    @property
    def shows_values(self) -> bool:
        """The others only count, so a sensitive column may have them."""
        return self.kind in (*NUMERIC, "share")


def _rate(name: str, condition: str, roles: tuple[Role, ...], state: str, of_text: bool = False) -> Monitor:
    sql = f"COALESCE(COUNT_IF({condition}), 0) / COUNT(:x)"
    return Monitor(name, "rate", sql, roles, f"{{column}} is {state} in {{value}} of rows", of_text=of_text)


def _percentile(percent: int) -> Monitor:
    sentence = "the median of {column} is {value}" if percent == 50 else f"P{percent} of {{column}} is {{value}}"
    kind: Kind = "tail" if percent in (1, 99) else "quantile"
    return Monitor(f"p{percent}", kind, "", ("number",), sentence, quantile=percent / 100)


_IDENTIFIERS: tuple[Role, ...] = ("code", "identifier", "key")
_TEXTUAL: tuple[Role, ...] = ("category", "text", "private", *_IDENTIFIERS)
_ALL: tuple[Role, ...] = ("number", "flag", "time", "other", *_TEXTUAL)

ROW_COUNT, DUPLICATE_RATE, NULL_RATE, SHARE = "row_count", "duplicate_rate", "null_rate", "category_share"

# In the order in which they lead an incident: a cause comes before its effects.
MONITORS = {
    monitor.name: monitor
    for monitor in (
        Monitor(
            DUPLICATE_RATE, "rate", "1 - COUNT(DISTINCT :x) / COUNT(:x)", ("key",), "{value} of {column} are repeats"
        ),
        Monitor(ROW_COUNT, "rows", "COUNT(*)", (), "there are {value} rows", over="rows"),
        Monitor(NULL_RATE, "rate", "1 - COUNT(:x) / COUNT(*)", _ALL, "{column} is missing in {value} of rows", "rows"),
        _rate("empty_rate", "TRIM(:x) = ''", _TEXTUAL, "empty", of_text=True),
        _rate("zero_rate", ":x = 0", ("number", *_IDENTIFIERS), "zero"),
        _rate("negative_rate", ":x < 0", ("number", *_IDENTIFIERS), "negative"),
        _rate("false_rate", "NOT :x", ("flag",), "false"),
        Monitor(SHARE, "share", "", ("category", "code"), "{column} is {category} in {value} of rows"),
        _rate("key_coverage", ":x IN (SELECT * FROM :truth)", (), "found in its source of truth"),
        Monitor("mean", "mean", "AVG(:x)", ("number",), "the mean of {column} is {value}"),
        *map(_percentile, (50, 25, 75, 1, 99)),
        Monitor("stddev", "spread", "STDDEV_SAMP(:x)", ("number",), "the deviation of {column} is {value}"),
        Monitor(
            "length", "level", "AVG(LENGTH(:x))", _TEXTUAL[1:], "{column} is {value} characters long", of_text=True
        ),
        Monitor(
            "entity_ratio",
            "level",
            "COUNT(DISTINCT :x) / NULLIF(:entities, 0)",
            (),
            "{column} has {value} times as many values as its source of truth",
        ),
        Monitor(
            "distinct_count",
            "distinct",
            "COUNT(DISTINCT :x)",
            ("number", "category", "text", "private", "code", "identifier"),
            "{column} has {value} different values",
        ),
    )
}
CUSTOM = Monitor("", "level", "", (), "{name} is {value}", over="rows")  # What a user's SQL is taken to be.
