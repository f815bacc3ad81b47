"""`dq onboard`: a table's file from its data, or from the query that builds it."""

import os
import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from dq_assets.checks.types.keys import PrimaryKey, Unique
from dq_assets.checks.wording import listing
from dq_assets.config.yaml_reader import read_text
from dq_assets.config.yaml_writer import table_text
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.onboarding.sample.personal import personal_paths
from dq_assets.onboarding.sample.read import Sample, sample_of
from dq_assets.onboarding.suggest import contracts, history, profiling
from dq_assets.onboarding.suggest.checks import Parents, Suggester
from dq_assets.onboarding.suggest.partitioning import partitioned
from dq_assets.onboarding.suggest.proposal import Proposal
from dq_assets.onboarding.table_files import on_trial, type_text, write_tables
from dq_assets.operations.dry_run import dry_run
from dq_assets.partitions import PartitionKey
from dq_assets.privacy import Sensitive
from dq_assets.project.project import Project
from dq_assets.project.selection import Selection
from dq_assets.project.table import Table
from dq_assets.runs.published import PublishedTable
from dq_assets.sql import paths, user_sql

_TRIED_EMPTY = 40  # Days with no rows are all evaluated alike, so no more of them are run.


def onboard(
    project: Project,
    data: str,
    name: str,
    date_column: str | None,
    settings: dict[str, Any],
    top: str | None = None,
    on_progress: history.Progress = lambda days: None,
) -> Path:
    path = project.folder.new_table_file(name)
    if name.lower() in project.tables or path.exists():
        raise DqError("This table is there already, and is never overwritten. Choose another name.", path)
    if data.lower().endswith(".sql") or re.match(r"(?i)\s*(?:select|with|from)\s", data):
        text = read_text(Path(data)) if data.lower().endswith(".sql") else data
        return _from_query(project, text, path, date_column)
    with project.engine() as engine:
        sample = sample_of(engine, data, settings, date_column)
        proposal = _proposal(project, engine, sample, top)
    keys: list[PartitionKey] = [None]
    if sample.column:
        proposal, empty = partitioned(proposal, sample)
        untried = set(empty[_TRIED_EMPTY:])
        keys = [day for day in sample.delivered if day not in untried]
    proposal = history.never_red(project, proposal, keys, on_progress)
    source, root = dict(sample.source), project.folder.root
    if Path(source["path"]).is_relative_to(root.parent):  # The data is in the project or beside it.
        source["path"] = os.path.relpath(source["path"], root)
    write_tables(project, {path: proposal.with_key("load", source, sample.source_note).text()})
    return path


def _proposal(project: Project, engine: Engine, sample: Sample, top: str | None) -> Proposal:
    personal = personal_paths(sample.schema)
    sensitive = Sensitive.marked(personal, sample.schema)
    of_rows, *lists = profiling.profiled(engine, sample.rows, sorted(sample.sizes), sensitive)
    checks = Suggester(engine, sample, of_rows, _parents(project, engine, sample)).of_rows()
    checks += [check for items in lists for check in Suggester(engine, sample, items, {}).of_items()]
    # The keys of a JSON object become its fields, and those of a sensitive one can be values.
    keyed = {path.column for path in map(partial(paths.resolve, sample.schema), personal) if "STRUCT(" in path.type}
    inferred = {name: type_text(type_) for name, type_ in sample.schema.items() if name not in keyed}
    proposal = Proposal({"load": sample.source}, {"": f"Suggested from {sample.rows.size:,} rows."}, checks, inferred)
    empty = listing([name for name in sample.schema if name not in of_rows.roles], contracts.MOST_NAMED)
    note = f"Empty in all those rows, so check the types: {empty}." if empty else ""
    proposal = proposal.with_key("columns", inferred, note)
    if keyed:
        proposal = proposal.with_key("columns", None, "There is no `columns:`, as it would name sensitive fields.")
    proposal = contracts.for_days(proposal, sample.daily_columns)
    if personal:
        proposal = proposal.with_key("sensitive", personal, "Their names suggest personal data or secrets.")
    dimensions = profiling.dimensions(engine, of_rows, len(sample.sizes))
    drift = {key: value for key, value in (("dimensions", dimensions), ("top", top)) if value}
    monitored = ("most used columns" if top else "columns") + (", overall and by segment" if dimensions else "")
    return proposal.with_key("drift", drift, f"Monitors the {monitored}. Add `holidays: US`, or your own.")


def _parents(project: Project, engine: Engine, sample: Sample) -> Parents:
    """The published tables that have a key of one column: a checked one or, for want of that, their first."""
    parents = {}
    for table in list(project.tables.values())[:200]:
        unique = [check for check in table.checks if isinstance(check, Unique | PrimaryKey)]
        keys = [check.column for check in unique if len(check.columns) == 1]
        if keys or not table.partition:
            with suppress(DqError):
                published = PublishedTable(project, engine, table)
                # A daily table that a check names gates each day by its own.
                if not table.partition or set(sample.sizes) <= set(published.readable()):
                    rows = published.rows()
                    names = [rows.schema.name(key) for key in keys or list(rows.schema)[:1] if key in rows.schema]
                    parents[table.name] = rows, names
    return parents


def _from_query(project: Project, text: str, path: Path, date_column: str | None) -> Path:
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
    tried = [result.would for result in dry_run(project, selection)]
    history.refuse_red(tried)
    return [attempt.rows or 0 for attempt in tried if attempt.outcome == "published"]
