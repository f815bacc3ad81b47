"""`dq onboard`: a table's file from its data, or from the query that builds it."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from dq_assets.checks.types.keys import PrimaryKey, Unique
from dq_assets.config.yaml_reader import read_text
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.onboarding.from_query import onboard_query
from dq_assets.onboarding.sample.personal import personal_paths
from dq_assets.onboarding.sample.read import Sample, sample_of
from dq_assets.onboarding.suggest import contracts, history, profiling
from dq_assets.onboarding.suggest.checks import Suggester
from dq_assets.onboarding.suggest.partitioning import Calendar, calendar_of
from dq_assets.onboarding.suggest.proposal import Proposal
from dq_assets.onboarding.table_files import write_tables
from dq_assets.privacy import Sensitive
from dq_assets.project.project import Project
from dq_assets.runs.published import PublishedTable
from dq_assets.sql import paths
from dq_assets.sql.relation import Relation

_TRIED_EMPTY = 40  # Days with no rows are all judged alike, so no more of them are run.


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
        return onboard_query(project, text, path, date_column)
    with project.engine() as engine:
        sample = sample_of(engine, data, settings, date_column)
        calendar = calendar_of(sample) if sample.column else None
        proposal = _proposal(project, engine, sample, calendar, top)
    untried = set(calendar.empty[_TRIED_EMPTY:] if calendar else ())
    days = [day for day in sample.delivered if day not in untried] if calendar else [None]
    proposal = history.never_red(project, proposal, days, on_progress)
    source = {**sample.source, "path": _from_project(sample.source["path"], project.folder.root)}
    write_tables(project, {path: proposal.with_key("load", source, sample.source_note).text()})
    return path


def _from_project(path: str, root: Path) -> str:
    """Relative, if the data lies in the project or beside it."""
    return os.path.relpath(path, root) if Path(path).is_relative_to(root.parent) else path


def _proposal(project: Project, engine: Engine, sample: Sample, calendar: Calendar | None, top: str | None) -> Proposal:
    personal = personal_paths(sample.schema)
    own, *lists = profiling.profiled(engine, sample, Sensitive.marked(personal, sample.schema))
    checks = Suggester(engine, sample, own, _parents(project, engine, sample)).of_rows()
    checks += [check for items in lists for check in Suggester(engine, sample, items, {}).of_items()]
    # The keys of a JSON object become its fields, and those of a sensitive one can be values.
    keyed = {path.column for path in map(partial(paths.resolve, sample.schema), personal) if "STRUCT(" in path.type}
    inferred = {name: contracts.spelled(type_) for name, type_ in sample.schema.items() if name not in keyed}
    proposal = Proposal({"load": sample.source}, {"": f"Suggested from {sample.rows.size:,} rows."}, checks, inferred)
    empty = contracts.listing([name for name in sample.schema if name not in own.roles])
    proposal = proposal.with_key(
        "columns", inferred, empty and f"Empty in all those rows, so check the types: {empty}."
    )
    if keyed:
        proposal = proposal.with_key("columns", None, "There is no `columns:`, as it would name sensitive fields.")
    proposal = contracts.for_days(proposal, sample.daily_columns)
    if personal:
        proposal = proposal.with_key("sensitive", personal, "Their names suggest personal data or secrets.")
    dimensions = profiling.dimensions(engine, own, len(sample.sizes))
    drift = {key: value for key, value in (("dimensions", dimensions), ("top", top)) if value}
    followed = f"Follows the {'most used ' * bool(top)}columns{', overall and by segment' * bool(dimensions)}."
    proposal = proposal.with_key("drift", drift, f"{followed} Add `holidays: US`, or your own.")
    return _with_calendar(proposal, sample, calendar) if calendar else proposal


def _with_calendar(proposal: Proposal, sample: Sample, calendar: Calendar) -> Proposal:
    """`size` would make a day with no rows red."""
    proposal = proposal.with_key("partition", calendar.keys, calendar.note)
    by_file = "{date" in sample.source["path"]
    if not calendar.often_empty:
        return proposal if by_file or not calendar.empty else proposal.with_waiver(["size"], calendar.empty, "No rows.")
    (size, evidence), *others = proposal.checks
    evidence += f" It only warns, as {len(calendar.empty):,} days had none."
    if by_file:
        proposal = proposal.with_key("allow_empty", True, "Many days' files have no rows.")
    else:
        evidence += " Such a day is missing; `allow_empty: true` would publish it, even before its rows have come."
    return replace(proposal, checks=[({**size, "severity": "warn"}, evidence), *others])


def _parents(project: Project, engine: Engine, sample: Sample) -> dict[str, tuple[Relation, Sequence[str]]]:
    """The published tables that have a key of one column: a checked one or, for want of that, their first."""
    parents = {}
    for table in list(project.tables.values())[:200]:
        keys = [
            check.column for check in table.checks if isinstance(check, Unique | PrimaryKey) and len(check.columns) == 1
        ]
        if keys or not table.partition:
            with suppress(DqError):
                published = PublishedTable(project, engine, table)
                # A daily table that a check names gates each day by its own.
                if not table.partition or set(sample.sizes) <= set(published.readable()):
                    rows = published.rows()
                    names = [rows.schema.name(key) for key in keys or list(rows.schema)[:1] if key in rows.schema]
                    parents[table.name] = rows, names
    return dict(parents)
