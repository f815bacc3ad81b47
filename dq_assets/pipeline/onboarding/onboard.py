"""`dq onboard`: a table's file from its data, or from the query that builds it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any

from dq_assets.checks.types.keys import PrimaryKey, Unique
from dq_assets.drift.monitors import Role
from dq_assets.engines.duck import Engine
from dq_assets.errors import DqError
from dq_assets.pipeline.following.profile import Profile
from dq_assets.pipeline.onboarding.files import write_tables
from dq_assets.pipeline.onboarding.sample import Sample, sample_of
from dq_assets.pipeline.onboarding.suggesting import Suggester
from dq_assets.pipeline.project import Project
from dq_assets.pipeline.published import Published
from dq_assets.project.calendar import WEEKDAYS
from dq_assets.project.table import days_between
from dq_assets.project.writing import table_text
from dq_assets.project.yaml_file import read_text
from dq_assets.sql import trees, types, user_sql
from dq_assets.sql.relation import Relation

_PERSONAL = re.compile(
    r"(?i)e.?mail|phone|passw|token|secret|ssn|iban|card.?n|birth|salary|(?:first|last|full|sur).?name"
)


def onboard(
    project: Project, data: str, name: str, date_column: str | None, settings: dict[str, Any], top: str | None = None
) -> Path:
    path = project.folder.new_table_file(name)
    if name.lower() in project.tables or path.exists():
        raise DqError("This table is there already, and is never overwritten. Choose another name.", path)
    if data.lower().endswith(".sql") or re.match(r"(?i)\s*(?:select|with|from)\s", data):
        return _of_query(project, read_text(Path(data)) if data.lower().endswith(".sql") else data, path, date_column)
    with project.engine() as engine:
        sample = sample_of(engine, data, project.folder.root, settings, date_column)
        personal = [each for each in sample.schema if _PERSONAL.search(each)]
        profile, hidden = Profile(), {each.lower() for each in personal}
        profile.learn(engine, sample.rows, sorted(sample.sizes), list(sample.schema), hidden)
        roles = profile.roles(sample.schema, list(sample.schema), hidden)
        checks = Suggester(engine, sample, roles, _parents(project, engine)).suggestions()
        dimensions = _dimensions(engine, sample, roles)
    keys: dict[str, Any] = {"load": sample.source}
    notes = {"": f"Suggested from {sample.rows.size:,} rows. Each check was replayed on them."}
    if "null_values" in sample.source and "null_values" not in settings:
        notes["load"] = "Columns of numbers or dates use these words for a missing value."
    if sample.column:
        keys["partition"], notes["partition"] = _partition(sample)
    keys["columns"] = {
        each: "text" if type_ == types.BLANK else _spelled(type_) for each, type_ in sample.schema.items()
    }
    if empty := [each for each in sample.schema if each not in roles]:
        notes["columns"] = f"Always empty so far, so check their types: {', '.join(empty[:20])}."
    if personal:
        keys["sensitive"], notes["sensitive"] = personal, "By their names, these hold personal data or secrets."
    keys["drift"] = {**({"dimensions": dimensions} if dimensions else {}), **({"top": top} if top else {})}
    notes["drift"] = (
        f"Follows every column{', overall and by segment' * bool(dimensions)}. Add `holidays: US`, or your own."
    )
    return write_tables(project, {path: table_text(keys, checks, notes)})


def _spelled(type_: str) -> str:
    stored = types.storable(type_)
    return stored if '"' in stored else stored.lower()


def _partition(sample: Sample) -> tuple[dict[str, Any], str]:
    first, last = min(sample.sizes), max(sample.sizes)
    span, filled = (Counter(day.weekday() for day in days) for days in (days_between(first, last), sample.sizes))
    open_ = [name for at, name in enumerate(WEEKDAYS) if span[at] < 3 or filled[at] > span[at] / 5]
    keys = {"column": sample.column, "start": first, **({"days": open_} if 0 < len(open_) < 7 else {})}
    why = f"There are rows on {len(sample.sizes):,} days from {first} to {last}."
    if sample.strays:
        keys["outside"], why = "quarantine", f"{why} {sample.strays:,} rows have no date, or one far from these."
    return keys, why


def _dimensions(engine: Engine, sample: Sample, roles: Mapping[str, Role]) -> list[str]:
    """Up to two categories, those in which most rows fall in segments that are large enough to judge."""
    days, scores = len(sample.sizes), {}
    for name in (each for each, role in roles.items() if role in ("category", "code")):
        query = sample.rows.select(trees.template("COUNT(*)")).group_by(trees.column(name), copy=False)
        sizes = [size for (size,) in engine.rows(query.limit(101, copy=False))]
        large = [size for size in sizes if size >= 30 * days]
        if 1 < len(sizes) <= 100 and sum(large) >= 0.7 * sum(sizes):
            scores[name] = sum(large) / sum(sizes), median(sizes)
    return sorted(scores, key=scores.__getitem__, reverse=True)[:2]


def _parents(project: Project, engine: Engine) -> dict[str, tuple[Relation, Sequence[str]]]:
    """The published tables that have a key of one column: a checked one or, for want of that, their first."""
    found = {}
    for table in list(project.tables.values())[:200]:
        keys = [
            each.column for each in table.checks if isinstance(each, Unique | PrimaryKey) and len(each.columns) == 1
        ]
        if keys or not table.partition:
            with suppress(DqError):
                rows = Published(project, engine, table).rows()
                found[table.name] = rows, [rows.schema.name(each) for each in keys or list(rows.schema)[:1]]
    return dict(found)


def _of_query(project: Project, text: str, path: Path, date_column: str | None) -> Path:
    inputs = [project.table(name) for name in user_sql.tables(user_sql.query(text, user_sql.ANY_DAY))]
    keys: dict[str, Any] = {"sql": path.with_suffix(".sql").name}
    if daily := [each.partition for each in inputs if each.partition]:
        calendar = {"days": daily[0].days} if len(daily[0].days) < 7 else {}
        keys["partition"] = {"column": date_column or "day", "start": max(each.start for each in daily), **calendar}
        keys["partition"] |= {"end": min(ends)} if (ends := [each.end for each in daily if each.end]) else {}
    notes = {"partition": "The query sees one day at a time. If it returns no such column, the day is filled in."}
    files = {
        path.with_suffix(".sql"): text.strip() + "\n",
        path: table_text(keys, [({"type": "size"}, "It has rows.")], notes),
    }
    return write_tables(project, files)
