"""Suggests `partition:`, and what to do about days with no rows."""

from collections import Counter
from dataclasses import replace
from datetime import date
from typing import Any

from dq_assets.config.calendar import WEEKDAYS
from dq_assets.onboarding.sample.read import Sample
from dq_assets.onboarding.suggest.history import is_rare
from dq_assets.onboarding.suggest.proposal import Proposal
from dq_assets.partitions import days_between
from dq_assets.sql import paths


def partitioned(proposal: Proposal, sample: Sample) -> tuple[Proposal, list[date]]:
    """Also returns the days that were delivered with no rows, though some were expected."""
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
        or_other = ", or another than that of their file" if sample.is_by_file else ""
        notes.append(f"Rows with no date{or_other}: {sample.strays:,}.")
    if sample.early:
        notes.append(f"Rows dated over a year before the others, which no day loads: {sample.early:,}.")
    expected = [day for day in sample.delivered if WEEKDAYS[day.weekday()] not in closed]
    empty = [day for day in expected if day not in sample.sizes]
    proposal = proposal.with_key("partition", keys, " ".join(notes))
    if not is_rare(len(empty), len(expected)):
        proposal = _allowing_empty(proposal, len(empty), sample.is_by_file)
    elif empty and not sample.is_by_file:
        proposal = proposal.with_waiver(["size"], empty, "No rows.")
    return proposal, empty


def _allowing_empty(proposal: Proposal, empty_days: int, is_by_file: bool) -> Proposal:
    """`size` would make a day with no rows red."""
    (size, evidence), *others = proposal.checks
    evidence += f" It only warns, as {empty_days:,} days had none."
    if is_by_file:
        proposal = proposal.with_key("allow_empty", True, "Many days' files have no rows.")
    else:
        evidence += " Such a day is missing; `allow_empty: true` would publish it, even before its rows have come."
    return replace(proposal, checks=[({**size, "severity": "warn"}, evidence), *others])
