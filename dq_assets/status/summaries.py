"""A small summary of each table, kept until the table changes, so that pages about all tables read no history."""

import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from dq_assets.ledger.drift_records import DriftDay, Incident
from dq_assets.ledger.records import Attempt
from dq_assets.project.project import Project
from dq_assets.project.table import Table, downstream
from dq_assets.status.kpis import Tallies, tallies_of
from dq_assets.status.outlines import data_stamp, versions
from dq_assets.status.partition_status import PartitionStatus
from dq_assets.status.state import STOPPED, State
from dq_assets.status.view import StatusView

STRIP_DAYS = 14
_TROUBLES = 5


@dataclass(frozen=True)
class Flow:
    """A partition's volumes, with the rows that it was built from."""

    standing: PartitionStatus
    rows_in: Mapping[str, int]

    @property
    def attempt(self) -> Attempt:
        return self.standing.latest


@dataclass(frozen=True)
class Summary:
    name: str
    strip: Sequence[tuple[date | None, State]]
    troubles: Sequence[PartitionStatus]  # The latest of the partitions that are stopped.
    trouble_count: int
    latest: Flow | None
    newest: date | None  # The latest published day.
    published_at: datetime | None
    rows: int
    bytes: int
    incidents: Sequence[Incident]
    drift: DriftDay | None
    tallies: Tallies

    @property
    def state(self) -> State | None:
        return self.strip[-1][1] if self.strip else None


def flow_of(view: StatusView, table: Table, standing: PartitionStatus) -> Flow:
    rows_in = {}
    for name, days in view.gate_result(table, standing.latest.partition_key).shown.items():
        if table.inputs[name].feeds and standing.latest.rows is not None:
            rows_in[name] = sum(each.rows or 0 for day in days if (each := view.partitions(name)[day].published))
    return Flow(standing, rows_in)


def summary_of(project: Project, view: StatusView, table: Table) -> Summary:
    statuses = view.statuses(table.name)
    ordered = list(statuses.values())
    published = [each.published for each in ordered if each.published]
    stopped = [each for each in reversed(ordered) if each.state in STOPPED]
    judged = (
        [each for each in project.drift.days(table.name).values() if each.limits_config] if table.file.drift else []
    )
    return Summary(
        table.name,
        [(each.latest.partition_key, each.state) for each in ordered[-STRIP_DAYS:]],
        sorted(stopped, key=lambda each: STOPPED.index(each.state))[:_TROUBLES],
        len(stopped),
        flow_of(view, table, ordered[-1]) if ordered else None,
        published[-1].partition_key if published else None,
        max((each.ended for each in published if each.ended), default=None),
        sum(each.rows or 0 for each in published),
        sum(each.bytes or 0 for each in published),
        project.drift.incidents(table.name) if table.file.drift else [],
        judged[-1] if judged else None,
        tallies_of(project, table, statuses),
    )


class Summaries:
    def __init__(self) -> None:
        self._kept: dict[str, tuple[object, Summary]] = {}
        self._stamps: dict[str, str] = {}  # Of each table's data, the one that was looked at longest ago first.
        self._lock = threading.Lock()

    def of(self, project: Project, seconds: float = float("inf")) -> tuple[dict[str, Summary], int]:
        """The summaries, brought up to date for at most so long, and how many tables are still to be read."""
        deadline, tables = time.monotonic() + seconds, project.tables
        self._notice_changed_data(project, time.monotonic() + seconds / 4)
        keys = {name: (version, id(tables[name].file)) for name, version in versions(project).items()}
        behind = [name for name, key in keys.items() if self._kept.get(name, (None,))[0] != key]
        files = {name for name, table in tables.items() if table.file.external and table.file.external.path}
        while behind and time.monotonic() < deadline:
            with self._lock:
                if self._kept.get(name := behind.pop(0), (None,))[0] != keys[name]:
                    self._stamps[name] = self._stamps.get(name) or data_stamp(project, tables[name])
                    self._kept[name] = keys[name], summary_of(project, StatusView(project, files), tables[name])
        return {name: self._kept[name][1] for name in sorted(keys) if name in self._kept}, len(behind)

    def _notice_changed_data(self, project: Project, deadline: float) -> None:
        """The ledger does not know of an outside change until a run, a gate or the sensor has seen it."""
        for name in list(self._stamps):
            with self._lock:
                before = self._stamps.pop(name, None)
                if name in project.tables:
                    self._stamps[name] = data_stamp(project, project.tables[name])
                    for other in downstream(project.tables, [name]) if self._stamps[name] != before else ():
                        if other in self._kept:
                            self._kept[other] = None, self._kept[other][1]
            if time.monotonic() > deadline:
                return
