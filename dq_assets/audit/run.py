"""Runs checks: measures all of them together, judges each, and gathers evidence for those that fail."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sqlglot import exp

from dq_assets import privacy
from dq_assets.audit.evidence import Evidence, Fault
from dq_assets.checks import evaluate
from dq_assets.checks.check import Check, Probe
from dq_assets.checks.outcome import CheckOutcome
from dq_assets.checks.subject import CheckData
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.metrics.fast.sorting import Repeats
from dq_assets.metrics.metric import Count, Metric
from dq_assets.metrics.plain import Values
from dq_assets.metrics.planner import Request, measure
from dq_assets.results import Result
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation


@dataclass(frozen=True)
class Audit:
    subject: CheckData
    checks: Sequence[Check]
    allow_empty: bool = False


@dataclass(frozen=True)
class Checked:
    result: Result
    fault: Fault | None = None  # Its bad rows, if it has any; it may have passed all the same.


@dataclass(frozen=True)
class _Plan:
    subject: CheckData
    probe: Probe
    metrics: dict[str, Metric]
    group_sizes: list[Metric]


def run_audits(engine: Engine, audits: Sequence[Audit]) -> list[list[Checked]]:
    """For each audit, one result a check. A check that cannot run is an `error`, and the others go on."""
    plans = [[_plan(engine, check, audit.subject) for check in audit.checks] for audit in audits]
    everything = Count()
    requests = [
        Request(
            audit.subject.relation,
            [everything] if any(each.needs_rows or each.row_level for each in audit.checks) else [],
        )
        for audit in audits
    ]
    runnable = (each for planned in plans for each in planned if isinstance(each, _Plan))
    requests += [
        Request(each.subject.relation, [*each.metrics.values(), *each.group_sizes], each.subject.by)
        for each in runnable
    ]
    measured = measure(engine, requests)
    answers, found = iter(measured[len(audits) :]), []
    for audit, planned, size in zip(audits, plans, measured, strict=False):
        rows = None if isinstance(size, DqError) else size[()].get(everything)
        evidence, findings = Evidence(engine, audit.subject.relation, rows), []
        for check, plan in zip(audit.checks, planned, strict=True):
            try:
                if isinstance(plan, DqError):
                    raise plan
                findings.append(_finding(check, plan, next(answers), evidence, audit))
            except DqError as error:
                message = privacy.message_of(error, audit.subject.sensitive)
                findings.append(Checked(evaluate.result_of(check, CheckOutcome("error", message))))
        found.append(findings)
    return found


def _plan(engine: Engine, check: Check, data: CheckData) -> _Plan | DqError:
    try:
        data = replace(data, describe=engine.describe)
        if text := check.tested_query():
            hidden = check.hidden_in_tested(data.sensitive, data.dialect)
            earlier = partial(_queried_earlier, data, text)
            data = replace(data, relation=_queried(data, text), sensitive=hidden, earlier=earlier)
        data = check.narrowed(data)
        probe = check.probe(data)
    except DqError as error:
        return error
    metrics = {name: each if each.on else each.within(data.where) for name, each in probe.metrics.items()}
    return _Plan(data, probe, metrics, _group_sizes(metrics.values(), data.where) if data.by else [])


def _queried(data: CheckData, text: str) -> Relation:
    return Relation.of(query := data.query(text), data.describe(query))


def _queried_earlier(data: CheckData, text: str, steps: Sequence[int] | None) -> list[Relation]:
    """Earlier days go through the check's query, as the audited one does."""

    def on(rows: Relation, name: str) -> Relation:
        if data.table(name) is not data.relation:
            raise DqError(f"The query is also run on earlier days, so it can read only the checked table, not {name}.")
        return rows

    return [_queried(replace(data, table=partial(on, rows)), text) for rows in data.earlier(steps)]


def _group_sizes(metrics: Iterable[Metric], where: exp.Expr | None) -> list[Metric]:
    """Counts that tell a group whose values are all missing from one that `where` has left empty."""
    sizes: list[Metric] = []
    for metric in metrics:
        if metric.on:
            sizes.append(Count(on=metric.on, where=metric.where, by=metric.by))
        if not (metric.on and isinstance(metric, Count)):
            sizes.append(Count(where=where))
    return list(dict.fromkeys(sizes))


def _finding(check: Check, plan: _Plan, values: Values | DqError, evidence: Evidence, audit: Audit) -> Checked:
    if isinstance(values, DqError):
        raise values
    if evidence.rows == 0 and check.needs_rows:
        return Checked(evaluate.result_of(check, CheckOutcome("no_data", "there are no rows"), audit.allow_empty))
    data, probe = plan.subject, plan.probe
    groups = {
        group: {name: measured[metric] for name, metric in plan.metrics.items()}
        for group, measured in values.items()
        if not check.by or any(measured[size] for size in plan.group_sizes)
    }
    verdict = evaluate.judge(check, probe, groups, audit.subject)
    hidden = check.hidden_in_samples(audit.subject.sensitive, data.dialect)
    result, fault = evaluate.result_of(check, verdict), None
    if verdict.bad_frame is not None:
        fault = Fault(
            evidence.engine.from_frame(verdict.bad_frame), sensitive=hidden.hiding(verdict.computed), queryable=False
        )
    elif probe.bad_rows is not None:
        bad_rows = Relation.of(probe.bad_rows, evidence.engine.describe(probe.bad_rows))
        fault = Fault(bad_rows, sensitive=hidden)
    elif probe.bad is not None:
        fault = Fault(data.relation, trees.all_of(data.where, probe.bad), hidden, _suspects(groups, data.where))
        if not result.columns:  # A rule is about the columns in its condition.
            result = replace(result, columns=tuple(dict.fromkeys(check.tested_paths(data))))
    if fault is None or not (result.status == "fail" or result.failed_rows):
        return Checked(result)
    if audit.subject.sensitive and _may_name_fields(fault):
        fault = replace(fault, queryable=False)
    return Checked(evidence.add(result, fault) if result.status == "fail" else result, fault)


def _may_name_fields(fault: Fault) -> bool:
    """Whether its query spells out fields that no one wrote in a check. Those of a hidden struct can be values."""
    nodes = fault.relation.source.find_all(exp.StructExtract, exp.DataType)
    return any(isinstance(node, exp.StructExtract) or node.is_type("struct") for node in nodes)


def _suspects(groups: dict[tuple[object, ...], dict[str, object]], where: exp.Expr | None) -> exp.Expr | None:
    """Sorting a key tells which keys are repeated, which saves finding them a second time."""
    found = next((value.rows for value in groups.get((), {}).values() if isinstance(value, Repeats)), None)
    return None if found is None else trees.all_of(where, found)
