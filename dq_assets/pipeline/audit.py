"""Runs checks: measures all of them together, judges each, and gathers evidence for those that fail."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from dq_assets.checks import judging
from dq_assets.checks.check import Check, Probe, Verdict
from dq_assets.checks.subject import Subject
from dq_assets.engines.duck import Engine
from dq_assets.errors import DqError
from dq_assets.metrics.metric import Count, Metric
from dq_assets.metrics.plain import Values
from dq_assets.metrics.planner import Request, measure
from dq_assets.pipeline.evidence import with_evidence
from dq_assets.results import Result
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation


@dataclass(frozen=True)
class Audit:
    subject: Subject
    checks: Sequence[Check]
    allow_empty: bool = False


@dataclass(frozen=True)
class _Plan:
    subject: Subject
    probe: Probe
    metrics: dict[str, Metric]

    @property
    def request(self) -> Request:
        return Request(self.subject.relation, list(self.metrics.values()), self.subject.by)

    @property
    def bad_rows(self) -> exp.Expr | None:
        if self.probe.bad is None:
            return self.probe.bad_rows
        return self.subject.relation.select(where=trees.all_of(self.subject.where, self.probe.bad))


def run_audits(engine: Engine, audits: Sequence[Audit]) -> list[list[Result]]:
    """For each audit, one result a check. A check that cannot run is an `error`, and the others go on."""
    plans = [[_plan(engine, check, audit.subject) for check in audit.checks] for audit in audits]
    everything = Count()
    requests = [Request(audit.subject.relation, [everything]) for audit in audits]
    requests += [plan.request for planned in plans for plan in planned if isinstance(plan, _Plan)]
    measured = measure(engine, requests)
    answers = iter(measured[len(audits) :])
    found = []
    for audit, planned, size in zip(audits, plans, measured, strict=False):
        empty = not isinstance(size, DqError) and size[()][everything] == 0
        found.append(
            [
                _result(engine, check, plan, next(answers), empty, audit.allow_empty)
                if isinstance(plan, _Plan)
                else _error(check, plan)
                for check, plan in zip(audit.checks, planned, strict=True)
            ]
        )
    return found


def _plan(engine: Engine, check: Check, data: Subject) -> _Plan | DqError:
    try:
        if text := check.tested_query():
            query = data.query(text)
            data = replace(data, relation=Relation.of(query, engine.describe(query)))
        where = data.condition(check.where) if check.where else None
        data = replace(data, where=where, by=tuple(map(data.column, check.by)))
        probe = check.probe(data)
    except DqError as error:
        return error
    return _Plan(data, probe, {name: metric.within(where) for name, metric in probe.metrics.items()})


def _result(
    engine: Engine, check: Check, plan: _Plan, values: Values | DqError, empty: bool, allow_empty: bool
) -> Result:
    if isinstance(values, DqError):
        return _error(check, values)
    if empty and check.needs_rows:
        return judging.result_of(check, Verdict("no_data", "there are no rows"), allow_empty)
    groups = {group: {name: each[metric] for name, metric in plan.metrics.items()} for group, each in values.items()}
    try:
        result = judging.result_of(check, judging.judge(check, plan.probe, groups))
        if result.status == "fail" and (bad_rows := plan.bad_rows) is not None:
            return with_evidence(engine, result, bad_rows)
    except DqError as error:
        return _error(check, error)
    return result


def _error(check: Check, error: DqError) -> Result:
    return judging.result_of(check, Verdict("error", str(error)))
