"""Commands for the person on call and for consumers: `waive`, `rollback`, `audit`, `gate` and `alerts`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dq_assets.cli.options import Json, Partition, ProjectDir, TableName, exit_code, open_project
from dq_assets.cli.output import lit, print_json, print_table, say
from dq_assets.cli.run import run_selection

if TYPE_CHECKING:
    from dq_assets.ledger.records import Attempt
    from dq_assets.partitions import PartitionKey

alerts = typer.Typer(rich_markup_mode=None)


def waive(
    table: TableName,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why the data is right. It is recorded with your name.")],
    partition: Partition = None,
    attempt: Annotated[
        str | None, typer.Option(metavar="ID", help="Refuse if another attempt has replaced this one.")
    ] = None,
    project: ProjectDir = None,
    json: Json = False,
) -> None:
    """Publish a red attempt as it is, and resume what it blocked.

    Example: dq waive raw.orders --partition 2026-12-25 --reason "Christmas Day"
    """
    from dq_assets.operations.waive import waive as waive_partition

    def publish(project: Any, engine: Any, table: Any, key: PartitionKey, run: Any) -> Attempt:
        return waive_partition(project, engine, table, key, reason, run, attempt)

    _publish_and_resume(publish, "dq_waive", "Waived {waived} on {name}.", table, partition, project, json)


def rollback(table: TableName, partition: Partition = None, project: ProjectDir = None, json: Json = False) -> None:
    """Return a partition to its previous version, if that passes today's checks, and rebuild what was built from it.

    Example: dq rollback raw.orders --partition 2026-01-03
    """
    from dq_assets.operations.rollback import roll_back

    message = "{name} has its earlier {rows:,} rows again, until its source or inputs change."
    _publish_and_resume(roll_back, "dq_rollback", message, table, partition, project, json)


def audit(table: TableName, partition: Partition = None, project: ProjectDir = None, json: Json = False) -> None:
    """Run today's checks on a partition as it is stored in the lake, with no source, and resume what it blocked.

    Example: dq audit raw.orders --partition 2026-01-03
    """
    from dq_assets.operations.rollback import audit_in_place

    message = "Audited the {rows:,} rows of {name}."
    _publish_and_resume(audit_in_place, "dq_audit", message, table, partition, project, json)


def _publish_and_resume(
    publish: Callable[..., Attempt],
    job: str,
    message: str,
    table: str,
    partition: PartitionKey,
    project: Path | None,
    json: bool,
) -> None:
    """Publishes one partition without building it, and runs what that unblocks. `message` is a format string."""
    from dq_assets.ledger.records import Run
    from dq_assets.partitions import PartitionRef
    from dq_assets.project.selection import one_partition
    from dq_assets.scheduler.resume import to_resume

    opened = open_project(project)
    target = opened.table(table)
    key = one_partition(target, partition)
    with to_resume(opened, target, key) as waiting:
        with opened.engine() as engine:
            attempt = publish(opened, engine, target, key, Run(job=job))
        waived = ", ".join(result.name for result in attempt.results if result.waived)
        say(message.format(name=PartitionRef(target.name, key), rows=attempt.rows or 0, waived=waived), stderr=json)
        code = run_selection(opened, waiting, json)
    raise typer.Exit(code)


def resume(project: ProjectDir = None) -> None:
    """Build what waivers have freed, where no process is doing so. The portal runs this.

    Example: dq resume
    """
    from dq_assets.scheduler.resume import unfinished

    opened = open_project(project)
    with opened.database.lock("resuming"):
        codes = [run_selection(opened, selection, json=False) for selection in unfinished(opened)]
    raise typer.Exit(max(codes, default=0))


def gate(
    table: TableName,
    partition: Partition = None,
    columns: Annotated[
        list[str] | None, typer.Option(metavar="C...", help="Accept no finding or drift in these.")
    ] = None,
    block_on: Annotated[
        list[str] | None, typer.Option(metavar="CHECK...", help="Yellow findings, drift, stale, partial or outdated.")
    ] = None,
    project: ProjectDir = None,
    json: Json = False,
) -> None:
    """Exit with 0 if a consumer may read a partition, and else not.

    Example: dq gate raw.orders --partition 2026-01-03 --columns city net && ./report.sh
    """
    from dq_assets.operations import consumer_gate

    decision = consumer_gate.gate(table, partition, columns=_split(columns), block_on=_split(block_on), project=project)
    if json:
        print_json(decision.to_dict())
    else:
        say(lit("green", "Open:") if decision else lit("red", "Shut:"), decision.reason)
    raise typer.Exit(exit_code(failure=not decision))


def _split(values: list[str] | None) -> list[str]:
    return [name for value in values or () for name in value.split(",")]


@alerts.callback(invoke_without_command=True)
def _list(
    context: typer.Context,
    only_open: Annotated[bool, typer.Option("--open", help="Leave out those that are resolved.")] = False,
    limit: Annotated[int, typer.Option(min=1, help="How many of the newest.")] = 100,
    project: ProjectDir = None,
    json: Json = False,
) -> None:
    """List alerts, and whether they were delivered.

    Example: dq alerts --open
    """
    context.obj = project
    if context.invoked_subcommand:
        return
    from dq_assets.alerts.outbox import list_alerts

    newest = list_alerts(open_project(project), only_open, limit)
    if json:
        print_json(newest)
    elif newest:
        rows = []
        for alert in newest:
            unsent = [message for message in alert["messages"] if message["state"] != "sent"]
            delivery = " ".join(
                f"{message['route']}: {message['state']}. {message['error'] or ''}" for message in unsent
            )
            delivery = delivery or ("sent" if alert["messages"] else "no route")
            status = lit("red" if alert["status"] == "open" else "closed", alert["status"])
            rows.append((alert["opened_at"][:16].replace("T", " "), status, alert["title"], delivery))
        print_table(("UTC", "status", "alert", "delivery"), rows)
    else:
        say("There are no open alerts." if only_open else "There are no alerts.")


@alerts.command()
def test(context: typer.Context, project: ProjectDir = None, json: Json = False) -> None:
    """Send a test message on each route.

    Example: dq alerts test
    """
    from dq_assets.alerts.outbox import try_routes

    tried = try_routes(open_project(project or context.obj))
    if json:
        print_json([{"route": name, "sent": not error, "error": error} for name, error in tried.items()])
    else:
        for name, error in tried.items():
            say(lit("fail", "failed") if error else lit("pass", "sent  "), f"{name}: {error}" if error else name)
        if not tried:
            say("No route is set. Add `alerts: {urgent: [URL], routine: [URL]}` to dq.yaml.")
    raise typer.Exit(2 if any(tried.values()) else 0)
