"""`dq run --dry-run`: builds and audits past days, and tells how they would differ from what is published."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dq_assets.ledger.records import Attempt, PartitionRecord, Run
from dq_assets.project.project import Project
from dq_assets.project.selection import Selection
from dq_assets.results import plain
from dq_assets.runs.batch import Batch
from dq_assets.sources.database_source import origin_of

_DEFAULT_DAYS, _BATCH_DAYS = 14, 100


@dataclass(frozen=True)
class DryRun:
    before: PartitionRecord | None
    would: Attempt

    @property
    def light(self) -> str:
        return self.would.light or self.would.outcome

    @property
    def light_before(self) -> str | None:
        return (self.before.latest.light or self.before.latest.outcome) if self.before else None

    @property
    def rows_before(self) -> int | None:
        return self.before.published.rows if self.before and self.before.published else None

    @property
    def _schemas(self) -> tuple[dict[str, str], dict[str, str]]:
        published = self.before and self.before.published
        return (dict(published.schema), dict(self.would.schema)) if published and self.would.schema else ({}, {})

    @property
    def added(self) -> list[str]:
        old, new = self._schemas
        return [name for name in new if name not in old]

    @property
    def dropped(self) -> list[str]:
        old, new = self._schemas
        return [name for name in old if name not in new]

    @property
    def retyped(self) -> list[str]:
        old, new = self._schemas
        return [name for name in new if old.get(name, new[name]) != new[name]]

    @property
    def differs(self) -> bool:
        findings = set(self.would.findings) != set(self.before.latest.findings if self.before else ())
        rows = self.would.outcome == "published" and self.would.rows != self.rows_before
        return self.light != self.light_before or findings or rows or bool(self.added or self.dropped or self.retyped)

    def to_dict(self) -> dict[str, Any]:
        own = {
            name: getattr(self, name)
            for name in ("light", "light_before", "rows_before", "added", "dropped", "retyped", "differs")
        }
        would = self.would
        found: dict[str, Any] = plain(
            {
                "table": would.table,
                "partition": would.partition_key,
                **own,
                "rows": would.rows,
                "published": False,
                "failed_checks": would.findings,
                "reason": would.message,
            }
        )
        return found


def rehearse(project: Project, selection: Selection) -> Iterator[DryRun]:
    """Each table reads its inputs as they are published, not as they would be."""
    with project.engine() as local:
        for table in selection.tables:
            known, engine = project.attempts.partitions(table.name), local.named(table.engine)
            tried = [day for day, each in known.items() if each.latest.light and table.covers(day)]
            days = selection.named_days(table) if selection.first else list(tried or table.days())[-_DEFAULT_DAYS:]
            pending = [table.new_attempt(day, Run()) for day in days]
            with engine.scope():
                origin = origin_of(engine, table, project.folder.root, days) if table.file.source else None
                while pending:
                    done = Batch(project, engine, table, origin, pending[:_BATCH_DAYS]).rehearse()
                    del pending[: len(done)]
                    yield from (DryRun(known.get(each.partition_key), each) for each in done)
