"""The drift asset of each table that has `drift:`."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any

import dagster as dg

from dq_assets.ledger.drift_records import DriftDay, Incident
from dq_assets.orchestration import check_events, events, metadata
from dq_assets.orchestration.charts import band_chart
from dq_assets.orchestration.keys import asset_key, days_of, partitions_of
from dq_assets.orchestration.resources import engine_of, resources_of
from dq_assets.orchestration.steps import guarded
from dq_assets.partitions import PartitionRef
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.results import Result, Status
from dq_assets.status.drift import DRIFT, STATISTICS, drift_due, waits_until
from dq_assets.status.state import version_of
from dq_assets.status.view import StatusView

if TYPE_CHECKING:
    from dq_assets.status.series import Statistics

# A run's tag. Its range holds only days in a row, but with this it takes every other day that waits, too.
ALL_DUE = "dq/all_due"
_BREACHES_SHOWN = 15
_STATUSES: dict[str, Status] = {"drift": "fail", "steady": "pass", "learning": "no_data"}


def drift_asset(project: Project, table: Table, with_today: bool = False) -> dg.AssetsDefinition:
    assert table.file.drift
    key, partitions = asset_key(table.name + DRIFT), partitions_of(table, with_today)
    spec = dg.AssetSpec(
        key,
        deps=[asset_key(table.name)],
        description=f"The series of {table.name}, judged against limits from earlier days.",
        group_name="drift",
        metadata={
            "dagster/table_name": table.name + STATISTICS,
            "portal": dg.MetadataValue.url(project.links.in_portal(f"tables/{table.name}/drift")),
        },
        kinds={"prophet", "deltalake"},
        partitions_def=partitions,
        skippable=True,
    )

    @dg.multi_asset(
        name="__".join(key.path),
        specs=[spec],
        check_specs=[check_events.spec(key, "drift", "Every series is within its limits.", False, partitions)],
        required_resource_keys=set(resources_of(project)),
    )
    def step(context: dg.AssetExecutionContext) -> Iterator[Any]:
        with guarded(context, project, table, table.name + DRIFT):
            yield from _run(context, project, table, key)

    return step


def _run(context: dg.AssetExecutionContext, project: Project, table: Table, key: dg.AssetKey) -> Iterator[Any]:
    # These bring in NumPy and Polars, which loading the definitions can do without.
    from dq_assets.runs.drift import follow
    from dq_assets.status.series import Statistics

    own = days_of(context)
    more = (
        [day for day in drift_due(project, table) if day not in own]
        if ALL_DUE in context.run.tags and table.partition
        else []
    )
    days = {each: each or table.today() for each in (*own, *more)}
    view, last = StatusView(project), max(days.values())
    refusals = {each: _refusal(view, table, each) for each in days}
    with engine_of(context, project) as engine:
        follow(project, engine, table, [day for each, day in days.items() if not refusals[each]])
        records, incidents = project.drift.days(table.name), project.drift.incidents(table.name)
        statistics, reports = Statistics(project, engine, table.name), []
        for each, day in days.items():
            if refusals[each] or day not in records:  # A closed day has no series.
                reports.append(events.AttemptReport(each, None if refusals[each] else {"series": 0}, []))
            else:
                covering = [one for one in incidents if one.covers(day)]
                reports.append(_report(each, records[day], covering, statistics, day == last))
    events.report_aside(context.instance, {table.name + DRIFT: reports[len(own) :]})
    yield from events.step_events(context, key, reports[: len(own)])
    if refused := list(filter(None, refusals.values())):
        raise events.verdict(context, refused)


def _refusal(view: StatusView, table: Table, day: date | None) -> str | None:
    if day and (ready := waits_until(table, day)):
        return f"{table.name} {day} waits for late data until {ready}."
    # While a rerun is red, the version that is still published can be followed.
    partition = view.partitions(table.name).get(day)
    if partition and (version := version_of(table, partition)):
        return f"{PartitionRef(table.name, day)} was run before it was over." if version.partial else None
    refusal = view.condition(table.name, day).refusal
    return f"{PartitionRef(table.name, day)} {refusal}." if refusal else None


def result_of(record: DriftDay, incidents: Sequence[Incident]) -> Result:
    message = {
        "drift": " ".join(f"Incident {each.id}: {each.sentence}" for each in incidents[:5]),
        "steady": f"All {record.judged:,} series that can be judged are within their limits.",
        "learning": "Learning: no series has enough history to be judged yet.",
    }[record.verdict]
    status = _STATUSES[record.verdict]
    return Result("drift", "drift", "warn", status, status != "pass", message, record.breaches, "no breaches")


def _report(
    day: date | None, record: DriftDay, incidents: Sequence[Incident], statistics: "Statistics", last: bool
) -> events.AttemptReport:
    from dq_assets.drift.descriptions import title
    from dq_assets.drift.series import Series
    from dq_assets.status.series import series_of

    shown: dict[str, Any] = {"notes": "\n".join(record.notes)} if record.notes else {}
    # A chart takes longer than judging a day, so a range draws only the days that someone will look at.
    if record.judged and (last or record.breaches) and (worst := statistics.worst(record.day, _BREACHES_SHOWN)):
        if breaches := [row for row in worst if row["status"] == "breach"]:
            numbers = ("value", "expected", "lower", "upper")
            shown["breaching"] = metadata.markdown_table(
                [
                    {
                        "series": title(series_of(row)),
                        **{name: row[name] and float(f"{row[name]:.4g}") for name in numbers},
                    }
                    for row in breaches
                ]
            )
        lead = Series(*incidents[-1].series) if incidents else series_of(worst[0])
        [course] = statistics.courses([lead.id], record.day - timedelta(60), record.day).values()
        shown["chart"] = band_chart(title(lead), course)
    counts = {"series": record.series, "judged": record.judged, "muted": record.muted, "breaches": record.breaches}
    return events.AttemptReport(
        day, {"verdict": record.verdict, **counts, **shown}, [result_of(record, incidents)], shown
    )
