"""The HTTP API. Each endpoint is a thin front on the function that the CLI calls."""

from datetime import date
from typing import Annotated, Any, Literal

from fastapi import APIRouter, BackgroundTasks, Body, Depends, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from dq_assets.alerts.outbox import list_alerts
from dq_assets.onboarding import edit_monitors
from dq_assets.onboarding.suggest_monitors import suggested_monitors
from dq_assets.operations import consumer_gate, drift
from dq_assets.partitions import PartitionKey, add_days
from dq_assets.portal.context import NotFound, Portal
from dq_assets.project.selection import one_partition
from dq_assets.project.table import Table
from dq_assets.redaction import redact_in
from dq_assets.results import plain
from dq_assets.status.statistics import Statistics
from dq_assets.status.view import StatusView

router = APIRouter(prefix="/api")


def _portal(request: Request) -> Portal:
    portal: Portal = request.app.state.portal
    return portal


PortalDep = Annotated[Portal, Depends(_portal)]


def _table(portal: PortalDep, table: str) -> Table:
    return portal.table(table)


TableDep = Annotated[Table, Depends(_table)]
First = Annotated[date | None, Query(alias="from")]
Last = Annotated[date | None, Query(alias="to")]
Monitor = Annotated[dict[str, Any], Body(examples=[{"monitor": "null_rate", "column": "city", "max": 0.05}])]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid")
    by: str = Field("api", max_length=200, description="Who asks.")


class Gate(BaseModel):
    model_config = ConfigDict(extra="forbid")  # A misspelt parameter must not open the gate.
    partition: PartitionKey = None
    columns: list[str] = []
    block_on: list[str] = []


class Feedback(_Body):
    feedback: Literal["real", "expected", "false-alarm"]


class Waiver(_Body):
    partition: PartitionKey = None
    reason: str
    attempt: str | None = Field(None, description="Refuse if another attempt has replaced this one.")


class Recompute(_Body):
    first: date | None = Field(None, alias="from")
    last: date | None = Field(None, alias="to")


def _description(table: Table) -> dict[str, Any]:
    file = table.file
    return {
        "table": table.name,
        "description": redact_in(file.description),
        "owner": redact_in(file.owner),
        "daily": bool(file.partition),
        "inputs": list(table.inputs),
        "drift": bool(file.drift),
    }


@router.get("/tables")
def tables(portal: PortalDep) -> Any:
    """Every table, with the state of its latest partition."""
    summaries, _ = portal.summaries()
    states = {name: summary.state for name, summary in summaries.items()}
    loaded = [{**_description(table), "state": states.get(name)} for name, table in portal.project.tables.items()]
    broken = [{"table": name, "state": "broken", "error": table.error} for name, table in portal.project.broken.items()]
    return loaded + broken


@router.get("/tables/{table}")
def table(table: TableDep) -> Any:
    checks = [
        {"name": check.name, "type": check.type_name, "severity": check.severity, "limit": redact_in(check.limit())}
        for check in (*table.checks, *table.input_checks)
    ]
    return {**_description(table), "columns": table.file.columns, "checks": checks}


@router.get("/tables/{table}/lights")
def lights(portal: PortalDep, table: TableDep, first: First = None, last: Last = None) -> Any:
    """As `dq status TABLE --json`."""
    first, last = first or date.min, last or date.max
    statuses = StatusView(portal.project, sources_of=portal.project.tables).statuses(table.name)
    return [status.to_dict() for key, status in statuses.items() if key is None or first <= key <= last]


@router.get("/tables/{table}/gate")
def gate(portal: PortalDep, table: TableDep, query: Annotated[Gate, Query()]) -> Any:
    """As `dq gate --json`. Read the partition only if `open` is true."""
    return consumer_gate.decide(portal.project, table, query.partition, query.columns, query.block_on).to_dict()


@router.get("/tables/{table}/results")
def results(portal: PortalDep, table: TableDep, partition: PartitionKey = None) -> Any:
    """Each check's result in the partition's latest attempt."""
    key = one_partition(table, partition)
    record = portal.project.attempts.partitions(table.name, key, key).get(key)
    if not record:
        raise NotFound("The partition has not been run.")
    return [result.to_dict() for result in portal.project.results(record.latest)]


@router.get("/tables/{table}/series")
def series(
    portal: PortalDep,
    table: TableDep,
    day: date | None = None,
    column: str | None = None,
    monitor: str | None = None,
    status: str | None = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> Any:
    """One day of the statistics table, breaches first. Default: the last day."""
    with portal.project.engine() as engine:
        statistics = Statistics(portal.project, engine, table.name)
        day = day or max(statistics.days, default=date.min)
        return plain(statistics.worst(day, limit, offset, column=column, monitor=monitor, status=status))


@router.get("/tables/{table}/series/{id_}")
def course(portal: PortalDep, table: TableDep, id_: int, first: First = None, last: Last = None) -> Any:
    """One series day by day. Default: its last 90 days."""
    with portal.project.engine() as engine:
        statistics = Statistics(portal.project, engine, table.name)
        last = last or max(statistics.days, default=date.today())
        first = first or add_days(max(last, date(1900, 1, 1)), -90)
        return plain(statistics.histories([id_], first, last)[id_])


@router.get("/incidents")
def list_incidents(
    portal: PortalDep, table: str | None = None, only_open: Annotated[bool, Query(alias="open")] = False
) -> Any:
    """As `dq incidents --json`."""
    incidents = portal.project.drift.incidents(table and portal.table(table).name)
    return [incident.to_dict() for incident in incidents if incident.open or not only_open]


@router.get("/incidents/{id_}")
def incident(portal: PortalDep, id_: int) -> Any:
    return portal.incident(id_).to_dict()


@router.post("/incidents/{id_}/feedback")
def give_feedback(portal: PortalDep, id_: int, body: Feedback) -> Any:
    return drift.give_feedback(portal.project, portal.incident(id_).id, body.feedback, body.by).to_dict()


@router.get("/alerts")
def alerts(portal: PortalDep, only_open: Annotated[bool, Query(alias="open")] = False) -> Any:
    """As `dq alerts --json`."""
    return list_alerts(portal.project, only_open, 100)


@router.get("/tables/{table}/waivers")
def waivers(portal: PortalDep, table: TableDep) -> Any:
    return [waiver.to_dict() for waiver in portal.project.attempts.waivers(table.name)]


@router.post("/tables/{table}/waivers", status_code=201)
def waive(portal: PortalDep, table: TableDep, body: Waiver, later: BackgroundTasks) -> Any:
    """As `dq waive`. What the partition blocked is run after the answer."""
    waived = portal.waive(table, body.partition, body.reason, body.by, body.attempt)
    later.add_task(portal.resume)
    answer = {"table": table.name, "partition": waived.partition_key, "attempt": waived.id, "light": waived.light}
    return plain({**answer, "published": waived.outcome == "published"})


@router.post("/tables/{table}/recompute", status_code=202)
def recompute(portal: PortalDep, table: TableDep, body: Recompute) -> Any:
    """As `dq recompute`."""
    days = drift.recompute(portal.project, table, body.first, body.last, body.by)
    return plain({"table": table.name, "from": days[0], "to": days[-1], "days": len(days)})


@router.get("/tables/{table}/suggested-monitors")
def suggest_monitors(portal: PortalDep, table: TableDep) -> Any:
    return suggested_monitors(portal.project, table)


@router.get("/tables/{table}/monitors")
def monitors(table: TableDep) -> Any:
    """The entries under `drift: monitors:` in the table's file."""
    return edit_monitors.monitors_of(table)


@router.post("/tables/{table}/monitors", status_code=201)
def add_monitor(portal: PortalDep, table: TableDep, monitor: Monitor) -> Any:
    """Writes it to the table's file. A table with no `drift:` gets one."""
    return _edit(portal, table, None, monitor)


@router.put("/tables/{table}/monitors/{id_}")
def change_monitor(portal: PortalDep, table: TableDep, id_: str, monitor: Monitor) -> Any:
    return _edit(portal, table, id_, monitor)


@router.delete("/tables/{table}/monitors/{id_}", status_code=204)
def remove_monitor(portal: PortalDep, table: TableDep, id_: str) -> None:
    _edit(portal, table, id_, None)


def _edit(portal: Portal, table: Table, id_: str | None, monitor: dict[str, Any] | None) -> Any:
    # What the API itself adds to a monitor may be sent back with it.
    entry = monitor and {key: value for key, value in monitor.items() if key not in ("id", "why", "automatic")}
    try:
        new_id = edit_monitors.edit_monitor(portal.project, table, id_, entry)
    except KeyError as error:
        raise NotFound(error.args[0]) from None
    portal.live.refresh()
    saved = edit_monitors.monitors_of(portal.table(table.name))
    return next((entry for entry in saved if entry["id"] == new_id), None)
