"""Commands about drift: `drift`, `incidents`, `feedback` and `recompute`."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import typer

from dq_assets.cli.as_json import print_json
from dq_assets.cli.options import (
    Data,
    Dimensions,
    First,
    Json,
    Last,
    ProjectDir,
    ReadSettings,
    TableName,
    dimensions_of,
    settings_of,
)


def drift(
    data: Data,
    date_column: Annotated[str, typer.Option(metavar="C", help="The date or timestamp that gives a row's day.")],
    dimension: Dimensions = None,
    holidays: Annotated[str | None, typer.Option(metavar="CC", help="A country, such as US or GB-ENG.")] = None,
    sensitivity: Annotated[str, typer.Option(metavar="S", help="low, medium, high or a number.")] = "medium",
    settings: ReadSettings = None,
    json: Json = False,
) -> None:
    """Replay a dated file, judging each day from the days before it. No project is needed.

    --set takes the other keys of `drift:` too, as in --set exclude=note.

    Example: dq drift orders.parquet --date-column order_date --dimension city --dimension app_version,os
    """
    from dq_assets.cli.output import say
    from dq_assets.drift.replay import detect_drift

    options = {"holidays": holidays, "sensitivity": sensitivity, **settings_of(settings)}
    report = detect_drift(data, date_column, dimensions_of(dimension), **options)
    if json:
        print_json(report.to_dict())
    else:
        print_incidents(report.incidents)
        for note in report.notes[:10]:
            say("Note:", *([f"{note['date']}:"] if note["date"] else []), note["note"])
        if len(report.notes) > 10:
            say(f"… and {len(report.notes) - 10:,} more notes: see --json.")
        judged = sum(each["verdict"] != "learning" for each in report.days)
        found = (
            f"Incidents: {len(report.incidents)}." if judged else "Learning: 14 days must come before one is judged."
        )
        say(f"Series: {report.series:,}. Days: {len(report.days):,}, of which judged: {judged:,}. {found}")
    raise typer.Exit(int(bool(report.incidents)))


def incidents(
    table: Annotated[str | None, typer.Argument(metavar="[TABLE]", help="Only this table's.")] = None,
    only_open: Annotated[bool, typer.Option("--open", help="Leave out those that are over.")] = False,
    project: ProjectDir = None,
    json: Json = False,
) -> None:
    """List drift incidents. The exit status is 1 while one is open.

    Example: dq incidents raw.orders --open
    """
    from dq_assets.cli.output import say
    from dq_assets.project.project import Project

    opened = Project(project)
    found = [each for each in opened.drift.incidents(table and opened.table(table).name) if each.open or not only_open]
    if json:
        print_json([each.to_dict() for each in found])
    elif found:
        print_incidents([each.to_dict() for each in found])
        say(f"\nSay what one was with `dq feedback {found[-1].id} real`, `expected` or `false-alarm`.")
    else:
        say(f"There are no {'open ' * only_open}incidents.")
    raise typer.Exit(int(any(each.open for each in found)))


def feedback(
    id_: Annotated[int, typer.Argument(metavar="ID", help="From `dq incidents`.")],
    verdict: Annotated[str, typer.Argument(metavar="real|expected|false-alarm")],
    project: ProjectDir = None,
    json: Json = False,
) -> None:
    """Teach the detector what an incident was.

    real: leave its days out of training. expected: accept the new level. false-alarm: widen its limits.

    Example: dq feedback 7 expected
    """
    from dq_assets.cli.output import say
    from dq_assets.ledger.records import Run
    from dq_assets.operations.feedback import effect, give_feedback
    from dq_assets.project.project import Project

    found = give_feedback(Project(project), id_, verdict, Run().user)
    if json:
        return print_json(found.to_dict())
    return say(f"Incident {found.id} is marked {found.feedback}.", effect(found))


def recompute(
    table: TableName, first: First = None, last: Last = None, project: ProjectDir = None, json: Json = False
) -> None:
    """Queue days for new statistics and limits. The sensor, or the next `dq run`, takes all that wait in one run.

    Example: dq recompute raw.orders --from 2026-01-01 --to 2026-01-31
    """
    from dq_assets.cli.output import say
    from dq_assets.ledger.records import Run
    from dq_assets.project.project import Project
    from dq_assets.status import drift

    opened = Project(project)
    days = drift.recompute(opened, asked := opened.table(table), first, last, Run().user)
    if json:
        return print_json({"table": asked.name, "from": days[0], "to": days[-1], "days": len(days)})
    return say(f"Queued {days[0]} to {days[-1]}. The sensor takes them up, and so does `dq run {asked.name}`.")


def print_incidents(found: Sequence[Mapping[str, Any]]) -> None:
    from dq_assets.cli.output import lit, print_table

    def row(each: Mapping[str, Any]) -> dict[str, Any]:
        others = [name for name in each["columns"] if name != each["column"]]
        also = f" Also {', '.join(others[:4])}{f' and {len(others) - 4} more' * (len(others) > 4)}." if others else ""
        status = ", ".join(filter(None, [each["status"], each.get("feedback")]))
        return {
            "id": each["id"],
            **({"table": each["table"]} if "table" in each else {}),
            "days": " to ".join(dict.fromkeys([each["first_date"], each["last_date"]])),
            "status": lit("yellow" if each["status"] == "open" else "closed", status),
            "what": each["sentence"] + also,
        }

    if rows := list(map(row, found)):
        print_table(list(rows[0]), [list(each.values()) for each in rows])
