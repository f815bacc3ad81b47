"""`dq run --dry-run`: builds and audits past partitions, and tells how they would differ from what is published."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dq_assets.ledger.records import Attempt, PartitionRecord, Run
from dq_assets.project.project import Project
from dq_assets.project.selection import Selection
from dq_assets.results import plain
from dq_assets.runs.batch import Batch
from dq_assets.sources.registry import open_source

_DEFAULT_PARTITIONS = 14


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
        compared = {
            name: getattr(self, name)
            for name in ("light", "light_before", "rows_before", "added", "dropped", "retyped", "differs")
        }
        would = self.would
        fields: dict[str, Any] = plain(
            {
                "table": would.table,
                "partition": would.partition_key,
                **compared,
                "rows": would.rows,
                "published": False,
                "failed_checks": would.findings,
                "reason": would.message,
            }
        )
        return fields


def dry_run(project: Project, selection: Selection) -> Iterator[DryRun]:
    """Each table reads its inputs as they are published, not as they would be."""
    with project.engine() as local:
        for table in selection.tables:
            partitions, engine = project.attempts.partitions(table.name), local.named(table.engine)
            tried = [key for key, partition in partitions.items() if partition.latest.light and table.covers(key)]
            keys = selection.keys(table) if selection.first else (tried or table.scheme.keys())[-_DEFAULT_PARTITIONS:]
            pending = [table.new_attempt(key, Run()) for key in keys]
            with engine.scope():
                source = open_source(engine, table.source, keys) if table.source else None
                while pending:
                    ended = Batch(project, engine, table, source, pending).dry_run()
                    del pending[: len(ended)]
                    yield from (DryRun(partitions.get(attempt.partition_key), attempt) for attempt in ended)
