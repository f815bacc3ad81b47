"""`dq compare`: two sets of rows side by side, measured with the drift monitors."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from dq_assets.config.drift import Drift
from dq_assets.config.model import Names, parse
from dq_assets.config.source import ReadOptions
from dq_assets.drift import descriptions
from dq_assets.drift.measure.measurer import Measurer
from dq_assets.drift.measure.plan import DATE, check_entries
from dq_assets.drift.measure.profile import Profile
from dq_assets.drift.monitors import MONITORS, ROW_COUNT
from dq_assets.drift.series import WHOLE, Series
from dq_assets.engines.engine import Engine
from dq_assets.engines.registry import open_engine
from dq_assets.errors import DqError
from dq_assets.metrics.metric import Count
from dq_assets.privacy import Sensitive, errors_without_values
from dq_assets.privacy.projection import merged
from dq_assets.project.project import Project
from dq_assets.runs.published import PublishedTable
from dq_assets.sources.conversion.union import combined
from dq_assets.sources.locate import format_of
from dq_assets.sources.standalone import open_data
from dq_assets.sql import paths, trees
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import Schema

NOTABLE = 0.2  # Cohen's "small" effect.
_SIDES = (date(2001, 1, 1), date(2001, 1, 2))  # The monitors work by day, so each side plays one.
_Side = Mapping[Series, tuple[float | None, float]]


class _Options(Drift, ReadOptions):
    sensitive: Names = ()


class _BothSides(Profile):
    def since(self, name: str, schema: Schema) -> date:
        return date.min


def compare(
    first: Any, second: Any, dimensions: Any = (), *, project: str | Path | None = None, **options: Any
) -> dict[str, Any]:
    """Ranks the columns and the segments that differ. A side is a path, a frame, a table or `table@day`."""
    drift = parse(_Options, {"dimensions": dimensions, **options}, "options")
    opened = Project(project) if any(map(_names_a_table, (first, second))) else None
    with opened.engine() if opened else open_engine() as engine:
        sides = [_rows(engine, opened, data, drift) for data in (first, second)]
        sensitive = merged([Sensitive.marked(drift.sensitive), *(marks for _, marks in sides)])
        check_entries(drift, sensitive)
        (left, _), (other, _) = sides
        if not (shared := [name for name in left.schema if name in other.schema]):
            raise DqError("The two have no column in common.")
        for name in drift.named_columns():
            paths.resolve(left.schema.within(other.schema), name)
        parts = [
            Relation.of(
                rows.select(*(trees.named(trees.column(name), name) for name in shared)),
                Schema((name, rows.schema[name]) for name in shared),
            ).with_columns({DATE: (trees.literal(day), "DATE")})
            for rows, day in zip((left, other), _SIDES, strict=True)
        ]
        rows = combined(engine, parts)
        both = rows.schema.within(parts[0].schema).within(parts[1].schema)
        [(size,)] = engine.rows(rows.select(Count().sql()))
        measurer = Measurer(engine, drift, lambda *_: rows, _BothSides(), sensitive=sensitive)
        with errors_without_values(sensitive):
            measured = measurer.measure(Relation(rows.source, both, size=size), _SIDES)
    a, b = ({Series(*row[1:5]): row[5:] for row in measured.iter_rows() if row[0] == day} for day in _SIDES)
    differences = sorted(
        filter(None, (_difference(series, a, b) for series in {**a, **b})), key=lambda item: -item["effect"]
    )
    only = [_only_in(side.schema, opposite.schema, sensitive) for side, opposite in ((left, other), (other, left))]
    return {
        "differs": bool(differences or any(only)),
        "rows": [int(side[Series(None, ROW_COUNT)][0] or 0) for side in (a, b)],
        "only_in_first": only[0],
        "only_in_second": only[1],
        "columns": _largest_by(differences, lambda item: item["column"]),
        "segments": _largest_by([item for item in differences if item["segment"]], lambda item: str(item["segment"])),
        "differences": differences[:1000],
    }


def _only_in(schema: Schema, other: Schema, sensitive: Sensitive) -> list[str]:
    def enter(path: paths.Path) -> bool:
        return bool(paths.find(other, path.name)) and not sensitive.hides_fields(path.name)

    return [path.name for path in paths.walk(schema, enter) if not paths.find(other, path.name)]


def _names_a_table(data: Any) -> bool:
    return (
        isinstance(data, str)
        and bool(re.fullmatch(r"\w+\.\w+(@[\d-]+)?", data))
        and not Path(data).exists()
        and not format_of(Path(data))
    )


def _rows(engine: Engine, project: Project | None, data: Any, options: _Options) -> tuple[Relation, Sensitive]:
    if not (project and _names_a_table(data)):
        return open_data(engine, data, options, Schema(), marked=options.sensitive).relation, Sensitive()
    name, _, key = data.partition("@")
    source = PublishedTable(project, engine, project.table(name))
    if not (days := [day for day in source.readable() if key in ("", str(day))]):
        raise DqError(f"{data} is not published. `dq status {name}` shows its days.")
    return source.rows(days), source.table.sensitive


def _difference(series: Series, a: _Side, b: _Side) -> dict[str, Any] | None:
    """The effect is in deviations, or in Cohen's h for rates, less what chance could explain."""
    monitor = MONITORS.get(series.monitor)
    if not monitor or monitor.kind == "tail" or series == Series(None, ROW_COUNT):
        return None
    totals = [
        side.get(Series(None, ROW_COUNT, WHOLE if monitor.kind == "rows" else series.segment), (0, 0))[1]
        for side in (a, b)
    ]
    counted = monitor.kind in ("rows", "share")
    (x, m), (y, n) = (
        side.get(series, (0 if counted else None, total)) for side, total in zip((a, b), totals, strict=True)
    )
    if x is None or y is None or not all(totals):
        return None
    if monitor.kind == "rows":  # A segment's share of its side.
        (m, n), x, y = totals, x / totals[0], y / totals[1]
    spreads = [side.get(series._replace(monitor="stddev"), (0, 0))[0] or 0 for side in (a, b)]
    if monitor.kind in ("rate", "share", "rows"):
        effect = 2 * abs(math.asin(math.sqrt(x)) - math.asin(math.sqrt(y)))
    elif monitor.kind in ("mean", "quantile") and any(spreads):
        # A percentile of lumpy values jumps when a few rows move, so it counts for less.
        effect = abs(x - y) / (math.hypot(*spreads) / math.sqrt(2)) * (1 if monitor.kind == "mean" else 0.5)
    else:
        effect = abs(x - y) / max(abs(x), abs(y), 1e-300) * (0.5 if monitor.kind == "spread" else 1)
        effect -= abs(m - n) / max(m, n, 1) if monitor.kind == "distinct" else 0
    effect -= 3 * math.sqrt(1 / max(m, 1) + 1 / max(n, 1))
    if effect < NOTABLE:
        return None
    kind = MONITORS["category_share"] if monitor.kind == "rows" else monitor
    sentence = f"{descriptions.title(series)}: {descriptions.shown(x, kind)} against {descriptions.shown(y, kind)}"
    return {
        **series._asdict(),
        "segment": series.where,
        "first": x,
        "second": y,
        "effect": round(effect, 3),
        "sentence": sentence,
    }


def _largest_by(
    differences: Sequence[dict[str, Any]], key: Callable[[dict[str, Any]], str | None]
) -> list[dict[str, Any]]:
    best: dict[str | None, dict[str, Any]] = {}
    for item in differences:
        best.setdefault(key(item), item)
    return [item for name, item in best.items() if name]
