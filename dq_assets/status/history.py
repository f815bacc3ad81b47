"""One table over time: each check's results, its volumes, and the changes to its columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import pairwise

from dq_assets.checks.check import Check
from dq_assets.checks.evaluate import sentence
from dq_assets.ledger.records import Attempt
from dq_assets.partitions import PartitionKey
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.results import Result
from dq_assets.sql.types import BLANK
from dq_assets.status.partition_status import PartitionStatus
from dq_assets.status.state import State
from dq_assets.status.view import StatusView

LENGTH = 90  # Partitions or, for an unpartitioned table, attempts.


@dataclass
class CheckHistory:
    name: str
    sentence: str
    severity: str
    check: Check | None = None  # None for one that every table has.
    results: list[tuple[Attempt, Result]] = field(default_factory=list)

    @property
    def failed_attempts(self) -> list[Attempt]:
        return [attempt for attempt, result in self.results if result.failed]


@dataclass(frozen=True)
class Volume:
    """What a partition's latest attempt read and wrote."""

    partition_key: PartitionKey
    state: State
    input_rows: dict[str, int]  # By the tables that it was built from.
    rows: int | None
    quarantined: int
    bytes: int | None
    files: int | None
    seconds: float

    @property
    def rows_in(self) -> int | None:
        return sum(self.input_rows.values()) if self.input_rows else None


def check_histories(project: Project, table: Table, statuses: Sequence[PartitionStatus]) -> list[CheckHistory]:
    """The latest result of each recent partition or, for an unpartitioned table, of each recent attempt."""
    attempts = [status.latest for status in statuses] if table.partition else project.attempts.history(table.name, None)
    histories = {
        check.name: CheckHistory(check.name, f"{sentence(check)}.", check.severity, check)
        for check in (*table.checks, *table.input_checks)
    }
    for attempt in project.attempts.with_results(attempts[-LENGTH:]):
        for result in attempt.results:
            name = result.name
            if name not in histories and name in table.finding_names:
                histories[name] = CheckHistory(name, f"{result.message.partition(';')[0]}.", result.severity)
            if name in histories:
                histories[name].results.append((attempt, result))
    return sorted(histories.values(), key=lambda history: not history.failed_attempts)


def volume_of(view: StatusView, table: Table, status: PartitionStatus) -> Volume:
    latest, input_rows = status.latest, {}
    for name, keys in view.gate_result(table, latest.partition_key).shown.items():
        if table.inputs[name].feeds and latest.rows is not None:
            versions = (view.partitions(name)[key].published for key in keys)
            input_rows[name] = sum(version.rows or 0 for version in versions if version)
    sizes = latest.rows, latest.quarantined, latest.bytes, latest.files
    return Volume(latest.partition_key, status.state, input_rows, *sizes, latest.seconds)


def schema_changes(project: Project, table: Table, statuses: Sequence[PartitionStatus]) -> list[tuple[date, str]]:
    """Returns each change as a sentence with its day, the newest first."""
    if table.partition:
        versions = [status.published for status in statuses if status.published]
    else:
        versions = project.attempts.history(table.name, None)
    changes: list[tuple[date, str]] = []
    shown = table.sensitive.type_shown
    for before, after in pairwise(version for version in versions if version.outcome == "published"):
        old, new = before.schema, after.schema
        if old != new:
            sentences = [f"{name} ({shown(name, new[name])}) was added." for name in new if name not in old]
            sentences += [f"{name} was dropped." for name in old if name not in new]
            sentences += [
                f"{name} went from {shown(name, old[name])} to {shown(name, new[name])}."
                for name in new
                if name in old and old[name] != new[name] and BLANK not in (old[name], new[name])
            ]
            changes += [(after.partition_key or after.started.date(), text) for text in sentences]
    return changes[::-1]
