"""Runs checks: measures all of them together, evaluates each, and gathers evidence for those that fail."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from sqlglot import exp

from dq_assets import privacy
from dq_assets.audit.evidence import BadRows, Evidence
from dq_assets.checks import evaluate
from dq_assets.checks.check import Check, CheckPlan
from dq_assets.checks.data import CheckData
from dq_assets.checks.outcome import CheckOutcome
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
    data: CheckData
    checks: Sequence[Check]
    allow_empty: bool = False


@dataclass(frozen=True)
class Checked:
    """A check's result, with its bad rows if it has any. It may have passed all the same."""

    result: Result
    fault: BadRows | None = None


@dataclass(frozen=True)
class _Scoped:
    """A check's plan, with its `query`, `where` and `by` applied."""

    data: CheckData
    plan: CheckPlan
    metrics: dict[str, Metric]
    group_sizes: list[Metric]


def run_audits(engine: Engine, audits: Sequence[Audit]) -> list[list[Checked]]:
    """For each audit, one result a check. A check that cannot run is an `error`, and the others go on."""
    by_check = [[_scoped(engine, check, audit.data) for check in audit.checks] for audit in audits]
    row_count = Count()
    requests = []
    for audit in audits:
        needs_count = any(check.needs_rows or check.row_level for check in audit.checks)
        requests.append(Request(audit.data.relation, [row_count] if needs_count else []))
    for scoped in chain.from_iterable(by_check):
        if isinstance(scoped, _Scoped):
            requests.append(
                Request(scoped.data.relation, [*scoped.metrics.values(), *scoped.group_sizes], scoped.data.by)
            )
    measured = measure(engine, requests)
    answers, by_audit = iter(measured[len(audits) :]), []
    for audit, planned, size in zip(audits, by_check, measured, strict=False):
        rows = None if isinstance(size, DqError) else size[()].get(row_count)
        evidence, findings = Evidence(engine, audit.data.relation, rows), []
        for check, scoped in zip(audit.checks, planned, strict=True):
            try:
                if isinstance(scoped, DqError):
                    raise scoped
                findings.append(_finding(check, scoped, next(answers), evidence, audit))
            except DqError as error:
                message = privacy.message_of(error, audit.data.sensitive)
                findings.append(Checked(evaluate.result_of(check, CheckOutcome("error", message))))
        by_audit.append(findings)
    return by_audit


def _scoped(engine: Engine, check: Check, data: CheckData) -> _Scoped | DqError:
    try:
        data = replace(data, describe=engine.describe)
        if text := check.tested_query():
            hidden = check.hidden_in_tested(data.sensitive, data.dialect)
            earlier = partial(_queried_earlier, data, text)
            data = replace(data, relation=_queried(data, text), sensitive=hidden, earlier=earlier)
        data = check.narrowed(data)
        plan = check.probe(data)
    except DqError as error:
        return error
    metrics = {name: metric if metric.on else metric.within(data.where) for name, metric in plan.metrics.items()}
    return _Scoped(data, plan, metrics, _group_sizes(metrics.values(), data.where) if data.by else [])


def _queried(data: CheckData, text: str) -> Relation:
    query = data.query(text)
    return Relation.of(query, data.describe(query))


def _queried_earlier(data: CheckData, text: str, steps: Sequence[int] | None) -> list[Relation]:
    """Earlier partitions go through the check's query, as the audited one does."""

    def on(rows: Relation, name: str) -> Relation:
        if data.table(name) is not data.relation:
            raise DqError(f"The query is also run on earlier days, so it can read only the checked table, not {name}.")
        return rows

    return [_queried(replace(data, table=partial(on, rows)), text) for rows in data.earlier(steps)]


def _group_sizes(metrics: Iterable[Metric], where: exp.Expr | None) -> list[Metric]:
    """Counts that distinguish a group whose values are all missing from one that `where` has left empty."""
    sizes: list[Metric] = []
    for metric in metrics:
        if metric.on:
            sizes.append(Count(on=metric.on, where=metric.where, by=metric.by))
        if not (metric.on and isinstance(metric, Count)):
            sizes.append(Count(where=where))
    return list(dict.fromkeys(sizes))


def _finding(check: Check, scoped: _Scoped, values: Values | DqError, evidence: Evidence, audit: Audit) -> Checked:
    if isinstance(values, DqError):
        raise values
    if evidence.rows == 0 and check.needs_rows:
        return Checked(evaluate.result_of(check, CheckOutcome("no_data", "there are no rows"), audit.allow_empty))
    data, plan = scoped.data, scoped.plan
    groups = {
        group: {name: measured[metric] for name, metric in scoped.metrics.items()}
        for group, measured in values.items()
        if not check.by or any(measured[size] for size in scoped.group_sizes)
    }
    outcome = evaluate.evaluate_groups(check, plan, groups, audit.data)
    hidden = check.hidden_in_samples(audit.data.sensitive, data.dialect)
    result, bad = evaluate.result_of(check, outcome), None
    if outcome.bad_frame is not None:
        bad_rows = evidence.engine.from_frame(outcome.bad_frame)
        bad = BadRows(bad_rows, sensitive=hidden.hiding(outcome.computed), queryable=False)
    elif plan.bad_rows is not None:
        bad_rows = Relation.of(plan.bad_rows, evidence.engine.describe(plan.bad_rows))
        bad = BadRows(bad_rows, sensitive=hidden)
    elif plan.bad is not None:
        bad = BadRows(data.relation, trees.all_of(data.where, plan.bad), hidden, _repeated_rows(groups, data.where))
        if not result.columns:  # A rule is about the columns in its condition.
            result = replace(result, columns=tuple(dict.fromkeys(check.tested_paths(data))))
    if bad is None or not (result.status == "fail" or result.failed_rows):
        return Checked(result)
    if audit.data.sensitive and _may_name_fields(bad):
        bad = replace(bad, queryable=False)
    return Checked(evidence.add(result, bad) if result.status == "fail" else result, bad)


def _may_name_fields(bad: BadRows) -> bool:
    """Whether its query names fields that no one wrote in a check. Those of a hidden struct can be values."""
    nodes = bad.relation.source.find_all(exp.StructExtract, exp.DataType)
    return any(isinstance(node, exp.StructExtract) or node.is_type("struct") for node in nodes)


def _repeated_rows(groups: dict[tuple[object, ...], dict[str, object]], where: exp.Expr | None) -> exp.Expr | None:
    """A condition for the repeated keys, if sorting them has found those already."""
    repeated = next((value.rows for value in groups.get((), {}).values() if isinstance(value, Repeats)), None)
    return None if repeated is None else trees.all_of(where, repeated)
