"""Options that several commands share."""

from datetime import date
from pathlib import Path
from typing import Annotated, Any

import typer


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"`{text}` is not a day. Write it like 2026-01-31.") from None


def day_option(name: str, help: str) -> Any:
    return typer.Option(name, parser=_day, metavar="DAY", help=help, show_default=False)


ProjectDir = Annotated[
    Path | None,
    typer.Option(
        "--project", metavar="DIR", help="Default: DQ_PROJECT, else the nearest dq.yaml upward.", show_default=False
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
Partition = Annotated[date | None, day_option("--partition", "One day, such as 2026-01-31.")]
First = Annotated[date | None, day_option("--from", "The first day.")]
Last = Annotated[date | None, day_option("--to", "The last day.")]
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
    """A key that is given more than once makes a list."""
    found: dict[str, list[str]] = {}
    for pair in pairs or ():
        key, equals, value = pair.partition("=")
        if not equals:
            raise typer.BadParameter(f"`{pair}` should look like encoding=cp1252.", param_hint="--set")
        found.setdefault(key, []).append(value)
    return {key: values if len(values) > 1 else values[0] for key, values in found.items()}


Dimensions = Annotated[
    list[str] | None, typer.Option(metavar="C[,C]", help="Segment by a column, or by several combined. Repeatable.")
]


def dimensions_of(given: list[str] | None) -> list[list[str]]:
    return [[name.strip() for name in each.split(",")] for each in given or ()]
