"""Registers the commands, and turns their errors into a message and exit status 2."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from dq_assets.cli import check, drift, inspect, onboard, operate, run, serve
from dq_assets.cli.output import print_json
from dq_assets.errors import DqError
from dq_assets.redaction import redact

# Rich's help pages would take longer to import than all the rest.
app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)

for command in (
    run.demo,
    run.init,
    onboard.onboard,
    onboard.import_,
    inspect.validate,
    run.run,
    inspect.status,
    inspect.why,
    inspect.query,
    operate.waive,
    operate.rollback,
    operate.audit,
    operate.gate,
    drift.incidents,
    drift.feedback,
    drift.recompute,
    run.clean,
    serve.up,
    serve.report,
    check.check,
    drift.drift,
    onboard.compare,
    onboard.columns,
    check.schema,
):
    app.command(command.__name__.rstrip("_"))(command)
app.command(hidden=True)(operate.resume)
app.add_typer(operate.alerts, name="alerts")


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


def _spread(arguments: list[str]) -> list[str]:
    """Typer gives an option one value, so `gate T --columns a b` becomes `gate T --columns a --columns b`."""
    if arguments[:1] != ["gate"] or "".join(arguments[1:2]).startswith(("--columns", "--block-on")):
        return arguments
    spread: list[str] = []
    for argument in arguments:
        if not argument.startswith("-") and spread[-2:-1] in (["--columns"], ["--block-on"]):
            spread.append(spread[-2])
        spread.append(argument)
    return spread


def main(arguments: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    gc.set_threshold(100_000)  # Collecting while libraries load finds nothing, and is a tenth of a short command.
    atexit.register(gc.freeze)  # Nor is there any use in collecting as the process ends.
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        app(_spread(arguments), prog_name="dq")
    except (DqError, OSError) as error:
        from dq_assets.cli.output import lit, say

        message = redact(str(error))
        if isinstance(error, OSError) and error.filename:
            message = redact(f"{error.filename}: {error.strerror}.")
        if "--json" in arguments:
            print_json({"error": message})
        say(lit("error", "Error:"), message, stderr=True)
        sys.exit(2)
