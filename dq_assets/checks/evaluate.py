"""Turns measured values into a check's result, over all of its groups."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dq_assets import privacy
from dq_assets.checks import wording
from dq_assets.checks.check import Check, CheckPlan
from dq_assets.checks.data import CheckData
from dq_assets.checks.outcome import CheckOutcome
from dq_assets.redaction import redact
from dq_assets.results import Result


def evaluate_groups(
    check: Check, plan: CheckPlan, groups: Mapping[tuple[Any, ...], Mapping[str, Any]], data: CheckData
) -> CheckOutcome:
    """The outcome of the worst group."""
    if not check.by:
        return _masked(check, plan.evaluate(**groups[()]), data)
    outcomes = {group: plan.evaluate(**values) for group, values in groups.items()}
    if not outcomes:
        return plan.evaluate(**{name: metric.of_no_rows for name, metric in plan.metrics.items()})

    def failing(outcome: CheckOutcome) -> bool:
        return outcome.status == "fail" or (outcome.status == "no_data" and not (outcome.excused or check.allow_empty))

    def rank(group: tuple[Any, ...]) -> tuple[object, ...]:
        outcome = outcomes[group]
        return not failing(outcome), outcome.only_warns, outcome.status == "no_data", -outcome.badness, str(group)

    worst = min(outcomes, key=rank)
    counts = [outcome.failed_rows for outcome in outcomes.values() if outcome.failed_rows is not None]
    outcome, failed = _masked(check, outcomes[worst], data), sum(map(failing, outcomes.values()))
    sensitive = check.hidden_in_tested(data.sensitive, data.dialect)
    label = ", ".join(
        f"{name}={privacy.HIDDEN if name in sensitive else wording.shown(value)}"
        for name, value in zip(check.by, worst, strict=True)
    )
    detail = f"it holds in all {len(outcomes):,} groups"
    if failed:
        detail = f"{failed:,} of {len(outcomes):,} groups failed, worst {label}: {outcome.detail}"
    return replace(outcome, detail=detail, failed_rows=sum(counts) if counts else None)


def _masked(check: Check, outcome: CheckOutcome, data: CheckData) -> CheckOutcome:
    if check.reveals(data.sensitive, data.dialect):
        return replace(outcome, value=None, detail=without_value(outcome.status))
    return outcome


def without_value(status: str) -> str:
    return f"it {'is' if status == 'pass' else 'is not'} {privacy.HIDDEN}"


def sentence(check: Check) -> str:
    where = f" where {' '.join(check.where.split())}" if check.where else ""
    groups = f", for each {wording.listing(check.by)}" if check.by else ""
    return redact(f"Expected {check.expects()}{where}{groups}")


def result_of(check: Check, outcome: CheckOutcome, allow_empty: bool = False) -> Result:
    excused = outcome.status == "no_data" and (outcome.excused or check.allow_empty or allow_empty)
    severity = "warn" if outcome.only_warns else check.severity
    message = f"{sentence(check)}; {outcome.detail}."
    return Result(
        name=check.name,
        type=check.type_name,
        # Bad rows that cannot be found cannot be set aside.
        severity="block" if severity == "quarantine" and outcome.status == "error" else severity,
        status=outcome.status,
        failed=outcome.status != "pass" and not excused,
        message=f"The check could not run: {outcome.detail}" if outcome.status == "error" else message,
        value=outcome.value,
        limit=check.limit(),
        failed_rows=outcome.failed_rows,
        columns=outcome.columns or check.tested_columns(),
    )
