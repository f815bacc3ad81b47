"""Commands that run things: `demo`, `init`, `run` and `clean`."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dq_assets.cli.drift import print_incidents
from dq_assets.cli.options import First, Json, Last, Partition, Port, ProjectDir, exit_code, open_project
from dq_assets.cli.output import console, lit, print_json, say
from dq_assets.cli.serve import up
from dq_assets.errors import DqError

if TYPE_CHECKING:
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
    from dq_assets.demo.tour import tour
    from dq_assets.demo.writing import write_demo
    from dq_assets.project.selection import select

    project = open_project(write_demo(folder))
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
    from dq_assets.project.selection import select

    if partition and (first or last):
        raise DqError("Give --partition, or --from and --to, not both.")
    opened = open_project(project)
    selection = select(opened, tables or (), partition or first, partition or last, downstream)
    raise typer.Exit(_dry_run(opened, selection, json) if dry_run else run_selection(opened, selection, json))


def clean(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count.")] = False,
    project: ProjectDir = None,
    json: Json = False,
) -> None:
    """Remove replaced versions, staging and samples that are past their `retention`.

    Example: dq clean --dry-run
    """
    from dq_assets.operations import clean

    removed = clean.clean(open_project(project), dry_run)
    if json:
        return print_json(removed)
    counts = ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in removed.items())
    return say("Would remove:" if dry_run else "Removed:", f"{counts}.")


def _dry_run(project: Project, selection: Selection, json: bool) -> int:
    from dq_assets.cli.lights import print_dry_runs
    from dq_assets.operations.dry_run import dry_run

    with redirect_stdout(sys.stderr):
        outcomes = list(dry_run(project, selection))
    if json:
        print_json([outcome.to_dict() for outcome in outcomes])
    else:
        print_dry_runs(outcomes)
    for broken in selection.broken:
        say(lit("error", "Error:"), broken.error, stderr=True)
    return exit_code(
        error=selection.broken or any(outcome.would.outcome == "error" for outcome in outcomes),
        failure=any(outcome.light in ("red", "blocked") for outcome in outcomes),
    )


def run_selection(project: Project, selection: Selection, json: bool) -> int:
    """Runs it, prints the lights of its partitions, and returns the exit code."""
    from dq_assets.cli.lights import print_summaries
    from dq_assets.orchestration import runner
    from dq_assets.status.state import STOPPED
    from dq_assets.status.summaries import summarize
    from dq_assets.status.view import StatusView, status_of_broken

    with _progress_bars() as advance, redirect_stdout(sys.stderr):  # What a builder prints must not get into the JSON.
        ran = runner.run(project, selection, advance)
    if selection.resumes:
        keys = {name: set(ran_keys) for name, ran_keys in ran.keys.items()}
        keys[selection.tables[0].name].add(selection.first)
    else:
        keys = {
            table.name: set(selection.keys(table) if selection.first else table.scheme.keys())
            for table in selection.tables
        }
    view = StatusView(project)
    by_table = {name: [status for key, status in view.statuses(name).items() if key in keys[name]] for name in keys}
    by_table |= {broken.name: [status_of_broken(broken)] for broken in selection.broken}
    statuses = list(chain.from_iterable(by_table.values()))
    incidents = [
        incident
        for name, days in ran.drift.items()
        for incident in project.drift.incidents(name)
        if any(map(incident.covers, days))
    ]
    if json:
        print_json([status.to_dict() for status in statuses])
    elif not project.tables and not project.broken:
        say("The project has no tables yet. Describe one in tables/<schema>/<table>.yaml.")
    else:
        count = sum(map(len, ran.keys.values())) + sum(map(len, ran.drift.values()))
        say(f"Ran {count:,} partition{'' if count == 1 else 's'}." if count else _why_idle(selection, statuses))
        print_summaries([summarize(name, partitions) for name, partitions in by_table.items() if partitions])
        if closed := [incident.to_dict() for incident in incidents if not incident.open]:
            say("\nDrift that has passed:")
            print_incidents(closed[-10:])
    for problem in ran.undelivered:
        say(lit("warn", "Warning:"), problem, stderr=True)
    for crash in (*(broken.error for broken in selection.broken if broken.cause == broken.name), *ran.crashes):
        say(lit("error", "Error:"), crash, stderr=True)
    return exit_code(
        error=ran.crashes or any(status.latest.outcome == "error" for status in statuses),
        failure=incidents or any(status.state in STOPPED for status in statuses),
    )


@contextmanager
def _progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """Yields the function that advances a table's bar."""
    from rich import progress

    columns = ("{task.description}", progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn())
    tasks: dict[str, progress.TaskID] = {}

    def advance(name: str, done: int, total: int) -> None:
        if name not in tasks:
            tasks[name] = bars.add_task(name, total=total)
        bars.advance(tasks[name], done)

    with progress.Progress(
        *columns, console=console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bars:
        yield advance


def _why_idle(selection: Selection, statuses: Sequence[PartitionStatus]) -> str:
    if selection.resumes:
        return "Nothing was waiting for it."
    if selection.tables and all(table.file.asset for table in selection.tables):
        return "Nothing was run: an `asset:` table is checked when its own job materializes it in Dagster."
    if any(status.may_be_audited and status.state == "red" for status in statuses):
        return "Nothing was run: what was changed in the lake needs a fix first."
    return "Nothing is missing, changed or stale."
