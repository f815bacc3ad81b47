"""`dq why`: a partition, and whatever stops it, back to the first causes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dq_assets.partitions import PartitionKey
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
    partition_key: PartitionKey
    status: PartitionStatus | None
    failed: Sequence[Result]
    waiver_refusal: str | None  # None if it can be waived.

    def to_dict(self) -> dict[str, Any]:
        untried = {
            "table": self.table,
            "partition": plain(self.partition_key),
            "state": "missing",
            "reason": "It has not been run.",
        }
        return {
            **(self.status.to_dict() if self.status else untried),
            "depth": self.depth,
            "checks": [result.to_dict() for result in self.failed],
            "waivable": self.waiver_refusal is None,
        }


def why(project: Project, table: Table, key: PartitionKey) -> list[Explanation]:
    view, explanations = StatusView(project, sources_of=project.tables), dict[tuple[str, PartitionKey], Explanation]()
    waiting = [(table.name, key, 0)]
    while waiting:
        name, key, depth = waiting.pop()
        if (name, key) in explanations or name not in project.tables:
            continue
        table, status = project.tables[name], view.statuses(name).get(key)
        failed = [result for result in project.results(status.latest) if result.failed] if status else []
        refusal = waiver_refusal(project, view, table, key)
        explanations[name, key] = Explanation(depth, name, key, status, failed, refusal)
        blockers = status.blockers if status else view.gate_result(table, key).blockers
        waiting += [(blocker.table, blocker.partition_key, depth + 1) for blocker in reversed(blockers)]
    return list(explanations.values())
