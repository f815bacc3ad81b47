"""A small summary of each table, cached until the table changes, so that views of all tables read no history.

`dq status` starts from the copy of the cache that runs and the sensor save. The portal keeps one in memory.
"""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter, ValidationError

from dq_assets.errors import DqError
from dq_assets.hashing import short_hash
from dq_assets.ledger.records import DriftDay, Incident
from dq_assets.ledger.stamps import read_stamps
from dq_assets.partitions import PartitionKey
from dq_assets.project.project import Project
from dq_assets.project.table import Table, downstream
from dq_assets.status.abandoned import abandoned
from dq_assets.status.history import Volume, volume_of
from dq_assets.status.kpis import Tallies, tallies_of
from dq_assets.status.lateness import last_due
from dq_assets.status.partition_status import PartitionStatus
from dq_assets.status.state import STOPPED, State
from dq_assets.status.view import StatusView, status_of_broken

FIRST_STOPPED = 15
_LAST_STOPPED = 5
_RECENT = 14


@dataclass(frozen=True)
class StoppedPartition:
    table: str
    partition_key: PartitionKey
    state: State
    reason: str
    withheld: bool


@dataclass(frozen=True)
class TableSummary:
    table: str
    first: PartitionKey
    recent: list[tuple[PartitionKey, State]]  # The last few partitions, in order.
    counts: dict[State, int]
    first_stopped: list[StoppedPartition]  # The worst state first, and the earliest within it.
    last_stopped: list[StoppedPartition]  # The worst state first, and the latest within it.
    outdated: int  # Published partitions that predate an edit.
    open_incidents: list[str]  # As sentences.
    last_published: PartitionKey
    published_at: datetime | None
    rows: int
    bytes: int
    # These cost further queries, so only a cache `with_details` fills them in.
    volume: Volume | None = None  # Of the last partition.
    incidents: Sequence[Incident] = ()
    drift_day: DriftDay | None = None  # The last that was evaluated.
    tallies: Tallies = field(default_factory=dict)

    @property
    def last(self) -> PartitionKey:
        return self.recent[-1][0] if self.recent else None

    @property
    def state(self) -> State | None:
        return self.recent[-1][1] if self.recent else None

    @property
    def stopped(self) -> int:
        return sum(self.counts.get(state, 0) for state in STOPPED)


def summarize(table: str, statuses: Sequence[PartitionStatus]) -> TableSummary:
    """Summarizes one table's partitions, which must be in order."""
    published = [status.published for status in statuses if status.published]
    stopped = [status for status in statuses if status.state in STOPPED]
    incidents = {incident.id: incident for status in statuses for incident in status.incidents if incident.open}
    return TableSummary(
        table,
        first=statuses[0].latest.partition_key if statuses else None,
        recent=[(status.latest.partition_key, status.state) for status in statuses[-_RECENT:]],
        counts=dict(Counter(status.state for status in statuses)),
        first_stopped=_worst(stopped, FIRST_STOPPED),
        last_stopped=_worst(reversed(stopped), _LAST_STOPPED),
        outdated=sum(1 for status in statuses if status.predates),
        open_incidents=[
            f"{table} since {incident.first}, incident {id_}: {incident.sentence}"
            for id_, incident in incidents.items()
        ],
        last_published=published[-1].partition_key if published else None,
        published_at=max((version.ended for version in published if version.ended), default=None),
        rows=sum(version.rows or 0 for version in published),
        bytes=sum(version.bytes or 0 for version in published),
    )


def _worst(stopped: Iterable[PartitionStatus], count: int) -> list[StoppedPartition]:
    worst = []
    for status in sorted(stopped, key=lambda status: STOPPED.index(status.state))[:count]:
        latest, withheld = status.latest, status.latest.outcome == "withheld"
        worst.append(StoppedPartition(latest.table, latest.partition_key, status.state, status.reason, withheld))
    return worst


def _with_details(summary: TableSummary, project: Project, view: StatusView, table: Table) -> TableSummary:
    statuses = view.statuses(table.name)
    drift_days = project.drift.days(table.name).values() if table.file.drift else ()
    evaluated = [record for record in drift_days if record.limits_config]
    incidents = project.drift.incidents(table.name) if table.file.drift else []
    return replace(
        summary,
        volume=volume_of(view, table, statuses[summary.last]) if statuses else None,
        incidents=incidents,
        drift_day=evaluated[-1] if evaluated else None,
        tallies=tallies_of(project, table, statuses, incidents),
    )


def project_summaries(project: Project) -> list[TableSummary]:
    """Summarizes the tables that have partitions or are broken, for `dq status`."""
    summaries, _ = SummaryCache.load(project).refresh(project, sources_of=project.tables)
    broken = [summarize(name, [status_of_broken(table)]) for name, table in project.broken.items()]
    return [summary for summary in (*summaries, *broken) if summary.counts]


@dataclass
class _Entry:
    summary: TableSummary | None = None
    version: str = ""  # What `_versions` gave when it was made. Empty once its data or an input's has changed.
    data_stamp: str = ""


_ENTRIES = TypeAdapter(dict[str, _Entry])


class SummaryCache:
    """Summaries by table. It is for one thread at a time."""

    def __init__(self, with_details: bool = False) -> None:
        self.entries: dict[str, _Entry] = defaultdict(_Entry)
        self._with_details = with_details
        self._stamped_at: dict[str, float] = {}

    @staticmethod
    def path(project: Project) -> Path:
        return project.folder.state / "status.json"

    @classmethod
    def load(cls, project: Project) -> Self:
        """A file that is missing, cut short or from another release gives an empty cache."""
        cache = cls()
        with suppress(OSError, ValidationError):
            cache.entries.update(_ENTRIES.validate_json(cls.path(project).read_bytes()))
        return cache

    def to_json(self, project: Project) -> bytes:
        return _ENTRIES.dump_json({name: entry for name, entry in self.entries.items() if name in project.tables})

    def refresh(
        self, project: Project, sources_of: Collection[str], seconds: float = math.inf
    ) -> tuple[list[TableSummary], int]:
        """Updates the cache for about so long. Returns the summaries, and how many are still missing or out of date.

        Of the tables in `sources_of` it also looks at a live source.
        """
        deadline = time.monotonic() + seconds
        self._expire_changed_data(project, sources_of, seconds / 4)
        view, outdated = StatusView(project, sources_of), self.outdated(project, project.tables)
        for name in list(outdated):
            self.update(project, view, name, outdated.pop(name))
            view.forget()
            if time.monotonic() > deadline:
                break
        summaries = (self.entries[name].summary for name in project.tables)
        return [summary for summary in summaries if summary], len(outdated)

    def outdated(self, project: Project, names: Iterable[str]) -> dict[str, str]:
        """Returns the present version of those that need an update, in the best order to read them.

        A table's inputs come right after it, while the view still holds them.
        """
        versions, ordered = _versions(project, self.entries), {}
        stack = [name for name in names if self.entries[name].version != versions[name]]
        remaining = set(stack)
        while stack:
            name = stack.pop()
            if name in remaining:
                remaining.remove(name)
                ordered[name] = versions[name]
                stack += project.tables[name].inputs
        return ordered

    def update(self, project: Project, view: StatusView, name: str, version: str) -> None:
        table, stamp = project.tables[name], self.entries[name].data_stamp
        if name not in self._stamped_at:
            # A table with a live source is left with no stamp, so that the next `refresh` looks at its source.
            stamp = "" if table.store.live_source else _data_stamp(table)
        summary = summarize(name, list(view.statuses(name).values()))
        if self._with_details:
            summary = _with_details(summary, project, view, table)
        self.entries[name] = _Entry(summary, version, stamp)

    def _expire_changed_data(self, project: Project, sources_of: Collection[str], seconds: float) -> None:
        """Looks for outside changes, which the ledger does not know of until a run, a gate or the sensor sees them."""
        deadline, changed = time.monotonic() + seconds, []
        for name in sorted(project.tables, key=lambda name: self._stamped_at.get(name, 0)):
            entry, stamp = self.entries[name], _data_stamp(project.tables[name])
            if stamp != entry.data_stamp or (not stamp and name in sources_of):
                changed.append(name)
            entry.data_stamp, self._stamped_at[name] = stamp, time.monotonic()
            if time.monotonic() > deadline:
                break
        for name in downstream(project.tables, changed):
            self.entries[name].version = ""


def _versions(project: Project, entries: Mapping[str, _Entry]) -> dict[str, str]:
    """For each table, a hash of whatever in the ledger, the project's files or the time could change its summary."""
    ledger_stamps, versions = read_stamps(project.database), dict[str, str]()
    interrupted = {attempt.table: attempt.id for attempt in abandoned(project)}  # A run that dies leaves no stamp.
    for name, table in project.tables.items():  # Inputs come first, and staleness is inherited from them.
        file, inputs = table.file, [versions.get(input_name) for input_name in table.inputs]
        settings = table.fingerprint, table.sensitive.key, file.drift, file.source and file.source.rolling
        calendar = file.partition, file.waivers, file.freshness.due, last_due(table)
        summary = entries[name].summary
        today = table.today() if summary and "partial" in summary.counts else None  # It is missing once it is over.
        versions[name] = short_hash(ledger_stamps.get(name), interrupted.get(name), settings, calendar, today, inputs)
    return versions


def _data_stamp(table: Table) -> str:
    try:
        return table.store.stamp()
    except DqError, OSError:
        return "unreadable"
