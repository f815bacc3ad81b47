"""Commands for bringing data in: `onboard`, `import`, `columns` and `compare`."""

from pathlib import Path
from typing import Annotated

import typer

from dq_assets.cli.options import (
    Dimensions,
    Json,
    ProjectDir,
    ReadSettings,
    TableName,
    dimensions_of,
    exit_code,
    open_project,
    settings_of,
)
from dq_assets.cli.output import lit, print_json, print_table, say


def onboard(
    data: Annotated[
        str,
        typer.Argument(
            metavar="DATA", help="A file, folder, glob, table or path with {date}; or a query, or its .sql file."
        ),
    ],
    name: Annotated[str, typer.Option(metavar="S.T", help="The new table's name, such as raw.orders.")],
    date_column: Annotated[str | None, typer.Option(metavar="C", help="Default: found from the data.")] = None,
    top: Annotated[
        str | None, typer.Option(metavar="SHARE", help="Monitor only the most used columns, such as 30%.")
    ] = None,
    settings: ReadSettings = None,
    project: ProjectDir = None,
) -> None:
    """Write a table's file from its data, with checks that its history passes.

    Example: dq onboard landing/orders --name raw.orders
    """
    from dq_assets.onboarding import onboard as onboarding

    def alert_on_attempts(days: int) -> None:
        if days > 30:
            say(f"Trying the file on {days:,} days. Nothing is published.", stderr=True)

    path = onboarding.onboard(
        open_project(project), data, name, date_column, settings_of(settings), top, alert_on_attempts
    )
    say(f"{path.read_text(encoding='utf-8')}\nWrote {path}. Read it over, then run `dq run {name}`.")


def import_(
    file: Annotated[Path, typer.Argument(help="A dbt schema.yml, a Great Expectations suite or an ODCS contract.")],
    schema: Annotated[str, typer.Option(metavar="S", help="The schema of the new tables.")] = "raw",
    name: Annotated[str | None, typer.Option(metavar="S.T", help="The table's name, if there is one table.")] = None,
    data: Annotated[str | None, typer.Option(metavar="PATH", help="Its data, from the project's folder.")] = None,
    dialect: Annotated[
        str | None, typer.Option(metavar="D", help="The warehouse that its SQL is for. Default: duckdb.")
    ] = None,
    project: ProjectDir = None,
    json: Json = False,
) -> None:
    """Turn another tool's rules into table files, and list what could not be carried over.

    Example: dq import models/schema.yml --schema mart
    """
    from dq_assets.onboarding.importers import import_rules

    report = import_rules(open_project(project), file, schema, name, data, dialect)
    if json:
        print_json(report)
        return
    for table in report["tables"]:
        say(f"Wrote {table['file']}. Checks: {table['checks']}.")
        for rule in table["not_carried_over"]:
            say(" ", lit("warn", "Not carried over:"), f"{rule['name']}. {rule['why']}")
    if not data:
        say("Point each file's `external:` at its data, then run `dq run`.")


def columns(table: TableName, project: ProjectDir = None, json: Json = False) -> None:
    """Rank a table's columns by their use in the project's SQL and in `query_log`.

    Example: dq columns raw.orders
    """
    from dq_assets.project.column_usage import usage_of
    from dq_assets.status.kpis import latest_schema
    from dq_assets.status.view import StatusView

    opened = open_project(project)
    target = opened.table(table)
    usage = usage_of(opened, target.name)
    schema = latest_schema(StatusView(opened).statuses(target.name)) or target.file.columns
    ranked = [
        {"column": name, "queries": usage.queries[name.lower()], "joins": usage.joins[name.lower()]}
        for name in usage.ranked(list(schema))
    ]
    if json:
        return print_json(ranked)
    return print_table(("column", "queries", "joins"), [list(row.values()) for row in ranked])


def compare(
    first: Annotated[str, typer.Argument(metavar="A", help="A file, folder or glob; a table; or TABLE@DAY.")],
    second: Annotated[str, typer.Argument(metavar="B")],
    dimension: Dimensions = None,
    settings: ReadSettings = None,
    project: ProjectDir = None,
    json: Json = False,
) -> None:
    """Rank the columns and segments in which two data sets differ. The exit status is 1 if any does.

    Example: dq compare train.parquet serving.parquet --dimension country
    """
    from dq_assets.operations import compare

    report = compare.compare(first, second, dimensions_of(dimension), project=project, **settings_of(settings))
    if json:
        print_json(report)
    else:
        say(f"Rows: {report['rows'][0]:,} against {report['rows'][1]:,}.")
        for key, side in (("only_in_first", first), ("only_in_second", second)):
            if report[key]:
                say(f"Only in {side}: {', '.join(report[key])}.")
        for key in ("columns", "segments"):
            if report[key]:
                say()
                rows = [(difference["effect"], difference["sentence"]) for difference in report[key][:15]]
                print_table(("effect", f"{key}, by their greatest difference"), rows)
        if report["differences"]:
            say("\nAn effect of 0.2 is small, 0.5 medium and 0.8 large.")
        else:
            say("No column differs by more than chance.")
    raise typer.Exit(exit_code(failure=report["differs"]))
