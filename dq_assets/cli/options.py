"""What commands share: options, opening the project, and exit codes."""

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from dq_assets.project.project import Project


def open_project(folder: Path | None, only: str | None = None) -> Project:
    from dq_assets.project.project import Project

    return Project(folder, only)


def exit_code(*, failure: object, error: object = False) -> int:
    """2 if something could not run, else 1 if the data failed, else 0."""
    if error:
        return 2
    return 1 if failure else 0


def _parse_day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"`{text}` is not a day. Write it like 2026-01-31.") from None


def _day_option(name: str, help: str) -> Any:
    return typer.Option(name, parser=_parse_day, metavar="DAY", help=help, show_default=False)


ProjectDir = Annotated[
    Path | None,
    typer.Option(
        "--project", metavar="DIR", help="Default: DQ_PROJECT, else the nearest dq.yaml upward.", show_default=False
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
Partition = Annotated[date | None, _day_option("--partition", "One day, such as 2026-01-31.")]
First = Annotated[date | None, _day_option("--from", "The first day.")]
Last = Annotated[date | None, _day_option("--to", "The last day.")]
TableName = Annotated[str, typer.Argument(metavar="TABLE", help="A table, such as raw.orders.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The Dagster UI's port, on loopback.")]
Data = Annotated[str, typer.Argument(metavar="DATA", help="A file, folder, glob, Delta table or DuckDB file.")]
ReadSettings = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="How to read the data, as in --set encoding=cp1252 --set null_values=NA."
    ),
]


def settings_of(pairs: list[str] | None) -> dict[str, Any]:
    """Parses `--set`. A key that is given more than once makes a list."""
    by_key: dict[str, list[str]] = {}
    for pair in pairs or ():
        key, equals, value = pair.partition("=")
        if not equals:
            raise typer.BadParameter(f"`{pair}` should look like encoding=cp1252.", param_hint="--set")
        by_key.setdefault(key, []).append(value)
    return {key: values if len(values) > 1 else values[0] for key, values in by_key.items()}


Dimensions = Annotated[
    list[str] | None, typer.Option(metavar="C[,C]", help="Segment by a column, or by several combined. Repeatable.")
]


def dimensions_of(given: list[str] | None) -> list[list[str]]:
    return [[name.strip() for name in columns.split(",")] for columns in given or ()]
