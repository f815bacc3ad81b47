"""Replays checks on each day of the data, as a run would judge them."""

from collections.abc import Callable, Sequence
from pathlib import Path

from dq_assets.checks.outcome import CheckOutcome
from dq_assets.checks.parsing import parse_checks
from dq_assets.checks.subject import CheckData
from dq_assets.clock import now
from dq_assets.drift.measure.plan import DATE
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.metrics.planner import Request, measure
from dq_assets.onboarding.suggest.proposal import Entry
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation


class Trial:
    def __init__(self, engine: Engine, rows: Relation, others: Callable[[str], Relation]) -> None:
        self._engine = engine
        self._subject = CheckData(
            rows, others, others, engine.frame, now(), timezone=engine.timezone, by=(trees.column(DATE),)
        )

    def verdicts(self, entries: Sequence[Entry]) -> list[list[CheckOutcome]]:
        """For each entry, which must be one check, its verdict on each day. One that cannot run has none."""
        probes = [each.check.probe(self._subject) for each in parse_checks(entries, Path(), "a suggestion")]
        requests = [Request(self._subject.relation, list(each.metrics.values()), self._subject.by) for each in probes]
        return [
            []
            if isinstance(days, DqError)
            else [
                probe.judge(**{name: values[metric] for name, metric in probe.metrics.items()})
                for values in days.values()
            ]
            for probe, days in zip(probes, measure(self._engine, requests), strict=True)
        ]

    def shares(self, entries: Sequence[Entry]) -> list[list[float]]:
        """The same, as each day's share of passing rows, the worst first."""
        return [sorted(each.value or 0 for each in days) for days in self.verdicts(entries)]
