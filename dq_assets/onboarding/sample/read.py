"""The data to onboard: how it is read, and which day each row belongs to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from dq_assets import clock
from dq_assets.config.model import parse
from dq_assets.config.source import ReadOptions
from dq_assets.drift.measure.plan import DATE
from dq_assets.drift.replay import main_run
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.metrics.metric import Count
from dq_assets.metrics.segments import grouped
from dq_assets.onboarding.sample import daily_files
from dq_assets.onboarding.sample.daily_files import DailyFiles
from dq_assets.onboarding.sample.date_columns import agreeing_column, event_column
from dq_assets.onboarding.sample.settings import null_words, style_settings
from dq_assets.partitions import days_between
from dq_assets.sources.conversion.convert import convert_into
from dq_assets.sources.conversion.partition_column import day_of
from dq_assets.sources.conversion.union import lined_up
from dq_assets.sources.expected import Expected
from dq_assets.sources.locate import locate
from dq_assets.sources.reader import read, reading
from dq_assets.sources.standalone import open_data
from dq_assets.sql import paths, trees
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import Schema
from dq_assets.storage import is_remote


@dataclass(frozen=True)
class Sample:
    source: dict[str, Any]  # The keys of `load:`, with a path that is absolute or a URL.
    source_note: str
    schema: Schema
    rows: Relation  # With `DATE`, which is the same for all rows if there are no days.
    sizes: Mapping[date, int]  # Of the days that have rows.
    column: str | None  # The partition column.
    delivered: Sequence[date]  # The days that the source has reached: with rows, with an empty file, or passed over.
    strays: int  # Rows with no date, or another than their file's.
    early: int  # Rows dated long before the first day.
    daily_columns: Sequence[Schema]  # Of each day's files, where days have such.

    @property
    def is_by_file(self) -> bool:
        return "{date" in self.source["path"]


@dataclass(frozen=True)
class _Loaded:
    rows: Relation
    settings: dict[str, Any]
    files: DailyFiles | None = None
    daily_columns: Sequence[Schema] = ()
    note: str = ""
    column: str | None = None

    @property
    def options(self) -> ReadOptions:
        return parse(ReadOptions, self.settings, "--set")


def sample_of(engine: Engine, data: str, settings: dict[str, Any], date_column: str | None) -> Sample:
    loaded = _with_days(engine, data, settings, date_column)
    rows, column, files = loaded.rows, loaded.column, loaded.files
    schema = Schema((name, type_) for name, type_ in rows.schema.items() if name != DATE)
    today = clock.today(engine.timezone)
    row_day = day_of(engine, rows, column, engine.timezone, loaded.options) if column else trees.literal(today)
    rows = rows if files else rows.with_columns({DATE: (row_day, "DATE")})
    counted = dict(engine.rows(grouped(rows, [[DATE]], [Count().sql()])))
    if not (run := main_run(counted)):
        raise DqError(f"No row has a date in `{column}`." if counted else "There are no rows to learn from.", data)
    # A day that is not over is no measure of a whole one.
    later = sorted(day for day in counted if day and day >= run[0])
    days = [day for day in later if day < today] or later
    sizes = {day: counted[day] for day in days}
    reached = [day for day in files.days if day >= run[0]] if files else days_between(run[0], min(later[-1], today))
    strays = counted.get(None, 0)
    if files and column:
        differs = trees.template(":a IS DISTINCT FROM :day", a=row_day, day=trees.column(DATE))
        [(strays,)] = engine.rows(rows.select(trees.count_if(differs)))
    elif files:
        column = date_column or next(name for name in ("day", "file_date", "dq_file_date") if name not in schema)
    within = trees.template(":x BETWEEN :first AND :last", x=trees.column(DATE), first=days[0], last=days[-1])
    path = files.path if files else data
    if not is_remote(locate(data, Path(), options=engine.storage_options).root):
        path = str(Path(path).expanduser().resolve())
    return Sample(
        {"path": path, **loaded.settings},
        loaded.note,
        schema,
        replace(rows.where(within), size=sum(sizes.values())),
        sizes,
        column,
        [day for day in reached if day < today],
        strays,
        sum(size for day, size in counted.items() if day and day < run[0]),
        loaded.daily_columns,
    )


def _with_days(engine: Engine, data: str, settings: dict[str, Any], date_column: str | None) -> _Loaded:
    """The rows, by their files' days if those are certain, and with the column that gives their day, if one does."""
    is_given = "{date" in data
    if is_given:
        ways = [daily_files.by_path(data, engine.storage_options)]
    else:
        ways = daily_files.by_names(locate(data, Path(), options=engine.storage_options))
    agreeing = []
    for files in (files for files in ways if not files.unread):
        by_files = _read(engine, data, settings, files)
        named = _name_in(by_files.rows, date_column)
        column = agreeing_column(engine, by_files.rows, by_files.options, named) if named or not date_column else None
        if is_given or (len(ways) == 1 and (column or not named)):
            return replace(by_files, column=named or column)
        if column:
            agreeing.append(replace(by_files, column=column))
    if len(agreeing) == 1:
        return agreeing[0]
    whole = _read(engine, data, settings, None)
    if date_column and (_name_in(whole.rows, date_column) or not ways):
        return replace(whole, column=paths.resolve(whole.rows.schema, date_column).name)
    if len(ways) > 1:
        choices = " or ".join(f"'{files.path}' (from {min(files.days)} to {max(files.days)})" for files in ways)
        raise DqError(f"The files' names leave the day open. In place of this path, give {choices}.", data)
    column = event_column(engine, whole.rows, whole.options)
    if ways and not column:
        raise DqError(
            f"Most files have a day in their names, but {ways[0].unread[0]} has none, or writes it otherwise. "
            f"To read only those {sum(len(day.files) for day in ways[0].days.values()):,}, give '{ways[0].path}'.",
            data,
        )
    return replace(whole, column=column)


def _name_in(rows: Relation, column: str | None) -> str | None:
    return path.name if column and (path := paths.find(rows.schema, column)) else None


def _read(engine: Engine, data: str, settings: dict[str, Any], files: DailyFiles | None) -> _Loaded:
    as_given = _read_with(engine, data, settings, files)
    if "null_values" in settings:
        return as_given
    words, note = null_words(engine, as_given.rows)
    final = _read_with(engine, data, {**settings, "null_values": words}, files) if words else as_given
    return replace(final, note=note)


def _read_with(engine: Engine, data: str, settings: dict[str, Any], files: DailyFiles | None) -> _Loaded:
    options, parts = parse(ReadOptions, settings, "--set"), []
    if not files:
        return _Loaded(open_data(engine, data, options, Schema()).relation, settings)
    for day, listing in files.days.items():
        engine.register_filesystem(listing.root)
        with reading(listing):
            if raw := read(engine, listing, options, engine.scratch):
                parts.append(replace(raw, relation=raw.relation.with_columns({DATE: (trees.literal(day), "DATE")})))
    if not parts:
        raise DqError("The files are empty.", files.path)
    with reading(replace(listing, path=files.path)):
        whole = lined_up(engine, parts)
        kept = replace(whole, relation=engine.persist(whole.relation))
        rows, notes = convert_into(engine, kept, Expected(), options, engine.persist)
        inferred = style_settings(engine, kept.relation, notes.styles)
    return _Loaded(rows, {**inferred, **settings}, files, [part.relation.schema for part in parts])
