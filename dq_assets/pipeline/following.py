"""A table's drift asset: measures its published days and judges each against limits from the days before."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from dq_assets.engines.duck import Engine
from dq_assets.lake.delta import Part
from dq_assets.ledger.records import new_id
from dq_assets.metrics import plain
from dq_assets.metrics.metric import Aggregate, Count
from dq_assets.pipeline import gate
from dq_assets.pipeline.catalog import Table
from dq_assets.pipeline.project import Project
from dq_assets.pipeline.published import Published
from dq_assets.project.table import days_between
from dq_assets.sql import trees, types
from dq_assets.sql.relation import Relation, parquet_as
from dq_assets.sql.types import Schema

STATISTICS = "__statistics"
_SCHEMA = Schema(
    {"day": "DATE", "column": "TEXT", "monitor": "TEXT", "value": "DOUBLE", "lower": "DOUBLE", "upper": "DOUBLE"}
)
_HISTORY, _LEAST_HISTORY, _SIGMAS = 90, 21, 5


@dataclass(frozen=True)
class Followed:
    day: date
    refused: str | None = None
    series: int = 0
    learning: int = 0
    breaches: Sequence[dict[str, Any]] = ()


def statistics_of(project: Project, table: Table) -> Relation:
    snapshot = project.lake.snapshot(table.name + STATISTICS)
    return snapshot.relation() if snapshot.files else parquet_as(_SCHEMA, [])


def drift_due(project: Project, table: Table) -> list[date]:
    """The published days whose current version has not been measured."""
    snapshot = project.lake.snapshot(table.name + STATISTICS)
    published = project.attempts.published_ids(table.name)
    return sorted(
        day for day, id_ in published.items() if day and (day not in snapshot.files or snapshot.attempt(day) != id_)
    )


def follow(project: Project, engine: Engine, table: Table, days: Sequence[date]) -> list[Followed]:
    import polars as pl

    source, name = Published(project, engine, table), table.name + STATISTICS
    found, parts = [], []
    with project.database.lock(name):
        stored = engine.rows(statistics_of(project, table).select(*map(trees.column, list(_SCHEMA)[:4])))
        values = {(day, column, monitor): value for day, column, monitor, value in stored}
        for day in days:
            partition = source.partitions.get(day)
            if (refusal := gate.refusal(table, day, partition)) or not partition or not partition.published:
                found.append(Followed(day, f"{refusal}." if refusal else None))
                continue
            today = _measure(engine, source.rows([day]))
            values.update({(day, *key): value for key, value in today.items()})
            rows = _judge(table, day, list(today), values)
            frame = pl.DataFrame(
                rows,
                schema={"day": pl.Date, "column": str, "monitor": str, "value": float, "lower": float, "upper": float},
            )
            written = engine.write(engine.from_frame(frame), project.lake.staging(name, new_id()), new_id())
            parts.append(Part(day, partition.published.id, dict.fromkeys(written.relation.files, written.rows)))
            judged = [row for row in rows if row["lower"] is not None and row["value"] is not None]
            breaches = [row for row in judged if not row["lower"] <= row["value"] <= row["upper"]]
            found.append(Followed(day, None, len(rows), len(rows) - len(judged), breaches))
        if parts:
            project.lake.publish(name, project.lake.snapshot(name), parts, _SCHEMA, "day", [])
    return found


def _measure(engine: Engine, rows: Relation) -> dict[tuple[str | None, str], float | None]:
    metrics: dict[tuple[str | None, str], Count | Aggregate] = {(None, "row_count"): Count()}
    for name, type_ in rows.schema.items():
        functions = {"null_rate": "AVG(IF(:x IS NULL, 1, 0))"}
        if types.kind(type_) in types.NUMBERS:
            functions |= {"mean": "AVG(:x)"} | {f"p{p}": f"QUANTILE_CONT(:x, {p / 100})" for p in (25, 50, 75)}
        metrics |= {
            (name, key): Aggregate(trees.template(text, x=trees.column(name))) for key, text in functions.items()
        }
    [measured] = plain.measure(engine, [rows], list(metrics.values()), ())
    return {key: None if (value := measured[()][metric]) is None else float(value) for key, metric in metrics.items()}


def _judge(
    table: Table, day: date, keys: Sequence[tuple[str | None, str]], values: dict[Any, Any]
) -> list[dict[str, Any]]:
    import numpy as np

    from dq_assets.drift.prophet_batch import fit

    assert table.file.drift
    days = days_between(day - timedelta(_HISTORY), day)
    history = np.array([[values.get((each, *key)) for each in days[:-1]] for key in keys], dtype=float)
    ready = np.flatnonzero((~np.isnan(history)).sum(axis=1) >= _LEAST_HISTORY)
    fitted, sigma = fit(history[ready], days, table.file.drift.holidays)
    limits = {
        int(at): (f - _SIGMAS * s - 1e-6, f + _SIGMAS * s + 1e-6)
        for at, f, s in zip(ready, fitted[:, -1], sigma, strict=True)
    }
    return [
        dict(zip(_SCHEMA, (day, *key, values[day, *key], *limits.get(at, (None, None))), strict=True))
        for at, key in enumerate(keys)
    ]
