"""Commands for the person on call and for consumers: `waive`, `rollback`, `audit`, `gate` and `alerts`."""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Annotated, Any

import typer

from dq_assets.cli.as_json import print_json
from dq_assets.cli.options import Json, Partition, ProjectDir, TableName
from dq_assets.cli.run import run_selection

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
    from dq_assets.cli.output import say
    from dq_assets.ledger.records import Run
    from dq_assets.operations import waive
    from dq_assets.partitions import PartitionRef
    from dq_assets.project.project import Project
    from dq_assets.project.selection import one_partition
    from dq_assets.scheduler.resume import to_resume

    opened = Project(project)
    asked = opened.table(table)
    day = one_partition(asked, partition)
    with to_resume(opened, asked, day) as waiting:
        with opened.engine() as engine:
            done = waive.waive(opened, engine, asked, day, reason, Run(job="dq_waive"), attempt)
        waived = ", ".join(result.name for result in done.results if result.waived)
        say(f"Waived {waived} on {PartitionRef(asked.name, day)}.", stderr=json)
        code = run_selection(opened, waiting, json)
    raise typer.Exit(code)


def rollback(table: TableName, partition: Partition = None, project: ProjectDir = None, json: Json = False) -> None:
    """Return a partition to its previous version, if that passes today's checks, and rebuild what was built from it.

    Example: dq rollback raw.orders --partition 2026-01-03
    """
    from dq_assets.operations.rollback import roll_back

    said = "{name} has its earlier {rows:,} rows again, until its source or inputs change."
    _from_the_lake(roll_back, "dq_rollback", said, table, partition, project, json)


def audit(table: TableName, partition: Partition = None, project: ProjectDir = None, json: Json = False) -> None:
    """Run today's checks on a partition as it lies in the lake, with no source, and resume what it blocked.

    Example: dq audit raw.orders --partition 2026-01-03
    """
    from dq_assets.operations.rollback import audit_in_place

    _from_the_lake(audit_in_place, "dq_audit", "Audited the {rows:,} rows of {name}.", table, partition, project, json)


def _from_the_lake(
    publish: Callable[..., Any],
    job: str,
    said: str,
    table: str,
    partition: date | None,
    project: Path | None,
    json: bool,
) -> None:
    from dq_assets.cli.output import say
    from dq_assets.ledger.records import Run
    from dq_assets.partitions import PartitionRef
    from dq_assets.project.project import Project
    from dq_assets.project.selection import one_partition
    from dq_assets.scheduler.resume import to_resume

    opened = Project(project)
    asked = opened.table(table)
    day = one_partition(asked, partition)
    with to_resume(opened, asked, day) as waiting:
        with opened.engine() as engine:
            done = publish(opened, engine, asked, day, Run(job=job))
        say(said.format(name=PartitionRef(asked.name, day), rows=done.rows or 0), stderr=json)
        code = run_selection(opened, waiting, json)
    raise typer.Exit(code)


def resume(project: ProjectDir = None) -> None:
    """Build what waivers have freed, where no process is doing so. The portal runs this.

    Example: dq resume
    """
    from dq_assets.project.project import Project
    from dq_assets.scheduler.resume import unfinished

    opened = Project(project)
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

    names = [[name for each in given or () for name in each.split(",")] for given in (columns, block_on)]
    decision = consumer_gate.gate(table, partition, columns=names[0], block_on=names[1], project=project)
    if json:
        print_json(decision.to_dict())
    else:
        from dq_assets.cli.output import lit, say

        say(lit("green", "Open:") if decision else lit("red", "Shut:"), decision.reason)
    raise typer.Exit(int(not decision))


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
    from dq_assets.alerts.outbox import listed
    from dq_assets.cli.output import lit, print_table, say
    from dq_assets.project.project import Project

    found = listed(Project(project), only_open, limit)
    if json:
        print_json(found)
    elif found:
        rows = []
        for each in found:
            unsent = [one for one in each["messages"] if one["state"] != "sent"]
            delivery = " ".join(f"{one['route']}: {one['state']}. {one['error'] or ''}" for one in unsent) or "sent"
            status = lit("red" if each["status"] == "open" else "closed", each["status"])
            rows.append(
                (
                    each["opened_at"][:16].replace("T", " "),
                    status,
                    each["title"],
                    delivery if each["messages"] else "no route",
                )
            )
        print_table(("UTC", "status", "alert", "delivery"), rows)
    else:
        say(f"There are no {'open ' * only_open}alerts.")


@alerts.command()
def test(context: typer.Context, project: ProjectDir = None, json: Json = False) -> None:
    """Send a test message on each route.

    Example: dq alerts test
    """
    from dq_assets.alerts.outbox import try_routes
    from dq_assets.cli.output import lit, say
    from dq_assets.project.project import Project

    tried = try_routes(Project(project or context.obj))
    if json:
        print_json([{"route": name, "sent": not error, "error": error} for name, error in tried.items()])
    else:
        for name, error in tried.items():
            say(lit("fail", "failed") if error else lit("pass", "sent  "), f"{name}{f': {error}' if error else ''}")
        if not tried:
            say("No route is set. Add `alerts: {urgent: [URL], routine: [URL]}` to dq.yaml.")
    raise typer.Exit(2 if any(tried.values()) else 0)
