"""Checks that users write themselves."""

from pydantic import Field

from dq_assets.checks import wording
from dq_assets.checks.check import Check, Probe, Verdict, check_type
from dq_assets.checks.subject import Subject
from dq_assets.metrics.metric import Count as Rows
from dq_assets.project.model import Count
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import Schema


@check_type("sql")
class Sql(Check):
    """The number of bad rows that a query returns."""

    query: str = Field(description="A SELECT that returns the bad rows.")
    max_failed_rows: Count = Field(0, description="The most rows that it may return.")

    def tested_query(self) -> None:
        return None

    def limit(self) -> str:
        return f"at most {self.max_failed_rows:,}"

    def expects(self) -> str:
        most = f"at most {wording.rows(self.max_failed_rows)}" if self.max_failed_rows else "no rows"
        return f"the query to find {most}"

    def probe(self, data: Subject) -> Probe:
        found = Relation.of(data.query(self.query), Schema())

        def judge(bad: int) -> Verdict:
            return Verdict("fail" if bad > self.max_failed_rows else "pass", f"it found {bad:,}", bad, bad, badness=bad)

        return Probe({"bad": Rows(on=found)}, judge, bad_rows=found.select(where=data.where))
