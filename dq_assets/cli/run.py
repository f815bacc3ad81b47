"""Commands that run things: `demo`, `init`, `run` and `clean`."""

from contextlib import redirect_stdout
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dq_assets.cli.as_json import print_json
from dq_assets.cli.drift import print_incidents
from dq_assets.cli.options import First, Json, Last, Partition, Port, ProjectDir
from dq_assets.cli.serve import up
from dq_assets.errors import DqError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from dq_assets.project.project import Project
    from dq_assets.project.selection import Selection
    from dq_assets.status.partition_status import PartitionStatus


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write the project.")] = Path("demo"),
    serve: Annotated[bool, typer.Option(help="Serve the portal and the Dagster UI afterwards.")] = True,
    port: Port = 3000,
) -> None:
    """Write the demo project on New York's flights of 2013, run it, and serve the UI.

    Example: dq demo --no-serve
    """
    from dq_assets.cli.output import say
    from dq_assets.demo.tour import tour
    from dq_assets.demo.writing import write_demo
    from dq_assets.project.project import Project
    from dq_assets.project.selection import select

    project = Project(write_demo(folder))
    if run_selection(project, select(project, (), None, None, False), json=False) == 2:
        raise typer.Exit(2)
    say(tour(project, folder))
    if serve:
        up(folder, port, browser=True)


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to start it.")] = Path(),
    alerts: Annotated[str | None, typer.Option(metavar="URL", help="An Apprise URL for alerts, or '${NAME}'.")] = None,
) -> None:
    """Start a project, with an example of a table's file.

    Example: dq init shop
    """
    from dq_assets.cli.output import say
    from dq_assets.onboarding.new_project import write_starter

    example = write_starter(folder, alerts)
    say(f"Started a project in {folder.resolve()}.")
    say(f"Add a table with `dq onboard DATA --name raw.orders`, or by hand as in {example}.")


def run(
    tables: Annotated[list[str] | None, typer.Argument(metavar="[TABLE]...", help="Default: all.")] = None,
    partition: Partition = None,
    first: First = None,
    last: Last = None,
    downstream: Annotated[bool, typer.Option("--downstream", help="Also run what is built from them.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show what would differ. Default days: the last 14.")
    ] = False,
    project: ProjectDir = None,
    json: Json = False,
) -> None:
    """Run tables through Dagster, in dependency order.

    Named days always run. With none named, the missing, changed and stale days up to yesterday do.

    Example: dq run raw.orders --from 2026-01-01 --to 2026-01-31 --downstream
    """
    from dq_assets.project.project import Project
    from dq_assets.project.selection import select

    if partition and (first or last):
        raise DqError("Give --partition, or --from and --to, not both.")
    opened = Project(project)
    selection = select(opened, tables or (), partition or first, partition or last, downstream)
    raise typer.Exit((_rehearse if dry_run else run_selection)(opened, selection, json))


def clean(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count.")] = False,
    project: ProjectDir = None,
    json: Json = False,
) -> None:
    """Remove replaced versions, staging and samples that are past their `retention`.

    Example: dq clean --dry-run
    """
    from dq_assets.cli.output import say
    from dq_assets.operations import clean
    from dq_assets.project.project import Project

    removed = clean.clean(Project(project), dry_run)
    if json:
        return print_json(removed)
    return say(
        "Would remove:" if dry_run else "Removed:",
        ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in removed.items()) + ".",
    )


def _rehearse(project: "Project", selection: "Selection", json: bool) -> int:
    import sys

    from dq_assets.cli.lights import print_rehearsals
    from dq_assets.cli.output import lit, say
    from dq_assets.operations.dry_run import rehearse

    with redirect_stdout(sys.stderr):
        found = list(rehearse(project, selection))
    if json:
        print_json([each.to_dict() for each in found])
    else:
        print_rehearsals(found)
    for broken in selection.broken:
        say(lit("error", "Error:"), broken.error, stderr=True)
    return (
        2
        if selection.broken or any(each.would.outcome == "error" for each in found)
        else int(any(each.light in ("red", "blocked") for each in found))
    )


def run_selection(project: "Project", selection: "Selection", json: bool) -> int:
    import sys

    from rich import progress

    from dq_assets.cli import lights, output
    from dq_assets.orchestration import runner
    from dq_assets.status.outlines import outline_of
    from dq_assets.status.state import STOPPED
    from dq_assets.status.view import StatusView, status_of_broken

    columns = ("{task.description}", progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn())
    bars = progress.Progress(
        *columns, console=output.console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    )
    tasks: dict[str, progress.TaskID] = {}

    def advance(name: str, done: int, total: int) -> None:
        if name not in tasks:
            tasks[name] = bars.add_task(name, total=total)
        bars.advance(tasks[name], done)

    with bars, redirect_stdout(sys.stderr):  # What a builder prints must not get into the JSON.
        ran = runner.run(project, selection, advance)
    days = {
        table.name: set(selection.named_days(table) if selection.first else table.days()) for table in selection.tables
    }
    if selection.resumes:
        days = {
            name: {*own, selection.first} if name == selection.tables[0].name else set(own)
            for name, own in ran.days.items()
        }
    view = StatusView(project)
    statuses = [each for name in days for day, each in view.statuses(name).items() if day in days[name]]
    statuses += [status_of_broken(broken) for broken in selection.broken]
    drifted = [
        each
        for name, days_ in ran.drift.items()
        for each in project.drift.incidents(name)
        if any(map(each.covers, days_))
    ]
    if json:
        print_json([each.to_dict() for each in statuses])
    elif not project.tables and not project.broken:
        output.say("The project has no tables yet. Describe one in tables/<schema>/<table>.yaml.")
    else:
        count = sum(map(len, ran.days.values())) + sum(map(len, ran.drift.values()))
        output.say(f"Ran {count:,} partition{'' if count == 1 else 's'}." if count else _why_idle(selection, statuses))
        lights.print_outlines([outline_of(list(own)) for _, own in groupby(statuses, lambda each: each.latest.table)])
        if over := [each for each in drifted if not each.open]:
            output.say("\nDrift that has passed:")
            print_incidents([each.to_dict() for each in over[-10:]])
    for problem in ran.undelivered:
        output.say(output.lit("warn", "Warning:"), problem, stderr=True)
    for crash in (*(each.error for each in selection.broken if each.cause == each.name), *ran.crashes):
        output.say(output.lit("error", "Error:"), crash, stderr=True)
    if ran.crashes or any(each.latest.outcome == "error" for each in statuses):
        return 2
    return int(bool(drifted) or any(each.state in STOPPED for each in statuses))


def _why_idle(selection: "Selection", statuses: "Sequence[PartitionStatus]") -> str:
    if selection.resumes:
        return "Nothing was waiting for it."
    if selection.tables and all(table.file.asset for table in selection.tables):
        return "Nothing was run: an `asset:` table is checked when its own job materializes it in Dagster."
    if any(each.may_be_audited and each.state == "red" for each in statuses):
        return "Nothing was run: what was changed in the lake needs a fix first."
    return "Nothing is missing, changed or stale."
