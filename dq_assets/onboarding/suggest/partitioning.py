"""Suggests `partition:`, and what to do about days with no rows."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from typing import Any

from dq_assets.config.calendar import WEEKDAYS
from dq_assets.onboarding.sample.read import Sample
from dq_assets.onboarding.suggest.history import is_rare
from dq_assets.partitions import days_between
from dq_assets.sql import paths


@dataclass(frozen=True)
class Calendar:
    keys: dict[str, Any]
    note: str
    empty: list[date]  # The days that were delivered with no rows, though some were expected.
    often_empty: bool


def calendar_of(sample: Sample) -> Calendar:
    first, last = min(sample.sizes), max(sample.sizes)
    span, filled = (Counter(day.weekday() for day in days) for days in (days_between(first, last), sample.sizes))
    closed = [name for index, name in enumerate(WEEKDAYS) if span[index] >= 3 and filled[index] <= span[index] / 5]
    # Where every weekday is mostly empty, none is closed.
    closed = closed if any(filled[index] > span[index] / 2 for index in span) else []
    keys: dict[str, Any] = {"column": sample.column, "start": first}
    notes = [f"There are rows on {len(sample.sizes):,} of the {span.total():,} days from {first} to {last}."]
    if not paths.find(sample.schema, sample.column or ""):
        notes.append("The day is that of the file's name.")
    if closed:
        keys["days"] = [name for name in WEEKDAYS if name not in closed]
        notes.append(f"Few or none of them fall on {' or '.join(closed)}.")
    if sample.strays:
        keys["outside"] = "quarantine"
        by_file = "{date" in sample.source["path"]
        notes.append(f"Rows with no date{', or another than that of their file' * by_file}: {sample.strays:,}.")
    if sample.early:
        notes.append(f"Rows dated over a year before the others, which no day loads: {sample.early:,}.")
    expected = [day for day in sample.delivered if WEEKDAYS[day.weekday()] not in closed]
    empty = [day for day in expected if day not in sample.sizes]
    return Calendar(keys, " ".join(notes), empty, not is_rare(len(empty), len(expected)))
