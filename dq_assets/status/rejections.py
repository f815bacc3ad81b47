"""Follows rejected rows, which failed a new check after they were published, into all that was built from them."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import cached_property

from dq_assets.clock import now
from dq_assets.ledger.records import Attempt, Blocker
from dq_assets.project.project import Project

_SLACK = timedelta(days=1)  # An attempt ends before its range of days is recorded, and machines' clocks differ.


class Rejections:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._reach: dict[str, dict[str, Blocker]] = {}

    def of(self, name: str) -> Mapping[str, Blocker]:
        """The table's versions that are rejected or hold rows of one that is, each with that first one."""
        if not self._rejected:
            return {}
        if name not in self._reach:
            reach = {id_: blocker for id_, blocker in self._rejected.items() if blocker.table == name}
            inputs = [key for key, use in self._project.tables[name].inputs.items() if use.feeds]
            upstream = {id_: blocker for key in inputs if key != name for id_, blocker in self.of(key).items()}
            if upstream or (reach and name in inputs):
                for id_, read in self._project.attempts.lineage(name, *self._period):
                    if blocker := next(filter(None, (upstream.get(v) or reach.get(v) for v in read.values())), None):
                        reach[id_] = blocker
            self._reach[name] = reach
        return self._reach[name]

    @cached_property
    def _versions(self) -> list[Attempt]:
        return self._project.attempts.rejected()

    @cached_property
    def _rejected(self) -> Mapping[str, Blocker]:
        reason = "failed a new check after this was built from it"
        return {
            version.id: Blocker(version.table, version.partition_key, reason, red=True) for version in self._versions
        }

    @cached_property
    def _period(self) -> tuple[datetime, datetime]:
        """Nothing is built from a version before it is published, or long after it is rejected."""
        rejections = self._project.attempts.get({version.rejected_by or "" for version in self._versions})
        return min(each.started for each in self._versions), max(each.ended or now() for each in rejections) + _SLACK
