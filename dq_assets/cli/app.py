"""The commands, and how their errors end."""

import gc
import sys
from typing import Annotated

import typer

from dq_assets.cli import checking, drifting, reading, running
from dq_assets.cli.as_json import print_json
from dq_assets.errors import DqError

# Rich's help pages would take longer to import than all the rest.
app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)

for command in (
    running.demo,
    running.init,
    reading.validate,
    running.run,
    reading.status,
    reading.why,
    reading.query,
    drifting.incidents,
    drifting.feedback,
    running.up,
    checking.check,
    drifting.drift,
    checking.schema,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"dq-assets {version('dq-assets')}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Tables as Dagster assets, with checks that keep bad data from being published.

    Exit status: 0 green or yellow; 1 red, blocked or drift found; 2 wrong usage or configuration, or could not run.

    Example: dq demo
    """


def main(arguments: list[str] | None = None) -> None:
    gc.set_threshold(100_000)  # Collecting while libraries load finds nothing, and is a tenth of a short command.
    try:
        app(arguments, prog_name="dq")
    except (DqError, OSError) as error:
        from dq_assets.cli.output import lit, say

        message = (
            f"{error.filename}: {error.strerror}." if isinstance(error, OSError) and error.filename else str(error)
        )
        if "--json" in (sys.argv if arguments is None else arguments):
            print_json({"error": message})
        say(lit("error", "Error:"), message, stderr=True)
        sys.exit(2)
