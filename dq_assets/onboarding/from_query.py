"""A built table's files from its query."""

from pathlib import Path
from typing import Any

from dq_assets.config.yaml_writer import table_text
from dq_assets.onboarding.suggest.history import refuse_red
from dq_assets.onboarding.table_files import on_trial
from dq_assets.operations.dry_run import dry_run
from dq_assets.project.project import Project
from dq_assets.project.selection import Selection
from dq_assets.project.table import Table
from dq_assets.sql import user_sql


def onboard_query(project: Project, text: str, path: Path, date_column: str | None) -> Path:
    inputs = [project.table(name) for name in user_sql.tables(user_sql.query(text, user_sql.ANY_DAY))]
    keys: dict[str, Any] = {"sql": path.with_suffix(".sql").name}
    if daily := [table.partition for table in inputs if table.partition]:
        calendar = {"days": daily[0].days} if len(daily[0].days) < 7 else {}
        keys["partition"] = {"column": date_column or "day", "start": max(given.start for given in daily), **calendar}
        if ends := [given.end for given in daily if given.end]:
            keys["partition"]["end"] = min(ends)
    notes = {"partition": "The query sees one day at a time. If it returns no such column, the day is filled in."}
    files = {path.with_suffix(".sql"): text.strip() + "\n", path: table_text(keys, [], notes)}
    with on_trial(project, files) as written:
        sizes = _sizes(written, written.table(written.folder.name_of(path)), inputs)
        if sizes and all(sizes):
            size = {"type": "size"}, "It had rows whenever it was tried on what its inputs have published."
        else:
            why = "It had none at times" if sizes else "Its inputs have published nothing to try it on"
            note = f"Warns if the query returns no rows. {why}, so it does not block."
            size = {"type": "size", "severity": "warn"}, note
        path.write_text(table_text(keys, [size], notes), encoding="utf-8")
    return path


def _sizes(project: Project, table: Table, inputs: list[Table]) -> list[int]:
    """The rows that it builds on each day that its inputs have published."""
    days = []
    for upstream in inputs:
        published = [key for key, state in project.attempts.partitions(upstream.name).items() if state.published]
        if not published:
            return []
        days += [key for key in published if key]
    selection = Selection([table], min(days, default=None), max(days, default=None))
    tried = [dry_run.would for dry_run in dry_run(project, selection)]
    refuse_red(tried)
    return [attempt.rows or 0 for attempt in tried if attempt.outcome == "published"]
