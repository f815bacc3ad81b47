"""One table over time: each check's results, and the changes to its columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import pairwise

from dq_assets.checks.check import Check
from dq_assets.checks.evaluate import sentence
from dq_assets.ledger.records import Attempt
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.results import Result
from dq_assets.sql.types import BLANK
from dq_assets.status.partition_status import PartitionStatus

DAYS = 90


@dataclass
class CheckHistory:
    name: str
    says: str
    severity: str
    check: Check | None = None  # None for one that every table has.
    results: list[tuple[Attempt, Result]] = field(default_factory=list)

    @property
    def failures(self) -> int:
        return sum(result.failed for _, result in self.results)


def check_histories(project: Project, table: Table, statuses: Sequence[PartitionStatus]) -> list[CheckHistory]:
    """The standing result of each recent day or, for an unpartitioned table, of each recent attempt."""
    attempts = [each.latest for each in statuses] if table.partition else project.attempts.history(table.name, None)
    found = {
        each.name: CheckHistory(each.name, f"{sentence(each)}.", each.severity, each)
        for each in (*table.checks, *table.input_checks)
    }
    for attempt in project.attempts.with_results(attempts[-DAYS:]):
        for result in attempt.results:
            if result.name not in found and result.name in table.finding_names:
                found[result.name] = CheckHistory(result.name, f"{result.message.partition(';')[0]}.", result.severity)
            if result.name in found:
                found[result.name].results.append((attempt, result))
    return sorted(found.values(), key=lambda each: not each.failures)


def schema_changes(
    project: Project, table: Table, statuses: Sequence[PartitionStatus]
) -> list[tuple[date | None, str]]:
    """The newest first."""
    history = [each.published for each in statuses] if table.partition else project.attempts.history(table.name, None)
    changes: list[tuple[date | None, str]] = []
    shown = table.sensitive.type_shown
    for before, after in pairwise(each for each in history if each and each.outcome == "published"):
        if (old := before.schema) != (new := after.schema):
            said = [f"{name} ({shown(name, new[name])}) was added" for name in new if name not in old]
            said += [f"{name} was dropped" for name in old if name not in new]
            said += [
                f"{name} went from {shown(name, old[name])} to {shown(name, new[name])}"
                for name in new
                if old.get(name, new[name]) != new[name] and BLANK not in (old[name], new[name])
            ]
            changes += [(after.partition_key or after.started.date(), f"{each}.") for each in said]
    return changes[::-1]
