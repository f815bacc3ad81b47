"""From measured numbers to a check's result, over all of its groups."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dq_assets import privacy
from dq_assets.checks import wording
from dq_assets.checks.check import Check, Probe
from dq_assets.checks.outcome import CheckOutcome
from dq_assets.checks.subject import CheckData
from dq_assets.redaction import redact
from dq_assets.results import Result


def judge(
    check: Check, probe: Probe, groups: Mapping[tuple[Any, ...], Mapping[str, Any]], table: CheckData
) -> CheckOutcome:
    """The verdict of the worst group."""
    if not check.by:
        return _discreet(check, probe.judge(**groups[()]), table)
    verdicts = {group: probe.judge(**values) for group, values in groups.items()}
    if not verdicts:
        return probe.judge(**{name: metric.of_no_rows for name, metric in probe.metrics.items()})

    def failing(verdict: CheckOutcome) -> bool:
        return verdict.status == "fail" or (verdict.status == "no_data" and not (verdict.excused or check.allow_empty))

    def rank(group: tuple[Any, ...]) -> tuple[object, ...]:
        verdict = verdicts[group]
        return not failing(verdict), verdict.only_warns, verdict.status == "no_data", -verdict.badness, str(group)

    worst = min(verdicts, key=rank)
    verdict, failed = _discreet(check, verdicts[worst], table), sum(map(failing, verdicts.values()))
    counts = [each.failed_rows for each in verdicts.values() if each.failed_rows is not None]
    sensitive = check.hidden_in_tested(table.sensitive, table.dialect)
    place = ", ".join(
        f"{name}={privacy.HIDDEN if name in sensitive else wording.shown(value)}"
        for name, value in zip(check.by, worst, strict=True)
    )
    found = f"it holds in all {len(verdicts):,} groups"
    if failed:
        found = f"{failed:,} of {len(verdicts):,} groups failed, worst {place}: {verdict.found}"
    return replace(verdict, found=found, failed_rows=sum(counts) if counts else None)


def _discreet(check: Check, verdict: CheckOutcome, table: CheckData) -> CheckOutcome:
    if check.reveals(table.sensitive, table.dialect):
        return replace(verdict, value=None, found=without_value(verdict.status))
    return verdict


def without_value(status: str) -> str:
    return f"it {'is' if status == 'pass' else 'is not'} {privacy.HIDDEN}"


def sentence(check: Check) -> str:
    where = f" where {' '.join(check.where.split())}" if check.where else ""
    groups = f", for each {wording.listing(check.by)}" if check.by else ""
    return redact(f"Expected {check.expects()}{where}{groups}")


def result_of(check: Check, verdict: CheckOutcome, allow_empty: bool = False) -> Result:
    excused = verdict.status == "no_data" and (verdict.excused or check.allow_empty or allow_empty)
    severity = "warn" if verdict.only_warns else check.severity
    message = f"{sentence(check)}; {verdict.found}."
    return Result(
        name=check.name,
        type=check.type_name,
        # Bad rows that cannot be found cannot be set aside.
        severity="block" if severity == "quarantine" and verdict.status == "error" else severity,
        status=verdict.status,
        failed=verdict.status != "pass" and not excused,
        message=f"The check could not run: {verdict.found}" if verdict.status == "error" else message,
        value=verdict.value,
        limit=check.limit(),
        failed_rows=verdict.failed_rows,
        columns=verdict.columns or check.tested_columns(),
    )
