"""Commands for bringing data in: `onboard`, `import`, `columns` and `compare`."""

from pathlib import Path
from typing import Annotated

import typer

from dq_assets.cli.as_json import print_json
from dq_assets.cli.options import Dimensions, Json, ProjectDir, ReadSettings, TableName, dimensions_of, settings_of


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
        str | None, typer.Option(metavar="SHARE", help="Follow only the most used columns, such as 30%.")
    ] = None,
    settings: ReadSettings = None,
    project: ProjectDir = None,
) -> None:
    """Write a table's file from its data, with checks that its history passes.

    Example: dq onboard landing/orders --name raw.orders
    """
    from dq_assets.cli.output import say
    from dq_assets.onboarding import onboard as onboarding
    from dq_assets.project.project import Project

    def announce(days: int) -> None:
        if days > 30:
            say(f"Trying the file on {days:,} days. Nothing is published.", stderr=True)

    path = onboarding.onboard(Project(project), data, name, date_column, settings_of(settings), top, announce)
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
    from dq_assets.cli.output import lit, say
    from dq_assets.onboarding.importers import import_rules
    from dq_assets.project.project import Project

    report = import_rules(Project(project), file, schema, name, data, dialect)
    if json:
        return print_json(report)
    for table in report["tables"]:
        say(f"Wrote {table['file']}. Checks: {table['checks']}.")
        for each in table["not_carried_over"]:
            say(" ", lit("warn", "Not carried over:"), f"{each['name']}. {each['why']}")
    return None if data else say("Point each file's `external:` at its data, then run `dq run`.")


def columns(table: TableName, project: ProjectDir = None, json: Json = False) -> None:
    """Rank a table's columns by their use in the project's SQL and in `query_log`.

    Example: dq columns raw.orders
    """
    from dq_assets.cli.output import print_table
    from dq_assets.project.column_usage import usage_of
    from dq_assets.project.project import Project
    from dq_assets.status.kpis import latest_schema
    from dq_assets.status.view import StatusView

    opened = Project(project)
    asked = opened.table(table)
    usage, schema = (
        usage_of(opened, asked.name),
        latest_schema(StatusView(opened).statuses(asked.name)) or asked.file.columns,
    )
    found = [
        {"column": each, "queries": usage.queries[each.lower()], "joins": usage.joins[each.lower()]}
        for each in usage.ranked(list(schema))
    ]
    if json:
        return print_json(found)
    return print_table(("column", "queries", "joins"), [list(each.values()) for each in found])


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
    from dq_assets.cli.output import print_table, say
    from dq_assets.operations import compare

    found = compare.compare(first, second, dimensions_of(dimension), project=project, **settings_of(settings))
    if json:
        print_json(found)
    else:
        say(f"Rows: {found['rows'][0]:,} against {found['rows'][1]:,}.")
        for key, side in (("only_in_first", first), ("only_in_second", second)):
            if found[key]:
                say(f"Only in {side}: {', '.join(found[key])}.")
        for key in (each for each in ("columns", "segments") if found[each]):
            say()
            print_table(
                ("effect", f"{key}, by their greatest difference"),
                [(each["effect"], each["sentence"]) for each in found[key][:15]],
            )
        say(
            "\nAn effect of 0.2 is small, 0.5 medium and 0.8 large."
            if found["differences"]
            else "No column differs by more than chance."
        )
    raise typer.Exit(int(found["differs"]))
