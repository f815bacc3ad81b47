"""From measured numbers to a check's result, over all of its groups."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dq_assets.checks import wording
from dq_assets.checks.check import Check, Probe, Verdict
from dq_assets.results import Result

_WORST_FIRST = ("fail", "no_data", "pass")


def judge(check: Check, probe: Probe, groups: Mapping[tuple[Any, ...], Mapping[str, Any]]) -> Verdict:
    """The verdict of the worst group."""
    if not check.by:
        return probe.judge(**groups[()])
    # A group that `where` leaves empty is no group.
    verdicts = {
        group: probe.judge(**values) for group, values in groups.items() if any(each for each in values.values())
    }
    if not verdicts:
        return probe.judge(**{name: metric.of_no_rows for name, metric in probe.metrics.items()})

    def rank(group: tuple[Any, ...]) -> tuple[object, ...]:
        verdict = verdicts[group]
        return verdict.only_warns + _WORST_FIRST.index(verdict.status) * 0.75, -verdict.badness, str(group)

    worst = min(verdicts, key=rank)
    failing = sum(verdict.status != "pass" for verdict in verdicts.values())
    counts = [verdict.failed_rows for verdict in verdicts.values() if verdict.failed_rows is not None]
    place = ", ".join(f"{name}={wording.shown(value)}" for name, value in zip(check.by, worst, strict=True))
    found = f"it holds in all {len(verdicts):,} groups"
    if failing:
        found = f"{failing:,} of {len(verdicts):,} groups failed, worst {place}: {verdicts[worst].found}"
    return replace(verdicts[worst], found=found, failed_rows=sum(counts) if counts else None)


def sentence(check: Check) -> str:
    where = f" where {' '.join(check.where.split())}" if check.where else ""
    return f"Expected {check.expects()}{where}{f', for each {wording.listing(check.by)}' if check.by else ''}"


def result_of(check: Check, verdict: Verdict, allow_empty: bool = False) -> Result:
    excused = verdict.status == "no_data" and (check.allow_empty or allow_empty)
    message = f"{sentence(check)}; {verdict.found}."
    return Result(
        name=check.name,
        type=check.type_name,
        severity="warn" if verdict.only_warns else check.severity,
        status=verdict.status,
        failed=verdict.status != "pass" and not excused,
        message=f"The check could not run: {verdict.found}" if verdict.status == "error" else message,
        value=verdict.value,
        limit=check.limit(),
        failed_rows=verdict.failed_rows,
        columns=check.tested_columns(),
    )
