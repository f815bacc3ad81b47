"""The drift asset of each table that has `drift:`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import dagster as dg

from dq_assets.ledger.records import DriftDay, Incident
from dq_assets.orchestration import events, metadata
from dq_assets.orchestration.charts import band_chart
from dq_assets.orchestration.check_events import WITHIN_LIMITS
from dq_assets.orchestration.keys import asset_key, keys_of_step, partitions_of, step_name
from dq_assets.orchestration.resources import ALL_DUE_TAG, engine_of, resources_of
from dq_assets.orchestration.steps import step_scope
from dq_assets.orchestration.versions import CLOSED, Provenance
from dq_assets.partitions import PartitionKey, PartitionRef, add_days
from dq_assets.project.drift import DRIFT, STATISTICS, DriftFingerprint
from dq_assets.project.project import Project
from dq_assets.project.table import DRIFT_CHECK, Table
from dq_assets.results import Result, Status
from dq_assets.status.drift import drift_due, waits_until
from dq_assets.status.view import StatusView

if TYPE_CHECKING:
    from dq_assets.status.statistics import Statistics

_BREACHES_SHOWN = 15
_DAYS_CHARTED = 60
_STATUSES: dict[str, Status] = {"drift": "fail", "steady": "pass", "learning": "no_data"}


def drift_asset(project: Project, table: Table, with_current: bool = False) -> dg.AssetsDefinition:
    name, partitions = table.name + DRIFT, partitions_of(table.scheme, with_current)
    spec = dg.AssetSpec(
        asset_key(name),
        deps=[asset_key(table.name)],
        description=f"The series of {table.name}, compared with limits from earlier days.",
        group_name="drift",
        metadata={
            "dagster/table_name": table.name + STATISTICS,
            "portal": dg.MetadataValue.url(project.links.in_portal(f"tables/{table.name}/drift")),
        },
        kinds={"prophet", "deltalake"},
        partitions_def=partitions,
        code_version=DriftFingerprint.of(table).limits,
        skippable=True,
    )

    @dg.multi_asset(
        name=step_name(name),
        specs=[spec],
        check_specs=[WITHIN_LIMITS.spec(spec.key, partitions)],
        required_resource_keys=set(resources_of(project)),
    )
    def step(context: dg.AssetExecutionContext) -> Iterator[Any]:
        with step_scope(context, project, table, name):
            yield from _run(context, project, table)

    return step


def drift_result(record: DriftDay, incidents: Sequence[Incident]) -> Result:
    """The day's result of the check `drift`, given all the table's incidents."""
    covering = [incident for incident in incidents if incident.covers(record.day)]
    message = {
        "drift": " ".join(f"Incident {incident.id}: {incident.sentence}" for incident in covering[:5]),
        "steady": f"All {record.evaluated:,} series that can be evaluated are within their limits.",
        "learning": "Learning: no series has enough history to be evaluated yet.",
    }[record.verdict]
    status = _STATUSES[record.verdict]
    return Result(DRIFT_CHECK, "drift", "warn", status, status != "pass", message, record.breaches, "no breaches")


def _run(context: dg.AssetExecutionContext, project: Project, table: Table) -> Iterator[Any]:
    # These bring in NumPy and Polars, which loading the definitions can do without.
    from dq_assets.runs.drift import update_drift
    from dq_assets.status.statistics import Statistics

    step_keys = keys_of_step(context, table)
    also_due = drift_due(project, table) if ALL_DUE_TAG in context.run.tags and table.partition else []
    days = {key: key or table.today() for key in (*step_keys, *also_due)}  # An unpartitioned table's is today.
    view, last_day, reports = StatusView(project), max(days.values()), []
    refusals = {key: refusal for key in days if (refusal := _refusal(view, table, key))}
    code_version, parents = DriftFingerprint.of(table).limits, [asset_key(table.name)]
    with engine_of(context, project) as engine:
        update_drift(project, engine, table, [day for key, day in days.items() if key not in refusals])
        records, incidents = project.drift.days(table.name), project.drift.incidents(table.name)
        statistics = Statistics(project, engine, table.name)
        for key, day in days.items():
            if key in refusals:
                reports.append(events.PartitionReport(key))
            elif day not in records:  # A closed day has no series.
                reports.append(
                    events.PartitionReport(key, [], Provenance(CLOSED, code_version, parents), {"series": 0})
                )
            else:
                record = records[day]
                # Evidence takes longer than evaluating a day, so a range has it only where someone will look.
                evidence = _evidence(record, incidents, statistics) if day == last_day or record.breaches else {}
                reports.append(
                    _report(key, record, incidents, Provenance(record.attempt, code_version, parents), evidence)
                )
    events.catch_up(project, context.instance)
    events.report_outside_step(context.instance, {table.name + DRIFT: reports[len(step_keys) :]})
    yield from events.step_events(context, reports[: len(step_keys)])
    if refusals:
        raise events.withheld_failure(context, list(refusals.values()))


def _refusal(view: StatusView, table: Table, key: PartitionKey) -> str | None:
    ref = PartitionRef(table.name, key)
    if key and (ready := waits_until(table, key)):
        return f"{ref} waits for late data until {ready}."
    # While a rerun is red, the version that is still published can be monitored.
    partition = view.partitions(table.name).get(key)
    if partition and (version := table.store.current_version(partition)):
        return f"{ref} was run before it was over." if version.partial else None
    refusal = view.state(table.name, key).refusal
    return f"{ref} {refusal}." if refusal else None


def _report(
    key: PartitionKey, record: DriftDay, incidents: Sequence[Incident], provenance: Provenance, evidence: dict[str, Any]
) -> events.PartitionReport:
    details = {"notes": "\n".join(record.notes), **evidence} if record.notes else evidence
    counts = {"series": record.series, "judged": record.evaluated, "muted": record.muted, "breaches": record.breaches}
    summary = {"verdict": record.verdict, **counts, **details}
    return events.PartitionReport(key, [drift_result(record, incidents)], provenance, summary, details)


def _evidence(record: DriftDay, incidents: Sequence[Incident], statistics: Statistics) -> dict[str, Any]:
    """A table of the day's worst breaches, and a chart of the series that matters most."""
    from dq_assets.drift.descriptions import title
    from dq_assets.drift.series import Series
    from dq_assets.status.statistics import series_of

    worst = statistics.worst(record.day, _BREACHES_SHOWN) if record.evaluated else []
    if not worst:
        return {}
    breaches = [{"series": title(series_of(row)), **_rounded(row)} for row in worst if row["status"] == "breach"]
    covering = [incident for incident in incidents if incident.covers(record.day)]
    series = Series(*covering[-1].series) if covering else series_of(worst[0])
    [history] = statistics.histories([series.id], add_days(record.day, -_DAYS_CHARTED), record.day).values()
    evidence = {"breaching": metadata.markdown_table(breaches)} if breaches else {}
    return {**evidence, "chart": band_chart(title(series), history)} if history else evidence


def _rounded(row: dict[str, Any]) -> dict[str, float | None]:
    return {name: row[name] and float(f"{row[name]:.4g}") for name in ("value", "expected", "lower", "upper")}
