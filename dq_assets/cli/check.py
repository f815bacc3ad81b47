"""`dq check`, which needs no project, and `dq schema`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dq_assets.cli.options import Data, Json, ProjectDir, ReadSettings, settings_of
from dq_assets.cli.output import print_json


def check(
    data: Data,
    checks: Annotated[
        str, typer.Option(metavar="FILE", help="YAML with a `checks:` list, or suites (FILE#NAME picks one).")
    ],
    settings: ReadSettings = None,
    engine: Annotated[str, typer.Option(metavar="E", help="duckdb or spark.")] = "duckdb",
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML here.")] = None,
    failed_rows: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the bad rows as .csv or .parquet.")
    ] = None,
    json: Json = False,
) -> None:
    """Check a file, folder, glob or table. No project is needed.

    Example: dq check orders.csv --checks checks.yaml --junit report.xml
    """
    from dq_assets.audit import standalone

    report = standalone.check(data, checks, failed_rows=failed_rows, engine=engine.lower(), **settings_of(settings))
    if junit:
        junit.parent.mkdir(parents=True, exist_ok=True)
        junit.write_text(report.to_junit(data), encoding="utf-8")
    if json:
        print_json(report.to_dict())
    else:
        _print(report)
    raise typer.Exit(0 if report.passed else 1)


def schema(
    name: Annotated[str, typer.Argument(help="table, project or checks; with --pandera, a table's name.")] = "table",
    pandera: Annotated[bool, typer.Option("--pandera", help="Print a table's pandera model, for Polars.")] = False,
    project: ProjectDir = None,
) -> None:
    """Print the JSON Schema of a YAML file, for editors; or a table's columns and checks as a pandera model.

    Example: dq schema table > table.schema.json

    Example: dq schema raw.orders --pandera > orders_model.py
    """
    if pandera:
        from dq_assets.checks.pandera_export import pandera_model
        from dq_assets.project.project import Project

        table = Project(project).table(name)
        print(pandera_model(table.name, table.file, table.checks))
    else:
        from dq_assets.reference import json_schema

        print_json(json_schema(name))


def _print(report: Any) -> None:
    from dq_assets.cli.output import lit, print_table, sample_line, say
    from dq_assets.results import left_out_sentence

    def status(result: Any) -> Any:
        softened = result.failed and result.severity != "block"
        return lit("warn", f"{result.status} ({result.severity})") if softened else lit(result.status)

    rows = [(status(result), result.name, result.message) for result in report.checks]
    print_table(("status", "check", "result"), rows)
    for result in report.checks:
        if result.samples:
            say(f"\n{result.name}, for example:", *(f"\n  {sample_line(row)}" for row in result.samples[:3]))
    if report.left_out:
        say(f"\n{left_out_sentence(report.left_out)}")
    failed = sum(result.failed for result in report.checks)
    say("\nThe light is", lit(report.light) + f": {failed} of {len(report.checks)} checks failed.")
