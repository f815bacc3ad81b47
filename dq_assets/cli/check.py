"""Commands that need no project: `check` and `schema`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dq_assets.cli.options import Data, Json, ReadSettings, settings_of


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
        from dq_assets.cli.as_json import print_json

        print_json(report.to_dict())
    else:
        _print(report)
    raise typer.Exit(int(not report.passed))


def schema(kind: Annotated[str, typer.Argument(help="table, project or checks.")] = "table") -> None:
    """Print the JSON Schema of a YAML file, for completion and checking in editors.

    Example: dq schema table > table.schema.json
    """
    from dq_assets.cli.as_json import print_json
    from dq_assets.reference import json_schema

    print_json(json_schema(kind))


def _print(report: Any) -> None:
    from dq_assets.cli.output import lit, print_table, sample_line, say
    from dq_assets.results import left_out_sentence

    def status(result: Any) -> Any:
        softened = result.failed and result.severity != "block"
        return lit("warn", f"{result.status} ({result.severity})") if softened else lit(result.status)

    print_table(("status", "check", "result"), [(status(each), each.name, each.message) for each in report.checks])
    for result in report.checks:
        if result.samples:
            say(f"\n{result.name}, for example:", *(f"\n  {sample_line(each)}" for each in result.samples[:3]))
    if report.left_out:
        say(f"\n{left_out_sentence(report.left_out)}")
    failed = sum(each.failed for each in report.checks)
    say("\n" + "The light is", lit(report.light) + f": {failed} of {len(report.checks)} checks failed.")
