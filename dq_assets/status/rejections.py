"""Traces rejected versions, which failed a new check after they were published, into all that was built from them."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import cached_property

from dq_assets.clock import now
from dq_assets.ledger.records import Attempt, Blocker
from dq_assets.project.project import Project

_SLACK = timedelta(days=1)  # An attempt ends before its batch is recorded, and machines' clocks differ.
_REASON = "failed a new check after this was built from it"


class Rejections:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._tainted: dict[str, dict[str, Blocker]] = {}

    def of(self, name: str) -> Mapping[str, Blocker]:
        """The table's versions that are rejected or hold rows of one that is, each with that first one."""
        if not self._rejected:
            return {}
        if name not in self._tainted:
            self._tainted[name] = self._trace(name)
        return self._tainted[name]

    def _trace(self, name: str) -> dict[str, Blocker]:
        tainted = {
            version.id: Blocker(name, version.partition_key, _REASON, red=True)
            for version in self._rejected
            if version.table == name
        }
        inputs = self._project.tables[name].feeding_inputs
        upstream = {id_: blocker for other in inputs if other != name for id_, blocker in self.of(other).items()}
        if upstream or (tainted and name in inputs):
            for id_, read in self._project.attempts.lineage(name, *self._period):
                causes = (upstream.get(version) or tainted.get(version) for version in read.values())
                if blocker := next(filter(None, causes), None):
                    tainted[id_] = blocker
        return tainted

    @cached_property
    def _rejected(self) -> list[Attempt]:
        return self._project.attempts.rejected()

    @cached_property
    def _period(self) -> tuple[datetime, datetime]:
        """Nothing is built from a version before it is published, or long after it is rejected."""
        rejections = self._project.attempts.get({version.rejected_by or "" for version in self._rejected})
        last = max(attempt.ended or now() for attempt in rejections)
        return min(version.started for version in self._rejected), last + _SLACK
