"""The data to onboard: how it is read, and which day each row belongs to."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from dq_assets.engines.duck import Engine
from dq_assets.errors import DqError
from dq_assets.metrics.metric import Count
from dq_assets.metrics.portions import portions
from dq_assets.metrics.segments import grouped
from dq_assets.pipeline.auditing.outside import open_data
from dq_assets.pipeline.following.plan import DATE
from dq_assets.pipeline.following.replay import main_run
from dq_assets.places import is_remote
from dq_assets.project.model import parse
from dq_assets.project.source import ReadOptions
from dq_assets.sources.conversion import Wanted, convert_into
from dq_assets.sources.days import day_of
from dq_assets.sources.locate import Located, locate
from dq_assets.sources.reader import lined_up, read, reading
from dq_assets.sql import trees, types
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import Schema

_MISSING = ("NA", "N/A", "n/a", "NULL", "null", "None", "\\N", "#N/A")
_IN_NAME = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_/]?)(0[1-9]|1[0-2])\2(0[1-9]|[12]\d|3[01])(?!\d)")
_EVENT, _ATTRIBUTE = (
    re.compile(r"(?i)date|day|creat|order|event|time|^d[st]$|^ts$"),
    re.compile(r"(?i)birth|updat|modif|expir|due|end|ship"),
)


@dataclass(frozen=True)
class Sample:
    source: dict[str, Any]  # The keys of `load:`.
    schema: Schema
    rows: Relation  # With `DATE`, which is the same for all rows if there are no days.
    sizes: Mapping[date, int]  # Of the days that have rows.
    column: str | None  # The partition column.
    strays: int  # Rows that belong to none of those days.


def sample_of(engine: Engine, data: str, root: Path, settings: dict[str, Any], date_column: str | None) -> Sample:
    located = locate(data, Path(), options=engine.storage)
    pattern, file_days = _dated_files(located)
    options = parse(ReadOptions, settings, "--set")
    rows = _read(engine, data, located, file_days, options)
    if not options.null_values and (words := _missing_words(engine, rows)):
        settings = {**settings, "null_values": words}
        rows = _read(engine, data, located, file_days, options := parse(ReadOptions, settings))
    schema = Schema((name, type_) for name, type_ in rows.schema.items() if name != DATE)
    column = schema.name(date_column) if date_column else _partition_column(engine, rows, options)
    if pattern:
        column = column or next(name for name in ("day", "file_date", "dq_file_date") if name not in schema)
    else:
        day = day_of(engine, rows, column, engine.timezone, options) if column else trees.literal(date.today())
        rows = rows.with_columns({DATE: (day, "DATE")})
    counted = dict(engine.rows(grouped(rows, [[DATE]], [Count().sql()])))
    if not (days := main_run(counted)):
        raise DqError(
            "There are no rows to learn from." if not counted else f"No row has a date in `{column}`.", located.path
        )
    sizes, path = {day: counted[day] for day in days}, pattern or located.path
    if not is_remote(located.root):
        path = (
            os.path.relpath(path, root)
            if Path(path).resolve().is_relative_to(root.parent)
            else str(Path(path).resolve())
        )
    within = trees.template(":x BETWEEN :first AND :last", x=trees.column(DATE), first=days[0], last=days[-1])
    return Sample(
        {"path": path, **settings},
        schema,
        replace(rows.where(within), size=sum(sizes.values())),
        sizes,
        column,
        sum(counted.values()) - sum(sizes.values()),
    )


def _dated_files(located: Located) -> tuple[str | None, dict[Path, date]]:
    """The path with `{date}` in it, if the files' names differ by a day."""
    days, patterns = {}, set()
    for file in located.files if located.kind == "files" and len(located.files) > 1 else ():
        name = str(file).removeprefix(str(located.root))
        if not (found := _IN_NAME.search(name)) or "=" in name:
            return None, {}
        with suppress(ValueError):
            days[file] = date(int(found[1]), int(found[3]), int(found[4]))
        mark = "{date}" if found[2] == "-" else f"{{date:%Y{found[2]}%m{found[2]}%d}}"
        folder, slash, _ = name[found.end() :].partition("/")
        patterns.add(name[: found.start()] + mark + (folder if slash else name[found.end() :]).replace(found[0], mark))
    usable = len(patterns) == 1 and len(days) == len(located.files) and len(set(days.values())) > 1
    return (f"{located.root}{patterns.pop()}", days) if usable else (None, {})


def _read(
    engine: Engine, data: str, located: Located, file_days: Mapping[Path, date], options: ReadOptions
) -> Relation:
    if not file_days:
        return open_data(engine, data, options, Schema()).relation
    engine.reach(located.root)
    with reading(located):
        raws = {
            day: read(
                engine,
                replace(located, files=tuple(file for file in file_days if file_days[file] == day)),
                options,
                engine.scratch,
            )
            for day in set(file_days.values())
        }
        parts = [
            replace(raw, relation=raw.relation.with_columns({DATE: (trees.literal(day), "DATE")}))
            for day, raw in sorted(raws.items())
            if raw
        ]
        if not parts:
            raise DqError("The files are empty.", located.path)
        whole = lined_up(engine, parts)
        return convert_into(
            engine, replace(whole, relation=engine.keep(whole.relation)), Wanted(), options, engine.keep
        )[0]


def _missing_words(engine: Engine, rows: Relation) -> list[str]:
    """Words that are all that keeps some column from being numbers or dates. Elsewhere, NA may be Namibia."""
    fits = "(TRY_CAST(:x AS DOUBLE) IS NOT NULL OR TRY_CAST(:x AS DATE) IS NOT NULL)"
    others = f"IF(BOOL_OR({fits}), LIST(DISTINCT IF({fits}, NULL, LEFT(:x, 5))), [])"
    texts = [name for name, type_ in rows.schema.items() if type_ == types.TEXT]
    parts = portions({name: trees.template(others, x=trees.column(name)) for name in texts}) if texts else ()
    found = [set(words) - {None} for part in parts for words in engine.rows(rows.select(*part.values()))[0]]
    return sorted({word for words in found if words <= set(_MISSING) for word in words})


def _partition_column(engine: Engine, rows: Relation, options: ReadOptions) -> str | None:
    """A date that nearly every row has, and that has several rows on most days of its span."""
    scores: dict[str, tuple[float, bool]] = {}
    for name in (each for each, type_ in rows.schema.items() if types.kind(type_) in types.TIMES and each != DATE):
        day = day_of(engine, rows, name, engine.timezone, options)
        if DATE in rows.schema:  # The files say which day it is, so the column must agree.
            [(agreeing,)] = engine.rows(
                rows.select(trees.template("AVG(IF(:a = :b, 1, 0))", a=day, b=trees.column(DATE)))
            )
            scores |= {name: (agreeing, True)} if agreeing and agreeing > 0.95 else {}
            continue
        counted = dict(engine.rows(rows.select(day, Count().sql()).group_by("1", copy=False)))
        days, total = main_run(counted), sum(counted.values())
        if (
            len(days) > 1
            and counted.get(None, 0) <= 0.05 * total
            and len(days) >= 0.5 * (days[-1] - days[0]).days
            and total >= 2 * len(days)
        ):
            scores[name] = (
                2 * bool(_EVENT.search(name)) - 3 * bool(_ATTRIBUTE.search(name)) - (None in counted),
                rows.schema[name] == "DATE",
            )
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best and scores[best][0] > -3 else None
