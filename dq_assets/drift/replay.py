"""Replays a dated file or frame that is in no project, by the same code as a table's drift asset."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from dq_assets.config.drift import Drift
from dq_assets.config.model import EngineName, Names, Zone, parse
from dq_assets.config.source import ReadOptions
from dq_assets.config.table import ColumnTypes
from dq_assets.drift import statistics
from dq_assets.drift.detect.detectors import detector_of
from dq_assets.drift.detect.incidents import DayResult, IncidentTracker
from dq_assets.drift.measure import plan
from dq_assets.drift.measure.measurer import Measurer
from dq_assets.drift.measure.plan import DATE
from dq_assets.drift.measure.profile import Profile
from dq_assets.drift.series import Catalogue, History
from dq_assets.engines.engine import Engine
from dq_assets.engines.registry import engine_name_for, open_engine
from dq_assets.errors import DqError
from dq_assets.metrics.metric import Count
from dq_assets.metrics.segments import grouped
from dq_assets.partitions import days_apart, days_between
from dq_assets.privacy import Sensitive, errors_without_values
from dq_assets.results import plain
from dq_assets.sources.conversion.partition_column import day_of
from dq_assets.sources.standalone import open_data
from dq_assets.sql import paths
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import Schema

_LONGEST_GAP = 366  # Days. Rows further than this from the rest have a wrong date, such as 1970-01-01.


class ReplayOptions(Drift, ReadOptions):
    date_column: str
    timezone: Zone = "UTC"
    engine: EngineName = "duckdb"
    columns: ColumnTypes = {}  # noqa: RUF012
    sensitive: Names = ()


@dataclass
class DriftReport:
    series: int = 0
    days: list[dict[str, Any]] = field(default_factory=list)  # Each day's status: drift, steady or learning.
    alerts: list[dict[str, Any]] = field(default_factory=list)  # The breaches that opened an incident.
    breaches: list[dict[str, Any]] = field(default_factory=list)  # All of them, on every day of an incident.
    incidents: list[dict[str, Any]] = field(default_factory=list)
    notes: list[dict[str, Any]] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return dict(plain(vars(self)))


def detect_drift(data: Any, date_column: str, dimensions: Any = (), **options: Any) -> DriftReport:
    """Evaluates each day of a path or a Polars, pandas, Arrow or Spark frame from the days before it.

    `options` are the other keys of `drift:`, such as `holidays`, and those that say how to read a file. `detector`
    may be a function.
    """
    function = options.pop("detector") if callable(options.get("detector")) else None
    drift = parse(ReplayOptions, {"date_column": date_column, "dimensions": dimensions, **options}, "options")
    sensitive = Sensitive.marked(drift.sensitive)
    plan.check_entries(drift, sensitive)
    detector, report = detector_of(drift, Path(), function), DriftReport()
    with open_engine(drift.timezone) as local, errors_without_values(sensitive):
        engine = local.named(engine_name_for(data, drift.engine))
        rows, sizes = dated_rows(engine, data, drift, report)
        for name in drift.named_columns():
            paths.resolve(rows.schema, name)
        history = History(Catalogue(plan.renamed(drift)))
        tracker = IncidentTracker(history, drift, detector, plan.fixed_limits(drift, rows.schema))
        truth = lambda path, days: open_data(engine, path, ReadOptions(), Schema()).relation  # noqa: E731
        measurer = Measurer(engine, drift, truth, Profile(), sensitive=sensitive)
        for measured in measurer.in_day_ranges(rows, sizes):
            for day in statistics.add_days(history, measured):
                _add_day(report, history.catalogue, tracker.step(day))
    report.series, report.incidents = (
        len(history.catalogue.series),
        [incident.to_dict() for incident in tracker.incidents],
    )
    return report


def dated_rows(
    engine: Engine, data: Any, drift: ReplayOptions, report: DriftReport
) -> tuple[Relation, dict[date, int]]:
    """The rows with their day, and how many each day has. A day between two others that has none counts too."""
    rows = open_data(engine, data, drift, Schema(drift.columns), marked=drift.sensitive).relation
    rows = rows.with_columns({DATE: (day_of(engine, rows, drift.date_column, drift.timezone, drift), "DATE")})
    counted = dict(engine.rows(grouped(rows, [[DATE]], [Count().sql()])))
    if not (days := main_run(counted)):
        raise DqError(f"No row has a date in `{drift.date_column}`. Name another column, or set `date_format`.")
    sizes = {day: counted.get(day, 0) for day in days_between(days[0], days[-1])}
    if left_out := sum(counted.values()) - sum(sizes.values()):
        note = f"{left_out:,} rows are left out: they have no date, or one over a year from all others."
        report.notes.append({"date": None, "note": note})
    return rows, sizes


def main_run(days: Iterable[object]) -> list[date]:
    """These days in order, without those that are far from the rest."""
    runs: list[list[date]] = []
    for day in sorted(day for day in days if isinstance(day, date)):
        if not runs or days_apart(runs[-1][-1], day) > _LONGEST_GAP:
            runs.append([])
        runs[-1].append(day)
    return max(runs, key=len, default=[])


def _add_day(report: DriftReport, catalogue: Catalogue, result: DayResult) -> None:
    today = result.evaluation

    def breach(index: int) -> dict[str, Any]:
        series = catalogue.series[index]
        numbers = {name: getattr(today, name)[index] for name in ("value", "expected", "lower", "upper")}
        return {
            "date": today.day,
            "incident": result.incidents[index].id,
            **series._asdict(),
            "segment": series.where,
            **{name: None if np.isnan(number) else float(number) for name, number in numbers.items()},
        }

    status = "steady" if today.evaluated.any() else "learning"
    report.days.append({"date": today.day, "verdict": "drift" if result.incidents else status})
    report.alerts += map(breach, result.alerts)
    report.breaches += map(breach, sorted(result.incidents))
    report.notes += [{"date": today.day, "note": note} for note in result.notes]
