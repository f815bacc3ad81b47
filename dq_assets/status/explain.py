"""`dq why`: a partition, and whatever stops it, back to the first causes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.results import Result, plain
from dq_assets.status.partition_status import PartitionStatus
from dq_assets.status.view import StatusView
from dq_assets.status.waivable import waiver_refusal


@dataclass(frozen=True)
class Explanation:
    depth: int
    table: str
    day: date | None
    standing: PartitionStatus | None
    failed: Sequence[Result]
    waiver_refusal: str | None  # None if it can be waived.

    def to_dict(self) -> dict[str, Any]:
        untried = {
            "table": self.table,
            "partition": plain(self.day),
            "state": "missing",
            "reason": "It has not been run.",
        }
        return {
            **(self.standing.to_dict() if self.standing else untried),
            "depth": self.depth,
            "checks": [result.to_dict() for result in self.failed],
            "waivable": self.waiver_refusal is None,
        }


def why(project: Project, table: Table, day: date | None) -> list[Explanation]:
    view, explanations = StatusView(project, sources_of=project.tables), dict[tuple[str, date | None], Explanation]()
    waiting = [(table.name, day, 0)]
    while waiting:
        name, day, depth = waiting.pop()
        if (name, day) in explanations or name not in project.tables:
            continue
        table, standing = project.tables[name], view.statuses(name).get(day)
        failed = [result for result in project.results(standing.latest) if result.failed] if standing else []
        refusal = waiver_refusal(project, view, table, day)
        explanations[name, day] = Explanation(depth, name, day, standing, failed, refusal)
        blockers = standing.blockers if standing else view.gate_result(table, day).blockers
        waiting += [(blocker.table, blocker.partition_key, depth + 1) for blocker in reversed(blockers)]
    return list(explanations.values())
