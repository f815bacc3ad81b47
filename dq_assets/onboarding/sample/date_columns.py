"""Finds the column that says which day a row belongs to."""

import re

from dq_assets.config.source import ReadOptions
from dq_assets.drift.measure.plan import DATE
from dq_assets.drift.replay import main_run
from dq_assets.engines.engine import Engine
from dq_assets.metrics.metric import Count
from dq_assets.metrics.portions import portions
from dq_assets.onboarding.sample.personal import personal_paths
from dq_assets.partitions import days_apart
from dq_assets.sources.conversion.partition_column import day_of
from dq_assets.sql import paths, trees, types
from dq_assets.sql.relation import Relation

# For a name that suggests when a row's event happened, and for one that suggests another of its dates.
_POINTS = ((r"date|day|creat|order|event|time|^d[st]$|^ts$", 2), (r"updat|modif|expir|due|end|ship", -3))
_ISO_SHARE = r"AVG(CAST(REGEXP_MATCHES(:x, '^\d{4}-\d\d-\d\d($|[T ])') AS INT))"
_LOOKED_AT = 10_000  # Rows.
_AGREEING = 0.95  # The share of rows whose date must be their file's.


def agreeing_column(engine: Engine, rows: Relation, options: ReadOptions, only: str | None = None) -> str | None:
    """A date that is nearly always the day of the row's file."""
    shares = {}
    for name in [only] if only else _date_paths(engine, rows):
        day = day_of(engine, rows, name, engine.timezone, options)
        same = trees.template("AVG(IF(:a = :b, 1, 0))", a=day, b=trees.column(DATE))
        [(shares[name],)] = engine.rows(rows.select(same))
    best = max(shares, key=lambda name: shares[name] or 0, default=None)
    return best if best and (shares[best] or 0) > _AGREEING else None


def event_column(engine: Engine, rows: Relation, options: ReadOptions) -> str | None:
    """A date that nearly every row has, and that has several rows on most days of its span."""
    scores: dict[str, tuple[float, bool]] = {}
    for name in _date_paths(engine, rows):
        day = day_of(engine, rows, name, engine.timezone, options)
        counted = dict(engine.rows(rows.select(day, Count().sql()).group_by("1", copy=False)))
        days, total = main_run(counted), sum(counted.values())
        is_dense = len(days) > 1 and len(days) >= 0.5 * days_apart(days[0], days[-1]) and total >= 2 * len(days)
        if is_dense and counted.get(None, 0) <= 0.05 * total:
            by_name = sum(points for words, points in _POINTS if re.search(words, name, re.I))
            scores[name] = by_name - 1 if None in counted else by_name, rows.schema.get(name) == "DATE"
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best and scores[best][0] > -3 else None


def _date_paths(engine: Engine, rows: Relation) -> list[str]:
    """Dates and timestamps outside lists. Inside a JSON object they are text, as are those with a few bad values."""
    leaves = [path for path in paths.leaves(rows.schema) if not path.lists and path.name != DATE]
    # A partition's day is shown everywhere, so it cannot be a sensitive value.
    personal = tuple(f"{name}." for name in personal_paths(rows.schema))
    leaves = [path for path in leaves if not f"{path.name}.".startswith(personal)]
    dates = {path.name for path in leaves if types.kind(path.type) in types.TIMES}
    first = Relation.of(rows.select().limit(_LOOKED_AT, copy=False), rows.schema)
    shares = {path.name: trees.template(_ISO_SHARE, x=path.sql()) for path in leaves if path.type == types.TEXT}
    for part in portions(shares) if shares else ():
        [measured] = engine.rows(first.select(*part.values()))
        dates |= {name for name, share in zip(part, measured, strict=True) if (share or 0) > _AGREEING}
    return [path.name for path in leaves if path.name in dates]
