"""`dq run --dry-run`: builds and audits past partitions, and tells how they would differ from what is published."""

from collections.abc import Iterator
from typing import Any

from dq_assets.ledger.records import Attempt, PartitionRecord, Run
from dq_assets.project.project import Project
from dq_assets.project.selection import Selection
from dq_assets.results import plain
from dq_assets.runs.batch import Batch
from dq_assets.sources.registry import open_source

_DEFAULT_PARTITIONS = 14
_COMPARED = ("light", "light_before", "rows_before", "added", "dropped", "retyped", "differs")


class DryRun:
    """How a partition would end, beside how it is."""

    def __init__(self, before: PartitionRecord | None, would: Attempt) -> None:
        latest, published = (before.latest, before.published) if before else (None, None)
        self.would, self.light = would, would.light or would.outcome
        self.light_before = (latest.light or latest.outcome) if latest else None
        self.findings_before = latest.findings if latest else ()
        self.rows_before = published.rows if published else None
        old, new = (dict(published.schema), dict(would.schema)) if published and would.schema else ({}, {})
        self.added = [name for name in new if name not in old]
        self.dropped = [name for name in old if name not in new]
        self.retyped = [name for name in new if name in old and old[name] != new[name]]
        findings_differ = set(would.findings) != set(self.findings_before)
        rows_differ = would.outcome == "published" and would.rows != self.rows_before
        self.differs = self.light != self.light_before or findings_differ or rows_differ or old != new

    def to_dict(self) -> dict[str, Any]:
        would, compared = self.would, {name: getattr(self, name) for name in _COMPARED}
        outcome = {"rows": would.rows, "published": False, "failed_checks": would.findings, "reason": would.message}
        return dict(plain({"table": would.table, "partition": would.partition_key, **compared, **outcome}))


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
