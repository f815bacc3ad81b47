"""Commands about drift: `drift`, `incidents`, `feedback` and `recompute`."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import typer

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
    exit_code,
    open_project,
    settings_of,
)
from dq_assets.cli.output import lit, print_json, print_table, say

_LEARNING = "Learning: 14 days must come before one is evaluated."


def drift(
    data: Data,
    date_column: Annotated[str, typer.Option(metavar="C", help="The date or timestamp that gives a row's day.")],
    dimension: Dimensions = None,
    holidays: Annotated[str | None, typer.Option(metavar="CC", help="A country, such as US or GB-ENG.")] = None,
    sensitivity: Annotated[str, typer.Option(metavar="S", help="low, medium, high or a number.")] = "medium",
    settings: ReadSettings = None,
    json: Json = False,
) -> None:
    """Replay a dated file, evaluating each day against the days before it. No project is needed.

    --set takes the other keys of `drift:` too, as in --set exclude=note.

    Example: dq drift orders.parquet --date-column order_date --dimension city --dimension app_version,os
    """
    from dq_assets.drift.replay import detect_drift

    options = {"holidays": holidays, "sensitivity": sensitivity, **settings_of(settings)}
    report = detect_drift(data, date_column, dimensions_of(dimension), **options)
    if json:
        print_json(report.to_dict())
    else:
        print_incidents(report.incidents)
        for note in report.notes[:10]:
            say(f"Note: {note['date']}:" if note["date"] else "Note:", note["note"])
        if len(report.notes) > 10:
            say(f"… and {len(report.notes) - 10:,} more notes: see --json.")
        evaluated = sum(day["verdict"] != "learning" for day in report.days)
        outcome = f"Incidents: {len(report.incidents)}." if evaluated else _LEARNING
        say(f"Series: {report.series:,}. Days: {len(report.days):,}, of which evaluated: {evaluated:,}. {outcome}")
    raise typer.Exit(exit_code(failure=report.incidents))


def incidents(
    table: Annotated[str | None, typer.Argument(metavar="[TABLE]", help="Only this table's.")] = None,
    only_open: Annotated[bool, typer.Option("--open", help="Leave out those that are over.")] = False,
    project: ProjectDir = None,
    json: Json = False,
) -> None:
    """List drift incidents. The exit status is 1 while one is open.

    Example: dq incidents raw.orders --open
    """
    opened = open_project(project)
    listed = opened.drift.incidents(table and opened.table(table).name)
    listed = [incident for incident in listed if incident.open or not only_open]
    if json:
        print_json([incident.to_dict() for incident in listed])
    elif listed:
        print_incidents([incident.to_dict() for incident in listed])
        say(f"\nSay what one was with `dq feedback {listed[-1].id} real`, `expected` or `false-alarm`.")
    else:
        say("There are no open incidents." if only_open else "There are no incidents.")
    raise typer.Exit(exit_code(failure=any(incident.open for incident in listed)))


def feedback(
    id_: Annotated[int, typer.Argument(metavar="ID", help="From `dq incidents`.")],
    kind: Annotated[str, typer.Argument(metavar="real|expected|false-alarm")],
    project: ProjectDir = None,
    json: Json = False,
) -> None:
    """Teach the detector what an incident was.

    real: leave its days out of training. expected: accept the new level. false-alarm: widen its limits.

    Example: dq feedback 7 expected
    """
    from dq_assets.ledger.records import Run
    from dq_assets.operations.drift import effect, give_feedback

    incident = give_feedback(open_project(project), id_, kind, Run().user)
    if json:
        return print_json(incident.to_dict())
    return say(f"Incident {incident.id} is marked {incident.feedback}.", effect(incident))


def recompute(
    table: TableName, first: First = None, last: Last = None, project: ProjectDir = None, json: Json = False
) -> None:
    """Queue days for new statistics and limits. The sensor, or the next `dq run`, takes all that wait in one run.

    Example: dq recompute raw.orders --from 2026-01-01 --to 2026-01-31
    """
    from dq_assets.ledger.records import Run
    from dq_assets.operations import drift

    opened = open_project(project)
    target = opened.table(table)
    days = drift.recompute(opened, target, first, last, Run().user)
    if json:
        return print_json({"table": target.name, "from": days[0], "to": days[-1], "days": len(days)})
    return say(f"Queued {days[0]} to {days[-1]}. The sensor takes them up, and so does `dq run {target.name}`.")


def print_incidents(incidents: Sequence[Mapping[str, Any]]) -> None:
    """Takes them as `Incident.to_dict` gives them. Those of a file have no table."""
    rows = []
    for incident in incidents:
        sentence, others = incident["sentence"], [name for name in incident["columns"] if name != incident["column"]]
        if others:
            more = f" and {len(others) - 4} more" if len(others) > 4 else ""
            sentence += f" Also {', '.join(others[:4])}{more}."
        status = ", ".join(filter(None, [incident["status"], incident.get("feedback")]))
        row = {name: incident[name] for name in ("id", "table") if name in incident}
        row["days"] = " to ".join(dict.fromkeys([incident["first_date"], incident["last_date"]]))
        rows.append(
            {**row, "status": lit("yellow" if incident["status"] == "open" else "closed", status), "what": sentence}
        )
    if rows:
        print_table(list(rows[0]), [list(row.values()) for row in rows])
